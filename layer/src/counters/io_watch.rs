//! What hooks on the C library's I/O tell the counters: whether a thread can have moved any bytes.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_WATCHED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CALLS: Cell<u64> = const { Cell::new(0) };
}

/// Says that [`note_call`] will follow each of the program's reads and writes.
pub fn begin() {
    IS_WATCHED.store(true, Relaxed);
}

/// Says that the calling thread may just have read or written, on any descriptor.
#[inline]
pub fn note_call() {
    CALLS.set(CALLS.get().wrapping_add(1));
}

/// The calling thread's, unless nothing watches them.
pub(super) fn calls() -> Option<u64> {
    IS_WATCHED.load(Relaxed).then(|| CALLS.get())
}
