//! A rank's series, and their values at one moment.

use std::collections::HashMap;
use std::sync::Arc;

use crate::identity::Identity;
use crate::metrics::catalogue::{Metric, RANK_LABELS};

/// Stands for an empty name, since Prometheus takes an empty label for a missing one.
const UNNAMED: &str = "(unnamed)";
/// Mimir refuses a label of over 2,048 bytes, and a character takes up to four.
const MOST_CHARACTERS: usize = 512;

/// A name as the value of a label.
pub(super) fn label(name: &str) -> Arc<str> {
    let end = name.char_indices().nth(MOST_CHARACTERS).map_or(name.len(), |(end, _)| end);
    if name.is_empty() { UNNAMED.into() } else { name[..end].into() }
}

/// One metric with one set of labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Series {
    /// Its entry in the catalogue.
    pub metric: &'static Metric,
    /// The values of [`Metric::labels`]. The series of one row of the flat table share the first.
    first: FirstValues,
    last: Option<Arc<str>>,
}

pub(super) type FirstValues = Arc<[Option<Arc<str>>; 3]>;

impl Series {
    pub(super) fn new(metric: &'static Metric, values: [Option<Arc<str>>; 4]) -> Self {
        let [first @ .., last] = values;
        Self::sharing(metric, Arc::new(first), last)
    }

    pub(super) fn sharing(
        metric: &'static Metric,
        first: FirstValues,
        last: Option<Arc<str>>,
    ) -> Self {
        Self { metric, first, last }
    }

    /// In the order of [`Metric::labels`].
    pub(super) fn values(&self) -> impl Iterator<Item = &Option<Arc<str>>> {
        self.first.iter().chain([&self.last])
    }

    pub(super) fn of_rank(metric: &'static Metric) -> Self {
        Self::new(metric, Default::default())
    }

    pub(super) fn named(metric: &'static Metric, name: &str) -> Self {
        Self::new(metric, [Some(label(name)), None, None, None])
    }

    /// The series of `metric` with these labels, by name. Those that it does not have are ignored.
    pub fn with_labels(metric: &'static Metric, labels: &[(&str, &str)]) -> Self {
        let value = |at: usize| labels.iter().find(|(name, _)| Some(name) == metric.labels.get(at));
        Self::new(metric, std::array::from_fn(|at| Some(label(value(at)?.1))))
    }

    /// All its labels but its name. None is empty.
    pub fn labels<'a>(&'a self, rank: &'a RankLabels) -> impl Iterator<Item = (&'a str, &'a str)> {
        let names = RANK_LABELS.iter().chain(self.metric.labels);
        let values = rank.0.iter().chain(self.values());
        names.zip(values).filter_map(|(&name, value)| Some((name, value.as_deref()?)))
    }
}

/// Every series of one rank at one moment.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Later than in any earlier frame.
    pub unix_millis: i64,
    /// The time of the frame before, or the start: when a counter that is new here was zero.
    pub previous_unix_millis: i64,
    /// Whether these are the final totals.
    pub finished: bool,
    /// Later frames only append.
    pub series: Arc<Vec<Arc<Series>>>,
    /// One for each series. A frame from a file may list later series too, which have none.
    pub values: Vec<f64>,
}

/// The values of [`RANK_LABELS`].
#[derive(Clone, Debug)]
pub struct RankLabels([Option<Arc<str>>; 4]);

impl RankLabels {
    /// Those of one rank.
    pub fn of(Identity { job, run, rank, host, .. }: &Identity) -> Self {
        Self([job, run, &rank.to_string(), host].map(|name| Some(label(name))))
    }

    /// Those of figures that stand for a whole run, which have no `host`.
    pub fn of_run(job: &str, run: &str, rank: Option<&str>) -> Self {
        Self([Some(label(job)), Some(label(run)), rank.map(label), None])
    }

    /// Each label's name and value.
    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, &str)> {
        RANK_LABELS.into_iter().zip(&self.0).filter_map(|(name, it)| Some((name, it.as_deref()?)))
    }
}

/// The series published so far. None ever leaves.
#[derive(Default)]
pub(super) struct Table {
    pub series: Arc<Vec<Arc<Series>>>,
    /// Times are whole nanoseconds here, so that adding to them is exact.
    amounts: Vec<f64>,
    index: HashMap<Arc<Series>, usize>,
}

impl Table {
    pub fn len(&self) -> usize {
        self.amounts.len()
    }

    pub fn find(&self, series: &Series) -> Option<usize> {
        self.index.get(series).copied()
    }

    /// The place of `series`, which starts at zero if it is new.
    pub fn open(&mut self, series: Series) -> usize {
        self.find(&series).unwrap_or_else(|| {
            let series = Arc::new(series);
            self.index.insert(series.clone(), self.len());
            Arc::make_mut(&mut self.series).push(series);
            self.amounts.push(0.0);
            self.len() - 1
        })
    }

    pub fn add(&mut self, at: usize, amount: f64) {
        self.amounts[at] += amount;
    }

    pub fn set(&mut self, series: Series, amount: f64) {
        let at = self.open(series);
        // One pattern of NaN tells Prometheus that a series has ended.
        self.amounts[at] = if amount.is_nan() { f64::NAN } else { amount };
    }

    /// Sets a figure that must not fall.
    pub fn raise(&mut self, series: Series, amount: f64) {
        let at = self.open(series);
        self.amounts[at] = self.amounts[at].max(amount);
    }

    pub fn values(&self) -> Vec<f64> {
        let per_unit = |series: &Series| if series.metric.unit == "seconds" { 1e9 } else { 1.0 };
        self.amounts.iter().zip(&*self.series).map(|(amount, it)| amount / per_unit(it)).collect()
    }
}
