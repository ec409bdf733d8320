//! Real jobs, the shipped rules, a real Alertmanager and a webhook. `make test` also runs each
//! rule's `promtool` tests, which are in `dashboards/generator/rule_tests.py`.

use stagelog_tests::alertmanager::Alerting;
use stagelog_tests::{Job, Mpi, wait_for};

#[test]
fn a_hung_rank_and_a_killed_rank_each_raise_their_alert_and_sound_runs_none() {
    let stack = Alerting::start();
    // The rules' patience follows the interval: 10 s for a rank, and 20 s for a hang.
    let job = |name: &str, option: &str| {
        let job = Job::new(Mpi::OpenMpi, 2, "known").args(["--steps=5", option]);
        let job = job.env("STAGELOG_RUN", name).env("STAGELOG_INTERVAL", "500ms");
        job.env("STAGELOG_REMOTE_WRITE", stack.prometheus.url())
    };
    job("clean", "--solve-ms=1").run();
    let _long = job("one-long-stage", "--hang").start();
    stack.prometheus.wait_for(r#"sum(stagelog_calls_total{stage="stuck"}) == 2"#);
    let _hung = job("hung", "--hang-rank=1").start();
    let killed = job("killed", "--hang-rank=1").start();
    stack.prometheus.wait_for(r#"count(stagelog_ranks{run="killed"}) == 2"#);
    let pid = wait_for("the rank's pid", || killed.stdout().trim().parse().ok());
    // SAFETY: `kill` takes no pointer, and the pid is that of a rank of this test's job.
    unsafe { libc::kill(pid, libc::SIGKILL) };

    let alerts = wait_for("two alerts", || Some(stack.alerts()).filter(|all| all.len() >= 2));
    let runs = alerts.iter().map(|(name, summary)| (&**name, summary.split(':').next().unwrap()));
    let expected = [("StagelogRankLost", "Run killed"), ("StagelogRunHung", "Run hung")];
    assert_eq!(runs.collect::<Vec<_>>(), expected);
    // The sound runs have been quiet for longer than these two.
    let fired = r#"count by (run) (count_over_time(ALERTS{alertstate="firing"}[1h]))"#;
    assert_eq!(
        stack.prometheus.by("run", fired),
        [("hung".into(), 1.0), ("killed".into(), 1.0)].into()
    );
}
