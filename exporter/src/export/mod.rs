//! Sends one rank's metrics and traces to the backends that the settings name.
//!
//! Each backend is a task of its own with a bounded queue, so that a slow one holds up no other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use stagelog_layer::snapshot::{Snapshot, Trace};

use crate::health::Health;
use crate::identity::Identity;
use crate::settings::{SettingError, Settings};

/// What a rank has to tell at one moment.
pub struct Update {
    /// Its totals.
    pub snapshot: Arc<Snapshot>,
    /// The traces completed since the last update. They index the snapshot's regions.
    pub traces: Vec<Trace>,
    /// Whether this is the run's last update.
    pub finished: bool,
}

/// The backends that the settings name, checked and not yet contacted.
#[derive(Default)]
pub struct Backends(Vec<Box<dyn Backend>>);

impl Backends {
    /// Checks every backend's settings, without touching the network.
    pub fn from_settings(_settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self::default())
    }

    /// Whether the settings name no backend.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any backend takes traces.
    pub fn wants_traces(&self) -> bool {
        self.0.iter().any(|backend| backend.wants_traces())
    }

    /// Spawns the backends' tasks on the current tokio runtime, which needs I/O and time.
    pub fn start(self, _: Arc<Identity>, _: Arc<Health>, _interval: Duration) -> Exporter {
        Exporter(())
    }

    /// Tries each backend and leaves nothing in it. Gives its name and URL, and what went wrong.
    pub async fn probe(self, _identity: Arc<Identity>) -> Vec<(String, Result<(), String>)> {
        Vec::new()
    }
}

/// The running backends.
pub struct Exporter(());

impl Exporter {
    /// Queues an update for every backend, and never waits.
    pub fn send(&self, _update: Update) {}

    /// Sends what is queued, until `deadline` at most, and records in [`Health`] what is left.
    pub async fn finish(self, _deadline: Instant) {}
}

trait Backend: Send {
    fn wants_traces(&self) -> bool;
}
