//! The counters of one thread.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::perf::{Tally, Target};
use super::usage::{self, ProcFile, Usage};
use super::{Plan, migrations};
use crate::counters::choice::Source;
use crate::counters::names::Software;
use crate::counters::{Reading, own_reads};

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
            thread,
            plan,
        }
    }

    /// Reads the counters. Only the thread that they belong to may call this.
    pub fn read(&mut self) -> Reading {
        self.complete(true, || Usage::of_caller(libc::RUSAGE_THREAD))
    }

    /// Gives any other thread the same figures, more slowly. They are NaN once the thread has ended.
    pub fn read_from_outside(&mut self) -> Reading {
        let thread = self.thread;
        self.complete(false, || Usage::of_thread(thread))
    }

    /// That one figure of [`Self::read`].
    pub(crate) fn moved_bytes(&self) -> u64 {
        self.io.as_ref().map_or(0, |io| usage::moved(io.bytes(&self.own_reads, true)))
    }

    pub(super) fn cpu_seconds(&self) -> f64 {
        usage::seconds(usage::clock_of(self.thread))
    }

    fn complete(&mut self, on_own_thread: bool, start: impl FnOnce() -> Usage) -> Reading {
        let mut reading = Reading::unknown();
        if self.tallies.is_empty() || self.plan.is_forked() {
            return reading;
        }
        let mut usage = start();
        if self.plan.has(Software::CpuTime) {
            usage.cpu_seconds = self.cpu_seconds();
        }
        if let Some(io) = &self.io {
            let is_caller = on_own_thread || usage::this_thread() == self.thread;
            usage.bytes = io.bytes(&self.own_reads, is_caller);
        }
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
