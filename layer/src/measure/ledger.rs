//! One thread's readings: when to take them, and to which node they belong.

use rustc_hash::FxHashMap;

use super::account::{Account, Extent, Measured};
use super::samples::{Edge, Sample, Sampler, Scope, difference};
use super::{Deltas, Instruments};
use crate::counters::Reading;
use crate::meters::Shares;
use crate::regions::Node;

/// Readings of short regions take about one part in this many of a thread's time.
const BUDGET: u64 = 800;
/// An event has its meters read only if it lasts this many times as long as that takes.
const METER_BUDGET: u64 = 400;
/// Short regions, like all others, are read for their first calls, which are often unlike the rest.
const FIRST_ENTRIES: u64 = 8;
/// Each time a thread has this many more regions, their early readings thin out that much faster.
const CROWD: u64 = 32;
/// A late call borrows a sample up to this many times its length before it. Readings of short
/// regions lie some milliseconds apart, and an unread long call would count as a short one.
const LONGEST_LEAD: u64 = 16;

struct OpenCall {
    node: u32,
    begin: Sample,
    skipped: Extent,
    /// The ticks by which a borrowed `begin` precedes the call.
    lead: u64,
}

#[derive(Default)]
pub(crate) struct Ledger {
    sampler: Sampler,
    accounts: FxHashMap<u32, Account>,
    open: Vec<OpenCall>,
}

/// The process's readings at a snapshot, for the regions that are open.
pub(crate) struct Outside {
    pub process: Reading,
    pub shares: Shares,
    pub now: u64,
}

fn scope(node: &Node, on_main: bool) -> Scope {
    if on_main && node.is_stage() { Scope::Process } else { Scope::Thread }
}

impl Ledger {
    /// Reads at an entry of `node`. False if there is nothing to read.
    pub fn begin(&mut self, instruments: &Instruments, node: &Node, on_main: bool) -> bool {
        let has_meters = on_main && !instruments.meters.is_empty();
        if instruments.counters.columns().is_empty() && !has_meters {
            node.next_read.set(u64::MAX);
            return false;
        }
        let before =
            Extent { entries: node.entries().saturating_sub(1), ticks: node.ended_ticks.get() };
        let average = before.ticks / before.entries.max(1);
        let (is_long, scope) = (average >= instruments.long_ticks, scope(node, on_main));
        let affords_meters = is_long && average >= self.sampler.meter_ticks * METER_BUDGET;
        let metered =
            has_meters && (scope == Scope::Process || before.entries == 0 || affords_meters);
        let skipped = before.since(self.accounts.entry(node.index).or_default().covered);
        let begin = self.sample(instruments, (scope, metered), Edge::Begin, is_long);
        self.open.push(OpenCall { node: node.index, begin, skipped, lead: 0 });
        true
    }

    /// Makes up for a `begin` that was skipped, for a call that turned out long, such as the one
    /// checkpoint among many calls that write none. It borrows the last sample from before the
    /// call; false if that is too old.
    pub fn begin_late(&mut self, node: &Node, on_main: bool, ticks: u64) -> bool {
        let end = node.ended_at.get();
        let Some(&begin) = self.sampler.last_before(scope(node, on_main), end - ticks) else {
            return false;
        };
        let lead = end - ticks - begin.taken.1;
        let is_recent = lead / LONGEST_LEAD <= ticks;
        if is_recent {
            let before =
                Extent { entries: node.entries() - 1, ticks: node.ended_ticks.get() - ticks };
            let skipped = before.since(self.accounts.entry(node.index).or_default().covered);
            self.open.push(OpenCall { node: node.index, begin, skipped, lead });
        }
        is_recent
    }

    /// Reads at the exit that matches the latest `begin`, after `ticks` in the region.
    pub fn end(&mut self, instruments: &Instruments, node: &Node, ticks: u64) -> Option<Deltas> {
        let is_long = ticks >= instruments.long_ticks;
        let begin = &self.open.last()?.begin;
        let metered = begin.shares.is_some() && (is_long || begin.scope == Scope::Process);
        let edge = if is_long { Edge::LongEnd } else { Edge::End };
        let end = self.sample(instruments, (begin.scope, metered), edge, is_long);
        let OpenCall { begin, skipped, lead, .. } = self.open.pop()?;
        let columns = instruments.counters.columns();
        let mut counters = difference(&begin.reading, &end.reading, columns.len());
        let guessed = leave_out_the_lead(&mut counters, &begin, lead);

        let nodes = self.accounts.len() as u64;
        let account = self.accounts.entry(node.index).or_default();
        let mut joules = None;
        if is_long {
            account.add_long(columns, &counters, skipped);
            let (shares, share) =
                (begin.shares.zip(end.shares), ticks as f64 / (ticks + lead) as f64);
            joules = shares.and_then(|(before, after)| {
                account.measured.metered.add(before, after, share, ticks)
            });
        } else {
            self.sampler.leave_out_the_reading(instruments, &mut counters, [&begin, &end], ticks);
            account.add_short(columns, &counters, ticks, skipped);
        }
        account.measured.estimated |= end.reading.estimated_since(&begin.reading) | guessed;

        let life = Extent { entries: node.entries(), ticks: node.ended_ticks.get() };
        let early = life.entries.saturating_mul(1 + nodes / CROWD) / (FIRST_ENTRIES / 2);
        let after_long = is_long.then(|| account.rhythm.after_long(life.entries));
        let gap = if life.ticks / life.entries.max(1) >= instruments.long_ticks {
            1
        } else if let Some(gap) = after_long {
            jitter(gap.min(early))
        } else {
            // Each node gets an equal part of the budget, at the pace of its latest calls.
            let pace = end.taken.1.saturating_sub(account.read_at) / (skipped.entries + 1);
            let gap = (begin.cost() + end.cost()).saturating_mul(BUDGET * nodes) / pace.max(1);
            jitter(gap.min(early)).min(account.rhythm.until_long(life.entries).unwrap_or(u64::MAX))
        };
        (account.covered, account.read_at) = (life, end.taken.1);
        node.next_read.set(life.entries + gap);
        Some(Deltas { counters, joules })
    }

    /// Forgets samples that the open regions, which began at `starts`, cannot borrow. Gives the
    /// tick from which the main thread's next stage is read anyway, to keep such samples recent.
    pub fn tidy(&mut self, starts: impl Iterator<Item = u64> + Clone) -> u64 {
        self.sampler.forget(starts);
        let latest = self.sampler.latest(Scope::Process);
        latest.map_or(u64::MAX, |sample| sample.taken.1.saturating_add(2 * BUDGET * sample.cost()))
    }

    /// Where one long region ends as another begins, one sample serves both.
    fn sample(
        &mut self,
        instruments: &Instruments,
        (scope, metered): (Scope, bool),
        edge: Edge,
        reuse: bool,
    ) -> Sample {
        if let Some(fresh) = self.sampler.fresh(instruments, scope, metered).filter(|_| reuse) {
            return fresh;
        }
        let before = self.sampler.latest(Scope::Process).map(|sample| sample.reading);
        let sample = self.sampler.take(instruments, scope, metered, edge);
        if let Some((stage, before)) =
            self.innermost_stage().zip(before).filter(|_| scope == Scope::Process)
        {
            let highest = &mut self.accounts.entry(stage).or_default().measured.peak_bytes;
            *highest = peak(&before, &sample.reading).max(*highest);
        }
        sample
    }

    fn innermost_stage(&self) -> Option<u32> {
        Some(self.open.iter().rfind(|call| call.begin.scope == Scope::Process)?.node)
    }

    /// Gives up the counters of a thread that is ending.
    pub fn close(&mut self) {
        self.sampler = Sampler::default();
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
        let thread = needs_thread.then(|| self.sampler.read_from_outside()).flatten();
        let figures = |(&node, account): (&u32, &Account)| {
            let (entries, ticks) = life(node)?;
            let Some(OpenCall { begin, skipped, .. }) =
                self.open.iter().find(|call| call.node == node)
            else {
                let unread = Extent { entries, ticks }.since(account.covered);
                return Some((node, account.with_unread(columns, unread)));
            };
            let mut measured = account.with_unread(columns, *skipped);
            if let Some(now) =
                if begin.scope == Scope::Process { Some(outside.process) } else { thread }
            {
                measured.add_counts(&difference(&begin.reading, &now, columns.len()));
                measured.estimated |= now.estimated_since(&begin.reading);
            }
            if let Some(latest) =
                self.sampler.latest(Scope::Process).filter(|_| self.innermost_stage() == Some(node))
            {
                measured.peak_bytes =
                    measured.peak_bytes.max(peak(&latest.reading, &outside.process));
            }
            if let Some(before) = begin.shares {
                measured.metered.add(
                    before,
                    outside.shares,
                    1.0,
                    outside.now.saturating_sub(begin.taken.1),
                );
            }
            Some((node, measured))
        };
        self.accounts.iter().filter_map(figures).collect()
    }
}

/// Takes off what short calls counted between a borrowed sample and the call, at their usual pace.
/// Gives a bit for each count that this changes by over 1%.
fn leave_out_the_lead(counts: &mut [f64], begin: &Sample, lead: u64) -> u64 {
    let mut guessed = 0;
    for (column, (count, &pace)) in counts.iter_mut().zip(&begin.pace).enumerate() {
        let theirs = (f64::from(pace).max(0.0) * lead as f64).min(*count);
        guessed |= u64::from(theirs > *count / 100.0) << column;
        *count -= theirs;
    }
    guessed
}

/// The most memory between two readings. The kernel's high-water mark tells only if it rose.
fn peak(before: &Reading, after: &Reading) -> Option<u64> {
    let rose = if after.peak_bytes > before.peak_bytes { after.peak_bytes } else { 0 };
    Some(rose.max(before.resident_bytes).max(after.resident_bytes)).filter(|&bytes| bytes > 0)
}

/// So that readings cannot fall in step with a pattern in the calls.
fn jitter(gap: u64) -> u64 {
    if gap < 2 { 1 } else { fastrand::u64(gap.div_ceil(2)..=gap + gap / 2) }
}
