//! Who holds a span, and whether any of them has entered it.

use super::atomic::Ordering::{Acquire, Relaxed, Release};
use super::atomic::{AtomicBool, AtomicU32, fence};

pub(crate) struct Handles {
    pub(super) count: AtomicU32,
    pub(super) entered: AtomicBool,
}

impl Handles {
    /// For a new span, which one thread holds and none has entered.
    #[inline(always)]
    pub fn renew(&self) {
        self.count.store(1, Relaxed);
        self.entered.store(false, Relaxed);
    }

    /// True once, even if several threads enter the span at the same moment.
    #[inline(always)]
    pub fn claim_first_entry(&self) -> bool {
        !self.entered.load(Relaxed) && !self.entered.swap(true, Relaxed)
    }

    pub fn add(&self) {
        self.count.fetch_add(1, Relaxed);
    }

    /// True if that was the last handle. Its holder then sees all that the others wrote.
    #[inline(always)]
    pub fn remove(&self) -> bool {
        // Only a holder can make a handle, so the last holder needs no locked instruction.
        if self.count.load(Acquire) == 1 {
            self.count.store(0, Relaxed);
            return true;
        }
        self.remove_shared()
    }

    #[cold]
    fn remove_shared(&self) -> bool {
        let fewer = |count: u32| count.checked_sub(1);
        let was_last = self.count.fetch_update(Release, Relaxed, fewer) == Ok(1);
        fence(Acquire);
        was_last
    }
}
