//! One thread's totals for one region.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::{Name, Region, RegionId};
use crate::lockless::{Durations, Stopwatch, Tally, Word};
use crate::snapshot::{Kind, LapEnd};

/// One region on one thread. What every call touches comes first.
#[repr(C)]
pub(crate) struct Node {
    /// Runs while this is the thread's innermost region.
    pub self_ticks: Stopwatch,
    pub calls: Word,
    /// Entries of spans that had been entered before.
    pub reentries: Word,
    /// The number of the next entry that takes the slow path.
    pub due: Word,
    /// Ticks of the entries that have ended, regions inside included.
    pub ended_ticks: Word,
    pub entered_at: Word,
    pub ended_at: Word,
    /// An entry that lasts this many ticks ends on the slow path.
    pub patience: Word,
    /// See [`crate::laps::Laps`].
    pub epoch: Word,
    pub index: u32,
    pub region: RegionId,
    pub is_waiting: bool,

    pub durations: Durations,

    /// The ticks of the longest entry, and when it ended.
    pub longest: (Word, Word),
    /// The latest lap of each series in which it ran, counted from 1.
    pub laps: [Word; 2],
    pub flops: Tally,
    pub bytes: Tally,
    /// The number of the next entry at which counters are read.
    pub next_read: Word,
    /// The number of the next call that starts a trace, for an event outside stages.
    pub next_traced: Word,
    /// The index of the node above, which is always lower; the root names itself.
    pub parent: u32,
    pub name: Name,
    pub name_hash: u64,
    /// The series in which leaving it ends a lap, on the main thread.
    pub ends_lap: Option<LapEnd>,
    /// Never entered: it only carries the path of a region that is open elsewhere, or has ended.
    pub is_anchor: bool,
    pub outermost_calls: Option<Arc<AtomicU64>>,
}

impl Node {
    pub fn new(
        index: u32,
        parent: u32,
        (id, region): (RegionId, Region),
        name_hash: u64,
        is_anchor: bool,
    ) -> Self {
        let ends_lap = match region.name.kind() {
            Kind::WaitAll => Some(LapEnd::Wait),
            Kind::Stage => region.outermost_calls.as_ref().map(|_| LapEnd::Stage),
            _ => None,
        };
        Self {
            self_ticks: Stopwatch::default(),
            calls: Word::default(),
            reentries: Word::default(),
            due: Word::default(),
            ended_ticks: Word::default(),
            entered_at: Word::default(),
            ended_at: Word::default(),
            patience: Word::default(),
            epoch: Word::default(),
            durations: Durations::default(),
            longest: Default::default(),
            laps: Default::default(),
            name_hash,
            ends_lap,
            is_waiting: region.is_waiting,
            index,
            region: id,
            flops: Tally::default(),
            bytes: Tally::default(),
            next_read: Word::default(),
            next_traced: Word::default(),
            parent,
            name: region.name,
            is_anchor,
            outermost_calls: region.outermost_calls,
        }
    }

    #[inline(always)]
    pub fn entries(&self) -> u64 {
        self.calls.get() + self.reentries.get()
    }

    pub fn is_stage(&self) -> bool {
        self.name.kind() == Kind::Stage
    }
}
