//! How a region's time varies from call to call, and from thread to thread.

use serde::Serialize;
use stagelog_layer::snapshot::{CallTimes, Row};

use super::spread::Tally;
use super::{Spread, seconds};

/// The lengths of single calls, over the ranks that ended any.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CallSeconds {
    /// Each rank's median.
    pub median: Spread,
    /// Each rank's 95th percentile.
    pub p95: Spread,
    /// Each rank's longest.
    pub slowest: Spread,
    /// When the longest of all began, in seconds from its rank's start.
    pub slowest_at: f64,
}

/// How the threads that entered a region share its time, over the ranks where workers did.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Threads {
    /// How many there are, the main thread included if it entered too.
    pub count: Spread,
    /// The time of each rank's busiest.
    pub busiest_seconds: Spread,
    /// The mean time of each rank's.
    pub mean_seconds: Spread,
}

/// One region on one side, over the ranks so far.
#[derive(Default)]
pub(super) struct Variation {
    calls: [Tally; 3],
    /// The longest call, and when it began.
    slowest: (f32, f32),
    threads: [Tally; 3],
}

impl Variation {
    /// `main` is the main thread's row of the same region, if `row` is the workers'.
    pub fn add(&mut self, rank: u32, row: &Row, main: Option<&Row>) {
        if let Some(CallTimes { median, p95, slowest, slowest_at }) = row.call_times {
            self.calls
                .iter_mut()
                .zip([median, p95, slowest])
                .for_each(|(tally, time)| tally.add(rank, time.into()));
            if slowest > self.slowest.0 {
                self.slowest = (slowest, slowest_at);
            }
        }
        if row.threads > 0 {
            let main = main
                .filter(|main| main.region > 0 && main.nanos > 0)
                .map(|main| seconds(main.nanos));
            let count = f64::from(row.threads) + f64::from(main.is_some());
            let busiest = seconds(row.busiest_thread_nanos).max(main.unwrap_or(0.0));
            let mean = (seconds(row.nanos) + main.unwrap_or(0.0)) / count;
            self.threads
                .iter_mut()
                .zip([count, busiest, mean])
                .for_each(|(tally, figure)| tally.add(rank, figure));
        }
    }

    pub fn call_seconds(&self) -> Option<CallSeconds> {
        let [median, p95, slowest] = spreads(&self.calls)?;
        Some(CallSeconds { median, p95, slowest, slowest_at: self.slowest.1.into() })
    }

    pub fn threads(&self) -> Option<Threads> {
        let [count, busiest_seconds, mean_seconds] = spreads(&self.threads)?;
        Some(Threads { count, busiest_seconds, mean_seconds })
    }
}

fn spreads(tallies: &[Tally; 3]) -> Option<[Spread; 3]> {
    (tallies[0].ranks > 0).then(|| tallies.map(|tally| tally.over(tally.ranks)))
}
