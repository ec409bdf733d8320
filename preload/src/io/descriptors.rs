//! Which descriptors are files that store data, as opposed to pipes, sockets and the kernel's own.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::keeping_errno;

const UNKNOWN: u8 = 0;
const FILE: u8 = 1;
const OTHER: u8 = 2;

/// Higher descriptors are looked at anew in each call.
static CLASSES: [AtomicU8; 1 << 16] = [const { AtomicU8::new(UNKNOWN) }; 1 << 16];

fn class(descriptor: i32) -> Option<&'static AtomicU8> {
    CLASSES.get(descriptor as usize)
}

/// False for certain, without a system call. Standard error has stagelog's own words too.
#[inline(always)]
pub fn may_be_file(descriptor: i32) -> bool {
    descriptor >= 0
        && descriptor != libc::STDERR_FILENO
        && class(descriptor).is_none_or(|class| class.load(Relaxed) != OTHER)
}

#[inline(always)]
pub fn is_file(descriptor: i32) -> bool {
    match class(descriptor).map(|class| class.load(Relaxed)) {
        Some(known @ (FILE | OTHER)) => known == FILE,
        _ => classify(descriptor),
    }
}

#[cold]
fn classify(descriptor: i32) -> bool {
    let Some(is_file) = keeping_errno(|| examine(descriptor)) else { return false };
    if let Some(class) = class(descriptor) {
        class.store(if is_file { FILE } else { OTHER }, Relaxed);
    }
    is_file
}

/// `None` if it is not open. Only `fstat` is used, since `fstatfs` may ask a file server.
fn examine(descriptor: i32) -> Option<bool> {
    // SAFETY: zeros are a valid record, which the call fills.
    let mut status: libc::stat = unsafe { std::mem::zeroed() };
    // SAFETY: as above.
    (unsafe { libc::fstat(descriptor, &raw mut status) } == 0).then_some(())?;
    let is_here = |root: &std::ffi::CStr| {
        let mut theirs = status;
        // SAFETY: the path is a C string, and the record is valid for the write.
        unsafe { libc::stat(root.as_ptr(), &raw mut theirs) == 0 && theirs.st_dev == status.st_dev }
    };
    // In a container, these may be plain folders of the root file system.
    let is_kernels = || {
        [c"/proc", c"/sys", c"/sys/fs/cgroup", c"/dev/shm"].into_iter().any(is_here)
            && !is_here(c"/")
    };
    Some(status.st_mode & libc::S_IFMT == libc::S_IFREG && !is_kernels())
}

/// For a descriptor that has been closed or replaced.
pub fn forget(descriptor: i32) {
    if let Some(class) = class(descriptor).filter(|class| class.load(Relaxed) != UNKNOWN) {
        class.store(UNKNOWN, Relaxed);
    }
}
