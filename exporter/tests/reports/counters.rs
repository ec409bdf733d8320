use serde_json::json;
use stagelog_layer::snapshot::{Meter, Quantity};

use crate::runs::*;

fn rank(names: &[&str], counts: &[f64]) -> Tree {
    Tree::new(0.0).main("#s", 1, 1.0).counting(names).counts("", counts).counts("#s", counts)
}

#[test]
fn ipc_is_a_ratio_of_sums_under_any_spelling() {
    let spellings = [
        ["instructions", "cycles"],
        ["PAPI_TOT_INS", "PAPI_TOT_CYC"],
        ["instructions:u", "cycles:u"],
    ];
    for [instructions, cycles] in spellings {
        let summary = summary(&[
            rank(&[instructions, cycles], &[400.0, 100.0]),
            rank(&[cycles, instructions], &[900.0, 900.0]),
            rank(&[cycles, instructions], &[5000.0, f64::NAN]),
        ]);
        assert_near(summary.stages[0].measures.ipc, 1.3);
        assert_says(&summary, "s 1.30");
    }
    let kernel = summary(&[rank(&["instructions:k", "cycles"], &[1.0, 2.0])]);
    assert_eq!(kernel.stages[0].measures.ipc, None);
}

#[test]
fn a_rank_that_never_entered_is_zero_and_one_that_could_not_measure_is_absent() {
    let entered = rank(&["page-faults"], &[60.0]);
    let never_entered = Tree::new(1.0).counting(&["page-faults"]).counts("", &[5.0]);
    let not_read_here = entered.clone().counts("#s", &[]);
    let ranks = [entered, never_entered, not_read_here, rank(&[], &[])];
    let report = json(&summary(&ranks));
    let faults = &entry(&report["regions"], "path", json!(["s"]))["counters"]["page-faults"];
    assert_eq!(*faults, json!({"sum": 60, "mean": 30, "min": 0, "max": 60, "max_rank": 0}));
    let report = json(&summary(&[rank(&["cycles"], &[f64::NAN])]));
    assert_eq!(report["regions"][1]["counters"], json!({}));
}

#[test]
fn a_stage_has_its_events_and_workers_counts_but_not_those_of_stages_inside() {
    let tree = rank(&["page-faults", "msr/tsc/"], &[100.0, 9.0]).main("#s/#in", 1, 1.0);
    let tree =
        tree.counts("#s/#in", &[30.0, 2.0]).main("#s/f", 9, 1.0).counts("#s/f", &[20.0, 1.0]);
    let tree = tree.set("#s/f", |row| row.estimated = 1).workers("#s/g", 1, 0.01);
    let tree = tree.set_on(true, "#s/g", |row| row.counters = vec![7.0]);
    let summary = summary(&[tree.set("#s", |row| row.peak_bytes = Some(3_000_000))]);
    assert_says(&summary, "faults peak memory");
    assert_says(&summary, "s 77 3.00 MB f ~20 in 30");
    assert_says(&summary, "Other counters msr/tsc/");
    assert_eq!(entry(&json(&summary)["events"], "name", "f")["estimated"], json!(["page-faults"]));
    assert_eq!(summary.by_rank[0].peak_bytes, Some(3_000_000));
}

#[test]
fn hardware_work_stands_beside_the_hand_count() {
    let quantity = Quantity::MemoryBytes as i32;
    let meter = Meter { name: "imc".into(), quantity, advance: 16e9, ..Meter::default() };
    let tree = rank(&["hardware-flops"], &[4e9]).with(|snapshot| snapshot.meters = vec![meter]);
    let tree = tree.set("", |row| row.memory_bytes = Some(8e9)).set("#s", |row| {
        (row.self_flops, row.self_bytes, row.memory_bytes) = (1e9, 6e9, Some(8e9));
    });
    let tree =
        ["", "#s"].iter().fold(tree, |t, path| t.set(path, |row| row.shared_seconds = Some(0.5)));
    let summary = summary(&[tree.clone(), tree]);
    assert_eq!(summary.memory_traffic.as_ref().unwrap().bytes, 16e9);
    assert_says(&summary, "s 8.00 2.00 16.0 12.0 0.50");
    assert_says(&summary, "In stage s the hardware counted 4.00 times the flops");
    assert_eq!(summary.notes.len(), 1);
    assert!(summary.energy.is_none());
}

#[test]
fn what_is_left_of_a_stage_around_an_estimate_is_an_estimate() {
    let tree = rank(&["page-faults"], &[60.0]).counts("", &[100.0]).main("", 0, 1.0);
    assert_says(&summary(&[tree.set("#s", |row| row.estimated = 1)]), "main ~40 s ~60");
}
