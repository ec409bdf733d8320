//! Makes runs that have stages comparable with logs that do not mark theirs.

use indexmap::IndexMap;
use stagelog::health::warn;
use stagelog::snapshot::MAIN_STAGE;
use stagelog::summary::{Event, Measures, Stage, Summary};
use stagelog_cli::import::{added, marks_stages};

use super::Whole;

/// PETSc's name for the events under its threshold.
const OTHER: &str = "other";

/// If only some of the runs mark their stages, takes the stages out of those too.
pub fn align(runs: &mut [Whole]) {
    let Some(unmarked) = runs.iter().find(|run| !marks_stages(&run.summary)) else { return };
    if !runs.iter().any(|run| marks_stages(&run.summary)) {
        return;
    }
    warn(format!(
        "{:?} does not mark stages, so rows are matched by name, over all stages. Maxima cannot \
         be summed or set against means, so such rows are unknown.",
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

/// Stages become events, and events of one name become one.
fn merge_stages(summary: &mut Summary) {
    let stages = summary.stages.drain(..).filter(|stage| stage.name != MAIN_STAGE);
    let events = summary.events.drain(..).map(|event| (event.name, event.measures));
    let mut merged = IndexMap::<String, Measures>::new();
    for (name, more) in stages.map(|stage| (stage.name, stage.measures)).chain(events) {
        let sum = |all: &Measures| Measures {
            calls: added(all.calls, more.calls),
            seconds: added(all.seconds, more.seconds),
            flops: added(all.flops, more.flops),
            ..Measures::default()
        };
        let sum = merged.get(&name).map(sum);
        merged.insert(name, sum.unwrap_or(more));
    }
    let event = |(name, measures)| Event { stage: MAIN_STAGE.into(), name, measures };
    summary.events = merged.into_iter().map(event).collect();
    let measures = Measures { seconds: summary.seconds, ..Measures::default() };
    summary.stages = vec![Stage { name: MAIN_STAGE.into(), measures }];
}
