//! Sends one rank's metrics and traces to the backends that the settings name.
//!
//! Each backend is a task of its own with a bounded queue, so that a slow one holds up no other.

// With a backend left out, parts of what the backends share go unused.
#![cfg_attr(not(all(feature = "otlp", feature = "prometheus")), allow(dead_code))]

mod closing;
#[cfg(feature = "_http")]
mod net;
#[cfg(feature = "otlp")]
mod otlp;
#[cfg(feature = "prometheus")]
mod prometheus;
#[cfg(feature = "push")]
pub mod push;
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
use crate::metrics::{DEFAULT_SERIES, Frame, Ledger};
use crate::settings::{SettingError, Settings};

/// What a rank has to tell at one moment.
#[derive(Clone)]
pub struct Update {
    /// Its totals.
    pub snapshot: Arc<Snapshot>,
    /// The traces completed since the last update. They index the snapshot's regions.
    pub traces: Arc<Vec<Trace>>,
    /// Whether this is the run's last update.
    pub finished: bool,
    /// Its metrics, once a [`Ledger`] has made them.
    pub frame: Option<Arc<Frame>>,
}

impl Update {
    /// One without metrics.
    pub fn new(snapshot: Arc<Snapshot>, traces: Vec<Trace>, finished: bool) -> Self {
        Self { snapshot, traces: Arc::new(traces), finished, frame: None }
    }

    /// Takes over the traces of an earlier update that it replaces.
    pub(crate) fn succeed(&mut self, earlier: Option<Update>) {
        let Some(earlier) = earlier.filter(|earlier| !earlier.traces.is_empty()) else { return };
        // At the end of a run, the other may have been taken a moment later after all.
        let regions = self.snapshot.regions.len() as u32;
        let known = |trace: &Trace| trace.spans.iter().all(|span| span.region < regions);
        let traces = Arc::unwrap_or_clone(earlier.traces).into_iter().filter(known);
        Arc::make_mut(&mut self.traces).splice(..0, traces);
    }

    /// Adds the metrics. The rank's file and its backends get the same, so that `stagelog push`
    /// can never contradict what a server has.
    pub fn with_frame(self, ledger: &mut Ledger, health: &Health) -> Self {
        Self { frame: Some(Arc::new(ledger.frame(&self.snapshot, health, self.finished))), ..self }
    }
}

/// The backends that the settings name, checked and not yet contacted.
pub struct Backends {
    run_series: usize,
    metrics: Option<Box<dyn Backend>>,
    traces: Option<Box<dyn Backend>>,
}

impl Backends {
    /// Checks every backend's settings, without touching the network.
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let positive = |text: &str| text.parse().ok().filter(|&series| series > 0);
        let run_series = settings.parse("STAGELOG_SERIES", "a number above 0", positive)?;
        Ok(Self {
            run_series: run_series.unwrap_or(DEFAULT_SERIES),
            metrics: wanted::metrics(settings)?,
            traces: wanted::traces(settings)?,
        })
    }

    /// The ledger of one rank of `ranks`, with the settings' budget of series.
    pub fn ledger(&self, ranks: u32, interval: Duration) -> Ledger {
        Ledger::new(ranks, interval, self.run_series)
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
    pub fn start(self, identity: Arc<Identity>, health: Arc<Health>) -> Exporter {
        let (deadline, closing) = Closing::new();
        let context = Context { identity, health, closing };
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
    pub fn send(&self, update: Update) {
        for inlet in &self.inlets {
            inlet(&update);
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
    closing: Closing,
}

/// Takes a backend's part of an update. Dropping it tells the tasks that no more will come.
type Inlet = Box<dyn Fn(&Update) + Send + Sync>;
type Probe = (String, Pin<Box<dyn Future<Output = Result<(), String>> + Send>>);

trait Backend: Send + Sync {
    /// The tasks must end by the deadline of [`Context::closing`].
    fn start(self: Box<Self>, context: &Context, tasks: &mut JoinSet<()>) -> Inlet;
    fn probes(self: Box<Self>, identity: &Identity) -> Vec<Probe>;
}
