//! Descriptors held inside someone else's program: few, and never trusted to be still ours.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// stagelog holds at most one in this many of the descriptors that the process may open.
pub const SHARE: u64 = 8;

static HELD: AtomicU64 = AtomicU64::new(0);

/// One descriptor's place in the share.
struct Place;

impl Place {
    fn take() -> io::Result<Self> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live `rlimit`.
        unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
        let fits = |held| (held < limit.rlim_cur / SHARE).then_some(held + 1);
        let taken = HELD.fetch_update(Relaxed, Relaxed, fits);
        taken.map(|_| Place).map_err(|_| io::Error::from_raw_os_error(libc::EMFILE))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        HELD.fetch_sub(1, Relaxed);
    }
}

/// Tells one open file from any other that could take its number.
pub type Identify = fn(&File) -> Option<(u64, u64)>;

pub fn by_inode(file: &File) -> Option<(u64, u64)> {
    file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// All perf events share one inode, but each has an id.
pub fn by_event_id(file: &File) -> Option<(u64, u64)> {
    let mut id = 0;
    // SAFETY: the request writes one u64 through the pointer; other kinds of file refuse it.
    let status = unsafe { perf_event_open_sys::ioctls::ID(file.as_raw_fd(), &mut id) };
    (status == 0).then_some((0, id))
}

/// An open file that is neither read nor closed once the program has closed its number.
pub struct Held {
    file: ManuallyDrop<File>,
    identify: Identify,
    identity: Option<(u64, u64)>,
    was_ours: AtomicBool,
    _place: Place,
}

impl Held {
    /// Fails with `EMFILE` once the share is used up.
    pub fn open(identify: Identify, open: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        let _place = Place::take()?;
        let file = open()?;
        let identity = Some(identify(&file).ok_or_else(io::Error::last_os_error)?);
        Ok(Self {
            file: ManuallyDrop::new(file),
            identify,
            identity,
            was_ours: true.into(),
            _place,
        })
    }

    pub fn file(&self) -> Option<&File> {
        let is_ours = (self.identify)(&self.file) == self.identity;
        self.was_ours.store(is_ours, Relaxed);
        is_ours.then_some(&self.file)
    }

    /// For a caller that has just had [`Self::file`], and does only what any file would bear.
    pub fn as_last_checked(&self) -> Option<&File> {
        self.was_ours.load(Relaxed).then_some(&self.file)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.file().is_some() {
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}
