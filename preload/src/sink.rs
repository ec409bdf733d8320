//! The recorder that hooks use: this library's own, or that of a Rust program which links stagelog.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::Relaxed};

use stagelog::snapshot::Kind;
use stagelog::table::{self, Call, TABLE, Table, Text};

static CURRENT: AtomicPtr<Table> = AtomicPtr::new((&raw const TABLE).cast_mut());
static RECORDING: AtomicBool = AtomicBool::new(false);
static RANK: AtomicBool = AtomicBool::new(false);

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
pub fn begin_call(name: u32) {
    if is_own() { table::begin_call_here(name) } else { (get().begin)(name) }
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

pub fn note_start(is_rank: bool) {
    RECORDING.store(true, Relaxed);
    RANK.fetch_or(is_rank, Relaxed);
}

/// Hands the hooks to a program's copy, which has not started yet.
pub fn replace(table: &'static Table) {
    RECORDING.store(false, Relaxed);
    CURRENT.store(std::ptr::from_ref(table).cast_mut(), Relaxed);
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
