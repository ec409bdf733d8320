//! What a PETSc text table says of an event's mean time, which it does not print.
//!
//! Unlike maxima, these bounds can be summed over stages and set against another log's means.

use std::collections::HashMap;

use stagelog::summary::{Measures, Summary, column};

/// The columns that hold the bounds. They never leave `diff`.
const COLUMNS: [&str; 2] = ["least_mean_seconds", "most_mean_seconds"];
/// Half the last digit of a printed ratio, and of a printed percentage.
const RATIO_ROUNDING: f64 = 0.05;
const PERCENT_ROUNDING: f64 = 0.5;

/// The least and the most that the mean seconds can be.
pub fn of(measures: &Measures) -> Option<[f64; 2]> {
    let marked = || Some([measures.column(COLUMNS[0])?, measures.column(COLUMNS[1])?]);
    measures.seconds.mean.map(|mean| [mean; 2]).or_else(marked)
}

/// Gives `sum` the bounds of two rows together.
pub fn add(sum: &mut Measures, a: &Measures, b: &Measures) {
    set(sum, of(a).zip(of(b)).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]));
}

fn set(measures: &mut Measures, bounds: Option<[f64; 2]>) {
    measures.columns.extend(COLUMNS.into_iter().zip(bounds.into_iter().flatten().map(Some)));
}

/// Works out the bounds of each event that has a maximum and no mean.
pub fn mark(summary: &mut Summary) {
    let stages: HashMap<_, _> = summary.stages.iter().map(|s| (&s.name, &s.measures)).collect();
    for event in summary.events.iter_mut().filter(|event| event.measures.seconds.mean.is_none()) {
        let measures = &mut event.measures;
        let stage_seconds = stages.get(&event.stage).and_then(|stage| stage.seconds.mean);
        let by_shares = [
            from_percent(measures.percent, summary.seconds.mean),
            from_percent(measures.column(column::PERCENTAGES[0]), stage_seconds),
        ];
        let by_ratio = from_ratio(measures, summary.ranks);
        set(
            measures,
            by_ratio.map(|bounds| by_shares.into_iter().flatten().fold(bounds, narrowed)),
        );
    }
}

/// One rank has the maximum and one the minimum; the others lie anywhere between.
fn from_ratio(measures: &Measures, ranks: u32) -> Option<[f64; 2]> {
    let (max, ratio) = (measures.seconds.max?, measures.column(column::SECONDS_RATIO)?);
    let min = |ratio_now: f64| if ratio > 0.0 { max / ratio_now.max(1.0) } else { 0.0 };
    let (least, most) = (min(ratio + RATIO_ROUNDING), min(ratio - RATIO_ROUNDING));
    let one_rank = if ranks > 0 { 1.0 / f64::from(ranks) } else { 0.0 };
    Some([least + (max - least) * one_rank, max - (max - most) * one_rank])
}

fn from_percent(percent: Option<f64>, whole: Option<f64>) -> Option<[f64; 2]> {
    let (percent, whole) = (percent?, whole?);
    Some([-PERCENT_ROUNDING, PERCENT_ROUNDING].map(|error| (percent + error) * whole / 100.0))
}

/// What both allow. A percentage that contradicts the times is not believed.
fn narrowed(bounds: [f64; 2], by: [f64; 2]) -> [f64; 2] {
    let both = [bounds[0].max(by[0]), bounds[1].min(by[1])];
    if both[0] <= both[1] { both } else { bounds }
}
