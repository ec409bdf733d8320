//! Sends one rank's metrics and traces to the backends that the settings name.
//!
//! Each backend is a task of its own with a bounded queue, so that a slow one holds up no other.

// With a backend left out, parts of what the backends share go unused.
#![cfg_attr(not(all(feature = "otlp", feature = "prometheus")), allow(dead_code))]

pub mod catalogue;
mod closing;
pub mod ids;
pub mod metrics;
#[cfg(feature = "_http")]
mod net;
#[cfg(feature = "otlp")]
mod otlp;
#[cfg(feature = "prometheus")]
mod prometheus;
mod wanted;

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stagelog_layer::snapshot::{Snapshot, Trace};
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::closing::Closing;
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
pub struct Backends {
    metrics: Option<Box<dyn Backend>>,
    traces: Option<Box<dyn Backend>>,
}

impl Backends {
    /// Checks every backend's settings, without touching the network.
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self { metrics: wanted::metrics(settings)?, traces: wanted::traces(settings)? })
    }

    /// Whether the settings name no backend.
    pub fn is_empty(&self) -> bool {
        self.metrics.is_none() && self.traces.is_none()
    }

    /// Whether any backend takes traces.
    pub fn wants_traces(&self) -> bool {
        self.traces.is_some()
    }

    /// Spawns the backends' tasks on the current tokio runtime, which needs I/O and time.
    pub fn start(
        self,
        identity: Arc<Identity>,
        health: Arc<Health>,
        interval: Duration,
    ) -> Exporter {
        let (deadline, closing) = Closing::new();
        let context = Context { identity, health, interval, closing };
        let mut tasks = JoinSet::new();
        let inlets = self.all().map(|backend| backend.start(&context, &mut tasks)).collect();
        Exporter { inlets, tasks, deadline }
    }

    /// Tries each backend and leaves nothing in it. Gives its name and URL, and what went wrong.
    pub async fn probe(self, identity: Arc<Identity>) -> Vec<(String, Result<(), String>)> {
        let probes = self.all().flat_map(|backend| backend.probes(&identity));
        let running: Vec<_> = probes.map(|(name, probe)| (name, tokio::spawn(probe))).collect();
        let mut results = Vec::new();
        for (name, probe) in running {
            results.push((name, probe.await.unwrap_or_else(|error| Err(error.to_string()))));
        }
        results
    }

    fn all(self) -> impl Iterator<Item = Box<dyn Backend>> {
        self.metrics.into_iter().chain(self.traces)
    }
}

/// The running backends. Dropping it stops them at once.
pub struct Exporter {
    inlets: Vec<Inlet>,
    tasks: JoinSet<()>,
    deadline: watch::Sender<Option<Instant>>,
}

impl Exporter {
    /// Queues an update for every backend, and never waits.
    pub fn send(&self, mut update: Update) {
        for inlet in &self.inlets {
            inlet(&mut update);
        }
    }

    /// Sends what is queued, until `deadline` at most, and records in [`Health`] what is left.
    pub async fn finish(mut self, deadline: Instant) {
        self.deadline.send_replace(Some(deadline));
        self.inlets.clear();
        while self.tasks.join_next().await.is_some() {}
    }
}

/// What every backend's task needs.
#[derive(Clone)]
struct Context {
    identity: Arc<Identity>,
    health: Arc<Health>,
    interval: Duration,
    closing: Closing,
}

/// Takes a backend's part of an update. Dropping it tells the tasks that no more will come.
type Inlet = Box<dyn Fn(&mut Update) + Send + Sync>;
type Probe = (String, Pin<Box<dyn Future<Output = Result<(), String>> + Send>>);

trait Backend: Send + Sync {
    /// The tasks must end by the deadline of [`Context::closing`].
    fn start(self: Box<Self>, context: &Context, tasks: &mut JoinSet<()>) -> Inlet;
    fn probes(self: Box<Self>, identity: &Identity) -> Vec<Probe>;
}
