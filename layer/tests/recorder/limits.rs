//! Past every limit, totals stay exact.

use stagelog_layer::limits::{DEPTH, REGIONS, RUN_TIME_NAMES, VALUES};
use stagelog_layer::{Recorder, flops, value};
use tracing::info_span;

use crate::support::{Outcome, both_fronts, config};

fn totals(run: &Outcome) -> (u64, f64) {
    let rows = run.totals.rows.iter().filter(|row| row.region > 0);
    rows.fold((0, 0.0), |(calls, flops), row| (calls + row.calls, flops + row.self_flops))
}

#[test]
fn too_many_names_fold_into_other() {
    let program = |_: &Recorder| {
        (0..20_000).for_each(|name| info_span!("e", stagelog.name = name).in_scope(|| flops(2)));
        info_span!("in_the_source").in_scope(|| ());
    };
    both_fronts(config(), program, |run, ()| {
        assert_eq!(totals(run), (20_001, 40_000.0));
        assert_eq!(run.main("other").calls, 20_000 - RUN_TIME_NAMES as u64);
        assert_eq!(run.main("in_the_source").calls, 1);
    });
}

#[test]
fn too_many_regions_fold_into_other_and_leave_room_for_stages() {
    let program = |_: &Recorder| {
        for outer in 0..200 {
            let _outer = info_span!("e", stagelog.name = outer).entered();
            (0..200).for_each(|inner| {
                info_span!("e", stagelog.name = inner + 200).in_scope(|| flops(1))
            });
        }
        info_span!("output", stagelog.stage = true).in_scope(|| ());
    };
    both_fronts(config(), program, |run, ()| {
        assert_eq!(totals(run), (40_201, 40_000.0));
        assert!(run.totals.regions.len() <= REGIONS);
        assert_eq!(run.main("output").calls, 1);
    });
}

#[test]
fn deep_recursion_keeps_its_name_and_its_calls() {
    let program = |_: &Recorder| {
        let mut guards: Vec<_> =
            (0..20_000).map(|_| info_span!(parent: None, "f").entered()).collect();
        info_span!("leaf").in_scope(|| flops(1));
        while guards.pop().is_some() {}
    };
    both_fronts(config(), program, |run, ()| {
        assert_eq!(totals(run), (20_001, 1.0));
        let deepest = ["f"; DEPTH].join("/");
        assert_eq!(run.main(&deepest).calls, 20_001 - DEPTH as u64);
        assert_eq!(run.main(&format!("{deepest}/other")).calls, 1);
        assert!(run.main("f").nanos <= run.totals.wall_nanos);
    });
}

#[test]
fn many_guards_may_end_oldest_first() {
    let program = |recorder: &Recorder| {
        drop((0..1000).map(|_| info_span!(parent: None, "f").entered()).collect::<Vec<_>>());
        recorder.totals().open
    };
    both_fronts(config(), program, |run, open| assert_eq!((totals(run).0, open.len()), (1000, 0)));
}

#[test]
fn values_past_the_limit_are_counted() {
    let program = |_: &Recorder| (0..VALUES + 5).for_each(|name| value(&name.to_string(), 1.0));
    both_fronts(config(), program, |run, ()| {
        assert_eq!((run.totals.values.len(), run.totals.losses.values), (VALUES, 5));
    });
}
