//! The recorder that every front shares.

mod calls;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tracing_core::LevelFilter;

use crate::clock::Clock;
use crate::counters::{CounterChoice, Counters};
use crate::front::{StageLayer, StageSubscriber};
use crate::keep::Queue;
use crate::limits;
use crate::measure::Instruments;
use crate::meters::Meters;
use crate::placement::Watcher;
use crate::record::Shared;
use crate::record::attach;
use crate::record::barrier::{Barrier, Barriers};
use crate::record::sites::Sites;
use crate::record::thread::{Entry, Key, Thread};
use crate::regions::{NO_REGION, Name, Names, Regions};
use crate::snapshot::{Kind, Snapshot, Trace};
use crate::totals::Totals;

/// What a recorder records.
#[derive(Clone)]
pub struct Config {
    /// The least level of span.
    pub level: LevelFilter,
    /// Names to treat as stages.
    pub stages: Vec<String>,
    /// Text and `Debug` fields that kept spans carry.
    pub text_fields: Vec<String>,
    /// The counters to read.
    pub counters: CounterChoice,
    /// Where sysfs is mounted.
    pub sysfs: PathBuf,
    /// The most spans of this rank in one trace, up to [`limits::SPANS_PER_TRACE`].
    pub spans_per_trace: usize,
    /// How many ranks share this host's meters at the start.
    pub sharers: u32,
}

/// The process's own recorder, which [`flops`] and its kin use on threads that have made no span.
static GLOBAL: OnceLock<Recorder> = OnceLock::new();

/// A handle on a region tree that any thread can add to and any thread can read.
#[derive(Clone)]
pub struct Recorder {
    shared: Arc<Shared>,
    totals: Arc<Mutex<Totals>>,
}

impl Recorder {
    /// Starts the clock. The calling thread becomes the main thread.
    pub fn start(config: Config) -> Self {
        let counters = Counters::open(&config.counters, &config.sysfs);
        let meters = Meters::open(&config.counters, &config.sysfs);
        meters.set_sharers(config.sharers);
        let placement = Watcher::new(&config.sysfs);
        let clock = Clock::new();
        let origin = clock.origin();
        let shared = Arc::new(Shared {
            context: AtomicU64::new(0),
            published: Mutex::default(),
            level: config.level,
            text_fields: config.text_fields,
            clock,
            origin,
            instruments: Instruments::new(counters, meters, clock, &origin),
            names: Mutex::new(Names::new(config.stages)),
            regions: Mutex::new(Regions::new()),
            trees: Mutex::default(),
            sites: Sites::default(),
            values: Mutex::default(),
            queue: Arc::new(Queue::new(config.spans_per_trace)),
            laps: Default::default(),
            barriers: Barriers::default(),
            spare: Mutex::default(),
            finished: AtomicBool::new(false),
        });
        attach::with(&shared, |main| {
            main.floor.calls.set(1);
            main.tree.ledger.lock().begin(&shared.instruments, main.floor, true);
        });
        Self { shared, totals: Arc::new(Mutex::new(Totals::new(placement))) }
    }

    /// Makes this the process's own recorder, unless there is one.
    pub fn make_global(&self) {
        GLOBAL.get_or_init(|| self.clone());
    }

    /// From now on the main thread calls `wait` before and after each stage, until it gives up.
    pub fn set_barrier(&self, wait: Barrier) {
        self.shared.barriers.wait.get_or_init(|| wait);
    }

    /// Whether [`Recorder::set_barrier`] has been called.
    pub fn has_barrier(&self) -> bool {
        self.shared.barriers.wait.get().is_some()
    }

    /// The recorder as a whole subscriber.
    pub fn subscriber(&self) -> StageSubscriber {
        StageSubscriber::new(self.shared.clone())
    }

    /// The recorder as a layer.
    pub fn layer<S>(&self) -> StageLayer<S> {
        StageLayer::new(self.shared.clone())
    }

    /// A name for [`Recorder::begin`] and [`Recorder::end`]. Look it up once and keep it.
    pub fn name(&self, text: &str, kind: Kind) -> Name {
        attach::with(&self.shared, |thread| thread.run_time_name(text))
            .unwrap_or(Name::OTHER)
            .with_kind(kind)
    }

    /// Enters a region without a span.
    #[inline(always)]
    pub fn begin(&self, name: Name) {
        attach::with(
            &self.shared,
            #[inline(always)]
            |thread| thread.enter(Entry::name(name)),
        );
    }

    /// Ends this thread's latest open [`Recorder::begin`] of `name`. False if there is none.
    #[inline(always)]
    pub fn end(&self, name: Name) -> bool {
        attach::with(
            &self.shared,
            #[inline(always)]
            |thread| thread.exit(Key::name(name)),
        )
        .unwrap_or(true)
    }

    /// The totals up to now, and the traces finished since the last snapshot.
    ///
    /// Recording goes on meanwhile. No total falls from one to the next, estimates apart.
    pub fn snapshot(&self) -> (Snapshot, Vec<Trace>) {
        attach::apart(|| self.totals.lock().take(&self.shared, true))
    }

    /// As [`Recorder::snapshot`], leaving the traces for the next one.
    pub fn totals(&self) -> Snapshot {
        attach::apart(|| self.totals.lock().take(&self.shared, false).0)
    }

    /// Whether [`Recorder::finish`] has been called.
    pub fn is_finished(&self) -> bool {
        self.shared.is_finished()
    }

    /// The last snapshot. Traces that are still open end here, whole.
    pub fn finish(&self) -> (Snapshot, Vec<Trace>) {
        self.shared.finished.store(true, Relaxed);
        attach::with_attached(&self.shared, Thread::unwind);
        attach::apart(|| self.shared.queue.cut_short(self.shared.clock.ticks()));
        let last = self.snapshot();
        // A state holds the recorder, which would otherwise hold it in turn for ever.
        let spare = std::mem::take(&mut *self.shared.spare.lock());
        drop(spare);
        attach::deactivate(&self.shared);
        last
    }

    /// The counters, for threads that should not count.
    pub fn counters(&self) -> &Counters {
        &self.shared.instruments.counters
    }

    /// The meters, which someone must poll.
    pub fn meters(&self) -> &Meters {
        &self.shared.instruments.meters
    }
}

#[inline(always)]
fn with_thread(work: impl FnOnce(&mut Thread)) {
    attach::with_active(|| GLOBAL.get().map(|recorder| &recorder.shared), work);
}

#[inline(always)]
fn add_work(flops: u64, bytes: u64) {
    with_thread(|thread| {
        let node = thread.innermost(NO_REGION);
        thread.add_work(node, flops, bytes);
    });
}

/// Counts floating-point operations for the region open on this thread.
///
/// With none open, they go to the main thread's stage. Without a recorder this does nothing.
#[inline]
pub fn flops(count: u64) {
    add_work(count, 0);
}

/// Counts bytes moved, as [`flops`] counts operations.
#[inline]
pub fn bytes(count: u64) {
    add_work(0, count);
}

/// Reports the latest figure under a name, such as a residual.
pub fn value(name: &str, value: f64) {
    with_thread(|thread| {
        let name = limits::cut(name);
        let values = &mut *thread.shared.values.lock();
        if let Some(latest) = values.latest.get_mut(name) {
            *latest = value;
        } else if values.latest.len() < limits::VALUES {
            values.latest.insert(name.to_owned(), value);
        } else {
            values.lost += 1;
        }
    });
}
