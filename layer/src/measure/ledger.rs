//! One thread's readings: when to take them, and to which node they belong.

use rustc_hash::FxHashMap;

use super::account::{Account, Extent, Measured};
use super::{Deltas, Instruments};
use crate::counters::{Reading, ThreadCounters};
use crate::meters::Shares;
use crate::record::tree::Node;

/// Readings of short regions take at most one part in this many of a thread's time.
const BUDGET: u64 = 800;
/// An event has its meters read only if it lasts this many times as long as that takes.
const METER_BUDGET: u64 = 400;
/// Short regions, like all others, are read for their first calls, which are often unlike the rest.
const FIRST_ENTRIES: u64 = 8;

/// Whose counts a reading holds.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Thread,
    /// For the main thread's stages, so that threads which open no region count too.
    Process,
}

#[derive(Clone, Copy)]
struct Sample {
    scope: Scope,
    reading: Reading,
    shares: Option<Shares>,
    /// The ticks before and after it was taken.
    taken: (u64, u64),
}

struct OpenCall {
    node: u32,
    begin: Sample,
    skipped: Extent,
}

#[derive(Default)]
pub(crate) struct Ledger {
    counters: Option<ThreadCounters>,
    accounts: FxHashMap<u32, Account>,
    open: Vec<OpenCall>,
    latest: Option<Sample>,
    /// What a reading itself adds to each count, by scope.
    own_counts: [Option<Vec<f64>>; 2],
    meter_ticks: u64,
}

/// The process's readings at a snapshot, for the regions that are open.
pub(crate) struct Outside {
    pub process: Reading,
    pub shares: Shares,
    pub now: u64,
}

impl Ledger {
    /// Reads at an entry of `node`. False if there is nothing to read.
    pub fn begin(&mut self, instruments: &Instruments, node: &Node, on_main: bool) -> bool {
        let has_meters = on_main && !instruments.meters.is_empty();
        let is_main_stage = on_main && node.is_stage();
        if instruments.counters.columns().is_empty() && !has_meters {
            node.next_read.set(u64::MAX);
            return false;
        }
        let before =
            Extent { entries: node.entries().saturating_sub(1), ticks: node.ended_ticks.get() };
        let average = before.ticks / before.entries.max(1);
        let is_long = average >= instruments.long_ticks;
        let metered = has_meters
            && match is_main_stage {
                true => is_long || before.entries < FIRST_ENTRIES,
                false => {
                    before.entries == 0 || is_long && average >= self.meter_ticks * METER_BUDGET
                }
            };
        let scope = if is_main_stage { Scope::Process } else { Scope::Thread };
        let skipped = before.since(self.accounts.entry(node.index).or_default().covered);
        let begin = self.sample(instruments, scope, metered, is_long);
        self.open.push(OpenCall { node: node.index, begin, skipped });
        true
    }

    /// Reads at the exit that matches the latest `begin`, after `ticks` in the region.
    pub fn end(&mut self, instruments: &Instruments, node: &Node, ticks: u64) -> Option<Deltas> {
        let OpenCall { begin, skipped, .. } = self.open.pop()?;
        let is_long = ticks >= instruments.long_ticks;
        let end = self.sample(instruments, begin.scope, begin.shares.is_some() && is_long, is_long);
        let columns = instruments.counters.columns();
        let mut counters = difference(&begin.reading, &end.reading, columns.len());
        if !is_long {
            self.leave_out_the_reading(instruments, &mut counters, (&begin, &end), ticks);
        }

        let nodes = self.accounts.len() as u64;
        let account = self.accounts.entry(node.index).or_default();
        account.add(columns, &counters, ticks, skipped);
        account.measured.estimated |= end.reading.estimated_since(&begin.reading);
        if begin.scope == Scope::Process {
            account.measured.peak_bytes =
                account.measured.peak_bytes.max(peak(&begin.reading, &end.reading));
        }
        let mut joules = None;
        if let Some((before, after)) = begin.shares.zip(end.shares).filter(|_| is_long) {
            joules = account.measured.metered.add(before, after, ticks);
        }

        let life = Extent { entries: node.entries(), ticks: node.ended_ticks.get() };
        let gap = if is_long || life.ticks / life.entries.max(1) >= instruments.long_ticks {
            1
        } else {
            // Each node gets an equal part of the budget, at the pace of its latest calls.
            let cost = (begin.taken.1 - begin.taken.0) + (end.taken.1 - end.taken.0);
            let pace = end.taken.1.saturating_sub(account.read_at) / (skipped.entries + 1);
            let gap = cost.saturating_mul(BUDGET * nodes) / pace.max(1);
            jitter(gap.min(life.entries / (FIRST_ENTRIES / 2)))
        };
        (account.covered, account.read_at) = (life, end.taken.1);
        node.next_read.set(life.entries + gap);
        Some(Deltas { counters, joules })
    }

    /// Where one long region ends as another begins, one sample serves both.
    fn sample(
        &mut self,
        instruments: &Instruments,
        scope: Scope,
        metered: bool,
        reuse: bool,
    ) -> Sample {
        let start = instruments.clock.ticks();
        if let Some(latest) = self.latest.as_ref().filter(|latest| {
            let fresh = start.saturating_sub(latest.taken.1) < instruments.long_ticks / 1000;
            reuse && fresh && latest.scope == scope && latest.shares.is_some() == metered
        }) {
            return *latest;
        }
        let shares = metered.then(|| instruments.meters.read());
        let between = if metered { instruments.clock.ticks().max(start) } else { start };
        if metered {
            self.meter_ticks = (self.meter_ticks * 3 + 2 * (between - start)) / 4;
        }
        let reading = self.read(instruments, scope);
        let taken = (between, instruments.clock.ticks().max(between));
        *self.latest.insert(Sample { scope, reading, shares, taken })
    }

    fn read(&mut self, instruments: &Instruments, scope: Scope) -> Reading {
        match scope {
            Scope::Process => instruments.counters.read_process(),
            Scope::Thread => {
                self.counters.get_or_insert_with(|| instruments.counters.for_this_thread()).read()
            }
        }
    }

    /// In a short call, much of what was counted is the counting.
    fn leave_out_the_reading(
        &mut self,
        instruments: &Instruments,
        counts: &mut [f64],
        (begin, end): (&Sample, &Sample),
        ticks: u64,
    ) {
        let middle = |sample: &Sample| sample.taken.0.midpoint(sample.taken.1);
        let window = middle(end).saturating_sub(middle(begin)).max(ticks).max(1);
        for (index, column) in instruments.counters.columns().iter().enumerate() {
            if column.name == "cpu-time" {
                counts[index] *= ticks as f64 / window as f64;
            } else if column.scales_with_time {
                let own = self.own_counts(instruments, begin.scope)[index];
                counts[index] -= own.min(counts[index]);
            }
        }
    }

    fn own_counts(&mut self, instruments: &Instruments, scope: Scope) -> &[f64] {
        if self.own_counts[scope as usize].is_none() {
            let columns = instruments.counters.columns().len();
            let readings: Vec<Reading> = (0..4).map(|_| self.read(instruments, scope)).collect();
            let steps = readings.windows(2).map(|pair| difference(&pair[0], &pair[1], columns));
            let least = |a: Vec<f64>, b: Vec<f64>| a.iter().zip(b).map(|(a, b)| a.min(b)).collect();
            self.own_counts[scope as usize] = steps.reduce(least);
        }
        self.own_counts[scope as usize].as_deref().unwrap_or_default()
    }

    /// Gives up the counters of a thread that is ending.
    pub fn close(&mut self) {
        (self.counters, self.latest) = (None, None);
    }

    /// Every node's figures up to a snapshot. `life` gives a node's entries and inclusive ticks.
    pub fn measured(
        &mut self,
        instruments: &Instruments,
        outside: &Outside,
        life: impl Fn(u32) -> Option<(u64, u64)>,
    ) -> Vec<(u32, Measured)> {
        let columns = instruments.counters.columns();
        let needs_thread = self.open.iter().any(|call| call.begin.scope == Scope::Thread);
        let thread = self.counters.as_mut().filter(|_| needs_thread).map(|c| c.read_from_outside());
        let figures = |(&node, account): (&u32, &Account)| {
            let (entries, ticks) = life(node)?;
            let Some(call) = self.open.iter().find(|call| call.node == node) else {
                let unread = Extent { entries, ticks }.since(account.covered);
                return Some((node, account.with_unread(columns, unread)));
            };
            let mut measured = account.with_unread(columns, call.skipped);
            let begin = &call.begin;
            if let Some(now) =
                if begin.scope == Scope::Process { Some(outside.process) } else { thread }
            {
                measured.add_counts(&difference(&begin.reading, &now, columns.len()));
                measured.estimated |= now.estimated_since(&begin.reading);
            }
            if begin.scope == Scope::Process {
                measured.peak_bytes =
                    measured.peak_bytes.max(peak(&begin.reading, &outside.process));
            }
            if let Some(before) = begin.shares {
                measured.metered.add(
                    before,
                    outside.shares,
                    outside.now.saturating_sub(begin.taken.1),
                );
            }
            Some((node, measured))
        };
        self.accounts.iter().filter_map(figures).collect()
    }
}

/// Never negative; NaN stays NaN.
fn difference(before: &Reading, after: &Reading, columns: usize) -> Vec<f64> {
    let rise = |(before, after): (&f64, &f64)| if after < before { 0.0 } else { after - before };
    before.counts.iter().zip(&after.counts).take(columns).map(rise).collect()
}

/// The kernel's high-water mark tells of this call only if it rose.
fn peak(begin: &Reading, end: &Reading) -> Option<u64> {
    let rose = if end.peak_bytes > begin.peak_bytes { end.peak_bytes } else { 0 };
    Some(rose.max(begin.resident_bytes).max(end.resident_bytes)).filter(|&bytes| bytes > 0)
}

/// So that readings cannot fall in step with a pattern in the calls.
fn jitter(gap: u64) -> u64 {
    if gap < 2 { 1 } else { fastrand::u64(gap.div_ceil(2)..=gap + gap / 2) }
}
