//! One thread's totals, which other threads may read at any moment.
//!
//! Every figure is a single word with a single writer, so a snapshot needs no lock and can neither
//! stall the thread nor be starved by it.

use parking_lot::Mutex;

use crate::lockless::Word;
use crate::measure::Ledger;
use crate::regions::Node;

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

    /// Adds the node that `make` gives for an index. It never moves, and lives as long as the tree.
    pub fn add(&self, make: impl FnOnce(u32) -> Node) -> &Node {
        &self.nodes[self.nodes.push_with(|index| make(index as u32))]
    }
}
