//! The traces that a rank's file keeps, encoded once and thinned to fit.
//!
//! Each name keeps the calls whose place in an order on (name, call) comes before a limit. The
//! order is the same on every rank, so of two ranks' sets one holds the other.

use std::collections::BTreeMap;

use prost::Message;
use stagelog_layer::snapshot::{Snapshot, Span, Trace};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::format;

/// The calls of each name that come first in the order.
const EARLY_CALLS: u64 = 16;

/// Traces of one name, or only its early ones, by their place in the order.
#[derive(Default)]
struct Shelf {
    sections: BTreeMap<u64, Vec<u8>>,
    bytes: usize,
    /// The first place that has been dropped.
    limit: Option<u64>,
    /// Whether its largest trace has no more spans to fold.
    folded: bool,
}

impl Shelf {
    fn put(&mut self, place: u64, trace: &Trace) {
        if self.limit.is_none_or(|limit| place < limit) {
            let section = format::section(format::TRACE, trace);
            self.bytes += section.len();
            self.bytes -= self.sections.insert(place, section).map_or(0, |old| old.len());
            self.folded = false;
        }
    }

    fn drop_last(&mut self) {
        if let Some((place, section)) = self.sections.pop_last() {
            self.bytes -= section.len();
            self.limit = Some(place);
        }
    }

    fn halve_largest(&mut self) {
        let largest = self.sections.iter().max_by_key(|(_, section)| section.len());
        let halved = largest.and_then(|(&place, section)| {
            Some((place, halved(Trace::decode(format::payload(section)).ok()?)?))
        });
        match halved {
            Some((place, trace)) => self.put(place, &trace),
            None => self.folded = true,
        }
    }
}

/// Folds the later half of a trace's spans into one, if that leaves fewer.
fn halved(mut trace: Trace) -> Option<Trace> {
    let keep = Some(trace.spans.len() / 2).filter(|_| trace.spans.len() > 2)?;
    let rest = trace.spans.split_off(keep);
    let start = rest.iter().map(|span| span.start_unix_nanos).min()?;
    let end = rest.iter().map(|span| span.start_unix_nanos.saturating_add(span.nanos)).max()?;
    let outermost = rest.iter().filter(|span| (span.parent as usize) < keep);
    trace.spans.push(Span {
        start_unix_nanos: start,
        nanos: end - start,
        busy_nanos: outermost.fold(0, |sum, span| span.busy_nanos.saturating_add(sum)),
        folded_calls: rest.iter().map(|span| span.folded_calls.max(1)).sum(),
        ..Span::default()
    });
    Some(trace)
}

/// Shelves by whether they hold a stage's calls, and the hash of their name.
#[derive(Default)]
struct Shelves(BTreeMap<(bool, u64), Shelf>);

impl Shelves {
    fn bytes(&self) -> usize {
        self.0.values().map(|shelf| shelf.bytes).sum()
    }

    /// Applies `reduce` to the fullest shelf that `may` accepts, until they fit or none is left.
    fn shrink(&mut self, budget: usize, may: fn(bool, &Shelf) -> bool, reduce: fn(&mut Shelf)) {
        let mut bytes = self.bytes();
        if bytes <= budget {
            return;
        }
        let mut fullest: std::collections::BinaryHeap<_> =
            self.0.iter().map(|(&key, shelf)| (shelf.bytes, key)).collect();
        while let Some((before, key)) = fullest.pop().filter(|_| bytes > budget) {
            if let Some(shelf) = self.0.get_mut(&key).filter(|s| s.bytes > 0 && may(key.0, s)) {
                reduce(shelf);
                bytes = bytes + shelf.bytes - before;
                fullest.push((shelf.bytes, key));
            }
        }
    }
}

#[derive(Default)]
pub(super) struct KeptTraces {
    early: Shelves,
    later: Shelves,
}

impl KeptTraces {
    pub fn offer(&mut self, trace: &Trace, snapshot: &Snapshot) {
        let Some(outermost) = trace.spans.first() else { return };
        let region = snapshot.regions.get(outermost.region as usize);
        let name = xxh3_64(region.map_or("", |region| &region.name).as_bytes());
        // A hash, since every n-th call would miss, or see only, a program's periodic steps.
        let (shelves, place) = match trace.call {
            ..=EARLY_CALLS => (&mut self.early, trace.call),
            call => (&mut self.later, xxh3_64_with_seed(&call.to_le_bytes(), name)),
        };
        shelves.0.entry((trace.shared, name)).or_default().put(place, trace);
    }

    /// Early calls may take all the room that later ones leave, and at least half.
    pub fn shrink_to(&mut self, budget: usize) {
        let early_budget = budget - self.later.bytes().min(budget / 2);
        self.early.shrink(early_budget, |_, shelf| !shelf.folded, Shelf::halve_largest);
        self.early.shrink(early_budget, |stage, _| !stage, Shelf::drop_last);
        self.early.shrink(budget, |_, _| true, Shelf::drop_last);
        self.later.shrink(budget - self.early.bytes(), |_, _| true, Shelf::drop_last);
    }

    pub fn sections(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.early.0.values().chain(self.later.0.values()).flat_map(|s| s.sections.values())
    }
}
