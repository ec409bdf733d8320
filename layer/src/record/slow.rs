//! Entries and exits that need more than the clock: stages, readings, kept spans, odd orders.

use std::sync::atomic::Ordering::Relaxed;

use super::barrier::Side;
use super::thread::{Frame, Key, Thread};
use crate::floats::DefaultFloats;
use crate::limits;
use crate::measure::Deltas;
use crate::regions::{Node, ROOT, RegionId};

impl Thread {
    /// The stack's length at an entry identifies that entry until its exit.
    #[cold]
    #[inline(never)]
    pub(super) fn enter_slowly(&mut self, node: &'static Node, key: Key, first: bool) {
        // A call folded into its parent's node is a part of the parent's call.
        let folded = std::ptr::eq(node, self.running);
        let is_main_stage = node.is_stage() && self.tree.is_main() && !folded;
        if is_main_stage {
            self.pass_barrier(node, Side::Before);
        }
        let depth = self.stack.len();
        let link = self.link_for(node, key, first);
        let starts_trace = first && link.as_ref().is_some_and(|link| link.is_root());
        let is_due = node.entries() >= node.next_read.get()
            || is_main_stage && self.clock.ticks() >= self.stage_due;
        if !folded && (starts_trace || is_due) {
            let _floats = DefaultFloats::new();
            let mut ledger = self.tree.ledger.lock();
            if ledger.begin(&self.shared.instruments, node, self.tree.is_main()) {
                self.read_depths.push(depth);
            }
            self.stage_due = ledger.tidy(starts(&self.stack));
        }
        schedule(node);
        let kept = link.map(|link| self.prepare_kept(link, node, first));

        let start = self.switch_to(node);
        node.entered_at.set(start);
        self.stack.push(Frame { node, key, start, deadline: 0 });
        self.begin_kept(kept);
        if is_main_stage {
            self.stages.push(node.region);
            self.announce_stage();
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn exit_slowly(&mut self, node: &'static Node, ticks: u64) {
        let on_main = self.tree.is_main() && !std::ptr::eq(node, self.running);
        let lap_end = node.ends_lap.filter(|_| on_main);
        // What the end of the run unwinds differs from rank to rank.
        if let Some(end) = lap_end.filter(|_| !self.shared.is_finished()) {
            let shelf = &self.shared.laps[end as usize];
            self.laps.end(end, shelf, (node, ticks), self.running, self.last);
        }
        let long_ticks = self.shared.instruments.long_ticks;
        if ticks >= node.longest.0.get() {
            node.longest.0.set(ticks);
            node.longest.1.set(self.last);
            let ends_laps = node.ends_lap.is_some() && self.tree.is_main();
            node.patience.set(if ends_laps { 0 } else { long_ticks.min(ticks + 1) });
        }

        let depth = self.stack.len();
        let was_read = self.read_depths.pop_if(|&mut read| read == depth).is_some();
        let is_plain = !was_read && ticks < long_ticks && !node.is_stage();
        if !(is_plain && self.keeper.is_idle_at(depth, on_main)) {
            self.exit_with_more(node, ticks, was_read);
        }
    }

    /// Apart, so that an exit which only ends a lap saves fewer registers.
    #[inline(never)]
    fn exit_with_more(&mut self, node: &'static Node, ticks: u64, was_read: bool) {
        let long_ticks = self.shared.instruments.long_ticks;
        let is_surprise = !was_read && ticks >= long_ticks && !std::ptr::eq(node, self.running);
        let deltas =
            (was_read || is_surprise).then(|| self.read_at_exit(node, ticks, was_read)).flatten();
        schedule(node);
        self.end_kept(node, ticks, deltas);
        if self.tree.is_main() && node.is_stage() && !std::ptr::eq(node, self.running) {
            self.stages.pop();
            self.announce_stage();
            self.pass_barrier(node, Side::After);
        }
    }

    fn read_at_exit(&mut self, node: &Node, ticks: u64, was_read: bool) -> Option<Deltas> {
        let _floats = DefaultFloats::new();
        let mut ledger = self.tree.ledger.lock();
        node.next_read.set(0);
        let has_begun = was_read || ledger.begin_late(node, self.tree.is_main(), ticks);
        let deltas = has_begun.then(|| ledger.end(&self.shared.instruments, node, ticks))?;
        self.stage_due = ledger.tidy(starts(&self.stack));
        deltas
    }

    /// Tells other threads the main thread's stage.
    fn announce_stage(&mut self) {
        let traced = self.publish_trace();
        let stage = self.stages.last().copied().unwrap_or(ROOT);
        self.context.0 = Context::next(self.context.0, stage, traced);
        self.shared.context.store(self.context.0, Relaxed);
    }

    #[cold]
    pub(super) fn follow_main_thread(&mut self, context: u64) {
        self.context = (context, self.anchor(Context::stage(context)));
        self.visit_main_trace(Context::is_traced(context));
    }

    /// Ends a region that is not the innermost. Those inside it go on under its parent, so that no
    /// time falls under a region that has ended.
    #[cold]
    #[inline(never)]
    pub(super) fn exit_out_of_order(&mut self, key: Key) -> bool {
        let Some(depth) = self.stack.iter().rposition(|frame| frame.key == key) else {
            return false;
        };
        let ended = self.stack[depth].node;
        if self.stack.len() - depth > 2 * limits::DEPTH {
            // Entering so many anew at each exit would be slow, and most are past the tree's depth
            // anyway. Each takes over its parent's frame instead.
            for at in depth..self.stack.len() - 1 {
                self.stack[at].key = self.stack[at + 1].key;
            }
            self.exit_innermost();
            return true;
        }
        let inside: Vec<Frame> = self.stack[depth + 1..].to_vec();
        while self.stack.len() > depth {
            self.exit_innermost();
        }
        let parent = self.tree.node(ended.parent).region;
        for frame in inside {
            // `guard = span.entered()` enters the next call before the last ends: no recursion.
            let handed_over = frame.node.name == ended.name
                && frame.node.parent == ended.index
                && frame.node.calls.get() > 0;
            self.enter(frame.key.again(parent));
            if handed_over {
                frame.node.calls.add(1u64.wrapping_neg());
                frame.node.reentries.add(1);
                self.running.calls.add(1);
                self.running.reentries.add(1u64.wrapping_neg());
            }
        }
        true
    }

    /// Ends whatever is open.
    pub fn unwind(&mut self) {
        while !self.stack.is_empty() {
            self.exit_innermost();
        }
    }
}

/// When the open regions began; deeper ones are folded into these.
fn starts(stack: &[Frame]) -> impl Iterator<Item = u64> + Clone {
    stack.iter().take(limits::DEPTH + 1).map(|frame| frame.start)
}

/// Sets the entry at which `node` next takes the slow path.
fn schedule(node: &Node) {
    node.due.set(if node.is_stage() {
        0
    } else if node.outermost_calls.is_some() {
        node.next_read.get().min(node.next_traced.get() + node.reentries.get())
    } else {
        node.next_read.get()
    });
}

/// The main thread's stage in one word: a count of changes, whether it is traced, and its region.
struct Context;

impl Context {
    const TRACED: u64 = 1 << 32;

    fn next(last: u64, stage: RegionId, traced: bool) -> u64 {
        // Untraced calls of one stage are all alike, so workers need not notice a new one.
        let changes = (last >> 33) + u64::from(traced);
        changes << 33 | if traced { Self::TRACED } else { 0 } | u64::from(stage)
    }

    fn stage(context: u64) -> RegionId {
        context as RegionId
    }

    fn is_traced(context: u64) -> bool {
        context & Self::TRACED != 0
    }
}
