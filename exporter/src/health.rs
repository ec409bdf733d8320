//! How stagelog itself is doing: warnings, and counts of what it lost.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use prost::Message;

/// An output that failed at least once. Run files store it as it is.
#[derive(Clone, PartialEq, Message)]
pub struct Trouble {
    /// The output, such as `remote write`.
    #[prost(string, tag = "1")]
    pub output: String,
    /// The first failure's message. It holds no credential.
    #[prost(string, tag = "2")]
    pub first_error: String,
    /// Attempts that failed for good.
    #[prost(uint64, tag = "3")]
    pub failures: u64,
    /// Spans that the output never took.
    #[prost(uint64, tag = "4")]
    pub lost_spans: u64,
}

/// One rank's record of failed outputs.
#[derive(Default)]
pub struct Health {
    quiet: bool,
    troubles: Mutex<BTreeMap<&'static str, Trouble>>,
    cpu_nanos: AtomicU64,
}

impl Health {
    /// A quiet rank prints nothing: its troubles reach the report through its run file.
    pub fn new(quiet: bool) -> Self {
        Self { quiet, ..Self::default() }
    }

    /// Counts a failure of `output`, and warns of the first.
    pub fn failed(&self, output: &'static str, error: impl Display, lost_spans: u64) {
        let mut troubles = self.troubles.lock();
        let trouble = troubles.entry(output).or_insert_with(|| Trouble {
            output: output.to_owned(),
            first_error: error.to_string(),
            ..Trouble::default()
        });
        trouble.failures += 1;
        trouble.lost_spans += lost_spans;
        let warning = (trouble.failures == 1 && !self.quiet).then(|| trouble.first_error.clone());
        drop(troubles);
        if let Some(error) = warning {
            warn(format_args!("{output}: {error}"));
        }
    }

    /// Counts the CPU time that the calling thread, one of stagelog's, took since it last called.
    pub(crate) fn count_cpu_time(&self) {
        thread_local!(static COUNTED: Cell<u64> = const { Cell::new(0) });
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is valid for the write.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
        let nanos = time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
        self.cpu_nanos.fetch_add(nanos.saturating_sub(COUNTED.replace(nanos)), Relaxed);
    }

    pub(crate) fn cpu_nanos(&self) -> u64 {
        self.cpu_nanos.load(Relaxed)
    }

    /// Every output that has failed so far.
    pub fn troubles(&self) -> Vec<Trouble> {
        self.troubles.lock().values().cloned().collect()
    }
}

/// Prints one line to standard error, in one write so that ranks do not interleave.
pub fn warn(message: impl Display) {
    let message = message.to_string().replace(char::is_control, " ");
    stagelog_layer::print_to_stderr(&format!("stagelog: warning: {message}\n"));
}
