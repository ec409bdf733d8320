//! `stagelog push` of other tools' logs, into a real Prometheus and onto the dashboards.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use stagelog_tests::dashboards::{Dashboard, names, now};
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::{number, repository, stagelog};

/// Gives the run's name.
fn push(server: &Prometheus, log: &str, options: &[&str]) -> String {
    let (home, mut command) = (tempfile::tempdir().unwrap(), stagelog());
    command.arg("push").args(options).arg(repository().join("cli/tests/logs").join(log));
    command.env("HOME", home.path()).env("STAGELOG_REMOTE_WRITE", server.url());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().split('"').nth(1).unwrap().into()
}

#[test]
fn a_logs_totals_arrive_under_their_own_name_and_maxima_are_no_ranks() {
    let (server, start) = (Prometheus::shipped(None), now());
    let at = (start as u64 - 600).to_string();
    push(&server, "cactus-xml-tree", &["--run", "tree", "--at", &at]);
    let ended =
        server.value("last_over_time(stagelog_last_report_timestamp_seconds{run='tree'}[1h])");
    assert_eq!(ended.to_string(), at);
    assert_eq!(
        server.value("sum(last_over_time(stagelog_self_seconds_total{run='tree'}[1h]))"),
        10.0
    );

    let run = push(&server, "petsc-text/gpu.txt", &[]);
    assert!(run.starts_with("gpu.txt-"), "{run}");
    let events = server.by("event", &format!("stagelog_seconds_total{{run='{run}', rank='max'}}"));
    assert_eq!(Vec::from_iter(events.values().copied()), [158.37, 130.68, 62.261]);
    assert!(server.query("last_over_time({run=~'.+', rank=~'[0-9]+'}[1h])").is_empty());

    let dashboard = Dashboard::open(&server, "run", start..now() + 1.0, &[("run", &run)]);
    assert_eq!(dashboard.figures("Wall time", 0, &[])[""], 287.0);
    assert_eq!(dashboard.figures("Ranks", 0, &[])[""], 2.0);
    assert_eq!(dashboard.figures("Time by stage", 0, &["stage"])["main"], 287.0);
    assert_eq!(
        dashboard.figures("Top events with what they call", 0, &["event"])["PCApply"],
        130.68
    );
}

fn report_on(log: &str) -> Value {
    let path = repository().join("cli/tests/logs").join(log);
    let output = stagelog().args(["report", "--format", "json"]).arg(path).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Each log, with the panels on one run that its figures can fill.
const LOGS: [(&str, &[&[&str]]); 5] = [
    ("petsc-text/solve.txt", &[TOTALS, &["Ranks", "Flop rate"]]),
    ("petsc-csv/solve.csv.gz", &[TOTALS, &["Ranks", "Flop rate"]]),
    ("cactus-xml-tree", &[TOTALS, &["Ranks", "Efficiency", "Top events by self time"]]),
    ("petsc-flame/rooted.out", &[TOTALS, &["Top events by self time"]]),
    ("petsc-text/excerpt.txt", &[&["Top events with what they call"]]),
];
const TOTALS: &[&str] = &["Wall time", "Time by stage", "Top events with what they call"];

#[test]
fn no_panel_or_rule_makes_up_ranks_or_history_for_a_log() {
    let (server, start) = (Prometheus::shipped(None), now() - 600.0);
    let runs = LOGS.map(|(log, _)| push(&server, log, &[]));
    let range = start..now() + 1.0;
    let list = Dashboard::open(&server, "runs", range.clone(), &[]);
    assert_eq!(list.filled_panels(), ["Running", "Finished", "Lost", "Runs"]);
    let counts = ["Running", "Finished", "Lost"].map(|title| list.figures(title, 0, &[])[""]);
    assert_eq!(counts, [0.0, LOGS.len() as f64, 0.0]);

    for ((log, expected), run) in LOGS.into_iter().zip(&runs) {
        let chosen = [("run", run.as_str()), ("base", run)];
        let open = |name: &str| Dashboard::open(&server, name, range.clone(), &chosen);
        let of_one = names().into_iter().filter(|name| name != "runs" && name != "compare");
        let pages: Vec<Dashboard> = of_one.map(|name| open(&name)).collect();
        let filled: BTreeSet<&str> = pages.iter().flat_map(Dashboard::filled_panels).collect();
        assert_eq!(filled, expected.concat().into_iter().collect(), "{log}");

        let (report, compare) = (report_on(log), open("compare"));
        let shown = |title| compare.figures(title, 0, &[]).get("").copied();
        let listed = |column| list.figures("Runs", column, &["run"]).get(run).copied();
        let ranks = report["ranks"].as_f64();
        assert_eq!([shown("Ranks: base"), shown("Ranks: run"), listed(2)], [ranks; 3], "{log}");
        let wall = report["seconds"]["mean"].as_f64();
        assert_eq!(shown("Wall time: run"), wall, "{log}");
        assert_eq!(listed(4).is_some(), wall.is_some(), "{log}");
        let waiting = report["split"]["wait"]["mean"].as_f64();
        let efficiency = waiting.zip(wall).map(|(waiting, wall)| 1.0 - waiting / wall);
        assert_eq!([shown("Efficiency: run"), listed(6)], [efficiency; 2], "{log}");
        let timed = report["stages"].as_array().unwrap().iter();
        let timed = timed.filter(|stage| !stage["seconds"]["mean"].is_null());
        let stages: BTreeMap<String, f64> = timed
            .map(|stage| {
                (stage["name"].as_str().unwrap().into(), number(&stage["seconds"]["mean"]))
            })
            .collect();
        assert_eq!(compare.figures("Time by stage", 1, &["stage"]), stages, "{log}");
    }

    let groups = server.api("rules", &[]);
    for rule in groups["groups"][0]["rules"].as_array().unwrap() {
        assert_eq!(
            server.query(rule["query"].as_str().unwrap()),
            [(); 0].map(Value::from),
            "{rule}"
        );
    }
}

#[test]
fn a_log_pushed_twice_is_stored_once_and_another_cannot_take_its_name() {
    let (server, home) = (Prometheus::shipped(None), tempfile::tempdir().unwrap());
    let push = |log: &str| {
        let mut command = stagelog();
        command.args(["push", "--run", "one"]).arg(repository().join("cli/tests/logs").join(log));
        command.env("HOME", home.path()).env_remove("XDG_STATE_HOME");
        let output = command.env("STAGELOG_REMOTE_WRITE", server.url()).output().unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    for _ in 0..2 {
        let (is_sent, said) = push("petsc-csv/errors.csv");
        assert!(is_sent, "{said}");
    }
    assert_eq!(server.value("max(count_over_time(stagelog_seconds_total{run='one'}[1h]))"), 2.0);
    let (is_sent, said) = push("petsc-text/gpu.txt");
    assert!(!is_sent && said.contains("give another --run"), "{said}");
}
