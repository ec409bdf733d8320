//! Remembers what each persistent request moves, for the calls that start it.

use super::abi::Handle;
use super::arguments::Arguments;
use super::shapes::{Moved, sum};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// As many entries as the program has such requests.
static KEPT: Mutex<FxHashMap<Handle, Moved>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// For `MPI_Send_init` and its kin, which move nothing themselves.
pub fn keep(call: &Arguments, moved: Moved) -> Moved {
    // SAFETY: MPI has just written the request there.
    KEPT.lock().insert(unsafe { call.handle_in(6, 0) }, moved);
    Moved::default()
}

/// What the first `count` requests of the array at `at` move.
pub fn started(call: &Arguments, at: usize, count: usize) -> Moved {
    let kept = KEPT.lock();
    // SAFETY: MPI has just started that many there.
    sum((0..count).filter_map(|index| kept.get(&unsafe { call.handle_in(at, index) }).copied()))
}

/// For `MPI_Request_free`, before it overwrites the handle.
pub fn forget(call: &Arguments) {
    // SAFETY: MPI is about to read the request there.
    KEPT.lock().remove(&unsafe { call.handle_in(0, 0) });
}
