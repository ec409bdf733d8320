//! Ends a process whose own threads have all ended, as after `pthread_exit` in `main`.
//!
//! The C library calls `exit(0)` on the last thread, and stagelog's would keep that from happening.

use std::fs;

use super::signals::ENDING_SIGNALS;

/// The link goes with the main thread. Reading it takes none of the program's descriptors.
pub(super) fn has_main_ended() -> bool {
    cfg!(target_os = "linux")
        && fs::read_link("/proc/self/exe").is_err()
        && fs::exists("/proc/self/task").unwrap_or(false)
}

/// Whether the main thread has ended and all others are stagelog's. Those go by their names, which
/// the threads that a driver starts for them inherit.
pub(super) fn are_only_ours_left() -> Option<bool> {
    let main_name = fs::read("/proc/self/comm").ok()?;
    let mut ours = 0;
    for task in fs::read_dir("/proc/self/task").ok()? {
        let name = fs::read(task.ok()?.path().join("comm")).ok()?;
        ours += usize::from(name.starts_with(b"stagelog") && name != main_name);
    }
    // A listing may miss a thread that starts meanwhile; this count does not.
    let status = fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    Some(field("State:")?.starts_with('Z') && field("Threads:")?.parse() == Ok(ours + 1))
}

/// Runs the exit handlers on a new thread, where a signal can still end them.
pub(super) fn exit() -> std::io::Result<()> {
    // SAFETY: zeros are the empty set, and no thread of the program's is left to race with `exit`.
    let end = || unsafe {
        let mut ending = std::mem::zeroed();
        for signal in ENDING_SIGNALS {
            libc::sigaddset(&raw mut ending, signal);
        }
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const ending, std::ptr::null_mut());
        libc::exit(0)
    };
    std::thread::Builder::new()
        .name("exit".into())
        .stack_size(8 << 20)
        .spawn::<_, ()>(end)
        .map(drop)
}
