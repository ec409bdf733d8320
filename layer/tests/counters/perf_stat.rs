//! Compares with `perf stat`, which watches the same process from outside.

use std::hint::black_box;
use std::process::Command;

use crate::support::*;

const WATCHED: &str = "TEST_UNDER_PERF";

/// Enough of each that starting the process is lost in it.
fn work() {
    for _ in 0..10 {
        touch_pages(10_000);
        std::thread::spawn(|| (0..2_000_000_u64).map(black_box).sum::<u64>()).join().unwrap();
    }
}

/// The counts that perf gives for the events that it can count.
fn perf_stat(events: &str, program: &Command) -> (Vec<(String, f64)>, String) {
    let mut perf = Command::new("perf");
    perf.args(["stat", "-x,", "-e", events, "--"])
        .arg(program.get_program())
        .args(program.get_args());
    let output =
        perf.env(WATCHED, events).env("LC_ALL", "C").output().expect("perf; try `make setup`");
    let count = |line: &str| {
        let [count, _unit, name, ..] = line.split(',').collect::<Vec<_>>()[..] else { return None };
        Some((name.to_owned(), count.parse().ok()?))
    };
    let counts = String::from_utf8_lossy(&output.stderr).lines().filter_map(count).collect();
    (counts, String::from_utf8_lossy(&output.stdout).into_owned())
}

#[test]
fn counts_agree_with_perf_wherever_it_can_count() {
    if let Ok(name) = std::env::var(WATCHED) {
        let counters = open(&name);
        let before = counters.read_process();
        work();
        return println!(
            "\ncounted {}",
            advance(&counters, before, counters.read_process())(&name)
        );
    }
    for name in ["page-faults:u", "minor-faults", "instructions:u", "branch-instructions:u"] {
        let (counts, printed) = perf_stat(name, this_test().arg("--nocapture"));
        if counts.is_empty() {
            // With no PMU or no leave to use perf, stagelog must not claim a perf event either.
            assert!(!name.contains(':') || open(name).columns().is_empty(), "{name}");
            continue;
        }
        let ours = printed.lines().find_map(|line| line.strip_prefix("counted ")).expect(&printed);
        // A hybrid processor gives a line for each kind of core, each scaled to the whole time.
        let share = if counts.len() == 1 { 0.03 } else { 0.5 };
        let theirs = counts.iter().map(|(_, count)| count).sum::<f64>() / counts.len() as f64;
        assert_near(ours.parse().unwrap(), theirs, share);
    }
}
