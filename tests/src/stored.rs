//! A run that never ran: made-up ranks on a made-up clock, through the real ledger and writer.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use stagelog::health::Health;
use stagelog::identity::Identity;
use stagelog::metrics::{DEFAULT_SERIES, Frame, Ledger};
use stagelog::options::default_interval;
use stagelog::run::Writer;
use stagelog_layer::next_traced;
use stagelog_layer::snapshot::{Kind, Region, Row, Snapshot, Span, Trace, Value};

/// Each takes a third of every interval, in one call.
pub const STAGES: [&str; 3] = ["flow", "transport", "chemistry"];
/// Each call of an event counts so many.
pub const FLOPS: f64 = 1e9;
const RANKS_A_HOST: u32 = 32;
const COUNTERS: &str = "cycles,instructions,cache-references,cache-misses,branch-instructions,\
    branch-misses,cpu-time,page-faults,context-switches,voluntary-switches,forced-switches,\
    cpu-migrations,read-bytes,written-bytes";

/// One rank with the default counters, meters and interval. Its counters are estimates, which
/// sometimes fall.
pub struct StoredRank {
    /// Who it is.
    pub identity: Identity,
    /// Its totals.
    pub snapshot: Snapshot,
    interval: Duration,
    ledger: Ledger,
    writer: Writer,
    traces: Vec<Trace>,
    finished: bool,
    random: fastrand::Rng,
}

impl StoredRank {
    /// A rank of the run in `directory` that started at `start`, with so many regions.
    pub fn new(directory: &Path, rank: u32, ranks: u32, regions: u32, start: SystemTime) -> Self {
        std::fs::create_dir_all(directory).unwrap();
        let run = directory.file_name().unwrap().to_string_lossy();
        let identity = identity(&run, rank, ranks);
        let region = |at: u32| {
            let (parent, name, kind) = match at {
                0 => (0, String::new(), Kind::Stage),
                1..=3 => (0, STAGES[at as usize - 1].into(), Kind::Stage),
                4..=6 => (at - 3, "MPI_Allreduce".into(), Kind::WaitAll),
                7 => (1, "write".into(), Kind::Io),
                _ => (1 + at % 3, format!("kernel_{at}"), Kind::Event),
            };
            Region { parent, name, kind: kind.into() }
        };
        let snapshot = Snapshot {
            unix_nanos: start.duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64,
            regions: (0..regions).map(region).collect(),
            rows: (0..regions).map(|region| Row { region, ..Row::default() }).collect(),
            counter_names: COUNTERS.split(',').map(String::from).collect(),
            ..Snapshot::default()
        };
        let interval = default_interval(ranks);
        Self {
            writer: Writer::new(directory.into(), identity.clone(), interval),
            ledger: Ledger::new(ranks, interval, DEFAULT_SERIES),
            random: fastrand::Rng::with_seed(rank.into()),
            traces: Vec::new(),
            finished: false,
            identity,
            snapshot,
            interval,
        }
    }

    /// Lets one interval pass, and gives what the rank publishes then.
    pub fn step(&mut self, finished: bool) -> Arc<Frame> {
        let nanos = self.interval.as_nanos() as u64 / 3;
        (1..=3).for_each(|stage| self.call(stage, nanos));
        let snapshot = &mut self.snapshot;
        snapshot.rows[0].nanos = snapshot.wall_nanos;
        snapshot.last_end_unix_nanos = snapshot.unix_nanos;
        let residual = 1.0 / snapshot.rows[1].calls as f64;
        snapshot.values = vec![Value { name: "residual".into(), value: residual }];
        for row in &mut snapshot.rows {
            let noise = if row.region > 3 { 0.9 + self.random.f64() / 10.0 } else { 1.0 };
            row.estimated = if row.region > 3 { u64::MAX } else { 0 };
            let count = |place| (row.nanos as f64 * noise * 3.0 / f64::from(place)).round();
            row.counters = (1..=snapshot.counter_names.len() as u32).map(count).collect();
            if row.region <= 3 {
                row.joules = Some(row.nanos as f64 * 1e-8);
                row.memory_bytes = Some(row.nanos as f64);
                row.peak_bytes = Some(1 << 30);
            }
        }
        self.finished = finished;
        let frame = self.ledger.frame(snapshot, &Health::default(), finished);
        self.writer.add_frame(&frame);
        Arc::new(frame)
    }

    /// One call of a stage, and of each of its events. The later ones take less time.
    fn call(&mut self, stage: u32, nanos: u64) {
        let Snapshot { regions, rows, unix_nanos, wall_nanos, .. } = &mut self.snapshot;
        let span = |region, nanos| Span {
            region,
            nanos,
            start_unix_nanos: *unix_nanos,
            ..Span::default()
        };
        let (mut spans, mut left) = (vec![span(stage, nanos)], nanos);
        for row in rows.iter_mut().filter(|row| regions[row.region as usize].parent == stage) {
            let spent = left / self.random.u64(8..12);
            left -= spent;
            row.calls += 1;
            row.nanos += spent;
            row.self_nanos += spent;
            row.self_flops += FLOPS;
            row.self_bytes += FLOPS;
            if spans.len() < 8192 / self.identity.ranks as usize {
                spans.push(span(row.region, spent));
            }
        }
        let row = &mut rows[stage as usize];
        row.calls += 1;
        row.nanos += nanos;
        row.self_nanos += left;
        if next_traced(row.calls) == row.calls {
            self.traces.push(Trace { shared: true, call: row.calls, spans });
        }
        *unix_nanos += nanos;
        *wall_nanos += nanos;
    }

    /// Writes its file.
    pub fn write(&mut self) {
        let traces = std::mem::take(&mut self.traces);
        self.writer.write(&self.snapshot, &traces, Vec::new(), self.finished).unwrap();
    }

    /// Writes the file of another rank that did the same, given all that this one has published.
    pub fn write_twin(&self, directory: &Path, rank: u32, frames: &[Arc<Frame>]) {
        let twin = identity(&self.identity.run, rank, self.identity.ranks);
        let mut writer = Writer::new(directory.into(), twin, self.interval);
        frames.iter().for_each(|frame| writer.add_frame(frame));
        writer.write(&self.snapshot, &self.traces, Vec::new(), self.finished).unwrap();
    }

    /// Lets so many intervals pass, and writes its file.
    pub fn run(&mut self, intervals: u32, finish: bool) {
        (1..=intervals).for_each(|count| drop(self.step(finish && count == intervals)));
        self.write();
    }
}

fn identity(run: &str, rank: u32, ranks: u32) -> Identity {
    let host = format!("node{}", rank / RANKS_A_HOST);
    Identity { host, ..crate::simulated::identity(run, rank, ranks) }
}
