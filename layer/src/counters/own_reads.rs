//! The bytes that stagelog reads to take its readings, which the kernel books to the program.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

static PROCESS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static THREAD: Arc<AtomicU64> = Arc::default();
}

/// What all threads have read so far.
pub fn of_process() -> &'static AtomicU64 {
    &PROCESS
}

/// What the calling thread has read so far.
pub fn of_this_thread() -> Arc<AtomicU64> {
    THREAD.try_with(Arc::clone).unwrap_or_default()
}

/// Books one read. The whole buffer is booked first and the rest given back, so that another
/// thread never sees bytes in the kernel's count that are not yet in ours.
pub fn book(
    buffer: &mut [u8],
    read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
) -> io::Result<usize> {
    let add = |bytes: u64| {
        PROCESS.fetch_add(bytes, SeqCst);
        let _ = THREAD.try_with(|thread| thread.fetch_add(bytes, SeqCst));
    };
    add(buffer.len() as u64);
    let result = read(buffer);
    add(((buffer.len() - result.as_ref().unwrap_or(&0)) as u64).wrapping_neg());
    result
}

/// The start of a file that the kernel hands over in one read.
pub fn read_start<'a>(path: &Path, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
    let mut file = File::open(path)?;
    let length = book(buffer, |buffer| file.read(buffer))?;
    Ok(&buffer[..length])
}
