//! One thread's totals, which other threads may read at any moment.
//!
//! Every figure is a single word with a single writer, so a snapshot needs no lock and can neither
//! stall the thread nor be starved by it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;

use super::names::Name;
use super::regions::RegionId;
use crate::lockless::{Durations, Stopwatch, Tally, Word};
use crate::measure::Ledger;
use crate::recorder::Shared;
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
    #[inline(always)]
    pub fn entries(&self) -> u64 {
        self.calls.get() + self.reentries.get()
    }

    pub fn is_stage(&self) -> bool {
        self.name.kind() == Kind::Stage
    }
}

/// Node 0 runs while nothing is open: it is the root on the main thread, and idle time on others.
#[repr(align(128))]
pub(crate) struct Tree {
    /// Calls of all nodes.
    pub calls: Word,
    /// 0 for the main thread. A thread that ends leaves its tree and number to a later one.
    pub number: u32,
    pub ledger: Mutex<Ledger>,
    nodes: boxcar::Vec<Node>,
}

impl Tree {
    pub fn new(number: u32) -> Self {
        Self { calls: Word::default(), number, ledger: Mutex::default(), nodes: boxcar::Vec::new() }
    }

    pub fn is_main(&self) -> bool {
        self.number == 0
    }

    pub fn node(&self, index: u32) -> &Node {
        &self.nodes[index as usize]
    }

    /// In the order of their indices.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        (0..).map_while(|index| self.nodes.get(index))
    }

    /// A node never moves, and lives as long as the tree.
    pub fn add(&self, shared: &Shared, parent: u32, id: RegionId, is_anchor: bool) -> &Node {
        let region = shared.regions.lock().get(id).clone();
        let name_hash = shared.names.lock().hash(region.name);
        let ends_lap = match region.name.kind() {
            Kind::WaitAll => Some(LapEnd::Wait),
            Kind::Stage => region.outermost_calls.as_ref().map(|_| LapEnd::Stage),
            _ => None,
        };
        let index = self.nodes.push_with(|index| Node {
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
            index: index as u32,
            region: id,
            flops: Tally::default(),
            bytes: Tally::default(),
            next_read: Word::default(),
            next_traced: Word::default(),
            parent,
            name: region.name,
            is_anchor,
            outermost_calls: region.outermost_calls,
        });
        &self.nodes[index]
    }
}
