//! A program whose wall clock is stepped, back and forth, and which ends just after a snapshot.
//!
//! It makes 30 calls of the stage `step`, and prints by how many hours its clock has moved.

use std::error::Error;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, UNIX_EPOCH};

static HOURS: AtomicI64 = AtomicI64::new(0);

/// Stands in for the C library's, in this program and so in stagelog.
///
/// # Safety
///
/// `time` is valid for a write.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> i32 {
    // SAFETY: the caller vouches for `time`.
    unsafe {
        let status = libc::syscall(libc::SYS_clock_gettime, clock, time) as i32;
        if status == 0 && clock == libc::CLOCK_REALTIME {
            (*time).tv_sec += 3600 * HOURS.load(Relaxed);
        }
        status
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let _log = stagelog::Builder::new().run("stepped").init()?;
    // On a busy machine, the file's creation and first write could pass for two snapshots.
    wait_until(|| version().is_some_and(|(_, length)| length > 0));
    let start = UNIX_EPOCH.elapsed()?.as_secs_f64();
    for hours in [-2, 3, -1] {
        HOURS.store(hours, Relaxed);
        for _ in 0..10 {
            tracing::info_span!("step", stagelog.stage = true).in_scope(|| stagelog::flops(10));
        }
        let before = version();
        wait_until(|| version() != before);
    }
    println!("{:.0}", (UNIX_EPOCH.elapsed()?.as_secs_f64() - start) / 3600.0);
    Ok(())
}

/// Changes with each write of the rank's file.
fn version() -> Option<(u64, u64)> {
    let file = std::fs::metadata("stagelog-runs/stepped/rank-00000.stagelog").ok()?;
    Some((file.ino(), file.len()))
}

fn wait_until(is_so: impl Fn() -> bool) {
    while !is_so() {
        sleep(Duration::from_micros(100));
    }
}
