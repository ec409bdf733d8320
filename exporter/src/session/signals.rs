//! Saves the run when a signal asks the process to end, and then lets the signal have its effect.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use libc::{SIG_DFL, SIG_IGN, SIGINT, SIGTERM, sigaction};

use super::rescue;

/// How a scheduler and a terminal end a program.
pub(super) const ENDING_SIGNALS: [c_int; 2] = [SIGTERM, SIGINT];
/// How they warn of an end. These kill by default, but a handler may take them for anything.
const WARNING_SIGNALS: [c_int; 4] = [libc::SIGUSR1, libc::SIGUSR2, libc::SIGXCPU, libc::SIGHUP];

/// Whether the run is to be saved before the signal goes to this handler.
pub fn asks_to_end(signal: c_int, handler: usize) -> bool {
    ENDING_SIGNALS.contains(&signal) || handler == SIG_DFL && WARNING_SIGNALS.contains(&signal)
}

/// A handler of either kind: one that takes only the signal ignores the rest.
type Handler = unsafe extern "C-unwind" fn(c_int, *mut c_void, *mut c_void);

/// A signal on its way to whatever the program asked for.
#[repr(C)]
pub struct Delivery {
    /// Its number.
    pub signal: c_int,
    /// The handler's second argument.
    pub info: *mut c_void,
    /// The handler's third argument.
    pub context: *mut c_void,
    /// The program's handler, `SIG_DFL` or `SIG_IGN`.
    pub handler: usize,
}

thread_local! {
    /// The address of the frame that called the running handler, and its signal if that is blocked.
    static HANDLING: Cell<(usize, c_int)> = const { Cell::new((0, 0)) };
}

/// Saves the run if the signal may end the process, and does what the program asked for.
///
/// # Safety
///
/// The caller is a signal handler, and `handler` was installed for that signal.
pub(super) unsafe extern "C-unwind" fn deliver(delivery: &Delivery) {
    let Delivery { signal, info, context, handler } = *delivery;
    let errno = errno::errno();
    let is_chained = is_in_handler() && HANDLING.get().1 == signal;
    let frame = std::ptr::from_ref(delivery).addr();
    let outer = HANDLING.replace((frame, if is_blocked(signal) { signal } else { 0 }));
    let saved = is_chained || !asks_to_end(signal, handler) || rescue::save();
    errno::set_errno(errno);
    match handler {
        SIG_IGN => {}
        SIG_DFL if saved => die_of(signal),
        SIG_DFL => rescue::die_after_saving(signal),
        // SAFETY: the caller vouches for the handler.
        _ => unsafe { std::mem::transmute::<usize, Handler>(handler)(signal, info, context) },
    }
    HANDLING.set(outer);
}

/// Whether a handler that [`deliver`] called is running on this thread.
#[inline]
pub(super) fn is_in_handler() -> bool {
    HANDLING.get().0 != 0 && is_still_in_handler()
}

/// A handler that leaves by `siglongjmp` unblocks its signal, and leaves its frame behind.
#[cold]
fn is_still_in_handler() -> bool {
    let handling = HANDLING.get();
    let (frame, signal) = handling;
    let is_below = std::ptr::from_ref(std::hint::black_box(&handling)).addr() < frame;
    let inside = is_below && (signal == 0 || is_blocked(signal));
    if !inside {
        HANDLING.set((0, 0));
    }
    inside
}

fn is_blocked(signal: c_int) -> bool {
    // SAFETY: zeros are a valid set, which the first call fills without changing the mask.
    unsafe {
        let mut mask = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &raw mut mask);
        libc::sigismember(&raw const mask, signal) == 1
    }
}

/// Ends the process as the signal does by default.
pub(super) fn die_of(signal: c_int) {
    // SAFETY: zeros are the default action and the empty set; the calls keep no pointer.
    unsafe {
        // Not through the C library, where the preloaded hooks would put their handler back.
        #[cfg(target_os = "linux")]
        libc::syscall(libc::SYS_rt_sigaction, signal, &[0usize; 8], 0usize, 8usize);
        #[cfg(not(target_os = "linux"))]
        libc::signal(signal, SIG_DFL);
        let mut only = std::mem::zeroed();
        libc::sigaddset(&raw mut only, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, std::ptr::null_mut());
        libc::raise(signal);
    }
}

// Without hooks on `sigaction`, a handler of ours goes in front of each that the program installs.
// Each has its own address, since the program's may call the one that it replaced.
const LAYERS: [Handler; 4] = [layer::<0>, layer::<1>, layer::<2>, layer::<3>];
const UNUSED: usize = usize::MAX;
static BEHIND: [AtomicUsize; LAYERS.len()] = [const { AtomicUsize::new(UNUSED) }; LAYERS.len()];
static WATCHING: AtomicBool = AtomicBool::new(false);

unsafe extern "C-unwind" fn layer<const N: usize>(
    signal: c_int,
    info: *mut c_void,
    context: *mut c_void,
) {
    let mut handler = BEHIND[N].load(SeqCst);
    // A later handler has called this one, and that handler decides whether the process ends.
    let installed = exchange(None).sa_sigaction;
    if handler == SIG_DFL && installed != LAYERS[N] as usize {
        handler = SIG_IGN;
    }
    // SAFETY: this is a handler, and `handler` was the signal's before it.
    unsafe { deliver(&Delivery { signal, info, context, handler }) }
}

/// Gives the action for `SIGTERM`, and replaces it if there is a `new` one.
fn exchange(new: Option<&sigaction>) -> sigaction {
    // SAFETY: zeros are a valid action, and both pointers are valid or null.
    unsafe {
        let mut old = std::mem::zeroed();
        sigaction(SIGTERM, new.map_or(std::ptr::null(), std::ptr::from_ref), &raw mut old);
        old
    }
}

pub(super) fn watch_for_termination() {
    WATCHING.store(true, SeqCst);
    keep_watching();
}

/// Puts a handler in front of the action for `SIGTERM`, unless one is there or it is ignored.
pub(super) fn keep_watching() {
    if !WATCHING.load(SeqCst) {
        return;
    }
    let theirs = exchange(None);
    let handler = theirs.sa_sigaction;
    if handler == SIG_IGN || LAYERS.iter().any(|&ours| ours as usize == handler) {
        return;
    }
    let fits = |behind: &AtomicUsize| [handler, UNUSED].contains(&behind.load(SeqCst));
    let Some(free) = BEHIND.iter().position(fits) else { return };
    BEHIND[free].store(handler, SeqCst);
    let sa_flags = if handler == SIG_DFL { libc::SA_RESTART } else { theirs.sa_flags };
    let ours = sigaction { sa_sigaction: LAYERS[free] as usize, sa_flags, ..theirs };
    let replaced = exchange(Some(&ours));
    // The program installed another just then, which must not be lost.
    if replaced.sa_sigaction != handler {
        exchange(Some(&replaced));
    }
}
