//! A rank's series, and their values at one moment.

use std::collections::HashMap;
use std::sync::Arc;

use crate::export::catalogue::{Metric, RANK_LABELS};
use crate::identity::Identity;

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
    /// In the order of [`Metric::labels`].
    values: [Option<Arc<str>>; 4],
}

impl Series {
    pub(super) fn new(metric: &'static Metric, values: [Option<Arc<str>>; 4]) -> Self {
        Self { metric, values }
    }

    pub(super) fn of_rank(metric: &'static Metric) -> Self {
        Self::new(metric, Default::default())
    }

    pub(super) fn named(metric: &'static Metric, name: &str) -> Self {
        Self::new(metric, [Some(label(name)), None, None, None])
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
    /// One for each series.
    pub values: Vec<f64>,
    pub(super) rank_labels: Arc<[Arc<str>; 4]>,
}

impl Frame {
    /// All labels of a series but its name. None is empty.
    pub fn labels<'a>(&'a self, series: &'a Series) -> impl Iterator<Item = (&'a str, &'a str)> {
        let of_rank = RANK_LABELS.into_iter().zip(self.rank_labels.iter().map(|value| &**value));
        let own = series.metric.labels.iter().zip(&series.values);
        of_rank.chain(own.filter_map(|(&name, value)| Some((name, value.as_deref()?))))
    }
}

/// The values of [`RANK_LABELS`].
pub(in crate::export) fn rank_labels(identity: &Identity) -> [Arc<str>; 4] {
    [&identity.job, &identity.run, &identity.rank.to_string(), &identity.host].map(|it| label(it))
}

/// The series published so far. None ever leaves.
#[derive(Default)]
pub(super) struct Table {
    pub series: Arc<Vec<Arc<Series>>>,
    /// Times are whole nanoseconds here, so that adding to them is exact.
    amounts: Vec<f64>,
    per_unit: Vec<f64>,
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
            self.per_unit.push(if series.metric.unit == "seconds" { 1e9 } else { 1.0 });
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
        self.amounts.iter().zip(&self.per_unit).map(|(amount, unit)| amount / unit).collect()
    }
}
