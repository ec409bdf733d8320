//! Lines up the stages and events of several runs.

use indexmap::IndexMap;
use serde::Serialize;
use stagelog::report::paragraph;
use stagelog::summary::{Measures, Spread};

use super::{Whole, bounds};

/// Which figure over ranks is compared. A mean is never set against a maximum.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Mean,
    Max,
    /// Means, of which some are known only within bounds.
    Estimate,
}

impl Basis {
    /// What follows a row's name.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Max => " [max]",
            Self::Estimate => " [~]",
            Self::Mean => "",
        }
    }

    /// A sentence for each mark that these rows have.
    pub fn legend(bases: impl Iterator<Item = Self> + Clone) -> String {
        let sentences = [
            (
                Self::Max,
                "Rows marked [max] compare the slowest ranks, since a source gives no mean.",
            ),
            (
                Self::Estimate,
                "Rows marked [~] have a mean that is worked out from a text table's rounded ratios \
                 and percentages. A change that lies within that rounding is unclear.",
            ),
        ];
        let used = sentences.iter().filter(|(basis, _)| bases.clone().any(|b| b == *basis));
        used.map(|(_, sentence)| paragraph("", sentence)).collect()
    }
}

/// One stage or event in every run.
pub struct Row<'a> {
    pub stage: &'a str,
    pub event: Option<&'a str>,
    /// `None` in a run that does not have it.
    pub measures: Vec<Option<&'a Measures>>,
    /// For each run, whether it would have the row if it had spent time there.
    pub lists_all: Vec<bool>,
}

impl Row<'_> {
    /// The figure that all runs give, if there is one.
    fn basis(&self, figure: fn(&Measures) -> Spread) -> Option<Basis> {
        let spreads = || self.measures.iter().flatten().map(|measures| figure(measures));
        // One run's unknown figure does not hide another's.
        let spreads = || spreads().filter(|spread| spread.mean_or_max().is_some());
        let has_means = spreads().all(|spread| spread.mean.is_some());
        let has_maxima = spreads().all(|spread| spread.max.is_some());
        has_means.then_some(Basis::Mean).or(has_maxima.then_some(Basis::Max))
    }

    /// Each run's figure. A run that lacks the row spent nothing there, if it lists all.
    pub fn figures(&self, figure: fn(&Measures) -> Spread) -> Vec<Option<f64>> {
        self.figures_by(self.basis(figure), figure)
    }

    fn figures_by(
        &self,
        basis: Option<Basis>,
        figure: fn(&Measures) -> Spread,
    ) -> Vec<Option<f64>> {
        let of = |(measures, lists_all): (&Option<&Measures>, &bool)| match (measures, basis?) {
            (None, _) => lists_all.then_some(0.0),
            (Some(measures), Basis::Mean) => figure(measures).mean,
            (Some(measures), Basis::Max) => figure(measures).max,
            (Some(measures), Basis::Estimate) => bounds::of(measures).map(|[a, b]| a.midpoint(b)),
        };
        self.measures.iter().zip(&self.lists_all).map(of).collect()
    }

    /// How the times compare. Exact figures come before estimates.
    pub fn basis_of_seconds(&self) -> Basis {
        let exact = self.basis(|measures| measures.seconds);
        let mut inexact =
            self.measures.iter().flatten().filter(|m| m.seconds.mean_or_max().is_none());
        let has_only_bounds = inexact.any(|measures| bounds::of(measures).is_some());
        exact.filter(|_| !has_only_bounds).unwrap_or(Basis::Estimate)
    }

    pub fn seconds(&self) -> Vec<Option<f64>> {
        self.figures_by(Some(self.basis_of_seconds()), |measures| measures.seconds)
    }

    /// Whether estimates leave open that the first two runs took the same time.
    pub fn is_unclear(&self) -> bool {
        let [a, b] = [0, 1].map(|run| self.measures[run].and_then(bounds::of));
        let overlap = a.zip(b).is_some_and(|(a, b)| a[0] <= b[1] && b[0] <= a[1]);
        overlap && self.basis_of_seconds() == Basis::Estimate
    }
}

/// Such as `flow/solve`.
pub fn label(stage: &str, event: Option<&str>) -> String {
    event.map_or(stage.into(), |event| format!("{stage}/{event}"))
}

/// The stages, and the events.
pub fn rows<'a>(runs: &[&'a Whole]) -> [Vec<Row<'a>>; 2] {
    let mut rows: IndexMap<(&str, Option<&str>), Vec<Option<&Measures>>> = IndexMap::new();
    for (place, Whole { summary, .. }) in runs.iter().enumerate() {
        let stages = summary.stages.iter().map(|s| ((&*s.name, None), &s.measures));
        let events = summary.events.iter().map(|e| ((&*e.stage, Some(&*e.name)), &e.measures));
        for (key, measures) in stages.chain(events) {
            rows.entry(key).or_insert_with(|| vec![None; runs.len()])[place] = Some(measures);
        }
    }
    let lists_all = |run: &&Whole| run.summary.source.as_ref().is_none_or(|log| log.lists_all);
    let lists_all: Vec<bool> = runs.iter().map(lists_all).collect();
    let row =
        |((stage, event), measures)| Row { stage, event, measures, lists_all: lists_all.clone() };
    let rows = rows.into_iter().map(row);
    rows.partition(|row| row.event.is_none()).into()
}

/// By how many percent `after` exceeds `before`.
pub fn growth(before: Option<f64>, after: Option<f64>) -> Option<f64> {
    stagelog::summary::quotient(Some((after? - before?) * 100.0), before)
}

/// The rows that a short table has room for, and a line on the rest.
pub fn shown<T>(rows: &[T], all: bool) -> (&[T], String) {
    const ROOM: usize = 15;
    match rows.len() {
        length if all || length <= ROOM + 1 => (rows, String::new()),
        length => (&rows[..ROOM], format!("({} more; see --all)\n", length - ROOM)),
    }
}
