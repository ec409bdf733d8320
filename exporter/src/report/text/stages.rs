//! The table of stages, and the rows that the tables of counters and energy share.

use super::{Line, Page, SMALL_SHARE, cells, giga, table_of};
use crate::figures::{count, percentages, time};
use crate::report::table::Table;
use crate::snapshot::MAIN_STAGE;
use crate::summary::{Measures, Stage, quotient};

const MAX_STAGES: usize = 12;
const MAX_COSTLY_EVENTS: usize = 4;
/// An event is costly if its self time is this share of wall time.
const COSTLY_SHARE: f64 = 0.05;

/// The stages that get a row, and those that fold into one.
pub(super) fn partition<'a>(page: &Page<'a>) -> (Vec<&'a Stage>, Vec<&'a Stage>) {
    let small = page.summary.seconds.mean.unwrap_or(0.0) * SMALL_SHARE;
    let mut room = MAX_STAGES;
    let (mut shown, mut folded): (Vec<_>, Vec<_>) = page.summary.stages.iter().partition(|stage| {
        let Measures { seconds, worker_seconds, .. } = &stage.measures;
        let busy = [seconds.max, seconds.mean, worker_seconds.and_then(|seconds| seconds.max)];
        let fits = room > 0 && busy.into_iter().flatten().any(|seconds| seconds >= small);
        room -= usize::from(fits);
        page.all || fits
    });
    if folded.len() == 1 {
        shown.append(&mut folded);
    }
    (shown, folded)
}

pub(super) fn folded_name(folded: &[&Stage]) -> String {
    format!("({} smaller stages)", folded.len())
}

pub(super) fn table(page: &Page) -> Option<Table> {
    let (shown, folded) = partition(page);
    // A program without stages has only `main`, which the tree says better.
    // Cactus's time bins have no known times, or leave out `main` and so do not add up.
    let is_timed = |stage: &Stage| stage.measures.seconds.mean.is_some();
    let (stages, is_log) = (&page.summary.stages, page.summary.source.is_some());
    let add_up = stages.iter().all(is_timed) && stages.iter().any(|stage| stage.name == MAIN_STAGE);
    if stages.len() < 2 || (is_log && !add_up) {
        return None;
    }
    let mean = |stage: &&Stage| stage.measures.seconds.mean.unwrap_or(0.0);
    let mut lines: Vec<Line> =
        shown.iter().map(|s| (0, s.name.clone(), Some(&s.measures))).collect();
    let mut means: Vec<f64> = shown.iter().map(mean).collect();
    if !folded.is_empty() {
        lines.push((0, folded_name(&folded), None));
        means.push(folded.iter().map(mean).sum());
    }
    let mut table = table_of("Stages", &lines);
    table.column("%", percentages(&means).into_iter().map(Some));
    table.column("calls", cells(&lines, |m| m.calls.mean.map(count)));
    let heading = if page.has_several_ranks() { "mean" } else { "time" };
    table.column(heading, means.iter().map(|&mean| Some(time(mean))));
    page.add_slowest(&mut table, &lines);
    table.column("waiting", cells(&lines, waiting));
    table.column("Gflop/s", cells(&lines, |m| giga(m.flops_per_second)));
    table.column("GB/s", cells(&lines, |m| giga(m.bytes_per_second)));
    table.column("flop/B", cells(&lines, |m| intensity(m.flops.sum, m.work_bytes())));
    Some(table)
}

fn waiting(measures: &Measures) -> Option<String> {
    measures.wait_seconds?.mean.filter(|&mean| mean > 0.0).map(time)
}

/// Flops per byte.
pub(super) fn intensity(flops: Option<f64>, bytes: Option<f64>) -> Option<String> {
    quotient(flops.filter(|&flops| flops > 0.0), bytes).map(crate::figures::number)
}

/// The stages that get a row, each followed by its costly events; only those that `has` accepts.
pub(super) fn with_events<'a>(page: &Page<'a>, has: impl Fn(&Measures) -> bool) -> Vec<Line<'a>> {
    let own = |measures: &Measures| measures.self_seconds.mean.unwrap_or(0.0);
    let mut events: Vec<_> = page.summary.events.iter().filter(|e| has(&e.measures)).collect();
    events.sort_by(|a, b| own(&b.measures).total_cmp(&own(&a.measures)));
    if !page.all {
        let costly = page.summary.seconds.mean.unwrap_or(0.0) * COSTLY_SHARE;
        events.retain(|event| own(&event.measures) >= costly);
        events.truncate(MAX_COSTLY_EVENTS);
    }
    events.sort_by_key(|event| &event.stage);
    let mut lines = Vec::new();
    for stage in partition(page).0 {
        let from = events.partition_point(|event| event.stage < stage.name);
        let inside = events[from..].iter().take_while(|event| event.stage == stage.name);
        let mut inside = inside.map(|e| (1, e.name.clone(), Some(&e.measures))).peekable();
        if has(&stage.measures) || inside.peek().is_some() {
            lines.push((0, stage.name.clone(), Some(&stage.measures)));
            lines.extend(inside);
        }
    }
    lines
}
