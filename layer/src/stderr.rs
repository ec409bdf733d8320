//! Prints from the program's threads without changing how the program ends.

use std::io::Write;

/// What a write raises when the reader has gone, or the file has reached its limit.
const RAISED: [libc::c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

/// Writes to standard error, in one piece so that ranks do not interleave. If that fails, the text
/// is lost and the program gets no signal.
#[doc(hidden)]
pub fn print_to_stderr(text: &str) {
    let mut mask = set_of(&[]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(&RAISED), &raw mut mask) };
    let were_pending = RAISED.map(is_pending);
    if std::io::stderr().write_all(text.as_bytes()).is_err() {
        for (signal, was_pending) in RAISED.into_iter().zip(were_pending) {
            if !was_pending && is_pending(signal) {
                // SAFETY: both pointers are valid. The signal is pending, so this does not wait.
                unsafe { libc::sigwait(&set_of(&[signal]), &mut 0) };
            }
        }
    }
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const mask, std::ptr::null_mut()) };
}

fn set_of(signals: &[libc::c_int]) -> libc::sigset_t {
    // SAFETY: zeros are the empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        for &signal in signals {
            libc::sigaddset(&raw mut set, signal);
        }
        set
    }
}

fn is_pending(signal: libc::c_int) -> bool {
    let mut pending = set_of(&[]);
    // SAFETY: the set is valid.
    unsafe {
        libc::sigpending(&raw mut pending) == 0
            && libc::sigismember(&raw const pending, signal) == 1
    }
}
