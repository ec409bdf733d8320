//! Figures that one thread writes and any may read.

use super::atomic::{AtomicU64, Ordering::Relaxed};

/// A word with one writer, for which a load and a store do instead of a locked instruction.
#[derive(Default)]
pub(crate) struct Word(AtomicU64);

impl Word {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }
}

/// Ticks in one word, running or stopped.
///
/// Starting subtracts the time and stopping adds it. A thread cannot have run for as long as the
/// clock has, so a running stopwatch is negative.
#[derive(Default)]
pub(crate) struct Stopwatch(Word);

impl Stopwatch {
    #[inline(always)]
    pub fn start(&self, now: u64) {
        self.0.add(now.wrapping_neg());
    }

    #[inline(always)]
    pub fn stop(&self, now: u64) {
        self.0.add(now);
    }

    /// The ticks up to `now`, and whether it is running.
    pub fn read(&self, now: u64) -> (u64, bool) {
        match self.0.get() as i64 {
            stopped @ 0.. => (stopped as u64, false),
            running => ((running + now as i64).max(0) as u64, true),
        }
    }
}

/// A sum of hand-counted work: exact while it fits a word, and never wrapping.
#[derive(Default)]
pub(crate) struct Tally {
    exact: Word,
    /// The bits of a float that takes over once `exact` is full.
    overflow: Word,
}

impl Tally {
    #[inline(always)]
    pub fn add(&self, amount: u64) {
        match self.exact.get().checked_add(amount) {
            Some(sum) => self.exact.set(sum),
            None => self.spill(amount),
        }
    }

    #[cold]
    fn spill(&self, amount: u64) {
        self.overflow.set((f64::from_bits(self.overflow.get()) + amount as f64).to_bits());
    }

    pub fn get(&self) -> f64 {
        self.exact.get() as f64 + f64::from_bits(self.overflow.get())
    }
}
