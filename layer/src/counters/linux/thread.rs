//! The counters of one thread.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use super::perf::{Tally, Target};
use super::usage::{self, ProcFile, Usage};
use super::{Plan, migrations};
use crate::counters::choice::Source;
use crate::counters::names::Software;
use crate::counters::{Reading, own_reads};

/// Nested regions begin, and end, within about this of each other. Interrupts and a hypervisor
/// take too little of it to matter to a long call's CPU time.
const MOMENT: Duration = Duration::from_micros(50);

/// The counters of the thread that made this. A forked child reads NaN.
pub struct ThreadCounters {
    plan: Arc<Plan>,
    thread: i32,
    /// One for each column that is a perf event and could be opened.
    tallies: Vec<Option<Tally>>,
    io: Option<ProcFile>,
    own_reads: Arc<AtomicU64>,
    sched: Option<ProcFile>,
    /// The switches at this thread's own last reading, and the migrations by then.
    migrations: (f64, f64),
    /// What this thread last asked the kernel for in full, and when.
    asked: Option<(Usage, Instant)>,
}

impl ThreadCounters {
    pub(super) fn open(plan: Arc<Plan>) -> Self {
        let thread = usage::this_thread();
        let open = |(column, source): (usize, &Source)| match source {
            Source::Perf(recipe) if !plan.is_forked() => {
                let tally = Tally::open(recipe, Target::ThisThread);
                tally.inspect_err(|error| plan.note_thread_without(column, error)).ok()
            }
            _ => None,
        };
        let file = |name| ProcFile::of_thread(thread, name).kept_open();
        Self {
            tallies: plan.sources.iter().enumerate().map(open).collect(),
            io: plan.counts_bytes().then(|| file("io")),
            own_reads: own_reads::of_this_thread(),
            sched: plan.has(Software::Migrations).then(|| file("sched")),
            migrations: (f64::NAN, f64::NAN),
            asked: None,
            thread,
            plan,
        }
    }

    /// Reads the counters. Only the thread that they belong to may call this.
    pub fn read(&mut self) -> Reading {
        if self.tallies.is_empty() {
            return Reading::unknown();
        }
        let (now, usage) = (Instant::now(), Usage::of_caller(libc::RUSAGE_THREAD));
        if let Some(usage) = self.if_only_time_has_passed(now, &usage) {
            return self.complete(usage, true);
        }
        if self.plan.is_forked() {
            return Reading::unknown();
        }
        // In this order, an interruption between the two uses up the moment.
        let (timed, mut usage) = (Instant::now(), self.with_cpu_time(usage));
        usage.bytes = self.bytes(true);
        self.asked = Some((usage, timed));
        self.complete(usage, true)
    }

    /// Gives any other thread the same figures, more slowly. They are NaN once the thread has ended.
    pub fn read_from_outside(&mut self) -> Reading {
        if self.tallies.is_empty() || self.plan.is_forked() {
            return Reading::unknown();
        }
        let mut usage = self.with_cpu_time(Usage::of_thread(self.thread));
        usage.bytes = self.bytes(usage::this_thread() == self.thread);
        self.complete(usage, false)
    }

    /// That one figure of [`Self::read`].
    pub(crate) fn moved_bytes(&self) -> u64 {
        usage::moved(self.bytes(true))
    }

    pub(super) fn cpu_seconds(&self) -> f64 {
        usage::seconds(usage::clock_of(self.thread))
    }

    /// A thread that has kept its CPU has run all the while, so its clock need not be asked. Nor
    /// is this a forked child, whose faults count from zero.
    fn if_only_time_has_passed(&self, now: Instant, usage: &Usage) -> Option<Usage> {
        let (before, then) = self.asked.as_ref()?;
        let passed = now - *then;
        let is_same = passed < MOMENT
            && (usage.faults, usage.switches) == (before.faults, before.switches)
            && self.io.as_ref().is_none_or(|io| io.still_has(before.bytes, &self.own_reads));
        let cpu_seconds = before.cpu_seconds + passed.as_secs_f64();
        is_same.then_some(Usage { cpu_seconds, ..*before })
    }

    fn with_cpu_time(&self, usage: Usage) -> Usage {
        let is_wanted = self.plan.has(Software::CpuTime);
        Usage { cpu_seconds: if is_wanted { self.cpu_seconds() } else { f64::NAN }, ..usage }
    }

    fn bytes(&self, is_caller: bool) -> [f64; 2] {
        self.io.as_ref().map_or(usage::UNKNOWN, |io| io.bytes(&self.own_reads, is_caller))
    }

    fn complete(&mut self, mut usage: Usage, on_own_thread: bool) -> Reading {
        let mut reading = Reading::unknown();
        reading.moved_bytes = usage::moved(usage.bytes);
        // A running thread that has not been switched out has not moved, which saves a slow read.
        let switches = if on_own_thread { usage.get(Software::Switches) } else { f64::NAN };
        let unmoved = (switches == self.migrations.0).then_some(self.migrations.1);
        if let Some(sched) = &self.sched {
            usage.migrations = unmoved.unwrap_or_else(|| sched.figures([migrations::FIGURE])[0]);
        }
        for (column, (source, tally)) in self.plan.sources.iter().zip(&mut self.tallies).enumerate()
        {
            (reading.counts[column], reading.estimates[column]) = match (source, tally) {
                (Source::Software(what), _) => (usage.get(*what), 0),
                (_, Some(tally)) => {
                    match unmoved.filter(|_| Some(column) == self.plan.migrations) {
                        Some(count) => (count, 0),
                        None => tally.read(on_own_thread),
                    }
                }
                (_, None) => (f64::NAN, 0),
            };
        }
        if let Some(column) = self.plan.migrations {
            self.migrations = (switches, reading.counts[column]);
        }
        reading
    }
}
