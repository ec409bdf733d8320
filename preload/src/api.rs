//! The functions of `stagelog.h`, which has their documentation.

use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use stagelog::snapshot::Kind;
use stagelog::table::Text;

use crate::{keeping_errno, sink, start};

/// The id that a null name gets. It has had its warning.
const NOTHING: c_int = -1;
/// More than there can be names, in both kinds together.
const IDS: usize = 1 << 14;

/// For each id, its name plus one; 0 for an id that nobody has been given.
static NAMES: [AtomicU32; IDS] = [const { AtomicU32::new(0) }; IDS];
/// For each name, its id and its text.
static KNOWN: Mutex<Option<FxHashMap<u32, (c_int, String)>>> = Mutex::new(None);

/// A kind of mistake, which may well be made a million times.
struct Mistake(AtomicBool);

static NULL_NAME: Mistake = Mistake(AtomicBool::new(false));
static UNKNOWN_ID: Mistake = Mistake(AtomicBool::new(false));
static NOT_BEGUN: Mistake = Mistake(AtomicBool::new(false));
static NEGATIVE: Mistake = Mistake(AtomicBool::new(false));

impl Mistake {
    #[cold]
    fn warn(&self, what: impl Display) {
        if !self.0.swap(true, Relaxed) {
            keeping_errno(|| {
                stagelog::health::warn(format_args!("{what}; this and its like are ignored"));
            });
        }
    }
}

/// Whether there is a run, which the first call starts.
#[inline(always)]
fn is_started() -> bool {
    sink::is_rank() || keeping_errno(|| start::publish(None))
}

/// # Safety
///
/// `name` is null or a C string that outlives the result.
unsafe fn text<'a>(function: &str, name: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    let text = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes());
    let text = text.filter(|text| !text.is_empty());
    if text.is_none() {
        NULL_NAME.warn(format_args!("{function} was given a null or empty name"));
    }
    text
}

fn id_of(text: Option<&[u8]>, kind: Kind) -> c_int {
    // The child of a `fork` must not wait for a lock that another thread held.
    let can_record = is_started() && (sink::get().records_here)();
    let Some(text) = text.filter(|_| can_record) else { return NOTHING };
    keeping_errno(|| {
        let name = sink::name(text, kind);
        let mut known = KNOWN.lock();
        let known = known.get_or_insert_default();
        let next = known.len() + 1;
        let add = || {
            NAMES[next].store(name + 1, Relaxed);
            (next as c_int, String::from_utf8_lossy(text).chars().take(256).collect())
        };
        known.entry(name).or_insert_with(add).0
    })
}

#[inline(always)]
fn name_of(id: c_int) -> Option<u32> {
    NAMES.get(id as u32 as usize)?.load(Relaxed).checked_sub(1)
}

#[cold]
#[inline(never)]
fn unknown(function: &str, id: c_int) {
    if is_started() && id != NOTHING {
        UNKNOWN_ID.warn(format_args!(
            "{function} was given the id {id}, which came from neither stagelog_stage nor \
             stagelog_event"
        ));
    }
}

#[cold]
#[inline(never)]
fn not_begun(name: u32) {
    if !NOT_BEGUN.0.load(Relaxed) && (sink::get().records_here)() {
        let text = KNOWN.lock().as_ref().and_then(|known| Some(known.get(&name)?.1.clone()));
        let text = text.unwrap_or_default();
        NOT_BEGUN.warn(format_args!("stagelog_end of {text:?} has no begin on its thread"));
    }
}

/// A negative count reaches here as a huge one.
#[inline(always)]
fn is_count(function: &str, count: u64) -> bool {
    if count.cast_signed() < 0 {
        NEGATIVE.warn(format_args!("{function} was given a negative count"));
    }
    is_started() && count.cast_signed() >= 0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stagelog_stage(name: *const c_char) -> c_int {
    // SAFETY: the header asks for a C string.
    id_of(unsafe { text("stagelog_stage", name) }, Kind::Stage)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stagelog_event(name: *const c_char) -> c_int {
    // SAFETY: the header asks for a C string.
    id_of(unsafe { text("stagelog_event", name) }, Kind::Event)
}

#[unsafe(no_mangle)]
extern "C" fn stagelog_begin(id: c_int) {
    match name_of(id) {
        Some(name) => sink::begin(name),
        None => unknown("stagelog_begin", id),
    }
}

#[unsafe(no_mangle)]
extern "C" fn stagelog_end(id: c_int) {
    let Some(name) = name_of(id) else { return unknown("stagelog_end", id) };
    if !sink::end(name) {
        not_begun(name);
    }
}

#[unsafe(no_mangle)]
extern "C" fn stagelog_flops(count: u64) {
    if is_count("stagelog_flops", count) {
        (sink::get().flops)(count);
    }
}

#[unsafe(no_mangle)]
extern "C" fn stagelog_bytes(count: u64) {
    if is_count("stagelog_bytes", count) {
        (sink::get().bytes)(count);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stagelog_value(name: *const c_char, value: f64) {
    // SAFETY: the header asks for a C string.
    if let Some(name) = unsafe { text("stagelog_value", name) }.filter(|_| is_started()) {
        (sink::get().value)(Text::new(name), value);
    }
}
