//! Stands in front of the program's signal handlers, unseen, in a process that records.
//!
//! So the run is saved before a signal ends the process, whenever the program installs its own
//! handler; and I/O from inside a handler is not recorded, since recording may allocate.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use libc::{SIG_DFL, SIG_ERR, SIG_IGN};
use stagelog::table::{Delivery, asks_to_end};

use crate::real::{self, Real};
use crate::sink;

/// What the program asked for, for each signal whose action is [`relay`].
static WANTED: [AtomicUsize; 65] = [const { AtomicUsize::new(SIG_DFL) }; 65];
/// The process that records, or 0. A child of `vfork` shares this memory, but not the actions.
static OWNER: AtomicU32 = AtomicU32::new(0);

static SIGACTION: Real = Real::new(c"sigaction");
static SIGNAL: Real = Real::new(c"signal");
static SYSV_SIGNAL: Real = Real::new(c"__sysv_signal");

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

pub fn find_functions() {
    for function in [&SIGACTION, &SIGNAL, &SYSV_SIGNAL] {
        function.find_early();
    }
}

unsafe extern "C-unwind" fn relay(signal: c_int, info: *mut c_void, context: *mut c_void) {
    let handler = wanted(signal).map_or(SIG_IGN, |wanted| wanted.load(SeqCst));
    if handler != SIG_DFL && asks_to_end(signal, SIG_DFL) {
        // If the handler was for one signal only, the kernel has just put the default back.
        crate::keeping_errno(|| stand_in_front(signal, |handler| handler == SIG_DFL));
    }
    // SAFETY: this is a handler, and the program installed `handler` for this signal.
    unsafe { (sink::get().deliver)(&Delivery { signal, info, context, handler }) }
}

fn relay_address() -> usize {
    relay as *const () as usize
}

fn wanted(signal: c_int) -> Option<&'static AtomicUsize> {
    WANTED.get(usize::try_from(signal).ok()?)
}

/// Puts [`relay`] in front of what is installed already. False if the program's calls of
/// `sigaction` do not come here, as when it has loaded this library with `dlopen`.
pub fn take_over() -> bool {
    if !real::is_hooked(c"sigaction") {
        return false;
    }
    if OWNER.swap(std::process::id(), SeqCst) == 0 {
        (1..WANTED.len() as c_int).for_each(|signal| stand_in_front(signal, |_| true));
    }
    true
}

/// Puts [`relay`] in front of the signal's handler, if that is `chosen` and matters.
fn stand_in_front(signal: c_int, chosen: fn(usize) -> bool) {
    // SAFETY: zeros are a valid action, and each is installed only once it has been filled.
    unsafe {
        let (mut action, mut replaced): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        if sigaction(signal, None, &raw mut action) == 0
            && chosen(action.sa_sigaction)
            && is_relayed(signal, action.sa_sigaction)
            && sigaction(signal, Some(&action), &raw mut replaced) == 0
            && replaced.sa_sigaction != action.sa_sigaction
        {
            // Another thread installed this just then, and it must not be lost.
            sigaction(signal, Some(&replaced), std::ptr::null_mut());
        }
    }
}

fn is_relayed(signal: c_int, handler: usize) -> bool {
    let matters = match handler {
        SIG_IGN | SIG_ERR => false,
        SIG_DFL => asks_to_end(signal, handler),
        _ => handler != relay_address(),
    };
    matters && OWNER.load(SeqCst) != 0 && OWNER.load(SeqCst) == std::process::id()
}

/// Has `install` set the handler that stands for `new`, and gives the program's view of the old one.
fn replace(
    signal: c_int,
    new: Option<usize>,
    install: impl FnOnce(Option<usize>) -> usize,
) -> usize {
    let Some(wanted) = wanted(signal) else { return install(new) };
    let (earlier, new) = match new {
        Some(new) if is_relayed(signal, new) => (wanted.swap(new, SeqCst), Some(relay_address())),
        _ => (wanted.load(SeqCst), new),
    };
    match install(new) {
        old if old == relay_address() => earlier,
        old => old,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: Option<&libc::sigaction>,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: zeros are a valid action.
    let (new, mut before, mut result) = (new.copied(), unsafe { std::mem::zeroed() }, 0);
    let install = |handler: Option<usize>| {
        let new =
            new.zip(handler).map(|(new, sa_sigaction)| libc::sigaction { sa_sigaction, ..new });
        let new = new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: it is the C library's function of this type, and both pointers are valid or null.
        result = unsafe {
            std::mem::transmute::<usize, Sigaction>(SIGACTION.require())(
                signal,
                new,
                &raw mut before,
            )
        };
        before.sa_sigaction
    };
    let sa_sigaction = replace(signal, new.map(|new| new.sa_sigaction), install);
    if result == 0 && !old.is_null() {
        // SAFETY: the caller gave this place for it.
        unsafe { old.write(libc::sigaction { sa_sigaction, ..before }) };
    }
    result
}

/// `function` is one of the C library's two forms of `signal`.
fn replace_with(function: &Real, signal: c_int, handler: usize) -> usize {
    type Signal = extern "C" fn(c_int, usize) -> usize;
    // SAFETY: both have this type.
    let function = unsafe { std::mem::transmute::<usize, Signal>(function.require()) };
    replace(signal, Some(handler), |new| function(signal, new.unwrap_or(handler)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: usize) -> usize {
    replace_with(&SIGNAL, signal, handler)
}

/// `signal`, in a program compiled as strict ISO C.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(signal: c_int, handler: usize) -> usize {
    replace_with(&SYSV_SIGNAL, signal, handler)
}
