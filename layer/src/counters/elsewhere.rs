//! Systems other than Linux have no counters, and say so.

use std::path::Path;

use super::{Column, CounterChoice, Reading};
use crate::snapshot::Unavailable;

/// The counters of this process: none.
pub struct Counters(Vec<Unavailable>);
/// The counters of one thread: none.
pub struct ThreadCounters(());
/// Marks one of stagelog's own threads.
pub struct Excluded(());

impl Counters {
    /// Notes that the chosen counters are absent.
    pub fn open(choice: &CounterChoice, _sysfs: &Path) -> Self {
        let absent = Unavailable { what: "counters".into(), why: "they need Linux".into() };
        Self(Vec::from_iter((!choice.wanted.is_empty()).then_some(absent)))
    }

    /// No columns.
    pub fn columns(&self) -> &[Column] {
        &[]
    }

    /// Why there are none.
    pub fn unavailable(&self) -> Vec<Unavailable> {
        self.0.clone()
    }

    /// The calling thread's counters.
    pub fn for_this_thread(&self) -> ThreadCounters {
        ThreadCounters(())
    }

    /// An empty reading.
    pub fn read_process(&self) -> Reading {
        Reading::unknown()
    }

    pub(crate) fn moved_bytes(&self) -> u64 {
        0
    }

    /// Does nothing.
    pub fn exclude_this_thread(&self) -> Excluded {
        Excluded(())
    }
}

impl ThreadCounters {
    pub(crate) fn moved_bytes(&self) -> u64 {
        0
    }

    /// An empty reading.
    pub fn read(&mut self) -> Reading {
        Reading::unknown()
    }

    /// An empty reading.
    pub fn read_from_outside(&mut self) -> Reading {
        Reading::unknown()
    }
}
