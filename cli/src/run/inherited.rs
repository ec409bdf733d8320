//! The state of signals that the command was started with, which Rust's runtime changes.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

/// The action for `SIGPIPE`, and the mask.
static AT_START: OnceLock<(libc::sigaction, libc::sigset_t)> = OnceLock::new();

#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_THE_RUNTIME: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: zeros are valid for both, and the calls only fill them.
        AT_START.get_or_init(|| unsafe {
            let (mut action, mut mask) = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, std::ptr::null(), &raw mut action);
            libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &raw mut mask);
            (action, mask)
        });
    }
    note
};

pub fn pass_on(command: &mut Command) {
    let Some((action, mask)) = AT_START.get() else { return };
    // SAFETY: both calls only read valid records, and neither allocates nor locks.
    unsafe {
        command.pre_exec(move || {
            libc::sigaction(libc::SIGPIPE, action, std::ptr::null_mut());
            libc::pthread_sigmask(libc::SIG_SETMASK, mask, std::ptr::null_mut());
            Ok(())
        });
    }
}
