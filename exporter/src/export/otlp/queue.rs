//! Traces that wait for the receiver. They are encoded, in which form a span takes some 30 bytes.
//!
//! Other ranks' spans hang from rank 0's roots, so those have room of their own, and go first.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use stagelog_layer::snapshot::{Snapshot, Trace};

use super::spans;
use crate::export::Update;
use crate::identity::Identity;

const MOST_BYTES: usize = 3 << 19;
/// Some 5,000 roots, which is all the traced calls of a dozen stages in a very long run.
const MOST_ROOT_BYTES: usize = 1 << 20;

pub struct Queue {
    identity: Arc<Identity>,
    /// Snapshots only append regions, so the latest has the names for every queued trace.
    names: Arc<Snapshot>,
    roots: Lane,
    traces: Lane,
    /// The trace that is being taken, and its spans that are left.
    current: (Trace, Range<usize>),
}

impl Queue {
    pub fn new(identity: Arc<Identity>) -> Self {
        let (roots, traces) = (Lane::new(MOST_ROOT_BYTES), Lane::new(MOST_BYTES));
        Self { identity, names: Arc::default(), roots, traces, current: Default::default() }
    }

    /// Gives the number of spans that did not fit.
    pub fn add(&mut self, update: &Update) -> usize {
        self.names = update.snapshot.clone();
        update.traces.iter().map(|trace| trace.spans.len() - self.add_trace(trace)).sum()
    }

    /// Gives the number of spans that fit.
    fn add_trace(&mut self, trace: &Trace) -> usize {
        if !trace.shared || !spans::sends_shared_roots(&self.identity) {
            return self.traces.add(trace, 0);
        }
        let root = Trace { spans: trace.spans.iter().take(1).cloned().collect(), ..*trace };
        match self.roots.add(&root, 0) {
            0 => 0,
            _ => 1 + self.traces.add(trace, 1),
        }
    }

    /// The next span to send. Its parent has been taken before it.
    pub fn take(&mut self) -> Option<Span> {
        if self.current.1.is_empty() {
            let entry = self.roots.take().or_else(|| self.traces.take())?;
            let trace = Trace::decode(&entry.bytes[..]).ok()?;
            let end = trace.spans.len();
            self.current = (trace, end - entry.spans..end);
        }
        self.current.1.next().map(|index| self.span(index))
    }

    /// Drops what is left of the trace being taken, if it has this id. Gives the number of spans.
    pub fn drop_rest_of(&mut self, trace_id: &[u8]) -> usize {
        let next = self.current.1.clone().next().map(|index| self.span(index));
        match next.is_some_and(|span| span.trace_id == trace_id) {
            true => std::mem::take(&mut self.current).1.len(),
            false => 0,
        }
    }

    fn span(&self, index: usize) -> Span {
        spans::convert(&self.identity, &self.names, &self.current.0, index)
    }

    pub fn spans(&self) -> usize {
        let waiting = self.roots.entries.iter().chain(&self.traces.entries);
        self.current.1.len() + waiting.map(|entry| entry.spans).sum::<usize>()
    }
}

struct Entry {
    bytes: Vec<u8>,
    /// How many of the trace's spans are to be sent, from its end.
    spans: usize,
}

impl Entry {
    fn weight(&self) -> usize {
        self.bytes.len() + size_of::<Self>()
    }
}

struct Lane {
    entries: VecDeque<Entry>,
    room: usize,
}

impl Lane {
    fn new(room: usize) -> Self {
        Self { entries: VecDeque::new(), room }
    }

    /// Adds a trace but for its first `skipped` spans, if it fits. Gives the number added.
    fn add(&mut self, trace: &Trace, skipped: usize) -> usize {
        let spans = trace.spans.len().saturating_sub(skipped);
        let entry = Entry { bytes: trace.encode_to_vec(), spans };
        let Some(room) = self.room.checked_sub(entry.weight()).filter(|_| spans > 0) else {
            return 0;
        };
        self.room = room;
        self.entries.push_back(entry);
        spans
    }

    fn take(&mut self) -> Option<Entry> {
        self.entries.pop_front().inspect(|entry| self.room += entry.weight())
    }
}
