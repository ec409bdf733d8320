use std::path::Path;
use std::time::{Duration, Instant};

use stagelog_layer::counters::CounterChoice;
use stagelog_layer::snapshot::{Row, Snapshot, Trace};
use stagelog_layer::{Config, Recorder};
use tracing::Dispatch;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;

pub fn config() -> Config {
    Config {
        level: LevelFilter::INFO,
        stages: Vec::new(),
        text_fields: Vec::new(),
        counters: CounterChoice::parse(None, Path::new("/sys")).unwrap(),
        sysfs: "/nonexistent".into(),
        spans_per_trace: 512,
        sharers: 1,
    }
}

/// Runs `program` under the subscriber and then under the layer, and checks each outcome.
pub fn both_fronts<T>(
    config: Config,
    program: impl Fn(&Recorder) -> T,
    check: impl Fn(&Outcome, T),
) {
    let fronts: [fn(&Recorder) -> Dispatch; 2] = [
        |recorder| Dispatch::new(recorder.subscriber()),
        |recorder| Dispatch::new(tracing_subscriber::registry().with(recorder.layer())),
    ];
    // With a lone dispatcher, `tracing` asks only the current thread's whether it wants a callsite.
    let _second = Dispatch::new(tracing_subscriber::registry());
    for front in fronts {
        let recorder = Recorder::start(config.clone());
        let result = tracing::dispatcher::with_default(&front(&recorder), || program(&recorder));
        let (totals, traces) = recorder.finish();
        let outcome = Outcome { totals, traces };
        outcome.assert_adds_up();
        check(&outcome, result);
    }
}

pub struct Outcome {
    pub totals: Snapshot,
    pub traces: Vec<Trace>,
}

impl Outcome {
    pub fn path(&self, region: u32) -> String {
        let region = &self.totals.regions[region as usize];
        match region.parent {
            0 => region.name.clone(),
            parent => format!("{}/{}", self.path(parent), region.name),
        }
    }

    fn row(&self, workers: bool, path: &str) -> &Row {
        let is_it = |row: &&Row| row.workers == workers && self.path(row.region) == path;
        let row = self.totals.rows.iter().find(is_it);
        row.unwrap_or_else(|| panic!("no {path:?} in {:?}", self.calls(workers)))
    }

    pub fn main(&self, path: &str) -> &Row {
        self.row(false, path)
    }

    pub fn workers(&self, path: &str) -> &Row {
        self.row(true, path)
    }

    /// Every region with calls on one side, but the root, as `path=calls`.
    pub fn calls(&self, workers: bool) -> Vec<String> {
        let rows = self.totals.rows.iter().filter(|row| row.workers == workers && row.region > 0);
        let rows = rows.filter(|row| row.calls > 0);
        let mut calls: Vec<_> =
            rows.map(|row| format!("{}={}", self.path(row.region), row.calls)).collect();
        calls.sort();
        calls
    }

    pub fn column(&self, counter: &str) -> usize {
        self.totals.counter_names.iter().position(|name| name == counter).unwrap()
    }

    pub fn assert_adds_up(&self) {
        let main = self.totals.rows.iter().filter(|row| !row.workers);
        assert_eq!(main.map(|row| row.self_nanos).sum::<u64>(), self.totals.wall_nanos);
        assert_eq!(self.main("").nanos, self.totals.wall_nanos);
        for trace in &self.traces {
            let mut parents = trace.spans.iter().enumerate().skip(1);
            assert!(parents.all(|(index, span)| (span.parent as usize) < index));
        }
    }
}

/// Sleeps, and says for how long it really did.
pub fn pause(millis: u64) -> u64 {
    let start = Instant::now();
    std::thread::sleep(Duration::from_millis(millis));
    start.elapsed().as_nanos() as u64
}

/// `nanos` holds a pause, and lies within a time that was taken around it.
#[track_caller]
pub fn assert_between(nanos: u64, least: u64, most: u64) {
    assert!(
        nanos >= least - least / 200 && nanos <= most + most / 200,
        "{least} <= {nanos} <= {most}"
    );
}

/// Runs `work` on `count` threads at once, under the caller's subscriber.
pub fn on_threads(count: usize, work: impl Fn(usize) + Sync) {
    let dispatch = tracing::dispatcher::get_default(Dispatch::clone);
    let run = |index| tracing::dispatcher::with_default(&dispatch, || work(index));
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || run(index))).collect();
        // Unlike the scope's end, this waits for thread-local destructors.
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}
