//! The system calls. Each handler is called with the frame of a call of its hook's symbol.

use super::{Hook, counts, descriptors, hooks, opens_file};
use crate::entry::Frame;
use crate::real::{Real, symbol};

hooks! { HOOKS;
    moving(0) =>
        "read": read __read_chk,
        "pread": pread pread64 __pread_chk __pread64_chk,
        "readv": readv,
        "preadv": preadv preadv64,
        "write": write,
        "pwrite": pwrite pwrite64,
        "writev": writev,
        "pwritev": pwritev pwritev64;
    moving_if_present(0) =>
        "preadv": preadv2 preadv64v2,
        "pwritev": pwritev2 pwritev64v2,
        "copy_file_range": copy_file_range;
    moving(1) => "sendfile": sendfile sendfile64;
    waiting(0) =>
        "fsync": fsync,
        "fdatasync": fdatasync,
        "ftruncate": ftruncate ftruncate64,
        "fallocate": fallocate fallocate64 posix_fallocate posix_fallocate64;
    opening(0) => "open": open open64 __open_2 __open64_2 creat creat64;
    opening(1) => "open": openat openat64 __openat_2 __openat64_2;
    closing(0) => "close": close;
    replacing(1) => "": dup2 dup3;
}

pub(super) fn reals() -> impl Iterator<Item = &'static Real> {
    HOOKS.iter().map(|hook| &hook.real)
}

unsafe extern "C-unwind" fn moving(hook: &'static Hook, frame: &Frame) -> usize {
    let bytes = |result: usize| (result as isize).max(0) as u64;
    // SAFETY: the arguments are the caller's.
    unsafe { hook.call(frame.words(), counts(frame.int(hook.file)), bytes) }
}

/// Before 2.27 glibc lacks these. Programs that test for one, as Rust's do, find the hook instead,
/// and are ready for a kernel that lacks it too.
unsafe extern "C-unwind" fn moving_if_present(hook: &'static Hook, frame: &Frame) -> usize {
    if hook.real.get().is_none() {
        errno::set_errno(errno::Errno(libc::ENOSYS));
        return -1_isize as usize;
    }
    // SAFETY: this is a handler too.
    unsafe { moving(hook, frame) }
}

unsafe extern "C-unwind" fn waiting(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: the arguments are the caller's.
    unsafe { hook.call(frame.words(), counts(frame.int(hook.file)), |_| 0) }
}

unsafe extern "C-unwind" fn opening(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: the arguments are the caller's.
    let result = unsafe { hook.call(frame.words(), opens_file(frame, hook.file), |_| 0) };
    // The last one of that number may have been closed by a call that has no hook.
    descriptors::forget(result as i32);
    result
}

unsafe extern "C-unwind" fn closing(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: this is a handler too.
    let result = unsafe { waiting(hook, frame) };
    descriptors::forget(frame.int(hook.file));
    result
}

unsafe extern "C-unwind" fn replacing(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: the arguments are the caller's.
    let result = unsafe { hook.call(frame.words(), false, |_| 0) };
    descriptors::forget(frame.int(hook.file));
    result
}
