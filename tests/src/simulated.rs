//! A rank without a program: made-up snapshots with known totals, through the real backends.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use stagelog::export::{Backends, Exporter, Update};
use stagelog::health::{Health, Trouble};
use stagelog::identity::Identity;
use stagelog::metrics::Ledger;
use stagelog::settings::Settings;
use stagelog_layer::snapshot::{Kind, Region, Row, Snapshot, Span, Trace};
use tokio::runtime::{Builder, Runtime};

/// The flops of each call of an event.
pub const FLOPS: f64 = 1000.0;
/// A deadline that only a hang reaches.
pub const PATIENT: Duration = Duration::from_secs(120);
const CALL_NANOS: u64 = 1000;
const FLOW: u32 = 1;

/// One rank, whose program has the stage `flow`.
pub struct Rank {
    /// What the next report will hold.
    pub snapshot: Snapshot,
    /// The traces of the next report.
    pub traces: Vec<Trace>,
    /// Its record of failures.
    pub health: Arc<Health>,
    ledger: Ledger,
    exporter: Exporter,
    runtime: Runtime,
}

/// A rank of a run of the job `sim`.
pub fn identity(run: &str, rank: u32, ranks: u32) -> Identity {
    let (run, job, host) = (run.into(), "sim".into(), "ash".into());
    Identity { run, job, host, rank, ranks, local_rank: Some(rank), ..Identity::default() }
}

/// Settings from pairs of name and value.
pub fn settings(pairs: &[(&str, &str)]) -> Settings {
    pairs.iter().copied().collect()
}

fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

/// What `stagelog doctor` would find.
pub fn probe(settings: &Settings) -> Vec<(String, Result<(), String>)> {
    let backends = Backends::from_settings(settings).unwrap();
    runtime().block_on(backends.probe(Arc::new(identity("probe", 0, 1))))
}

impl Rank {
    /// The only rank of the run `r`.
    pub fn alone(pairs: &[(&str, &str)]) -> Self {
        Self::start(identity("r", 0, 1), &settings(pairs))
    }

    /// Starts the backends and sends the first report.
    pub fn start(identity: Identity, settings: &Settings) -> Self {
        let (runtime, health) = (runtime(), Arc::new(Health::new(true)));
        let backends = Backends::from_settings(settings).unwrap();
        let ledger = backends.ledger(identity.ranks, Duration::from_secs(10));
        let exporter =
            runtime.block_on(async { backends.start(Arc::new(identity), health.clone()) });
        let mut rank = Self {
            snapshot: Snapshot::default(),
            traces: vec![],
            health,
            ledger,
            exporter,
            runtime,
        };
        rank.region(0, "", Kind::Stage);
        rank.report();
        rank.region(0, "flow", Kind::Stage);
        rank
    }

    fn region(&mut self, parent: u32, name: &str, kind: Kind) -> u32 {
        let region = Region { parent, name: name.into(), kind: kind.into() };
        let known = self.snapshot.regions.iter().position(|known| *known == region);
        known.unwrap_or_else(|| {
            let index = self.snapshot.regions.len();
            self.snapshot.regions.push(region);
            self.snapshot.rows.push(Row { region: index as u32, ..Row::default() });
            index
        }) as u32
    }

    /// One traced call of `flow`, with one call of each of `events` inside.
    pub fn step(&mut self, events: &[impl AsRef<str>]) {
        let nanos = CALL_NANOS * events.len() as u64;
        let start_unix_nanos = self.snapshot.unix_nanos;
        let mut spans = vec![Span { region: FLOW, start_unix_nanos, nanos, ..Span::default() }];
        for event in events {
            let region = self.region(FLOW, event.as_ref(), Kind::Event);
            let row = &mut self.snapshot.rows[region as usize];
            row.calls += 1;
            row.nanos += CALL_NANOS;
            row.self_nanos += CALL_NANOS;
            row.self_flops += FLOPS;
            let (nanos, flops) = (CALL_NANOS, FLOPS as u64);
            spans.push(Span { region, start_unix_nanos, nanos, flops, ..Span::default() });
        }
        spans.iter_mut().for_each(|span| span.busy_nanos = span.nanos);
        self.snapshot.wall_nanos += nanos;
        self.snapshot.rows[0].nanos += nanos;
        let flow = &mut self.snapshot.rows[FLOW as usize];
        flow.nanos += nanos;
        flow.calls += 1;
        self.traces.push(Trace { shared: true, call: flow.calls, spans });
    }

    /// Sends the totals and traces so far.
    pub fn report(&mut self) {
        self.send(false);
    }

    fn send(&mut self, finished: bool) {
        // Reports within one millisecond would be dated ahead, where a query does not look.
        sleep(Duration::from_millis(2));
        self.snapshot.unix_nanos = UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        let (snapshot, traces) =
            (Arc::new(self.snapshot.clone()), std::mem::take(&mut self.traces));
        let update = Update::new(snapshot, traces, finished);
        self.exporter.send(update.with_frame(&mut self.ledger, &self.health));
    }

    /// Sends the last report, waits for `patience` at most, and gives what failed.
    pub fn finish(mut self, patience: Duration) -> Vec<Trouble> {
        self.send(true);
        self.runtime.block_on(self.exporter.finish(Instant::now() + patience));
        self.health.troubles()
    }

    /// Sends the last report. Nothing may have failed.
    pub fn finish_cleanly(self) {
        assert_eq!(self.finish(PATIENT), []);
    }
}
