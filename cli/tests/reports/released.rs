//! Runs that released versions stored. Their files are never made again.

use serde_json::{Value, json};
use stagelog::run::Run;

use crate::runs::entry;
use crate::support::Folder;

/// 40 steps of the test program `known` on two ranks of MPICH, with snapshots 100 ms apart.
const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runs/format-1");

#[test]
fn a_run_of_format_1_opens_whole() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(FORMAT_1, folder.path("old")).unwrap();
    let report = folder.json("report old");
    assert_eq!(
        json!([report["ranks"], report["finished"], report["missing_ranks"]]),
        json!([2, true, []])
    );
    let solve = entry(&report["regions"], "path", json!(["flow", "solve"]));
    assert_eq!(json!([solve["calls"]["sum"], solve["flops"]["sum"]]), json!([240, 360_000]));
    assert!(solve["counters"]["cpu-time"]["sum"].as_f64() > Some(0.0));
    assert!(solve["call_seconds"]["median"]["min"].as_f64() > Some(0.001));
    assert_eq!(
        json!([report["waiting"]["laps"], report["waiting"]["sampled_laps"]]),
        json!([159, 159])
    );
    assert_ne!(report["by_rank"][1]["placement"], Value::Null);
    assert!(folder.printed("report --format openmetrics old").contains("stagelog_flops_total{"));

    let details = Run::open(FORMAT_1).unwrap().details(1).unwrap();
    assert!(details.damage.is_none() && details.history().len() > 1);
    assert_eq!(details.traces.iter().filter(|trace| trace.shared).count(), 2 * 34);
}

/// Two stages, each with one call of 1,900 events whose long names make the totals pass 1 MB. An
/// event's flops are its number.
const FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runs/format-2");

#[test]
fn a_run_of_format_2_opens_whole() {
    assert_eq!(std::fs::read(format!("{FORMAT_2}/rank-00000.stagelog")).unwrap()[8], 2);
    let folder = Folder::new();
    std::os::unix::fs::symlink(FORMAT_2, folder.path("old")).unwrap();
    let report = folder.json("report old");
    assert_eq!(report["regions"].as_array().unwrap().len(), 1 + 2 * 1901);
    let flow = entry(&report["regions"], "path", json!(["flow"]));
    assert_eq!(json!([report["finished"], flow["flops"]["sum"]]), json!([true, 1899 * 950]));

    let details = Run::open(FORMAT_2).unwrap().details(0).unwrap();
    assert!(details.damage.is_none() && !details.traces.is_empty());
}
