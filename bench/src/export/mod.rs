//! What export costs a rank and a server, up to a thousand ranks and a week.

mod rank;
mod scale;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use stagelog::export::{Backends, Exporter, Update};
use stagelog::health::Health;
use stagelog_tests::simulated::settings;
use stagelog_tests::stored::StoredRank;
use tokio::runtime::Runtime;

pub use self::rank::{Probe, cost, probe, week};
pub use self::scale::{load, scale};

const REGIONS: u32 = 200;

fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

/// A made-up rank that sends each report by remote write.
struct Live {
    rank: StoredRank,
    exporter: Exporter,
}

impl Live {
    /// It must be called within a runtime.
    fn start(rank: StoredRank, url: &str) -> Result<Self> {
        let backends = Backends::from_settings(&settings(&[("STAGELOG_REMOTE_WRITE", url)]))?;
        let exporter =
            backends.start(Arc::new(rank.identity.clone()), Arc::new(Health::new(false)));
        Ok(Self { rank, exporter })
    }

    /// Gives the number of series.
    fn report(&mut self) -> usize {
        let frame = self.rank.step(false);
        let series = frame.values.len();
        self.exporter
            .send(Update { frame: Some(frame), ..Update::new(Arc::default(), vec![], false) });
        series
    }
}

fn cpu_time_of(pid: u32) -> Duration {
    let mut clock = 0;
    // SAFETY: `clock` is valid for the write.
    unsafe { libc::clock_getcpuclockid(pid.cast_signed(), &raw mut clock) };
    crate::rig::cpu_time(clock)
}
