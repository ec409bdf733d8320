//! One thread's part in traces: which calls it keeps, and under which parent.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::slot::Slot;
use super::thread::{Key, Thread};
use crate::keep::{Activity, Exit, Link, LiveTrace, Member, is_traced, next_traced};
use crate::measure::Deltas;
use crate::regions::Node;

/// An entered span that is kept, with the thread's totals at its entry.
pub(crate) struct KeptFrame {
    link: Link,
    depth: usize,
    is_stage: bool,
    self_ticks: u64,
    work: (u64, u64),
    /// Set if this frame counts the thread's calls for its trace.
    calls: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Keeper {
    keeping: bool,
    frames: Vec<KeptFrame>,
    /// On a worker, the trace of the main thread's stage; on the main thread, the one it published.
    /// Weak, so that an idle worker does not hold it open.
    main_trace: Weak<LiveTrace>,
    /// On the main thread, the address of the link that it published, or 0.
    published: usize,
}

impl Keeper {
    /// Whether a call entered now may be kept.
    #[inline(always)]
    pub fn is_keeping(&self) -> bool {
        self.keeping
    }

    /// Whether the exit from an entry at `depth` changes nothing here.
    #[inline(always)]
    pub fn is_idle_at(&self, depth: usize, on_main: bool) -> bool {
        !self.keeping
            && (depth > 0 || on_main)
            && self.frames.last().is_none_or(|frame| {
                frame.depth + 1 < depth || frame.depth + 1 == depth && frame.link.trace.is_full()
            })
    }

    fn at(&self, depth: Option<usize>) -> Option<&Link> {
        self.frames.last().filter(|frame| Some(frame.depth) == depth).map(|frame| &frame.link)
    }
}

/// Lets `child` join its explicit parent's trace, wherever it is entered.
pub(crate) fn inherit(child: &Slot, parent: &Slot) {
    let extra = parent.extra();
    let link = extra.own.clone().or_else(|| extra.inherited.clone());
    drop(extra);
    // Workers count themselves into a published trace, at no cost for each call.
    let needed = |link: &Link| !(link.trace.is_full() && link.trace.published.load(Relaxed));
    if let Some(link) = link.filter(needed) {
        child.links().inherited = Some(link);
    }
}

/// Adds work that was recorded on a span after it was left.
pub(crate) fn add_late_work(slot: &Slot, flops: u64, bytes: u64) {
    if slot.is_linked()
        && let Some(own) = &slot.extra().own
    {
        own.add_work((flops, bytes));
    }
}

impl Thread {
    fn innermost_link(&self) -> Option<&Link> {
        self.keeper.at(self.stack.len().checked_sub(1))
    }

    /// Lets a span made here join this trace, should it be entered where nothing is open.
    #[cold]
    pub fn bequeath(&self, child: &Slot) {
        if let Some(link) = self.innermost_link() {
            child.links().inherited = Some(link.clone());
        }
    }

    /// The kept span of a call that is about to enter `node`, if it has one or gets one.
    pub fn link_for(&mut self, node: &Node, key: Key, first: bool) -> Option<Link> {
        let slot = key.slot();
        let linked = slot.filter(|slot| slot.is_linked());
        if !first {
            return linked?.extra().own.clone();
        }
        let inherited = linked.and_then(|slot| slot.extra().inherited.take());
        let (trace, parent) = match &node.outermost_calls {
            Some(_) if std::ptr::eq(node, self.running) => return None,
            Some(calls) if node.is_stage() => {
                let call = Some(calls.fetch_add(1, Relaxed) + 1).filter(|&call| is_traced(call))?;
                (self.shared.queue.start(true, call)?, 0)
            }
            Some(_) if node.calls.get() < node.next_traced.get() => return None,
            Some(calls) => {
                node.next_traced.set(next_traced(node.calls.get() + 1));
                (self.shared.queue.start(false, calls.fetch_add(1, Relaxed) + 1)?, 0)
            }
            None => {
                let parent = if self.stack.is_empty() {
                    inherited.or_else(|| self.main_link())?
                } else {
                    self.innermost_link().filter(|link| !link.trace.is_full())?.clone()
                };
                (parent.trace.clone(), parent.span)
            }
        };
        let link = trace.add(parent, node.region, self.tree.number, self.clock.ticks());
        // A call that did not fit still counts, if nothing else on this thread counts it.
        let link = link.or_else(|| (!self.counts_for(&trace)).then(|| Member::folded(trace)))?;
        if let Some(slot) = slot {
            let mut extra = slot.links();
            link.set_fields(slot.fields(&extra));
            extra.own = Some(link.clone());
        }
        Some(link)
    }

    fn main_link(&self) -> Option<Link> {
        self.keeper.keeping.then(|| self.shared.published.lock().clone())?
    }

    fn counts_for(&self, trace: &Arc<LiveTrace>) -> bool {
        self.keeper.frames.iter().any(|frame| Arc::ptr_eq(&frame.link.trace, trace))
            || !self.tree.is_main() && self.keeper.main_trace.as_ptr() == Arc::as_ptr(trace)
    }

    /// Notes the totals before the clock moves to `node`.
    pub fn prepare_kept(&self, link: Link, node: &Node, first: bool) -> KeptFrame {
        KeptFrame {
            depth: self.stack.len(),
            is_stage: node.is_stage(),
            self_ticks: node.self_ticks.read(self.last).0,
            work: self.work,
            calls: (!self.counts_for(&link.trace))
                .then(|| self.tree.calls.get() - u64::from(first)),
            link,
        }
    }

    pub fn begin_kept(&mut self, frame: Option<KeptFrame>) {
        if let Some(frame) = frame {
            frame.link.enter(self.last);
            self.keeper.frames.push(frame);
        }
        self.refresh_keeping();
    }

    /// Follows the exit from `node`, which took `ticks`.
    pub fn end_kept(&mut self, node: &Node, ticks: u64, deltas: Option<Deltas>) {
        let depth = self.stack.len();
        if let Some(frame) = self.keeper.frames.pop_if(|frame| frame.depth == depth) {
            let activity = |before| Activity { calls: self.tree.calls.get() - before, ticks };
            frame.link.exit(Exit {
                now: self.last,
                ticks,
                self_ticks: node.self_ticks.read(self.last).0.saturating_sub(frame.self_ticks),
                work: (
                    self.work.0.wrapping_sub(frame.work.0),
                    self.work.1.wrapping_sub(frame.work.1),
                ),
                deltas,
                activity: frame.calls.map(activity).unwrap_or_default(),
            });
        }
        self.refresh_keeping();
    }

    fn refresh_keeping(&mut self) {
        self.keeper.keeping = if self.stack.is_empty() {
            !self.tree.is_main() && self.keeper.main_trace.upgrade().is_some_and(|t| !t.is_full())
        } else {
            self.innermost_link().is_some_and(|link| !link.trace.is_full())
        };
    }

    /// Offers workers the main thread's innermost kept stage. False if there is none.
    pub fn publish_trace(&mut self) -> bool {
        let link = self.keeper.frames.iter().rfind(|frame| frame.is_stage).map(|frame| &frame.link);
        let address = link.map_or(0, |link| Arc::as_ptr(link).addr());
        if std::mem::replace(&mut self.keeper.published, address) == address {
            return link.is_some();
        }
        let before = std::mem::replace(&mut *self.shared.published.lock(), link.cloned());
        if let Some(before) = before.filter(|_| link.is_none()) {
            before.trace.published.store(false, Relaxed);
            before.trace.dismiss_visitors(self.last);
        }
        link.inspect(|link| link.trace.published.store(true, Relaxed));
        self.keeper.main_trace = link.map(|link| Arc::downgrade(&link.trace)).unwrap_or_default();
        link.is_some()
    }

    /// Follows a change of the main thread's stage, on a worker with nothing open.
    pub fn visit_main_trace(&mut self, traced: bool) {
        let link = traced.then(|| self.shared.published.lock().clone()).flatten();
        if let Some(link) = &link {
            link.trace.admit_visitor(&self.tree, self.clock.ticks().max(self.last));
        }
        self.keeper.main_trace = link.map(|link| Arc::downgrade(&link.trace)).unwrap_or_default();
        self.refresh_keeping();
    }
}
