//! A trace while its spans are open.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::queue::{Finished, Queue};
use crate::measure::Deltas;
use crate::regions::{ROOT, RegionId};
use crate::snapshot::{Field, Span};
use crate::tree::Tree;

/// A span whose times are still ticks.
#[derive(Default)]
pub(super) struct Kept {
    pub span: Span,
    pub start: u64,
    pub end: u64,
    pub busy: u64,
    /// Entries that have not ended.
    open: u32,
    self_ticks: u64,
    /// What its threads did during its entries, as far as nothing else counts that.
    activity: Activity,
}

/// Calls and the time in them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Activity {
    pub calls: u64,
    pub ticks: u64,
}

impl Activity {
    /// A worker's calls so far, and its busy time counted from an arbitrary start.
    fn of(tree: &Tree, now: u64) -> Self {
        Self { calls: tree.calls.get(), ticks: now - tree.node(0).self_ticks.read(now).0 }
    }

    fn add(&mut self, other: Activity) {
        self.calls += other.calls;
        self.ticks += other.ticks;
    }
}

/// One entry of a kept span, at its exit.
pub(crate) struct Exit {
    pub now: u64,
    pub ticks: u64,
    pub self_ticks: u64,
    pub work: (u64, u64),
    pub deltas: Option<Deltas>,
    /// All that the thread did meanwhile, unless something else counts it.
    pub activity: Activity,
}

/// Calls past the allowance cost nothing: they are what is left when the kept spans are taken from
/// all that the threads did during the trace.
#[derive(Default)]
struct State {
    /// Each has its own lock, so that tasks which are polled on different threads never meet.
    spans: Vec<Arc<Mutex<Kept>>>,
    /// Apart from what the kept spans have counted.
    all: Activity,
    /// Workers under the main thread's stage, and their totals when they came.
    visitors: Vec<(Arc<Tree>, Activity)>,
    full_since: Option<u64>,
}

/// Finishes when the last link to it goes, so a span is never handed on without its parent.
pub(crate) struct LiveTrace {
    pub shared: bool,
    pub call: u64,
    /// The most spans, that of the folded calls included.
    pub allowance: usize,
    full: AtomicBool,
    /// Whether workers count their calls here without holding a link.
    pub published: AtomicBool,
    state: Mutex<State>,
    queue: Arc<Queue>,
}

impl LiveTrace {
    pub fn new(shared: bool, call: u64, allowance: usize, queue: Arc<Queue>) -> Self {
        let (full, published, state) = Default::default();
        Self { shared, call, allowance, full, published, state, queue }
    }

    pub fn is_full(&self) -> bool {
        self.full.load(Relaxed)
    }

    pub fn add(
        self: &Arc<Self>,
        parent: u32,
        region: RegionId,
        thread: u32,
        now: u64,
    ) -> Option<Link> {
        let mut state = self.state.lock();
        if self.is_full() {
            return None;
        }
        if state.spans.len() + 1 >= self.allowance {
            self.full.store(true, Relaxed);
            state.full_since = Some(now);
            return None;
        }
        let span = Span { parent, region, thread, ..Span::default() };
        let kept = Arc::new(Mutex::new(Kept { span, ..Kept::default() }));
        state.spans.push(kept.clone());
        let span = state.spans.len() as u32 - 1;
        Some(Arc::new(Member { trace: self.clone(), span, kept: Some(kept) }))
    }

    pub fn admit_visitor(&self, tree: &Arc<Tree>, now: u64) {
        let visitors = &mut self.state.lock().visitors;
        if !visitors.iter().any(|(visitor, _)| Arc::ptr_eq(visitor, tree)) {
            visitors.push((tree.clone(), Activity::of(tree, now)));
        }
    }

    pub fn dismiss_visitors(&self, now: u64) {
        let mut state = self.state.lock();
        for (tree, before) in std::mem::take(&mut state.visitors) {
            let after = Activity::of(&tree, now);
            state.all.add(Activity {
                calls: after.calls.saturating_sub(before.calls),
                ticks: after.ticks.saturating_sub(before.ticks),
            });
        }
    }

    /// Hands the trace to the queue, once. Spans still entered end at `now`.
    pub fn finish(&self, now: u64) {
        let mut guard = self.state.lock();
        self.full.store(true, Relaxed);
        let State { spans, mut all, full_since, .. } = std::mem::take(&mut *guard);
        drop(guard);
        let mut spans: Vec<Kept> =
            spans.iter().map(|kept| std::mem::take(&mut *kept.lock())).collect();
        spans.iter().for_each(|kept| all.add(kept.activity));
        for kept in spans.iter_mut().filter(|kept| kept.open > 0) {
            kept.busy += now.saturating_sub(kept.end);
            kept.end = kept.end.max(now);
        }
        let Some(end) = spans.first().map(|root| root.end) else { return };
        let folded_calls = all.calls.saturating_sub(spans.len() as u64);
        if let Some(start) = full_since.filter(|_| folded_calls > 0) {
            spans.push(Kept {
                span: Span { region: ROOT, folded_calls, ..Span::default() },
                start: start.max(spans[0].start),
                end,
                busy: all.ticks.saturating_sub(spans.iter().map(|kept| kept.self_ticks).sum()),
                ..Kept::default()
            });
        }
        self.queue.push(Finished { shared: self.shared, call: self.call, spans }, self.allowance);
    }
}

impl Drop for LiveTrace {
    fn drop(&mut self) {
        self.finish(0);
    }
}

/// Holds a trace open. Copies count on their own span, not on the trace that all threads share.
pub(crate) type Link = Arc<Member>;

/// One call's part in a trace.
pub(crate) struct Member {
    pub trace: Arc<LiveTrace>,
    pub span: u32,
    kept: Option<Arc<Mutex<Kept>>>,
}

impl Member {
    /// For a call that did not fit: it has no span, but its calls and time count.
    pub fn folded(trace: Arc<LiveTrace>) -> Link {
        Arc::new(Self { trace, span: u32::MAX, kept: None })
    }

    pub fn is_root(&self) -> bool {
        self.span == 0
    }

    /// Changes no trace that is finished.
    fn update(&self, change: impl FnOnce(&mut Kept)) {
        if let Some(kept) = &self.kept {
            change(&mut kept.lock());
        }
    }

    pub fn set_fields(&self, fields: Vec<Field>) {
        self.update(|kept| kept.span.fields = fields);
    }

    pub fn add_work(&self, work: (u64, u64)) {
        self.update(|kept| kept.add_work(work));
    }

    pub fn enter(&self, now: u64) {
        self.update(|kept| {
            if kept.start == 0 {
                kept.start = now;
            }
            kept.end = now;
            kept.open += 1;
        });
    }

    pub fn exit(&self, exit: Exit) {
        match &self.kept {
            Some(kept) => kept.lock().exit(exit),
            None => self.trace.state.lock().all.add(exit.activity),
        }
    }
}

impl Kept {
    fn exit(&mut self, exit: Exit) {
        let first_entry = self.busy == 0;
        self.activity.add(exit.activity);
        self.self_ticks += exit.self_ticks;
        self.open = self.open.saturating_sub(1);
        self.end = self.end.max(exit.now);
        self.busy += exit.ticks;
        self.add_work(exit.work);

        // A span has deltas only if all its entries were read.
        let span = &mut self.span;
        match exit.deltas {
            Some(Deltas { counters, joules }) if first_entry => {
                (span.counters, span.joules) = (counters.to_vec(), joules);
            }
            Some(Deltas { counters, joules }) => {
                span.counters = span.counters.iter().zip(counters).map(|(a, b)| a + b).collect();
                span.joules = span.joules.zip(joules).map(|(a, b)| a + b);
            }
            None => {
                span.counters.clear();
                span.joules = None;
            }
        }
    }

    fn add_work(&mut self, (flops, bytes): (u64, u64)) {
        self.span.flops = self.span.flops.saturating_add(flops);
        self.span.bytes = self.span.bytes.saturating_add(bytes);
    }
}
