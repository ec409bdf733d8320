//! Checks that take minutes. `make soak` runs them.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use stagelog_tests::foreign::{Program, output, pkg_config, source};
use stagelog_tests::mock::{Answer, Mock};
use stagelog_tests::{Job, Report, number, optimised, wait_for};

fn flops(report: &Report) -> f64 {
    report["stages"].as_array().unwrap().iter().map(|stage| number(&stage["flops"]["sum"])).sum()
}

/// With metrics and traces going to `server`.
fn exporting(job: Job, server: &Mock) -> Job {
    job.env("STAGELOG_REMOTE_WRITE", server.url()).env("OTEL_EXPORTER_OTLP_ENDPOINT", server.url())
}

#[test]
#[ignore = "make soak-spans"]
fn a_billion_spans_in_one_stage_are_counted_in_flat_memory() {
    const SPANS: u64 = 1_000_000_000;
    let server = Mock::start(|_| Answer::status(200));
    let job = Job::serial(&optimised("soak-spans"));
    let running = exporting(job, &server).env("STAGELOG_INTERVAL", "1s").start();
    let peak_at_each_tenth = |tenth| {
        wait_for("the next tenth", || {
            sleep(Duration::from_millis(500));
            let report = running.report()?;
            let calls = report.find_region(&["held", "event"])?["calls"]["sum"].as_u64()?;
            (calls >= tenth * SPANS / 10).then(|| number(&report["by_rank"][0]["peak_bytes"]) / 1e6)
        })
    };
    let peaks: Vec<f64> = (1..=10).map(peak_at_each_tenth).collect();
    println!("peak MB after each tenth: {peaks:.1?}");
    // The last has what ending the run takes.
    assert!(peaks[8] - peaks[0] < 1.0 && peaks[9] < 64.0);
    let report = running.wait().successfully().report();
    let event = report.region(&["held", "event"]);
    assert!(event["calls"]["sum"] == SPANS && event["flops"]["sum"] == SPANS, "{event}");
    assert_eq!(report.region(&["held"])["calls"]["sum"], 1);
}

/// Fails on any invalid access, any use of what was never set, and any block that is lost.
fn assert_clean_under_memcheck(job: Job) {
    const MEMCHECK: &str = "valgrind --error-exitcode=99 --leak-check=full --fair-sched=yes \
        --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect";
    let server = Mock::start(|_| Answer::status(200));
    let job = exporting(job, &server).env("STAGELOG_INTERVAL", "200ms");
    let finished = job.under(MEMCHECK.split_whitespace()).run();
    let is_total = |line: &&str| line.contains(" lost: ") || line.contains("ERROR SUMMARY");
    finished.stderr.lines().filter(is_total).for_each(|line| println!("{line}"));
    assert_eq!(flops(&finished.report()), 24_000.0);
    assert!(server.seen().iter().any(|request| request.path == "/v1/traces"));
}

#[test]
#[ignore = "make soak-memcheck"]
fn memcheck_finds_nothing_under_init() {
    assert_clean_under_memcheck(Job::serial(&optimised("soak-threads")));
}

#[test]
#[ignore = "make soak-memcheck"]
fn memcheck_finds_nothing_under_the_layer() {
    assert_clean_under_memcheck(Job::serial(&optimised("soak-threads")).args(["layer"]));
}

#[test]
#[ignore = "make soak-memcheck"]
fn memcheck_finds_nothing_in_c() {
    let sdk = tempfile::tempdir().unwrap();
    output(Command::new(optimised("stagelog")).arg("sdk").arg(sdk.path()));
    let flags = pkg_config(sdk.path(), &["--cflags", "--libs", "stagelog"]);
    let mut compiler = Command::new("cc");
    let program = Program::build(compiler.arg("-pthread").arg(source("threaded.c")).args(flags));
    assert_clean_under_memcheck(Job::serial(&program.path()));
}
