//! Turns readings of counters and meters into figures for regions.
//!
//! A reading costs as much as a hundred calls, so a short region is read only now and then, and
//! each such call stands for those that were skipped before it.

mod account;
mod ledger;
mod rhythm;
mod samples;
mod shares;

use std::time::Duration;

use arrayvec::ArrayVec;

pub(crate) use account::Measured;
pub(crate) use ledger::{Ledger, Outside};
pub(crate) use shares::{Metered, allot};

use crate::clock::{Clock, Origin};
use crate::counters::{Counters, MAX_COUNTERS};
use crate::meters::Meters;

/// A little under 1 ms, since thresholds in ticks are rough.
const LONG: Duration = Duration::from_micros(950);

/// Everything that can be read, for one recorder.
pub(crate) struct Instruments {
    pub counters: Counters,
    pub meters: Meters,
    pub clock: Clock,
    /// A region that averages this is read at every call.
    pub long_ticks: u64,
}

impl Instruments {
    pub fn new(counters: Counters, meters: Meters, clock: Clock, origin: &Origin) -> Self {
        Self { counters, meters, clock, long_ticks: origin.rough_ticks(LONG) }
    }
}

/// One for each column. Not on the heap, since the allocator is cold after a long call.
pub(crate) type Counts = ArrayVec<f64, MAX_COUNTERS>;

/// What one call added to the counters and the rank's energy.
#[derive(Default)]
pub(crate) struct Deltas {
    pub counters: Counts,
    pub joules: Option<f64>,
}
