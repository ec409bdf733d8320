//! The process's migrations for a user whom perf refuses them, from each thread's `sched` file.

use rustc_hash::FxHashMap;

use super::usage::{self, ProcFile};

pub const FIGURE: &str = "se.nr_migrations";
/// Surveys get one part in this many of the time, and may save up for a burst of this length.
const TIME_SHARE: f64 = 400.;
const BURST_SECONDS: f64 = 2e-3;

#[derive(Clone, Copy, Default)]
struct Seen {
    cpu_seconds: f64,
    migrations: f64,
    switches: f64,
}

/// Sums over every thread that a survey has met.
#[derive(Default)]
pub struct Migrations {
    threads: FxHashMap<i32, Seen>,
    migrations: f64,
    switches: f64,
    /// Switches that no survey saw, because their threads had ended.
    missed_switches: f64,
    surveyed_at_switches: Option<f64>,
    /// When the time spent on surveys will have been earned.
    paid_up_at: f64,
    /// Moves whenever the count is late or may lack something.
    pub estimates: u32,
}

impl Migrations {
    /// The count, given the process's context switches: no thread migrates without one.
    pub fn count(&mut self, switches: f64) -> f64 {
        if self.surveyed_at_switches == Some(switches) {
            return self.migrations;
        }
        let start = usage::seconds(libc::CLOCK_MONOTONIC);
        let affordable = self.paid_up_at < start + BURST_SECONDS * TIME_SHARE;
        let was_late = self.surveyed_at_switches.is_none() && !self.threads.is_empty();
        if affordable {
            let before = usage::seconds(libc::CLOCK_THREAD_CPUTIME_ID);
            self.survey();
            let cost = usage::seconds(libc::CLOCK_THREAD_CPUTIME_ID) - before;
            self.paid_up_at = self.paid_up_at.max(start) + cost * TIME_SHARE;
        }
        self.surveyed_at_switches = affordable.then_some(switches);
        let missed = if affordable { switches - self.switches } else { 0. };
        if !affordable || was_late || missed > self.missed_switches {
            self.estimates = self.estimates.wrapping_add(1);
        }
        self.missed_switches = self.missed_switches.max(missed);
        self.migrations
    }

    fn survey(&mut self) {
        let earlier = std::mem::take(&mut self.threads);
        for thread in usage::all_threads() {
            let mut seen = earlier.get(&thread).copied().unwrap_or_default();
            let cpu_seconds = usage::seconds(usage::clock_of(thread));
            if cpu_seconds != seen.cpu_seconds {
                let [migrations, switches] =
                    ProcFile::of_thread(thread, "sched").figures([FIGURE, "nr_switches"]);
                if !migrations.is_nan() {
                    self.migrations += (migrations - seen.migrations).max(0.);
                    self.switches += (switches - seen.switches).max(0.);
                    seen = Seen { cpu_seconds, migrations, switches };
                }
            }
            self.threads.insert(thread, seen);
        }
    }
}
