//! How the hooks in `libstagelog.so` reach the process's one recorder.
//!
//! The library has a copy of this crate, and a Rust program that links stagelog has another, maybe
//! from another compiler. The program offers its [`Table`] as it loads, and the hooks then record
//! through that. So its spans stay as fast as ever, whichever of the two starts the run.

use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use stagelog_layer::snapshot::Kind;
pub use stagelog_layer::{Call, print_to_stderr};
use stagelog_layer::{Name, Recorder, apart, is_apart, is_muted};

pub use super::signals::{Delivery, asks_to_end};
use super::{process, rescue, signals};
use crate::barrier::Collective;
use crate::settings::SettingError;

/// Borrowed text. It need not be UTF-8.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Text<'a>(*const u8, usize, std::marker::PhantomData<&'a [u8]>);

impl<'a> Text<'a> {
    /// Lends `bytes` to the other copy.
    pub fn new(bytes: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = bytes.as_ref();
        Self(bytes.as_ptr(), bytes.len(), std::marker::PhantomData)
    }

    fn get(self) -> std::borrow::Cow<'a, str> {
        // SAFETY: `new` took both from a slice that is still borrowed.
        String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(self.0, self.1) })
    }
}

/// Writes the name of the code at an address into a buffer, and gives its length.
pub type Namer = extern "C" fn(usize, &mut [u8; 256]) -> usize;

/// A [`Collective`] over all ranks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reduction {
    /// Makes its communicator, on all ranks together. Whether that worked.
    pub open: extern "C" fn() -> bool,
    /// [`Collective::start`].
    pub start: extern "C" fn(&[i64; 2]) -> bool,
    /// [`Collective::test`]: whether it has ended, with the result written.
    pub test: extern "C" fn(&mut [i64; 2]) -> bool,
}

impl Collective for Reduction {
    fn start(&mut self, numbers: [i64; 2]) -> bool {
        (self.start)(&numbers)
    }

    fn test(&mut self) -> Option<[i64; 2]> {
        let mut result = [0; 2];
        (self.test)(&mut result).then_some(result)
    }
}

/// Told when recording starts, and again with `true` when the process becomes a rank of a run.
/// Answers whether the hooks see to signals.
pub type Listener = extern "C" fn(bool) -> bool;

/// The library's function that takes a program's table. Any change to a type here needs a new name,
/// so that copies which differ never meet.
const OFFER: *const c_char = c"stagelog_offer_v1".as_ptr();

/// One copy's recorder, as C functions that never unwind. Names are [`Name::to_bits`].
#[repr(C)]
pub struct Table {
    /// Starts recording in memory. False, after a warning, if a setting is bad.
    pub prepare: extern "C" fn() -> bool,
    /// Makes the process this rank of so many; with 0 ranks, whatever the launcher says.
    pub publish: extern "C" fn(u32, u32),
    /// Whether the calling thread is running the program's code, outside signal handlers, in a
    /// process that is recording.
    pub records_here: extern "C" fn() -> bool,
    /// [`Recorder::name`], with a [`Kind`].
    pub name: extern "C" fn(Text, i32) -> u32,
    /// [`Recorder::begin`].
    pub begin: extern "C" fn(u32),
    /// [`Recorder::end`].
    pub end: extern "C" fn(u32) -> bool,
    /// [`Recorder::end_call`].
    pub end_call: extern "C" fn(u32, &Call),
    /// [`Recorder::count`].
    pub count: extern "C" fn(u32, u64),
    /// [`Recorder::begin_poll`].
    pub begin_poll: extern "C" fn(u32, usize) -> bool,
    /// [`Recorder::end_poll`].
    pub end_poll: extern "C" fn(u32, usize),
    /// [`crate::flops`].
    pub flops: extern "C" fn(u64),
    /// [`crate::bytes`].
    pub bytes: extern "C" fn(u64),
    /// [`crate::value`].
    pub value: extern "C" fn(Text, f64),
    /// [`Recorder::name_sites`].
    pub name_sites: extern "C" fn(Namer),
    /// [`Recorder::declare_unavailable`].
    pub declare_unavailable: extern "C" fn(Text, Text),
    /// Gives a rank the means for barriers, which it opens if the settings want them.
    pub offer_barriers: extern "C" fn(&Reduction),
    /// Ends the run as `exit` does.
    pub finish: extern "C" fn(),
    /// Brings the run up to date, and leaves it unfinished for good. Safe in a signal handler.
    pub abandon: extern "C" fn(),
    /// Passes a signal on to the program, from a handler. Only the program's own handler unwinds.
    pub deliver: unsafe extern "C-unwind" fn(&Delivery),
}

/// This copy's table.
pub static TABLE: Table = Table {
    prepare,
    publish,
    records_here,
    name,
    begin,
    end,
    end_call,
    count,
    begin_poll,
    end_poll,
    flops,
    bytes,
    value,
    name_sites,
    declare_unavailable,
    offer_barriers,
    finish,
    abandon,
    deliver: signals::deliver,
};

/// Runs `work`, and keeps a panic from reaching the caller.
#[inline(always)]
pub fn shielded<R: Default>(work: impl FnOnce() -> R) -> R {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_default()
}

#[inline(always)]
fn with_recorder<R: Default>(work: impl FnOnce(&Recorder) -> R) -> R {
    shielded(
        #[inline(always)]
        || match process::recorder() {
            Some(recorder) => work(recorder),
            None => R::default(),
        },
    )
}

fn attempt(step: impl FnOnce() -> Result<(), SettingError>) -> bool {
    shielded(|| !is_muted() && apart(|| step().inspect_err(process::warn_of).is_ok()))
}

extern "C" fn prepare() -> bool {
    attempt(process::prepare)
}

extern "C" fn publish(rank: u32, ranks: u32) {
    attempt(|| process::publish((ranks > 0).then_some((rank, ranks))));
}

extern "C" fn records_here() -> bool {
    with_recorder(|recorder| {
        !(recorder.is_finished() || is_muted() || is_apart() || signals::is_in_handler())
    })
}

extern "C" fn name(text: Text, kind: i32) -> u32 {
    let kind = Kind::try_from(kind).unwrap_or(Kind::Event);
    with_recorder(|recorder| recorder.name(&text.get(), kind).to_bits())
}

extern "C" fn begin(name: u32) {
    begin_here(name);
}

extern "C" fn end(name: u32) -> bool {
    end_here(name)
}

/// This copy's [`Table::begin`], to be inlined.
#[inline(always)]
pub fn begin_here(name: u32) {
    with_recorder(
        #[inline(always)]
        |recorder| recorder.begin(Name::from_bits(name)),
    );
}

/// This copy's [`Table::end`], to be inlined.
#[inline(always)]
pub fn end_here(name: u32) -> bool {
    with_recorder(
        #[inline(always)]
        |recorder| recorder.end(Name::from_bits(name)),
    )
}

extern "C" fn end_call(name: u32, call: &Call) {
    end_call_here(name, *call);
}

/// This copy's [`Recorder::begin_call`], to be inlined.
#[inline(always)]
pub fn begin_call_here(name: u32) {
    with_recorder(
        #[inline(always)]
        |recorder| recorder.begin_call(Name::from_bits(name)),
    );
}

/// This copy's [`Table::end_call`], to be inlined.
#[inline(always)]
pub fn end_call_here(name: u32, call: Call) {
    with_recorder(
        #[inline(always)]
        |recorder| recorder.end_call(Name::from_bits(name), call),
    );
}

extern "C" fn count(name: u32, bytes: u64) {
    with_recorder(|recorder| recorder.count(Name::from_bits(name), bytes));
}

extern "C" fn begin_poll(name: u32, site: usize) -> bool {
    with_recorder(|recorder| recorder.begin_poll(Name::from_bits(name), site))
}

extern "C" fn end_poll(name: u32, site: usize) {
    with_recorder(|recorder| recorder.end_poll(Name::from_bits(name), site));
}

extern "C" fn flops(count: u64) {
    shielded(|| crate::flops(count));
}

extern "C" fn bytes(count: u64) {
    shielded(|| crate::bytes(count));
}

extern "C" fn value(name: Text, value: f64) {
    shielded(|| crate::value(&name.get(), value));
}

extern "C" fn name_sites(namer: Namer) {
    let name = move |address| {
        let mut buffer = [0; 256];
        let length = namer(address, &mut buffer);
        String::from_utf8_lossy(&buffer[..length]).into_owned()
    };
    with_recorder(|recorder| recorder.name_sites(Box::new(name)));
}

extern "C" fn declare_unavailable(what: Text, why: Text) {
    with_recorder(|recorder| recorder.declare_unavailable(&what.get(), &why.get()));
}

extern "C" fn offer_barriers(reduction: &Reduction) {
    let open = || (reduction.open)().then(|| Box::new(*reduction) as Box<dyn Collective>);
    shielded(|| process::session().map(|session| session.add_barriers(open)));
}

extern "C" fn finish() {
    shielded(|| process::finish());
}

extern "C" fn abandon() {
    shielded(process::abandon);
}

static LISTENER: OnceLock<Listener> = OnceLock::new();

/// For the library's own copy, which makes no offer.
pub fn listen(listener: Listener) {
    LISTENER.get_or_init(|| listener);
}

/// Whether hooks see to signals.
pub(super) fn tell_hooks(is_rank: bool) -> bool {
    LISTENER.get().is_some_and(|listener| listener(is_rank))
}

/// Records in memory, in a process that may be a serial program. It becomes a run if `claim` agrees,
/// which is asked with `false` from `delay` on, and with `true` as the process ends.
pub fn stand_by(delay: Duration, claim: fn(bool) -> bool) {
    if let Some(recorder) = prepare().then(process::recorder).flatten() {
        rescue::stand_by(recorder, rescue::Standby { due: Instant::now() + delay, claim });
    }
}

/// Gives up what [`stand_by`] started, since another copy has taken over.
pub fn stand_down() {
    with_recorder(|recorder| drop(recorder.finish()));
}

#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static AS_THE_PROGRAM_LOADS: extern "C" fn() = offer;

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
extern "C" fn offer() {
    type Offer = extern "C" fn(&'static Table) -> Option<Listener>;
    // SAFETY: the name stands for that type, and null is `None`. The second call clears the error
    // of a failed look-up, which the program did not make.
    let offer = unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, OFFER);
        libc::dlerror();
        std::mem::transmute::<*mut libc::c_void, Option<Offer>>(found)
    };
    if let Some(listener) = offer.and_then(|offer| offer(&TABLE)) {
        listen(listener);
    }
}
