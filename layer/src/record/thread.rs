//! The hot path: entering and leaving regions on one thread.
//!
//! A usual entry or exit reads the clock once and touches only this thread's memory. Whatever else
//! may be due (stages, counters, kept spans) is behind one test, in [`super::slow`].

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use tracing_core::Metadata;

use super::Shared;
use super::keeper::Keeper;
use super::memo::Memo;
use super::sites::OwnSites;
use super::slot::{Slot, SlotCache};
use crate::clock::Clock;
use crate::laps::Laps;
use crate::regions::{NO_REGION, Name, Node, ROOT, RegionId, Source};
use crate::tree::Tree;

/// What an exit names to find its entry: a span or a bare name. One word, since copying an enum
/// stalls the processor for a fifth of the whole path.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Key(u64);

impl Key {
    const NAME: u64 = 1 << 32;

    #[inline(always)]
    pub fn span(slot: &Slot) -> Self {
        Self(slot.id())
    }

    #[inline(always)]
    pub fn name(name: Name) -> Self {
        Self(Self::NAME | u64::from(name.to_bits()))
    }

    pub fn slot(self) -> Option<&'static Slot> {
        Slot::by_id(self.0)
    }

    /// The entry that goes on with this call under `parent`.
    pub fn again(self, parent: RegionId) -> Entry {
        let entry = match self.slot() {
            Some(slot) => Entry::span(slot, false),
            None => Entry::name(Name::from_bits(self.0 as u32)),
        };
        Entry { first: false, parent, ..entry }
    }
}

/// A request to enter a region.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    key: Key,
    name: Name,
    /// Whether this entry counts as a call.
    first: bool,
    /// Whether its span has a part in a trace.
    linked: bool,
    /// Where it goes if nothing is open on this thread.
    parent: RegionId,
}

impl Entry {
    #[inline(always)]
    pub fn span(slot: &Slot, first: bool) -> Self {
        let (name, linked, parent) = (slot.name(), slot.is_linked(), slot.parent());
        Self { key: Key::span(slot), name, first, linked, parent }
    }

    #[inline(always)]
    pub fn name(name: Name) -> Self {
        Self { key: Key::name(name), name, first: true, linked: false, parent: NO_REGION }
    }
}

/// An entered region.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub node: &'static Node,
    pub key: Key,
    pub start: u64,
    /// An exit from this tick on takes the slow path; 0 if the entry took it.
    pub deadline: u64,
}

/// One thread's state for one recorder. Its `'static` references point into `tree`, and none
/// outlives it.
#[repr(align(128))]
pub(crate) struct Thread {
    pub clock: Clock,
    /// The latest reading of the clock, which later ones never fall below.
    pub last: u64,
    /// The innermost frame's node, or node 0.
    pub running: &'static Node,
    /// Node 0.
    pub floor: &'static Node,
    pub stack: Vec<Frame>,
    /// The main thread's stage as this thread last saw it, and its node here.
    pub context: (u64, &'static Node),
    /// Hand-counted work so far, wrapping.
    pub work: (u64, u64),
    /// The open stages, on the main thread.
    pub stages: Vec<RegionId>,
    /// The depths of the open entries whose counters were read.
    pub read_depths: Vec<usize>,
    /// From this tick on, the main thread's next stage is read whether or not it is its turn.
    pub stage_due: u64,
    pub laps: Laps,
    pub keeper: Keeper,
    pub slots: SlotCache,
    pub sites: OwnSites,
    pub shared: Arc<Shared>,
    pub tree: Arc<Tree>,
    children: Memo<&'static Node>,
    callsites: Memo<Name>,
    run_time_names: FxHashMap<Box<str>, Name>,
    /// Nodes by parent index and region; anchors have no parent here.
    nodes: FxHashMap<(Option<u32>, RegionId), &'static Node>,
}

impl Thread {
    /// Adds a tree to the recorder, idle since `now`.
    pub fn new(shared: Arc<Shared>, now: u64) -> Box<Self> {
        let mut trees = shared.trees.lock();
        let tree = Arc::new(Tree::new(trees.len() as u32));
        let floor = Self::pin(shared.add_node(&tree, 0, ROOT, !tree.is_main()));
        floor.self_ticks.start(now);
        trees.push(tree.clone());
        drop(trees);
        Box::new(Self {
            clock: shared.clock,
            last: now,
            laps: if tree.is_main() { Laps::start(floor, now) } else { Laps::default() },
            running: floor,
            floor,
            stack: Vec::with_capacity(32),
            context: (0, floor),
            work: (0, 0),
            stages: Vec::new(),
            read_depths: Vec::new(),
            stage_due: 0,
            keeper: Keeper::default(),
            slots: SlotCache::default(),
            sites: OwnSites::default(),
            shared,
            tree,
            children: Memo::new(floor),
            callsites: Memo::new(Name::OTHER),
            run_time_names: FxHashMap::default(),
            nodes: FxHashMap::from_iter([((None, ROOT), floor)]),
        })
    }

    fn pin(node: &Node) -> &'static Node {
        // SAFETY: a node lives, unmoved, as long as its tree. The reference is kept only in the
        // `Thread` that holds an `Arc` of that tree, and for the length of that thread's methods.
        unsafe { &*std::ptr::from_ref(node) }
    }

    #[inline(always)]
    pub fn enter(&mut self, entry: Entry) {
        self.enter_at(entry, None);
    }

    /// As [`Self::enter`], with the clock if it has just been read.
    #[inline(always)]
    pub fn enter_at(&mut self, entry: Entry, ticks: Option<u64>) {
        let parent = self.innermost(entry.parent);
        let node = self.child(parent, entry.name);
        if entry.first {
            node.calls.add(1);
            self.tree.calls.add(1);
        } else {
            node.reentries.add(1);
        }
        if node.entries() >= node.due.get() || self.keeper.is_keeping() || entry.linked {
            return self.enter_slowly(node, entry.key, entry.first);
        }
        let start = self.switch_at(node, ticks.unwrap_or_else(|| self.clock.ticks()));
        node.entered_at.set(start);
        let deadline = start + node.patience.get();
        self.stack.push(Frame { node, key: entry.key, start, deadline });
    }

    /// False if no such region is open on this thread.
    #[inline(always)]
    pub fn exit(&mut self, key: Key) -> bool {
        match self.stack.last() {
            Some(frame) if frame.key == key => {
                self.exit_innermost();
                true
            }
            _ => self.exit_out_of_order(key),
        }
    }

    /// Gives the ticks since its entry.
    #[inline(always)]
    pub fn exit_innermost(&mut self) -> u64 {
        let Some(Frame { node, start, deadline, .. }) = self.stack.pop() else { return 0 };
        let below = match self.stack.last() {
            Some(frame) => frame.node,
            None => self.floor,
        };
        let now = self.switch_to(below);
        // A call folded into its parent's node lies within the parent's time.
        if !std::ptr::eq(node, below) {
            node.ended_ticks.add(now - start);
        }
        node.ended_at.set(now);
        node.durations.add(now - start);
        if now >= deadline {
            self.exit_slowly(node, now - start);
        }
        now - start
    }

    /// Moves the thread's time to `node`, and gives the tick at which it did.
    #[inline(always)]
    pub fn switch_to(&mut self, node: &'static Node) -> u64 {
        self.switch_at(node, self.clock.ticks())
    }

    #[inline(always)]
    fn switch_at(&mut self, node: &'static Node, ticks: u64) -> u64 {
        let now = ticks.max(self.last);
        self.laps.switch(self.running, now - self.last, node);
        self.last = now;
        self.running.self_ticks.stop(now);
        node.self_ticks.start(now);
        self.running = node;
        now
    }

    /// The open region; with none, that of `parent`, else the main thread's stage.
    #[inline(always)]
    pub fn innermost(&mut self, parent: RegionId) -> &'static Node {
        if !self.stack.is_empty() {
            return self.running;
        }
        let context = self.shared.context.load(Relaxed);
        if context != self.context.0 {
            self.follow_main_thread(context);
        }
        if parent == NO_REGION { self.context.1 } else { self.anchor(parent) }
    }

    #[inline(always)]
    pub fn add_work(&mut self, node: &Node, flops: u64, bytes: u64) {
        node.flops.add(flops);
        node.bytes.add(bytes);
        self.work = (self.work.0.wrapping_add(flops), self.work.1.wrapping_add(bytes));
    }

    #[inline(always)]
    pub fn child(&mut self, parent: &'static Node, name: Name) -> &'static Node {
        let key = u64::from(parent.index) << 32 | u64::from(name.to_bits());
        match self.children.get(key) {
            Some(node) => node,
            None => self.find_child(key, parent, name),
        }
    }

    #[cold]
    fn find_child(&mut self, key: u64, parent: &'static Node, name: Name) -> &'static Node {
        let region = self.shared.regions.lock().child(parent.region, name);
        let node = if region == parent.region && !parent.is_anchor {
            parent
        } else {
            self.node(parent, region, false)
        };
        self.children.insert(key, node);
        node
    }

    /// The node that carries the path of a region which is not open on this thread.
    pub fn anchor(&mut self, region: RegionId) -> &'static Node {
        if let Some(node) = self.nodes.get(&(None, region)) {
            return node;
        }
        let regions = self.shared.regions.lock();
        let (known, parent) = (regions.contains(region), regions.get(region).parent);
        drop(regions);
        let above = self.anchor(parent);
        if known { self.node(above, region, true) } else { above }
    }

    fn node(&mut self, parent: &Node, id: RegionId, is_anchor: bool) -> &'static Node {
        let key = ((!is_anchor).then_some(parent.index), id);
        let add = || Self::pin(self.shared.add_node(&self.tree, parent.index, id, is_anchor));
        self.nodes.entry(key).or_insert_with(add)
    }

    #[inline(always)]
    pub fn callsite_name(&mut self, metadata: &'static Metadata<'static>) -> Name {
        match self.callsites.get(std::ptr::from_ref(metadata).addr() as u64) {
            Some(name) => name,
            None => self.learn_callsite(metadata),
        }
    }

    #[cold]
    fn learn_callsite(&mut self, metadata: &'static Metadata<'static>) -> Name {
        let name = self.shared.names.lock().intern(metadata.name(), Source::Code);
        self.callsites.insert(std::ptr::from_ref(metadata).addr() as u64, name);
        name
    }

    pub fn run_time_name(&mut self, text: &str) -> Name {
        let text = crate::limits::cut(text);
        if let Some(&name) = self.run_time_names.get(text) {
            return name;
        }
        let name = self.shared.names.lock().intern(text, Source::RunTime);
        if !name.is_other() {
            self.run_time_names.insert(text.into(), name);
        }
        name
    }
}
