//! Programs that do awkward things keep their output and status, and get exact totals.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use stagelog_tests::otlp::{Received, Rotel};
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::{Finished, Job, Mpi, Report, number, wait_for};

/// Five seconds is the promise; the rest allows for a loaded machine.
const HANG: Duration = Duration::from_secs(30);

fn awkward(case: &str) -> Job {
    Job::serial("awkward").args(case.split(' '))
}

fn warnings(finished: &Finished) -> Vec<&str> {
    finished.stderr.lines().filter(|line| line.starts_with("stagelog: warning")).collect()
}

#[track_caller]
fn assert_steps(report: &Report, steps: u32) {
    let step = report.region(&["step"]);
    assert!(step["calls"]["max"] == steps && step["flops"]["max"] == 10 * steps, "{step}");
    assert_eq!(report["finished"], true);
}

/// Runs with metrics and traces on, and checks that each arrives once.
fn run_exporting(case: &str, steps: u32) -> Finished {
    let (prometheus, rotel) = (Prometheus::start(), Rotel::start());
    let finished = (awkward(case).env("STAGELOG_INTERVAL", "50ms"))
        .env("STAGELOG_REMOTE_WRITE", prometheus.url())
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", rotel.url("grpc"))
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        .start()
        .wait();
    assert_steps(&finished.report(), steps);
    assert_eq!(warnings(&finished), [""; 0], "{case}");
    assert_eq!(finished.stderr.matches("stagelog report:").count(), 1, "{case}");
    assert_eq!(prometheus.value(r#"sum(stagelog_calls_total{stage="step"})"#), f64::from(steps));
    let is_step = |span: &&Received| span.name == "step";
    let spans = rotel.spans(|spans| spans.iter().filter(is_step).count() >= steps as usize);
    let calls: BTreeSet<_> =
        spans.iter().filter(is_step).map(|span| &span.attributes["call"]).collect();
    assert_eq!([calls.len(), spans.iter().filter(is_step).count()], [steps as usize; 2], "{case}");
    finished
}

#[test]
fn runtimes_second_starts_and_changes_of_directory_are_harmless() {
    for case in ["in-runtime", "in-task", "after-runtime", "second-init", "changes-directory"] {
        assert_eq!(run_exporting(case, 20).successfully().stdout, "done\n");
    }
}

#[test]
fn children_leave_at_once_and_send_nothing() {
    assert_eq!(run_exporting("forks", 20).successfully().stdout, "done\n");
}

#[test]
fn a_program_may_close_every_descriptor() {
    assert_eq!(run_exporting("closes-descriptors", 20).successfully().stdout, "done\n");
}

#[test]
fn an_exit_or_a_panic_keeps_its_status_and_finishes_the_run() {
    for (case, status) in [("exit", 3), ("exit-on-a-thread", 3), ("panic", 101)] {
        let finished = run_exporting(case, 10);
        assert_eq!(
            (finished.status.code(), finished.stdout.as_str()),
            (Some(status), ""),
            "{case}"
        );
        assert_eq!(finished.report().region(&["open"])["calls"]["sum"], 1);
    }
}

#[test]
fn stages_and_the_guard_may_outlive_mpi() {
    for mpi in Mpi::ALL {
        let finished = Job::new(mpi, 2, "awkward").args(["after-finalize"]).run();
        assert_eq!((finished.stdout.as_str(), warnings(&finished).len()), ("done\ndone\n", 0));
        assert_steps(&finished.report(), 20);
    }
}

#[test]
fn a_disk_that_is_full_read_only_or_stalled_is_one_warning() {
    let read_only = awkward("second-init").env("STAGELOG_DIR", "/proc/stagelog-runs");
    for (job, cause) in [
        (awkward("disk-full"), "No space"),
        (read_only, "/proc/stagelog-runs"),
        (awkward("disk-stalled"), "in time"),
    ] {
        let start = Instant::now();
        let finished = job.env("STAGELOG_INTERVAL", "100ms").run();
        assert!(start.elapsed() < HANG && finished.stdout == "done\n");
        assert!(
            matches!(warnings(&finished)[..], [only] if only.contains(cause)),
            "{}",
            finished.stderr
        );
        let step = finished.stderr.lines().find(|line| line.trim_start().starts_with("step "));
        assert!(step.is_none_or(|row| row.contains(" 20 ")), "{}", finished.stderr);
        assert!(finished.stderr.contains("stagelog report:"));
    }
}

#[test]
fn a_run_reads_after_a_kill_at_any_moment() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let running = awkward("endless").env("STAGELOG_INTERVAL", "1ms").start();
        wait_for("the first file", || running.report());
        std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        running.signal(libc::SIGKILL);
        let report = running.wait().report();
        let own: f64 = report.regions().map(|region| number(&region["self_seconds"]["sum"])).sum();
        assert!(
            report["finished"] == false
                && (own / number(&report["seconds"]["sum"]) - 1.0).abs() < 1e-3
        );
    }
}

fn assert_exact_in_little_memory(case: &str, count: u64) {
    let report = awkward(&format!("{case} {count}")).run().report();
    let rows = report["regions"].as_array().unwrap();
    let calls: f64 = rows.iter().map(|region| number(&region["calls"]["sum"])).sum();
    let others = if case == "many-spans" { 23.0 } else { 22.0 };
    assert_eq!(calls, count as f64 + others, "{case}");
    let flops: f64 =
        report["stages"].as_array().unwrap().iter().map(|s| number(&s["flops"]["sum"])).sum();
    assert_eq!(flops, count as f64 + 200.0, "{case}");
    assert!(number(&report["by_rank"][0]["peak_bytes"]) < 64e6, "{case}: {}", report["by_rank"]);
}

#[test]
fn memory_stays_small_under_floods() {
    let floods = [
        ("many-names", 3_000_000),
        ("deep-recursion", 100_000),
        ("many-threads", 20_000),
        ("many-spans", 5_000_000),
    ];
    floods.into_iter().for_each(|(case, count)| assert_exact_in_little_memory(case, count));
}
