//! Jobs of the program `awkward`, and what must hold of each.

use crate::{Finished, Job, Report};

/// Five seconds is the promise. The rest allows for a loaded machine, and is still less than a
/// request's timeout.
const LONGEST_END_SECONDS: f64 = 9.0;

/// The program with these arguments, such as `many-names 1000`.
pub fn awkward(arguments: &str) -> Job {
    Job::serial("awkward").args(arguments.split(' '))
}

/// The lines of stagelog's warnings.
pub fn warnings(finished: &Finished) -> Vec<&str> {
    finished.stderr.lines().filter(|line| line.starts_with("stagelog: warning")).collect()
}

/// The run must have finished, with this many steps.
#[track_caller]
pub fn assert_steps(report: &Report, steps: u32) {
    let step = report.region(&["step"]);
    assert!(step["calls"]["max"] == steps && step["flops"]["max"] == 10 * steps, "{step}");
    assert_eq!(report["finished"], true);
}

/// By the time that the program measured around the drop of its guard.
#[track_caller]
pub fn assert_ended_in_time(finished: &Finished) {
    let seconds = finished.stderr.lines().find_map(|line| line.strip_prefix("seconds to end: "));
    let seconds: Option<f64> = seconds.and_then(|seconds| seconds.parse().ok());
    assert!(seconds.is_some_and(|it| it < LONGEST_END_SECONDS), "{}", finished.stderr);
}
