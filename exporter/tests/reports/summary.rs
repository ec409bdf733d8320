use serde_json::json;
use stagelog::health::Trouble;
use stagelog::summary::{Summary, Thread};
use stagelog_layer::snapshot::{Region, Row, Unavailable, Value};

use crate::runs::*;

/// Two ranks of 10 s, with trees made in opposite orders.
pub fn two_ranks() -> [Tree; 2] {
    let first = Tree::new(1.0).main("#flow", 4, 1.0).main("#flow/solve", 8, 2.0);
    let first = first.main("#flow/solve/?sum", 16, 4.0).main("#flow/#out", 1, 0.0);
    let first = first.main("#flow/#out/>write", 1, 2.0);
    let second = Tree::new(1.0).main("#move", 4, 0.0).main("#move/solve", 4, 2.0);
    let second = second.main("#flow", 4, 1.0).main("#flow/solve", 8, 6.0);
    [first, second].map(|tree| tree.set("#flow/solve", |row| row.self_flops = 6e9))
}

#[test]
fn figures_over_ranks_are_as_worked_out_on_paper() {
    let report = json(&summary(&two_ranks()));
    assert_eq!((&report["ranks"], &report["finished"]), (&json!(2), &json!(true)));
    let solve = entry(&report["regions"], "path", json!(["flow", "solve"]));
    assert_eq!(solve["self_seconds"], json!({"sum":8, "mean":4, "min":2, "max":6, "max_rank":1}));
    assert_eq!((&solve["calls"]["sum"], &solve["flops_per_second"]), (&json!(16), &json!(2e9)));
    let sum = entry(&report["regions"], "path", json!(["flow", "solve", "sum"]));
    assert_eq!(sum["seconds"], json!({"sum":4, "mean":2, "min":0, "max":4, "max_rank":0}));
    assert_eq!((&sum["kind"], &sum["thread"]), (&json!("wait"), &json!("main")));
    assert_near(entry(&report["regions"], "path", json!([]))["flops"]["sum"].clone(), 12e9);

    for (stage, percent) in [("flow", 70.0), ("out", 10.0), ("move", 10.0), ("main", 10.0)] {
        assert_near(entry(&report["stages"], "name", stage)["percent"].clone(), percent);
    }
    let events = report["events"].as_array().unwrap().iter();
    let events: Vec<_> = events.map(|e| json!([e["stage"], e["name"], e["percent"]])).collect();
    let expected = json!([
        ["flow", "solve", 60.0],
        ["flow", "sum", 20.0],
        ["move", "solve", 10.0],
        ["out", "write", 10.0]
    ]);
    assert_eq!(json!(events), expected);
    assert_eq!(["compute", "wait", "io"].map(|part| &report["split"][part]["mean"]), [7, 2, 1]);
    assert_eq!(
        json!([report["delays"], report["findings"], report["energy"]]),
        json!([[], [], null])
    );
    assert!(entry(&report["unavailable"], "what", "energy")["why"].is_string());
}

#[test]
fn workers_count_in_events_and_stay_out_of_percentages() {
    let tree = Tree::new(0.0).main("#s", 1, 1.0).main("#s/f", 1, 1.0).workers("#s/f", 3, 6.0);
    let tree = tree.set_on(true, "#s/f", |row| row.self_flops = 4e9);
    let summary = summary(&[tree]);
    let report = json(&summary);
    let f = &report["events"][0];
    assert_eq!(["calls", "seconds", "worker_seconds"].map(|field| &f[field]["sum"]), [4, 7, 6]);
    assert_eq!(f["percent"], 50.0);
    let stage = entry(&report["stages"], "name", "s");
    assert_eq!((&stage["percent"], &stage["flops_per_second"]), (&json!(100.0), &json!(2e9)));
    assert_says(&summary, "(all busy time) 100.0 0.0 0 s 6.00 s 4.00 G");
}

#[test]
fn sums_hold_and_the_order_of_trees_changes_nothing() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let names = ["#s", "#t", "a", "b", "?w", ">io", "s"];
        let mut ranks: Vec<_> = (0..=seed % 4).map(|_| random_work(&mut random, &names)).collect();
        let merge =
            |ranks: &[Vec<_>]| summary(&ranks.iter().map(|w| tree_of(w)).collect::<Vec<_>>());
        let summary = merge(&ranks);
        let wall = summary.seconds.mean.unwrap();
        let own = summary.regions.iter().map(|region| region.measures.self_seconds.mean.unwrap());
        assert_near(own.sum::<f64>() / wall, 1.0);
        assert_near(summary.stages.iter().map(|s| s.measures.percent.unwrap()).sum::<f64>(), 100.0);
        let split = [summary.split.compute, summary.split.wait, summary.split.io];
        assert_near(split.iter().map(|part| part.mean.unwrap()).sum::<f64>() / wall, 1.0);
        ranks.iter_mut().for_each(|work| random.shuffle(work));
        assert_eq!(page(&merge(&ranks), true), page(&summary, true), "seed {seed}");
    }
}

#[test]
fn names_that_differ_by_rank_fold_into_other_and_keep_the_totals() {
    let rank = |rank: u32| {
        Tree::new(0.0).with(|snapshot| {
            for region in 1..=4000 {
                snapshot
                    .regions
                    .push(Region { name: format!("{rank}-{region}"), ..Region::default() });
                snapshot.rows.push(Row { region, calls: 1, ..Row::default() });
            }
        })
    };
    let summary = summary(&(0..10).map(rank).collect::<Vec<_>>());
    assert!(
        summary.regions.len() < 33_000 && summary.regions.iter().all(|r| r.thread == Thread::Main)
    );
    assert_eq!(summary.events.iter().filter_map(|e| e.measures.calls.sum).sum::<f64>(), 40_000.0);
    assert_eq!(summary.events.iter().filter(|event| event.name == "other").count(), 1);
    assert!(summary.notes[0].contains("`other`"));
}

#[test]
fn remarks_are_said_once_with_their_ranks() {
    let gap = |what: &str| Unavailable { what: what.into(), why: "not here".into() };
    let rank = |value: f64, gaps: &[&str]| {
        Tree::new(1.0).with(|snapshot| {
            snapshot.values = vec![Value { name: "residual".into(), value }];
            snapshot.unavailable = gaps.iter().map(|what| gap(what)).collect();
            snapshot.losses.spans = 2;
        })
    };
    let both = ["energy", "cycles"];
    let summary = summary(&[rank(-1.0, &["energy"]), rank(-3.0, &both), rank(f64::NAN, &both)]);
    assert_says(&summary, "Not measured - energy: not here - cycles on ranks 1-2: not here");
    assert_says(&summary, "residual -2 -3 -1 0");
    assert_says(&summary, "The value residual is not finite on rank 2.");
    assert_says(&summary, "Traces lack 6 spans");
}

#[test]
fn a_rank_without_a_directory_says_that_it_is_one_of_many() {
    let (output, first_error) = ("remote write".into(), "refused".into());
    let trouble = Trouble { output, first_error, failures: 3, lost_spans: 0 };
    let summary = Summary::of_one(&identity(0, 4), &two_ranks()[0].0, vec![trouble], true);
    assert_eq!((summary.seconds.mean, &summary.missing_ranks), (Some(10.0), &vec![1, 2, 3]));
    assert_says(&summary, "shows only 1 rank of 4 (rank 0)");
    assert_says(&summary, "remote write failed 3 times on rank 0: refused");
    let alone = Summary::of_one(&identity(0, 1), &two_ranks()[0].0, Vec::new(), true);
    assert!(alone.finished && !words(&alone).contains("INCOMPLETE"));
}

#[test]
fn bytes_of_messages_and_files_are_inclusive_and_in_no_rate_of_memory() {
    let tree = (Tree::new(0.0).main("#flow/solve", 1, 1.0))
        .main("#flow/solve/?send", 1, 0.5)
        .main("#flow/>write", 1, 0.5)
        .main("#out/>write", 1, 1.0)
        .set("#flow/solve", |row| (row.self_flops, row.self_bytes) = (1e9, 4e9))
        .set("#flow/solve/?send", |row| row.self_bytes = 3e9)
        .set("#flow/>write", |row| row.self_bytes = 1e9)
        .set("#out/>write", |row| row.self_bytes = 1e9);
    let summary = summary(&[tree]);
    let report = json(&summary);
    let flow = entry(&report["stages"], "name", "flow");
    assert_eq!(flow["bytes"]["sum"], 8e9);
    let kinds =
        ["work", "messages", "files"].map(|kind| flow["bytes_by_kind"][kind]["sum"].clone());
    assert_eq!(kinds, [4e9, 3e9, 1e9]);
    let rate = |list: &str, field, name: serde_json::Value| {
        entry(&report[list], field, name)["bytes_per_second"].as_f64()
    };
    assert_eq!(rate("stages", "name", "flow".into()), Some(2e9));
    assert_eq!(rate("stages", "name", "out".into()), None);
    assert_eq!(rate("events", "name", "solve".into()), Some(4e9 / 1.5));
    assert_eq!(rate("events", "name", "send".into()), Some(6e9));
    assert_eq!(rate("regions", "path", vec!["flow"].into()), Some(2e9));
    assert_eq!(rate("regions", "path", vec!["flow", "write"].into()), Some(2e9));
    crate::runs::assert_says(&summary, "flow 66.7 0 2.00 s 500 ms 0.50 2.00 0.25");
}
