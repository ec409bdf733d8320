//! For hooks: calls into a library that are seen from outside.

use super::Recorder;
use crate::record::attach;
use crate::record::sites::{Call, Namer};
use crate::record::thread::Entry;
use crate::regions::Name;

impl Recorder {
    /// As [`Recorder::begin`], for a call that follows at once. Reading the clock waits for all that
    /// is before it, so here it comes first, and finding the region overlaps with the call.
    #[inline(always)]
    pub fn begin_call(&self, name: Name) {
        attach::with(
            &self.shared,
            #[inline(always)]
            |thread| thread.enter_at(Entry::name(name), Some(thread.clock.ticks())),
        );
    }

    /// As [`Recorder::end`], for a call that moved something or has a site.
    #[inline(always)]
    pub fn end_call(&self, name: Name, call: Call) {
        attach::with(
            &self.shared,
            #[inline(always)]
            |thread| thread.end_call(name, call),
        );
    }

    /// Counts a call that is too short to time, and its bytes. Its time stays with its caller.
    #[inline(always)]
    pub fn count(&self, name: Name, bytes: u64) {
        attach::with(&self.shared, |thread| thread.count(name, bytes));
    }

    /// Counts a poll. True if it is timed, and so needs [`Recorder::end_poll`]; otherwise it is
    /// taken to last as long as the latest that was timed at this site.
    #[inline(always)]
    pub fn begin_poll(&self, name: Name, address: usize) -> bool {
        attach::with(&self.shared, |thread| thread.begin_poll(name, address)).unwrap_or(false)
    }

    /// Ends a poll that was timed.
    pub fn end_poll(&self, name: Name, address: usize) {
        attach::with(&self.shared, |thread| thread.end_poll(name, address));
    }

    /// Sets what gives call sites their names, at each one's first snapshot.
    pub fn name_sites(&self, namer: Namer) {
        self.shared.sites.set_namer(namer);
    }

    /// Has every snapshot say that a front cannot measure `what`.
    pub fn declare_unavailable(&self, what: &str, why: &str) {
        self.shared.sites.declare_unavailable(what, why);
    }
}
