//! A file that exists until some process of the command has taken the run.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use stagelog::wrapper;

static PATH: OnceLock<CString> = OnceLock::new();

/// False outside `stagelog run`.
pub fn find() -> bool {
    let note = |path: std::ffi::OsString| {
        PATH.get_or_init(|| CString::new(path.into_vec()).unwrap_or_default())
    };
    std::env::var_os(wrapper::TICKET).map(note).is_some()
}

/// Whether it was still there.
pub fn take() -> bool {
    // SAFETY: the path is a C string.
    PATH.get().is_some_and(|path| unsafe { libc::unlink(path.as_ptr()) } == 0)
}
