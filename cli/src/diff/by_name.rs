//! Makes runs that have stages comparable with logs that do not mark theirs.

use indexmap::IndexMap;
use stagelog::health::warn;
use stagelog::snapshot::MAIN_STAGE;
use stagelog::summary::{Event, Measures, Spread, Stage, Summary};
use stagelog_cli::import::{added, marks_stages, sums_maxima};

use super::{Whole, bounds};

/// PETSc's name for the events under its threshold.
const OTHER: &str = "other";

/// If only some of the runs mark their stages, takes the stages out of those too.
pub fn align(runs: &mut [Whole]) {
    let (flames, others): (Vec<_>, Vec<_>) = runs.iter().partition(|run| sums_maxima(&run.summary));
    if let Some(flame) = flames.first().filter(|_| !others.is_empty()) {
        warn(format!(
            "{:?} adds up each region's slowest rank, so it reads longer than a log of means.",
            flame.path
        ));
    }
    let Some(unmarked) = runs.iter().find(|run| !marks_stages(&run.summary)) else { return };
    if !runs.iter().any(|run| marks_stages(&run.summary)) {
        return;
    }
    warn(format!(
        "{:?} does not mark stages, so rows are matched by name, over all stages. PETSc also \
         times that form apart from the others, so short events differ even within one run.",
        unmarked.path
    ));
    for Whole { summary, .. } in runs {
        if marks_stages(summary) {
            merge_stages(summary);
        } else {
            summary.events.retain(|event| event.name != OTHER);
            summary.source.iter_mut().for_each(|log| log.lists_all = false);
        }
    }
}

/// Calls that are alike on all ranks have a mean, which can be summed.
fn with_mean(calls: Spread) -> Spread {
    Spread { mean: calls.mean.or(calls.max.filter(|_| calls.min == calls.max)), ..calls }
}

fn together(a: &Measures, b: &Measures) -> Measures {
    let mut sum = Measures {
        calls: added(a.calls, b.calls),
        seconds: added(a.seconds, b.seconds),
        flops: added(a.flops, b.flops),
        ..Measures::default()
    };
    bounds::add(&mut sum, a, b);
    sum
}

/// Stages become events, and events of one name become one.
fn merge_stages(summary: &mut Summary) {
    let stages = summary.stages.drain(..).filter(|stage| stage.name != MAIN_STAGE);
    let events = summary.events.drain(..).map(|event| (event.name, event.measures));
    let mut merged = IndexMap::<String, Measures>::new();
    for (name, mut more) in stages.map(|stage| (stage.name, stage.measures)).chain(events) {
        more.calls = with_mean(more.calls);
        let sum = merged.get(&name).map(|all| together(all, &more));
        merged.insert(name, sum.unwrap_or(more));
    }
    let event = |(name, measures)| Event { stage: MAIN_STAGE.into(), name, measures };
    summary.events = merged.into_iter().map(event).collect();
    let measures = Measures { seconds: summary.seconds, ..Measures::default() };
    summary.stages = vec![Stage { name: MAIN_STAGE.into(), measures }];
}
