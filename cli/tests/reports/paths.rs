//! How `stagelog report` finds its run.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use stagelog::identity::Identity;
use stagelog::run::Writer;
use stagelog_layer::snapshot::{Region, Row, Snapshot};

use crate::support::{printed, refusal};

/// Stores a run of one rank with two regions too small to be shown.
fn store(directory: &Path) {
    let region = |name: &str| Region { name: name.into(), ..Region::default() };
    let row = |region, nanos| Row { region, calls: 1, nanos, self_nanos: nanos, ..Row::default() };
    let snapshot = Snapshot {
        wall_nanos: 1000,
        regions: vec![region(""), region("tiny"), region("wee")],
        rows: vec![row(0, 1000), row(1, 0), row(2, 0)],
        ..Snapshot::default()
    };
    let identity = Identity { run: "demo".into(), ranks: 1, ..Identity::default() };
    std::fs::create_dir_all(directory).unwrap();
    let mut writer = Writer::new(directory.into(), identity, Duration::from_secs(1));
    writer.write(&snapshot, &[], Vec::new(), true).unwrap();
}

fn report(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stagelog"));
    command.arg("report").current_dir(folder).env_remove("STAGELOG_DIR");
    command
}

#[test]
fn finds_the_run_by_default_by_setting_and_by_path() {
    let folder = tempfile::tempdir().unwrap();
    let runs = folder.path().join("stagelog-runs");
    store(&runs.join("demo"));
    let text = printed(&mut report(folder.path()));
    assert!(text.contains("(2 more regions)") && !text.contains("tiny"), "{text}");
    assert_eq!(printed(report(&runs).env("STAGELOG_DIR", &runs)), text);
    assert!(printed(report(&runs).args(["--all", "demo/"])).contains("tiny"));
    let json = printed(report(&runs).args(["--format", "json", "."]));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["run"], "demo");
}

#[test]
fn errors_name_their_cause() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("notes.txt"), "hello").unwrap();
    assert!(refusal(&mut report(folder)).contains("stagelog-runs"));
    assert!(refusal(report(folder).env("STAGELOG_DIR", "off")).contains("STAGELOG_DIR is off"));
    assert!(refusal(report(folder).arg(".")).contains("no run in"));
    assert!(refusal(report(folder).arg("notes.txt")).contains("not a stagelog file"));
    assert!(refusal(report(folder).args(["--format", "yaml"])).contains("text, json"));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = tempfile::tempdir().unwrap();
    store(folder.path());
    let (_, closed) = std::io::pipe().unwrap();
    assert_eq!(printed(report(folder.path()).arg(".").stdout(closed)), "");
}

#[test]
fn a_name_means_its_first_launch_and_points_to_the_latest() {
    let folder = tempfile::tempdir().unwrap();
    store(&folder.path().join("stagelog-runs/demo"));
    let stagelog = |line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stagelog"));
        command.args(line.split(' ')).current_dir(&folder).env_remove("STAGELOG_DIR");
        let output = command.output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(stagelog("pack demo"), "");
    for relaunch in ["demo-2", "demo-3"] {
        store(&folder.path().join("stagelog-runs").join(relaunch));
    }
    assert!(stagelog("report demo").contains("the latest is \"demo-3\""));
    assert_eq!(stagelog("report demo-3") + &stagelog("report stagelog-runs/demo"), "");
}
