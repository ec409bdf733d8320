//! `stagelog diff`.

use serde_json::{Value, json};

use crate::runs::*;
use crate::support::*;

fn run(ranks: usize, solve: f64, flops: f64) -> Vec<Tree> {
    let tree = Tree::new(0.0).main("#flow", 1, 0.0).main("#flow/solve", 8, solve).main(
        "#flow/serial",
        1,
        2.0,
    );
    vec![tree.set("#flow/solve", |row| row.self_flops = flops); ranks]
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn changes_come_largest_first_across_rank_counts() {
    let after = Tree::new(0.0).main("#flow", 1, 0.0).main("#flow/>save", 1, 0.5).main(
        "#flow/solve",
        16,
        4.0,
    );
    let after = after.set("#flow/solve", |row| row.self_flops = 4e9);
    let folder = Folder::new().with("a", &run(2, 8.0, 8e9)).with("b", &vec![after; 4]);
    let rows = "flow/solve 8.00 s 4.00 s -4.00 s -50.0% 8 -> 16 2.00 -> 4.00 \
                flow/serial 2.00 s 0 s -2.00 s gone 1 -> 0 \
                flow/save 0 s 500 ms +500 ms new 0 -> 1";
    folder.assert_says("diff a b", &["B: b, 4 ranks", "Time: 10.0 s -> 4.50 s (-55.0%)", rows]);
    assert_in_manual("compare.md", &folder.printed("diff a b"), "stagelog diff", "The largest");
    let solve = &folder.json("diff a b")["events"][0]["seconds"];
    assert_eq!(*solve, json!({"before": 8.0, "after": 4.0, "change": -4.0, "percent": -50.0}));
}

#[test]
fn energy_is_compared_by_stage() {
    let metered = |joules: f64| {
        let meter = stagelog::snapshot::Meter {
            name: "package-0".into(),
            advance: joules,
            ..Default::default()
        };
        let tree = ["", "#flow"]
            .iter()
            .fold(solver(2.0), |t, path| t.set(path, |row| row.joules = Some(joules)));
        [tree.with(|snapshot| snapshot.meters = vec![meter])]
    };
    let folder = Folder::new().with("a", &metered(800.0)).with("b", &metered(600.0));
    folder.assert_says(
        "diff a b",
        &["Energy: 800 J -> 600 J (-25.0%)", "0.0% 4 0.86 800 J -> 600 J"],
    );
}

#[test]
fn three_runs_give_a_strong_or_weak_scaling_table() {
    let mut folder = Folder::new();
    for ranks in [1, 2, 4] {
        let share = 1.0 / ranks as f64;
        folder = folder.with(&format!("s{ranks}"), &run(ranks, 8.0 * share, 8e9 * share));
        folder = folder.with(&format!("w{ranks}"), &run(ranks, 6.0 + 2.0 * ranks as f64, 8e9));
    }
    let rows = ["s4 4 4.00 s 2.50 62%", "flow/serial 2.00 s 2.00 s 2.00 s 25% 1.50 s flow/solve"];
    folder.assert_says("diff s4 s1 s2", &["strong scaling", rows[0], rows[1]]);
    assert_in_manual("compare.md", &folder.printed("diff s1 s2 s4"), "Runs", "Stages and events");
    let weak = folder.json("diff w1 w2 w4");
    assert_eq!(weak["scaling"], "weak");
    assert_eq!(column(&weak["runs"], "efficiency"), json!([1.0, 10.0 / 12.0, 0.625]));
    assert_eq!(folder.json("diff --scaling strong w1 w4")["runs"][1]["speedup"], 0.625);
}

#[test]
fn fail_above_sets_the_status_and_never_passes_what_it_cannot_judge() {
    let folder = Folder::new().with("a", &run(1, 8.0, 0.0)).with("b", &run(1, 8.5, 0.0));
    folder.store("killed", (0, 1), &run(1, 1.0, 0.0), &[], false);
    let status = |line: &str| {
        folder.command(&format!("diff --fail-above {line}")).output().unwrap().status.code()
    };
    let lines =
        ["5% a b", "4.9% a b", "0 b a", "5 --on solve a b", "5% --on flow/serial a b", "1% a a b"];
    assert_eq!(lines.map(status), [0, 3, 0, 3, 0, 3].map(Some));
    let (_, closed) = std::io::pipe().unwrap();
    assert_eq!(
        folder.command("diff --fail-above 1% a b").stdout(closed).status().unwrap().code(),
        Some(3)
    );
    folder.assert_says("diff --fail-above 5% a b", &["PASSED: wall time +5.0% in b"]);
    folder.assert_refuses("diff --fail-above 5% a killed", "not a whole, finished run");
    folder.assert_refuses("diff --fail-above 5% --on sovle a b", "not a stage or event of both");
    folder.assert_refuses("diff --fail-above 0.05 a b", "with a % sign");
    folder.assert_says("diff a killed", &["NOT FINISHED"]);
}
