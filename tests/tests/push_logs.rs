//! `stagelog push` of other tools' logs, into a real Prometheus and onto the dashboards.

use stagelog_tests::dashboards::{Dashboard, now};
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::{repository, stagelog};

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
