use std::collections::BTreeSet;

use prost::Message;
use stagelog::run::{Details, Run, rank_file_name};
use stagelog_layer::limits::{REGIONS, RUN_TIME_NAMES};
use stagelog_layer::snapshot::{Region, Row, Span, Trace};
use tempfile::tempdir;

use crate::runs::*;

const MAX_FILE_BYTES: u64 = 1_700_000;

/// A call of the stage `region`, with `spans` spans in all.
pub fn trace(region: u32, call: u64, spans: u32) -> Trace {
    let span = |index: u32| Span {
        parent: index.saturating_sub(1) / 3,
        region,
        start_unix_nanos: START + call * SECOND + u64::from(index),
        nanos: 123_456_789,
        busy_nanos: 123_456_789,
        ..Span::default()
    };
    Trace { shared: true, call, spans: (0..spans).map(span).collect() }
}

/// A tree whose first `stages` regions are stages, with `events` more.
fn tree(stages: u32, events: u32) -> Tree {
    let stages = (0..stages).map(|stage| format!("#stage{stage}"));
    let paths = stages.chain((0..events).map(|event| format!("event{event}")));
    paths.fold(Tree::new(0.0), |tree, path| tree.main(&path, 1, 0.0))
}

fn stored(tree: &Tree, batches: impl Iterator<Item = Vec<Trace>>) -> Details {
    let directory = tempdir().unwrap();
    let mut writer = writer(directory.path(), identity(0, 1));
    for traces in batches {
        writer.write(&tree.0, &traces, Vec::new(), false).unwrap();
        let file = directory.path().join(rank_file_name(0));
        assert!(file.metadata().unwrap().len() < MAX_FILE_BYTES);
    }
    let details = Run::open(directory.path()).unwrap().details(0).unwrap();
    assert!(details.damage.is_none());
    details
}

fn calls(details: &Details, region: u32) -> BTreeSet<u64> {
    details.traces.iter().filter(|t| t.spans[0].region == region).map(|t| t.call).collect()
}

#[test]
fn a_week_leaves_an_even_history_and_traces_from_every_day() {
    const DAY: u64 = 8640;
    let folder = tempdir().unwrap();
    let directory = folder.path().join("run");
    let mut writer = writer(&directory, identity(0, 1));
    let mut snapshot = tree(1, 3).0;
    for tick in 0..=7 * DAY {
        // Only one write a day finds the directory, which spares the test 100 GB of writing.
        let daily = tick % DAY == 0;
        (snapshot.wall_nanos, snapshot.unix_nanos) =
            (tick * 10 * SECOND, START + tick * 10 * SECOND);
        let traces = Vec::from_iter((tick % 8 == 0).then(|| trace(1, tick / 8 + 1, 20)));
        assert_eq!(writer.write(&snapshot, &traces, Vec::new(), false).is_ok(), daily);
        if daily {
            assert!(directory.join(rank_file_name(0)).metadata().unwrap().len() < MAX_FILE_BYTES);
            std::fs::rename(&directory, folder.path().join(format!("day{}", tick / DAY))).unwrap();
        } else if tick % DAY == DAY - 1 {
            std::fs::create_dir(&directory).unwrap();
        }
    }
    let details = Run::open(folder.path().join("day7")).unwrap().details(0).unwrap();
    let ticks: Vec<u64> = details.history().map(|point| point.wall_nanos / (10 * SECOND)).collect();
    assert_eq!(ticks, (0..7 * DAY).step_by(64).collect::<Vec<_>>());
    let calls = calls(&details, 1);
    assert!((1..=16).all(|call| calls.contains(&call)));
    assert!((0..7).all(|day| calls.range(day * DAY / 8..(day + 1) * DAY / 8).count() > 100));
}

#[test]
fn ranks_keep_nested_sets_and_a_rare_stage_keeps_all_its_calls() {
    let rank = |spans: u32| {
        let batch = |batch: u64| {
            let frequent = (1..=100).map(|call| trace(1, batch * 100 + call, spans));
            frequent.chain([trace(2, batch + 1, 5)]).collect()
        };
        stored(&tree(2, 0), (0..30).map(batch))
    };
    let (roomy, tight) = (rank(30), rank(100));
    assert!(calls(&tight, 1).is_subset(&calls(&roomy, 1)));
    assert!(100 < calls(&tight, 1).len() && calls(&roomy, 1).len() < 3000);
    assert_eq!(calls(&tight, 2).len(), 30);
}

#[test]
fn the_first_calls_of_many_stages_survive_by_folding_their_spans() {
    let batch = |call| (1..=8).map(|stage| trace(stage, call, 512)).collect();
    let details = stored(&tree(8, 0), (1..=24).map(batch));
    for stage in 1..=8 {
        let calls = calls(&details, stage);
        assert!(calls.range(..=16).count() == 16 && calls.len() > 16, "{calls:?}");
    }
    let stands_for = |t: &Trace| t.spans.iter().map(|span| span.folded_calls.max(1)).sum::<u64>();
    assert!(details.traces.iter().all(|trace| stands_for(trace) == 512));
}

#[test]
fn history_makes_way_for_large_totals() {
    let tree = tree(1, 1000).counting(&["c"; 32]).with(|snapshot| {
        snapshot.rows.iter_mut().for_each(|row| row.counters = vec![1.0; 32]);
    });
    let details = stored(&tree, (0..6).map(|call| vec![trace(1, call + 1, 512)]));
    assert_eq!((details.rank.totals == tree.0, details.traces.len()), (true, 6));
}

/// A rank at the recorder's limits, on the main thread and on workers, with figures that have no
/// pattern. Half of each name is random.
fn at_the_limits(counters: usize, estimated: u64) -> Tree {
    let mut random = fastrand::Rng::with_seed(1);
    let mut name = || format!("{:x<256}", String::from_iter((0..128).map(|_| random.digit(16))));
    let names: Vec<_> = (0..RUN_TIME_NAMES).map(|_| name()).collect();
    let mut tree = Tree::new(1.0).counting(&vec!["c"; counters]);
    for (region, name) in (1..REGIONS as u32).zip(names.iter().cycle()) {
        tree.0.regions.push(Region { parent: region / 64, name: name.clone(), kind: 0 });
        for workers in [false, true] {
            let (calls, nanos) = (random.u64(..1 << 20), random.u64(..1000 * SECOND));
            let count = |_| random.u32(..) as f64 + if estimated > 0 { random.f64() } else { 0.0 };
            let counters = (0..counters).map(count).collect();
            let row =
                Row { region, workers, calls, nanos, self_nanos: nanos / 3, ..Row::default() };
            tree.0.rows.push(Row { counters, estimated, self_flops: calls as f64 * 8.0, ..row });
        }
    }
    tree
}

#[test]
fn totals_at_the_limits_stay_whole_and_within_the_file() {
    for tree in [at_the_limits(14, u64::MAX), at_the_limits(24, 0)] {
        assert!(tree.0.encoded_len() > 2_000_000);
        let details = stored(&tree, [vec![trace(1, 1, 512)]].into_iter());
        assert_eq!((details.rank.totals == tree.0, details.traces.len()), (true, 1));
    }
}

#[test]
fn only_estimates_are_cut_where_that_is_not_enough() {
    let tree = at_the_limits(32, u64::MAX << 1);
    let totals = stored(&tree, [vec![]].into_iter()).rank.totals;
    for (read, written) in totals.rows.iter().zip(&tree.0.rows).skip(1) {
        assert_eq!(Row { counters: written.counters.clone(), ..read.clone() }, *written);
        assert_eq!(read.counters[0], written.counters[0]);
        assert!(read.counters.iter().zip(&written.counters).all(|(a, b)| (a - b).abs() < b * 2e-5));
    }
}

#[test]
fn totals_that_shrink_to_nearly_nothing_read_back() {
    let region = Region { parent: 0, name: "x".repeat(256), kind: 0 };
    let tree = Tree::new(1.0).with(|snapshot| snapshot.regions.extend(vec![region; REGIONS]));
    assert!(stored(&tree, [vec![]].into_iter()).rank.totals == tree.0);
}
