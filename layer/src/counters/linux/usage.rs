//! What the kernel tells any user about their own threads: clocks, `getrusage` and `/proc`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::descriptors::{Held, by_inode};
use crate::counters::names::Software;
use crate::counters::own_reads;
use crate::counters::pmu::names_in;

/// The software counters of a thread or the process; NaN where not known.
#[derive(Clone, Copy)]
pub struct Usage {
    pub cpu_seconds: f64,
    /// Minor and major.
    pub faults: [f64; 2],
    /// Voluntary and forced.
    pub switches: [f64; 2],
    pub migrations: f64,
    /// Read and written.
    pub bytes: [f64; 2],
    pub peak_bytes: u64,
}

pub const UNKNOWN: [f64; 2] = [f64::NAN; 2];

impl Usage {
    const UNKNOWN: Self = Self {
        cpu_seconds: f64::NAN,
        faults: UNKNOWN,
        switches: UNKNOWN,
        migrations: f64::NAN,
        bytes: UNKNOWN,
        peak_bytes: 0,
    };

    /// Faults, switches and peak memory of `RUSAGE_THREAD` or `RUSAGE_SELF`.
    pub fn of_caller(who: libc::c_int) -> Self {
        // SAFETY: `rusage` is plain numbers, and the pointer is to a live one.
        let (status, usage) = unsafe {
            let mut usage = std::mem::zeroed();
            (libc::getrusage(who, &mut usage), usage)
        };
        if status != 0 {
            return Self::UNKNOWN;
        }
        Self {
            faults: [usage.ru_minflt as f64, usage.ru_majflt as f64],
            switches: [usage.ru_nvcsw as f64, usage.ru_nivcsw as f64],
            peak_bytes: usage.ru_maxrss as u64 * 1024,
            ..Self::UNKNOWN
        }
    }

    /// Faults and switches of another thread.
    pub fn of_thread(thread: i32) -> Self {
        let faults = ProcFile::of_thread(thread, "stat").read(|text| {
            // The thread's name comes before the fields, and may hold anything.
            let mut fields = text.rsplit_once(')')?.1.split_ascii_whitespace();
            Some([fields.nth(7)?.parse().ok()?, fields.nth(1)?.parse().ok()?])
        });
        let switches = ProcFile::of_thread(thread, "status")
            .figures(["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"]);
        Self { faults: faults.unwrap_or(UNKNOWN), switches, ..Self::UNKNOWN }
    }

    pub fn get(&self, what: Software) -> f64 {
        match what {
            Software::CpuTime => self.cpu_seconds,
            Software::Faults => self.faults[0] + self.faults[1],
            Software::MinorFaults => self.faults[0],
            Software::MajorFaults => self.faults[1],
            Software::Switches => self.switches[0] + self.switches[1],
            Software::VoluntarySwitches => self.switches[0],
            Software::ForcedSwitches => self.switches[1],
            Software::Migrations => self.migrations,
            Software::ReadBytes => self.bytes[0],
            Software::WrittenBytes => self.bytes[1],
        }
    }
}

/// For [`crate::counters::Reading::moved_bytes`].
pub fn moved([read, written]: [f64; 2]) -> u64 {
    (read + written) as u64
}

pub fn this_thread() -> i32 {
    // SAFETY: the call takes no arguments. Its wrapper needs glibc 2.30, which clusters may lack.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

pub fn all_threads() -> Vec<i32> {
    names_in("/proc/self/task").iter().filter_map(|name| name.parse().ok()).collect()
}

/// A thread's CPU clock. Unlike `pthread_getcpuclockid`, it is safe after the thread has ended.
pub fn clock_of(thread: i32) -> libc::clockid_t {
    !thread << 3 | 6
}

pub fn seconds(clock: libc::clockid_t) -> f64 {
    // SAFETY: `timespec` is plain numbers, and the pointer is to a live one.
    let (status, time) = unsafe {
        let mut time = std::mem::zeroed();
        (libc::clock_gettime(clock, &mut time), time)
    };
    if status == 0 { time.tv_sec as f64 + time.tv_nsec as f64 / 1e9 } else { f64::NAN }
}

/// A file of `/proc`, opened for each read unless it could be kept open.
pub struct ProcFile {
    path: PathBuf,
    held: Option<Held>,
}

impl ProcFile {
    pub fn of_process(name: &str) -> Self {
        Self { path: format!("/proc/self/{name}").into(), held: None }
    }

    pub fn of_thread(thread: i32, name: &str) -> Self {
        Self::of_process(&format!("task/{thread}/{name}"))
    }

    pub fn kept_open(self) -> Self {
        Self { held: Held::open(by_inode, || File::open(&self.path)).ok(), ..self }
    }

    fn read_into<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        match self.held.as_ref().and_then(Held::file) {
            Some(file) => start_of(file, buffer),
            None => own_reads::read_start(&self.path, buffer).ok(),
        }
    }

    pub fn read<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        parse(&String::from_utf8_lossy(self.read_into(&mut [0; 8192])?))
    }

    /// The numbers on lines of the form `name: number`.
    pub fn figures<const N: usize>(&self, names: [&str; N]) -> [f64; N] {
        self.read(|text| Some(names.map(|name| figure(text, name)))).unwrap_or([f64::NAN; N])
    }

    /// Bytes read and written according to an `io` file, less the reads in `own`, which
    /// `takes_this_read` unless the file is another thread's.
    pub fn bytes(&self, own: &AtomicU64, takes_this_read: bool) -> [f64; 2] {
        let mut buffer = [0; 256];
        let text = self.read_into(&mut buffer);
        text.and_then(|text| bytes_in(text, own, takes_this_read)).unwrap_or(UNKNOWN)
    }

    /// Whether the caller's own `io` file still gives the `bytes` that it gave a moment ago. No
    /// other file would, so this spares the check that the descriptor is still ours.
    pub fn still_has(&self, bytes: [f64; 2], own: &AtomicU64) -> bool {
        let mut buffer = [0; 256];
        let file = self.held.as_ref().and_then(Held::as_last_checked);
        file.and_then(|file| bytes_in(start_of(file, &mut buffer)?, own, true)) == Some(bytes)
    }
}

/// Moves no file's position, and takes nothing from a pipe, socket or terminal.
fn start_of<'a>(file: &File, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let length = own_reads::book(buffer, |buffer| file.read_at(buffer, 0)).ok()?;
    Some(&buffer[..length])
}

fn bytes_in(text: &[u8], own: &AtomicU64, takes_this_read: bool) -> Option<[f64; 2]> {
    // The text was made before this read of it was counted.
    let own = own.load(SeqCst).saturating_sub(if takes_this_read { text.len() as u64 } else { 0 });
    let mut lines = text.split(|&byte| byte == b'\n');
    let mut next = |name: &[u8]| -> Option<u64> {
        str::from_utf8(lines.next()?.strip_prefix(name)?).ok()?.parse().ok()
    };
    Some([next(b"rchar: ")? as f64 - own as f64, next(b"wchar: ")? as f64])
}

fn figure(text: &str, name: &str) -> f64 {
    let value =
        text.lines().find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix(':'));
    value.and_then(|value| value.split_ascii_whitespace().next()?.parse().ok()).unwrap_or(f64::NAN)
}
