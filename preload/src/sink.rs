//! The recorder that hooks use: this library's own, or that of a Rust program which links stagelog.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::Relaxed};

use stagelog::snapshot::Kind;
use stagelog::table::{self, Call, Listener, TABLE, Table, Text};

use crate::{life, signals};

static CURRENT: AtomicPtr<Table> = AtomicPtr::new((&raw const TABLE).cast_mut());
static RECORDING: AtomicBool = AtomicBool::new(false);
static RANK: AtomicBool = AtomicBool::new(false);
/// Set once a call that needs a run has been made, after which the recorder never changes.
static SETTLED: AtomicBool = AtomicBool::new(false);
static REFUSED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn get() -> &'static Table {
    // SAFETY: it always points to a static table.
    unsafe { &*CURRENT.load(Relaxed) }
}

#[inline(always)]
pub fn is_own() -> bool {
    std::ptr::eq(get(), &TABLE)
}

// For the hottest callers, into which this library's own recorder is inlined.

#[inline(always)]
pub fn begin(name: u32) {
    if is_own() { table::begin_here(name) } else { (get().begin)(name) }
}

#[inline(always)]
pub fn end(name: u32) -> bool {
    if is_own() { table::end_here(name) } else { (get().end)(name) }
}

#[inline(always)]
pub fn end_call(name: u32, call: Call) {
    if is_own() { table::end_call_here(name, call) } else { (get().end_call)(name, &{ call }) }
}

/// Whether there is a recorder, be it only in memory.
#[inline(always)]
pub fn is_recording() -> bool {
    RECORDING.load(Relaxed)
}

/// Whether this process is a rank of a run.
#[inline(always)]
pub fn is_rank() -> bool {
    RANK.load(Relaxed)
}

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
        RECORDING.store(true, Relaxed);
        if is_rank {
            RANK.store(true, Relaxed);
            life::take_ticket();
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
    RECORDING.store(false, Relaxed);
    CURRENT.store(std::ptr::from_ref(table).cast_mut(), Relaxed);
    table::stand_down();
    Some(on_start)
}

pub fn name(text: &(impl AsRef<[u8]> + ?Sized), kind: Kind) -> u32 {
    (get().name)(Text::new(text), kind.into())
}

pub fn declare_unavailable(what: &str, why: &str) {
    (get().declare_unavailable)(Text::new(what), Text::new(why));
}

/// A region's name, which is looked up at its first use.
pub struct Region {
    pub text: &'static str,
    kind: Kind,
    /// The name, and above it the number of the recorder that gave it.
    cached: AtomicU64,
}

impl Region {
    pub const fn new(text: &'static str, kind: Kind) -> Self {
        Self { text, kind, cached: AtomicU64::new(0) }
    }

    #[inline(always)]
    pub fn name(&self) -> u32 {
        let (cached, recorder) = (self.cached.load(Relaxed), if is_own() { 1 } else { 2 });
        if cached >> 32 == recorder { cached as u32 } else { self.look_up(recorder) }
    }

    #[cold]
    fn look_up(&self, recorder: u64) -> u32 {
        let name = name(self.text, self.kind);
        // A thread that cannot record just now gets `other`, which the others must not inherit.
        if name != self::name(stagelog::snapshot::OTHER, self.kind) {
            self.cached.store(recorder << 32 | u64::from(name), Relaxed);
        }
        name
    }
}
