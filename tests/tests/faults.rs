//! Programs that do awkward things keep their output and status, and get exact totals.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use stagelog_tests::awkward::{assert_ended_in_time, assert_steps, awkward, warnings};
use stagelog_tests::otlp::{Received, Rotel};
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::{Finished, Job, Mpi, Report, number};

/// Enough for a few dozen writes.
const BUSY_STEPS: u32 = 5000;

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
        let finished = job.env("STAGELOG_INTERVAL", "100ms").run();
        assert_ended_in_time(&finished);
        assert_eq!(finished.stdout, "done\n");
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

/// Kills a launch after a random part of `life`. Gives its report, unless it had written nothing.
fn killed_within(life: Duration, random: &mut fastrand::Rng) -> Option<Report> {
    let job = busy();
    let file = job.folder().join("stagelog-runs/busy/rank-00000.stagelog");
    let running = job.start();
    std::thread::sleep(life.mul_f64(random.f64()));
    let had_written = file.metadata().is_ok_and(|file| file.len() > 0);
    running.signal(libc::SIGKILL);
    running.wait();
    let report = Report::try_read(file.parent().unwrap());
    if let Err(error) = &report {
        let is_clear =
            ["the file is empty", "no run in", "No such file"].map(|it| error.contains(it));
        assert!(!had_written && is_clear.contains(&true), "{error}");
        // What it left must not spoil the next launch.
        assert_steps(&Report::read(job.run().runs().last().unwrap()), BUSY_STEPS + 20);
    }
    report.ok()
}

fn busy() -> Job {
    let job = awkward(&format!("behaves --more-steps {BUSY_STEPS}"));
    job.env("STAGELOG_INTERVAL", "1ms").env("STAGELOG_RUN", "busy")
}

#[test]
fn a_run_reads_after_a_kill_at_any_moment_from_its_start_to_its_end() {
    let life = |_| {
        let (job, start) = (busy(), Instant::now());
        job.run();
        start.elapsed()
    };
    let (life, mut random) = ((0..3).map(life).min().unwrap(), fastrand::Rng::with_seed(1));
    let mut unfinished = 0;
    for report in (0..200).filter_map(|_| killed_within(life, &mut random)) {
        let own: f64 = report.regions().map(|region| number(&region["self_seconds"]["sum"])).sum();
        assert!((own / number(&report["seconds"]["sum"]) - 1.0).abs() < 1e-3, "{}", *report);
        match report["finished"] == true {
            true => assert_steps(&report, BUSY_STEPS + 20),
            false => unfinished += 1,
        }
    }
    assert!(unfinished > 10, "only {unfinished} kills came during the run");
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
