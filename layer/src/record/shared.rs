//! What all threads of one recorder share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use tracing_core::LevelFilter;

use super::barrier::Barriers;
use super::sites::Sites;
use super::thread::Thread;
use crate::clock::{Clock, Origin};
use crate::keep::{Link, Queue};
use crate::laps::Shelf;
use crate::measure::Instruments;
use crate::regions::{Names, Node, RegionId, Regions};
use crate::tree::Tree;

#[derive(Default)]
pub(crate) struct Values {
    pub latest: BTreeMap<String, f64>,
    pub lost: u64,
}

/// No lock here is held across the disk or the network.
pub(crate) struct Shared {
    /// The main thread's stage, under which workers with nothing open record.
    pub context: AtomicU64,
    /// The kept span of that stage.
    pub published: Mutex<Option<Link>>,
    pub level: LevelFilter,
    pub text_fields: Vec<String>,
    pub clock: Clock,
    pub origin: Origin,
    pub instruments: Instruments,
    pub names: Mutex<Names>,
    pub regions: Mutex<Regions>,
    /// The main thread's first.
    pub trees: Mutex<Vec<Arc<Tree>>>,
    pub sites: Sites,
    pub values: Mutex<Values>,
    pub queue: Arc<Queue>,
    /// By [`crate::snapshot::LapEnd`].
    pub laps: [Shelf; 2],
    pub barriers: Barriers,
    /// States of threads that have ended, so that memory follows threads at once, not in all.
    pub spare: Mutex<Vec<Box<Thread>>>,
    pub finished: AtomicBool,
}

impl Shared {
    /// A state for the calling thread.
    pub fn hire(self: &Arc<Self>) -> Box<Thread> {
        let spare = self.spare.lock().pop();
        let is_first = || self.trees.lock().is_empty();
        spare.unwrap_or_else(|| {
            let start = if is_first() { self.origin.moment.ticks } else { self.clock.ticks() };
            Thread::new(self.clone(), start)
        })
    }

    /// Takes back the state of a thread that is ending.
    pub fn retire(&self, mut thread: Box<Thread>) {
        thread.unwind();
        thread.tree.ledger.lock().close();
        let mut spare = self.spare.lock();
        if !thread.tree.is_main() && !self.is_finished() {
            spare.push(thread);
        }
    }

    pub fn add_node<'a>(
        &self,
        tree: &'a Tree,
        parent: u32,
        id: RegionId,
        is_anchor: bool,
    ) -> &'a Node {
        let region = self.regions.lock().get(id).clone();
        let name_hash = self.names.lock().hash(region.name);
        tree.add(|index| Node::new(index, parent, (id, region), name_hash, is_anchor))
    }

    pub fn is_finished(&self) -> bool {
        self.finished.load(Relaxed)
    }
}
