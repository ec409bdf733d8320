//! stagelog's own threads, which the program should not notice.

use std::cell::RefCell;
use std::io;
use std::mem::MaybeUninit;

use stagelog_layer::Recorder;
use stagelog_layer::counters::Excluded;

/// Starts a thread that takes no signal, records nothing and counts for no stage.
pub(super) fn spawn(
    name: &str,
    recorder: &Recorder,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<std::thread::Thread> {
    let recorder = recorder.clone();
    let thread = std::thread::Builder::new().name(name.to_owned());
    let run = move || {
        adopt(&recorder);
        work();
    };
    let spawn = || stagelog_layer::apart(|| thread.spawn(run));
    with_signals_blocked(spawn).map(|handle| handle.thread().clone())
}

/// Marks the calling thread as stagelog's own until it ends.
pub(super) fn adopt(recorder: &Recorder) {
    thread_local!(static EXCLUDED: RefCell<Option<Excluded>> = const { RefCell::new(None) });
    stagelog_layer::mute_this_thread();
    EXCLUDED.set(Some(recorder.counters().exclude_this_thread()));
}

/// Gives the calling thread, and those that it starts, a table of descriptors with only standard
/// error in common with the program's. A program that closes every descriptor and opens new files
/// would otherwise get our bytes in those. Before Linux 5.9 the table stays shared.
pub(super) fn use_own_descriptors() {
    #[cfg(target_os = "linux")]
    // SAFETY: descriptors are closed only in the new table, where nothing owns them. Copies of the
    // first two would keep the program's pipes open.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_UNSHARE) == 0 {
            libc::syscall(libc::SYS_close_range, 0, 1, 0);
        }
    }
}

/// A new thread inherits the mask. So signals keep going to the program's threads, and a broken
/// pipe or a limit on file size gives ours an error instead of ending the process.
fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` fills `all` before it is read, and the mask call fills `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = work();
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    result
}
