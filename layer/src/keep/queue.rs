//! Finished traces until a snapshot takes them, and the budget that bounds their volume.

use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;

use super::FIRST_CALLS;
use super::trace::{Kept, LiveTrace};
use crate::snapshot::{Span, Trace};

/// Past its first calls, a trace has no more spans than this pace has saved up, so that keeping
/// and sending them stays far under 1% of a program with very short steps.
const SPANS_A_SECOND: f64 = 200.0;
const MOST_SAVED: f64 = 4096.0;
/// With this many spans waiting or promised, a new trace is only its root and the folded calls.
const CROWDED: usize = 4_500;
const FULL: usize = 20_000;
const ROOT_AND_FOLD: usize = 2;

pub(super) struct Finished {
    pub shared: bool,
    pub call: u64,
    pub spans: Vec<Kept>,
}

struct State {
    finished: Vec<Finished>,
    live: Vec<Weak<LiveTrace>>,
    /// Spans in `finished`, and those allowed to live traces.
    held: usize,
    saved: f64,
    saved_at: Instant,
    lost: u64,
}

pub(crate) struct Queue {
    spans_per_trace: usize,
    state: Mutex<State>,
}

impl Queue {
    pub fn new(spans_per_trace: usize) -> Self {
        let (finished, live, saved_at) = (Vec::new(), Vec::new(), Instant::now());
        Self {
            spans_per_trace: spans_per_trace.clamp(ROOT_AND_FOLD, crate::limits::SPANS_PER_TRACE),
            state: Mutex::new(State {
                finished,
                live,
                held: 0,
                saved: MOST_SAVED,
                saved_at,
                lost: 0,
            }),
        }
    }

    pub fn start(self: &Arc<Self>, shared: bool, call: u64) -> Option<Arc<LiveTrace>> {
        let mut state = self.state.lock();
        // Other ranks' spans hang from a stage's root, so events give way first.
        if state.held >= if shared { FULL } else { CROWDED } {
            state.lost += 1;
            return None;
        }
        let now = Instant::now();
        let earned = (now - state.saved_at).as_secs_f64() * SPANS_A_SECOND;
        (state.saved, state.saved_at) = ((state.saved + earned).min(MOST_SAVED), now);
        let allowance = match call {
            _ if state.held >= CROWDED => ROOT_AND_FOLD,
            ..=FIRST_CALLS => self.spans_per_trace,
            _ => (state.saved as usize).clamp(ROOT_AND_FOLD, self.spans_per_trace),
        };
        state.held += allowance;
        let trace = Arc::new(LiveTrace::new(shared, call, allowance, self.clone()));
        if state.live.len() == state.live.capacity() {
            state.live.retain(|trace| trace.strong_count() > 0);
        }
        state.live.push(Arc::downgrade(&trace));
        Some(trace)
    }

    pub(super) fn push(&self, mut trace: Finished, allowance: usize) {
        trace.spans.shrink_to_fit();
        let mut state = self.state.lock();
        state.held -= allowance - trace.spans.len();
        if trace.call > FIRST_CALLS {
            state.saved = (state.saved - trace.spans.len() as f64).max(0.0);
        }
        state.finished.push(trace);
    }

    /// Finishes the traces whose spans are still open.
    pub fn cut_short(&self, now: u64) {
        let live = std::mem::take(&mut self.state.lock().live);
        for trace in live.iter().filter_map(Weak::upgrade) {
            trace.dismiss_visitors(now);
            trace.finish(now);
        }
    }

    pub fn lost(&self) -> u64 {
        self.state.lock().lost
    }

    /// Takes the finished traces. `date` turns a tick into Unix nanoseconds.
    pub fn take(&self, date: impl Fn(u64) -> u64) -> Vec<Trace> {
        let mut state = self.state.lock();
        let finished = std::mem::take(&mut state.finished);
        state.held -= finished.iter().map(|trace| trace.spans.len()).sum::<usize>();
        drop(state);
        let span = |kept: Kept| Span {
            start_unix_nanos: date(kept.start),
            nanos: date(kept.end).saturating_sub(date(kept.start)),
            busy_nanos: date(kept.start + kept.busy).saturating_sub(date(kept.start)),
            ..kept.span
        };
        let trace = |Finished { shared, call, spans }| Trace {
            shared,
            call,
            spans: spans.into_iter().map(span).collect(),
        };
        finished.into_iter().map(trace).collect()
    }
}
