//! Takes one thread's samples of counters and meters, and remembers the recent ones.

use super::{Counts, Instruments};
use crate::counters::{MAX_COUNTERS, Reading, ThreadCounters};
use crate::meters::Shares;

/// A pace is measured over at least this part of a long call, so that it is not the readings' own.
const PACES_A_LONG_CALL: u64 = 20;

/// Whose counts a sample holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Thread,
    /// For the main thread's stages, so that threads which open no region count too.
    Process,
}

/// Meters are read outside the counters, which would count the reading.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edge {
    Begin,
    End,
    /// The end of a call so long that it says nothing of the pace of short ones.
    LongEnd,
}

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub scope: Scope,
    pub reading: Reading,
    pub shares: Option<Shares>,
    /// The tick at which the counters were read.
    pub counted_at: u64,
    /// The ticks before and after all of it.
    pub taken: (u64, u64),
    /// Counts a tick among the short calls before it.
    pub pace: [f32; MAX_COUNTERS],
}

impl Sample {
    pub fn cost(&self) -> u64 {
        self.taken.1 - self.taken.0
    }
}

#[derive(Default)]
pub(super) struct Sampler {
    counters: Option<ThreadCounters>,
    /// By scope, oldest first: the latest, and the last before each open region.
    recent: [Vec<Sample>; 2],
    /// By scope: the sample from which the next pace is measured.
    paced_from: [Option<Sample>; 2],
    /// What a reading itself adds to each count, by scope.
    own_counts: [Option<Counts>; 2],
    /// About what reading the meters twice takes.
    pub meter_ticks: u64,
}

impl Sampler {
    pub fn latest(&self, scope: Scope) -> Option<&Sample> {
        self.recent[scope as usize].last()
    }

    /// The latest sample, if it can stand for one taken now.
    pub fn fresh(&self, instruments: &Instruments, scope: Scope, metered: bool) -> Option<Sample> {
        let age = |sample: &Sample| instruments.clock.ticks().saturating_sub(sample.taken.1);
        let serves = |sample: &Sample| {
            sample.shares.is_some() == metered && age(sample) < instruments.long_ticks / 1000
        };
        // Even that is time enough for a small read or write.
        let moved_bytes = || match scope {
            Scope::Process => Some(instruments.counters.moved_bytes()),
            Scope::Thread => self.counters.as_ref().map(ThreadCounters::moved_bytes),
        };
        let has_all_bytes = |sample: &Sample| moved_bytes() == Some(sample.reading.moved_bytes);
        self.latest(scope).copied().filter(serves).filter(has_all_bytes)
    }

    pub fn last_before(&self, scope: Scope, tick: u64) -> Option<&Sample> {
        self.recent[scope as usize].iter().rfind(|sample| sample.taken.1 <= tick)
    }

    pub fn take(
        &mut self,
        instruments: &Instruments,
        scope: Scope,
        metered: bool,
        edge: Edge,
    ) -> Sample {
        let now = |earlier: u64| instruments.clock.ticks().max(earlier);
        let meters =
            |early| (metered && early == (edge == Edge::Begin)).then(|| instruments.meters.read());
        let start = now(0);
        let early = meters(true);
        let before = now(start);
        let reading = self.read(instruments, scope);
        let after = now(before);
        let shares = early.or(meters(false));
        let taken = (start, now(after));
        if metered {
            self.meter_ticks = (self.meter_ticks * 3 + 2 * (taken.1 - after + before - start)) / 4;
        }
        let pace = self.latest(scope).map(|latest| latest.pace).unwrap_or_default();
        let mut sample =
            Sample { scope, reading, shares, counted_at: before.midpoint(after), taken, pace };
        self.update_pace(&mut sample, edge, instruments.long_ticks);
        self.recent[scope as usize].push(sample);
        sample
    }

    fn update_pace(&mut self, sample: &mut Sample, edge: Edge, long_ticks: u64) {
        let from = self.paced_from[sample.scope as usize].get_or_insert(*sample);
        let ticks = sample.counted_at.saturating_sub(from.counted_at);
        if ticks >= long_ticks / PACES_A_LONG_CALL {
            if edge != Edge::LongEnd {
                let counts = difference(&from.reading, &sample.reading, MAX_COUNTERS);
                sample.pace = std::array::from_fn(|column| (counts[column] / ticks as f64) as f32);
            }
            *from = *sample;
        }
    }

    /// Forgets the samples that no region can ask for. `starts` are those of the open ones.
    pub fn forget(&mut self, starts: impl Iterator<Item = u64> + Clone) {
        for recent in &mut self.recent {
            for older in (0..recent.len().saturating_sub(1)).rev() {
                let serves = recent[older].taken.1..recent[older + 1].taken.1;
                if !starts.clone().any(|start| serves.contains(&start)) {
                    recent.remove(older);
                }
            }
        }
    }

    fn read(&mut self, instruments: &Instruments, scope: Scope) -> Reading {
        match scope {
            Scope::Process => instruments.counters.read_process(),
            Scope::Thread => {
                self.counters.get_or_insert_with(|| instruments.counters.for_this_thread()).read()
            }
        }
    }

    /// This thread's counts, for another thread.
    pub fn read_from_outside(&mut self) -> Option<Reading> {
        self.counters.as_mut().map(ThreadCounters::read_from_outside)
    }

    /// In a short call, much of what was counted is the counting.
    pub fn leave_out_the_reading(
        &mut self,
        instruments: &Instruments,
        counts: &mut [f64],
        ends: [&Sample; 2],
        ticks: u64,
    ) {
        let window = ends[1].counted_at.saturating_sub(ends[0].counted_at).max(ticks).max(1);
        for (index, column) in instruments.counters.columns().iter().enumerate() {
            if column.is_cpu_time() {
                counts[index] *= ticks as f64 / window as f64;
            } else if column.scales_with_time {
                counts[index] -=
                    self.own_counts(instruments, ends[0].scope)[index].min(counts[index]);
            }
        }
    }

    fn own_counts(&mut self, instruments: &Instruments, scope: Scope) -> &[f64] {
        if self.own_counts[scope as usize].is_none() {
            let columns = instruments.counters.columns().len();
            let readings: Vec<Reading> = (0..4).map(|_| self.read(instruments, scope)).collect();
            let steps = readings.windows(2).map(|pair| difference(&pair[0], &pair[1], columns));
            let least = |a: Counts, b: Counts| a.iter().zip(b).map(|(a, b)| a.min(b)).collect();
            self.own_counts[scope as usize] = steps.reduce(least);
        }
        self.own_counts[scope as usize].as_deref().unwrap_or_default()
    }
}

/// Never negative; NaN stays NaN.
pub(super) fn difference(before: &Reading, after: &Reading, columns: usize) -> Counts {
    let rise = |(before, after): (&f64, &f64)| if after < before { 0.0 } else { after - before };
    before.counts.iter().zip(&after.counts).take(columns).map(rise).collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::clock::Clock;
    use crate::counters::{CounterChoice, Counters};
    use crate::meters::Meters;

    #[test]
    fn a_sample_serves_twice_only_if_no_bytes_have_moved() {
        let sysfs = Path::new("/no/sysfs");
        let choice = CounterChoice::parse(Some("written-bytes"), sysfs).unwrap();
        let (counters, meters) = (Counters::open(&choice, sysfs), Meters::open(&choice, sysfs));
        // So that no sample is too old.
        let long_ticks = u64::MAX;
        let instruments = Instruments { counters, meters, clock: Clock::new(), long_ticks };
        let mut sampler = Sampler::default();
        for scope in [Scope::Thread, Scope::Process] {
            sampler.take(&instruments, scope, false, Edge::LongEnd);
            // The process has other tests' threads, which move bytes of their own.
            assert!(scope == Scope::Process || sampler.fresh(&instruments, scope, false).is_some());
            std::fs::write("/dev/null", "a").unwrap();
            assert!(sampler.fresh(&instruments, scope, false).is_none());
        }
    }
}
