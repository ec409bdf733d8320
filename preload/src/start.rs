//! Starts the recorder and the run, when a hook first needs them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stagelog::table::{self, Listener, TABLE, Table};

use crate::sink::{self, get, is_own, is_rank};
use crate::{signals, ticket};

/// Set once a call that needs a run has been made, after which the recorder never changes.
static SETTLED: AtomicBool = AtomicBool::new(false);
static REFUSED: AtomicBool = AtomicBool::new(false);

/// Starts recording in memory, unless a setting is bad.
pub fn prepare() -> bool {
    SETTLED.store(true, Relaxed);
    table::listen(on_start);
    let prepared = !REFUSED.load(Relaxed) && (get().prepare)();
    REFUSED.store(!prepared, Relaxed);
    prepared
}

/// Makes this process a rank, by the launcher's word unless MPI has given its `place`.
pub fn publish(place: Option<(u32, u32)>) -> bool {
    if !is_rank() && prepare() {
        let (rank, ranks) = place.unwrap_or_default();
        (get().publish)(rank, ranks);
        REFUSED.store(!is_rank(), Relaxed);
    }
    is_rank()
}

pub extern "C" fn on_start(is_rank: bool) -> bool {
    table::shielded(|| {
        sink::note_start(is_rank);
        if is_rank {
            ticket::take();
        }
        signals::take_over()
    })
}

/// Each copy of the `stagelog` crate calls this as it loads. The first that is not this library's
/// own gets the hooks' calls, unless the run has begun.
#[unsafe(no_mangle)]
extern "C" fn stagelog_offer_v1(table: &'static Table) -> Option<Listener> {
    if std::ptr::eq(table, &TABLE) || !is_own() || is_rank() || SETTLED.load(Relaxed) {
        return None;
    }
    sink::replace(table);
    table::stand_down();
    Some(on_start)
}
