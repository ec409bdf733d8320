//! Counters of one thread and of the whole process: what to count, and cumulative readings.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod choice;
mod flops;
mod names;
pub(crate) mod own_reads;
pub(crate) mod pmu;
#[cfg(test)]
pub(crate) mod tree;

#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(target_os = "linux")]
pub(crate) mod linux;

pub use choice::CounterChoice;
pub(crate) use choice::Domain;
#[cfg(not(target_os = "linux"))]
pub use elsewhere::{Counters, Excluded, ThreadCounters};
pub(crate) use flops::Processor;
#[cfg(target_os = "linux")]
pub use linux::{Counters, Excluded, ThreadCounters};

/// The most counters that a run can have.
pub const MAX_COUNTERS: usize = 32;

/// A counter that could be opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The standard spelling of the name that was asked for.
    pub name: String,
    /// Whether it grows steadily while a thread runs, as cycles do and page faults do not.
    pub scales_with_time: bool,
}

impl Column {
    pub(crate) fn is_cpu_time(&self) -> bool {
        counts_seconds(&self.name)
    }
}

/// Whether the counter of this name gives CPU time in seconds, where others give whole numbers.
pub fn counts_seconds(name: &str) -> bool {
    matches!(name, "cpu-time" | "task-clock" | "cpu-clock")
}

/// Cumulative counts at one moment. Only differences between two readings mean anything.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// One for each column, scaled for multiplexing; NaN where it could not be measured.
    pub counts: [f64; MAX_COUNTERS],
    /// The process's resident memory; 0 in a thread's reading, or if it is not known.
    pub resident_bytes: u64,
    /// The most resident memory that the process has had; 0 as for `resident_bytes`.
    pub peak_bytes: u64,
    /// A figure that moves with each byte read or written, if those are counted.
    pub(crate) moved_bytes: u64,
    /// For each column, a figure that moves whenever its count takes in an estimate.
    estimates: [u32; MAX_COUNTERS],
}

impl Reading {
    /// A bit for each column whose advance since `earlier` is partly an estimate.
    pub fn estimated_since(&self, earlier: &Reading) -> u64 {
        let columns = self.estimates.iter().zip(&earlier.estimates).enumerate();
        columns.fold(0, |bits, (column, (now, then))| bits | u64::from(now != then) << column)
    }

    fn unknown() -> Self {
        Self { counts: [f64::NAN; MAX_COUNTERS], ..Self::default() }
    }
}
