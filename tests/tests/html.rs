//! The HTML report in headless Chromium.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use stagelog::run::Writer;
use stagelog_layer::snapshot::{Kind, Region, Row, Snapshot};
use stagelog_tests::{Job, Mpi, number, repository, simulated, stagelog};

/// What `tests/browser.mjs` saw of the report on a run, checked for what every page must keep to.
fn browse(run: &Path) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    let output = stagelog().args(["report", "--format", "html"]).arg(run).output().unwrap();
    std::fs::write(&page, output.stdout).unwrap();
    let paths = std::env::var_os("PATH").unwrap();
    let chromium =
        std::env::split_paths(&paths).map(|path| path.join("chromium")).find(|path| path.exists());
    let mut node = Command::new("node");
    node.arg(repository().join("tests/browser.mjs"))
        .arg(chromium.expect("no chromium; try `make setup`"));
    let output = node.arg(page).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let seen: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        json!([seen["complaints"], seen["runsOtherScripts"], seen["overflows"]]),
        json!([[], false, false])
    );
    assert_eq!(seen["requests"].as_array().unwrap().len(), 1, "{}", seen["requests"]);
    seen
}

/// The sum of a CSS colour's red, green and blue.
fn brightness(colour: &Value) -> u32 {
    colour
        .as_str()
        .unwrap()
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|n| n.parse::<u32>().ok())
        .sum()
}

#[test]
fn the_solvers_page_leads_with_findings_and_has_every_picture() {
    let options = ["--size", "96", "--steps", "30", "--slow-rank", "2", "--overload", "8"];
    let job =
        Job::new(Mpi::OpenMpi, 4, "solver").args(options).env("STAGELOG_INTERVAL", "50ms").run();
    let seen = browse(&job.runs()[0]);
    let sections = seen["sections"].as_array().unwrap();
    assert_eq!(sections[0], "findings");
    for section in ["stages", "flame", "ranks", "tree", "events", "counters"] {
        assert!(sections.contains(&json!(section)), "{section}");
    }
    let finding = job.report()["findings"][0]["message"].clone();
    assert!(seen["text"].as_str().unwrap().contains(finding.as_str().unwrap()));

    let contrast = |theme: &str| {
        brightness(&seen[theme]["page"]) as i32 - brightness(&seen[theme]["ink"]) as i32
    };
    assert!(contrast("light") > 500 && contrast("dark") < -500);
}

#[test]
fn the_tree_sorts_and_folds_the_graph_zooms_and_markup_stays_text() {
    const MARKUP: &str = "</bdi></title></svg><img src=x onerror=alert(1)>";
    let regions =
        [(0, "", 1, 10), (0, "slow", 2, 6), (1, "a", 5, 1), (1, MARKUP, 4, 2), (0, "often", 9, 4)];
    let mut snapshot = Snapshot { wall_nanos: 10, ..Snapshot::default() };
    for ((region, (parent, name, calls, nanos)), self_nanos) in
        (0..).zip(regions).zip([0, 3, 1, 2, 4])
    {
        snapshot.regions.push(Region { parent, name: name.into(), kind: Kind::Stage.into() });
        snapshot.rows.push(Row { region, calls, nanos, self_nanos, ..Row::default() });
    }
    let run = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        let mut writer =
            Writer::new(run.path().into(), simulated::identity(MARKUP, rank, 2), Duration::ZERO);
        writer.write(&snapshot, &[], Vec::new(), true).unwrap();
    }

    let seen = browse(run.path());
    assert!(!seen["elements"].as_array().unwrap().contains(&json!("img")));
    assert_eq!(seen["rows"], json!(["(whole run)", "slow", MARKUP, "a", "often"]));
    assert_eq!(seen["byName"], json!(["(whole run)", "often", "slow", MARKUP, "a"]));
    assert_eq!(seen["byCalls"], json!(["(whole run)", "often", "slow", "a", MARKUP]));
    assert_eq!(seen["folded"], json!(["(whole run)"]));
    let [before, zoomed, after] = [0, 1, 2].map(|step| number(&seen["zoom"][step]));
    assert!(
        (before / zoomed - 0.6).abs() < 0.01 && (after - before).abs() < 1.0,
        "{}",
        seen["zoom"]
    );
}
