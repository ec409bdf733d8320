//! One place in the layer's table, which spans of any thread may compete for.

use super::atomic::AtomicU64;
use super::atomic::Ordering::{Acquire, Relaxed, Release};

/// A span's id, 0 while free, and its slot's id.
#[derive(Default)]
pub(crate) struct Place {
    span: AtomicU64,
    slot: AtomicU64,
}

impl Place {
    /// False if another span has it. No other thread knows of `span` yet.
    #[inline(always)]
    pub fn claim(&self, span: u64, slot: u64) -> bool {
        let was_free = self.span.compare_exchange(0, span, Acquire, Relaxed).is_ok();
        if was_free {
            self.slot.store(slot, Relaxed);
        }
        was_free
    }

    #[inline(always)]
    pub fn slot_of(&self, span: u64) -> Option<u64> {
        (self.span.load(Relaxed) == span).then(|| self.slot.load(Relaxed))
    }

    /// Frees it, if `span` has it.
    #[inline(always)]
    pub fn release(&self, span: u64) {
        if self.span.load(Relaxed) == span {
            self.span.store(0, Release);
        }
    }
}
