//! The recorder that every front shares.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tracing_core::LevelFilter;

use crate::clock::{Clock, Origin};
use crate::counters::{CounterChoice, Counters};
use crate::front::{StageLayer, StageSubscriber};
use crate::keep::{Link, Queue};
use crate::laps::Shelf;
use crate::limits;
use crate::measure::Instruments;
use crate::meters::Meters;
use crate::placement::Watcher;
use crate::record::attach;
use crate::record::barrier::{Barrier, Barriers};
use crate::record::names::{Name, Names};
use crate::record::regions::{NO_REGION, Regions};
use crate::record::sites::Sites;
use crate::record::thread::{Entry, Key, Thread};
use crate::record::tree::Tree;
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

#[derive(Default)]
pub(crate) struct Values {
    pub latest: BTreeMap<String, f64>,
    pub lost: u64,
}

/// No lock here is held across the disk or the network.
pub(crate) struct Shared {
    /// The main thread's stage, under which workers with nothing open record.
    pub context: AtomicU64,
    /// The kept span of that stage.
    pub published: Mutex<Option<Link>>,
    pub level: LevelFilter,
    pub text_fields: Vec<String>,
    pub clock: Clock,
    pub origin: Origin,
    pub instruments: Instruments,
    pub names: Mutex<Names>,
    pub regions: Mutex<Regions>,
    /// The main thread's first.
    pub trees: Mutex<Vec<Arc<Tree>>>,
    pub sites: Sites,
    pub values: Mutex<Values>,
    pub queue: Arc<Queue>,
    /// By [`crate::snapshot::LapEnd`].
    pub laps: [Shelf; 2],
    pub barriers: Barriers,
    /// States of threads that have ended, so that memory follows threads at once, not in all.
    spare: Mutex<Vec<Box<Thread>>>,
    totals: Mutex<Totals>,
    finished: AtomicBool,
}

impl Shared {
    /// A state for the calling thread.
    pub fn hire(self: &Arc<Self>) -> Box<Thread> {
        let spare = self.spare.lock().pop();
        let is_first = || self.trees.lock().is_empty();
        spare.unwrap_or_else(|| {
            let start = if is_first() { self.origin.moment.ticks } else { self.clock.ticks() };
            Thread::new(self.clone(), start)
        })
    }

    /// Takes back the state of a thread that is ending.
    pub fn retire(&self, mut thread: Box<Thread>) {
        thread.unwind();
        thread.tree.ledger.lock().close();
        let mut spare = self.spare.lock();
        if !thread.tree.is_main() && !self.is_finished() {
            spare.push(thread);
        }
    }

    pub fn is_finished(&self) -> bool {
        self.finished.load(Relaxed)
    }
}

/// The process's own recorder, which [`flops`] and its kin use on threads that have made no span.
static GLOBAL: OnceLock<Recorder> = OnceLock::new();

/// A handle on a region tree that any thread can add to and any thread can read.
#[derive(Clone)]
pub struct Recorder(Arc<Shared>);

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
            totals: Mutex::new(Totals::new(placement)),
            finished: AtomicBool::new(false),
        });
        attach::with(&shared, |main| {
            main.floor.calls.set(1);
            main.tree.ledger.lock().begin(&shared.instruments, main.floor, true);
        });
        Self(shared)
    }

    /// Makes this the process's own recorder, unless there is one.
    pub fn make_global(&self) {
        GLOBAL.get_or_init(|| self.clone());
    }

    /// From now on the main thread calls `wait` before and after each stage, until it gives up.
    pub fn set_barrier(&self, wait: Barrier) {
        self.0.barriers.wait.get_or_init(|| wait);
    }

    /// Whether [`Recorder::set_barrier`] has been called.
    pub fn has_barrier(&self) -> bool {
        self.0.barriers.wait.get().is_some()
    }

    /// The recorder as a whole subscriber.
    pub fn subscriber(&self) -> StageSubscriber {
        StageSubscriber::new(self.0.clone())
    }

    /// The recorder as a layer.
    pub fn layer<S>(&self) -> StageLayer<S> {
        StageLayer::new(self.0.clone())
    }

    /// A name for [`Recorder::begin`] and [`Recorder::end`]. Look it up once and keep it.
    pub fn name(&self, text: &str, kind: Kind) -> Name {
        attach::with(&self.0, |thread| thread.run_time_name(text))
            .unwrap_or(Name::OTHER)
            .with_kind(kind)
    }

    /// Enters a region without a span.
    #[inline(always)]
    pub fn begin(&self, name: Name) {
        attach::with(
            &self.0,
            #[inline(always)]
            |thread| thread.enter(Entry::name(name)),
        );
    }

    /// Ends this thread's latest open [`Recorder::begin`] of `name`. False if there is none.
    #[inline(always)]
    pub fn end(&self, name: Name) -> bool {
        attach::with(
            &self.0,
            #[inline(always)]
            |thread| thread.exit(Key::name(name)),
        )
        .unwrap_or(true)
    }

    /// The totals up to now, and the traces finished since the last snapshot.
    ///
    /// Recording goes on meanwhile. No total falls from one to the next, estimates apart.
    pub fn snapshot(&self) -> (Snapshot, Vec<Trace>) {
        attach::apart(|| self.0.totals.lock().take(&self.0, true))
    }

    /// As [`Recorder::snapshot`], leaving the traces for the next one.
    pub fn totals(&self) -> Snapshot {
        attach::apart(|| self.0.totals.lock().take(&self.0, false).0)
    }

    /// Whether [`Recorder::finish`] has been called.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The last snapshot. Traces that are still open end here, whole.
    pub fn finish(&self) -> (Snapshot, Vec<Trace>) {
        self.0.finished.store(true, Relaxed);
        attach::with_attached(&self.0, Thread::unwind);
        attach::apart(|| self.0.queue.cut_short(self.0.clock.ticks()));
        let last = self.snapshot();
        // A state holds the recorder, which would otherwise hold it in turn for ever.
        let spare = std::mem::take(&mut *self.0.spare.lock());
        drop(spare);
        attach::deactivate(&self.0);
        last
    }

    #[inline(always)]
    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0
    }

    /// The counters, for threads that should not count.
    pub fn counters(&self) -> &Counters {
        &self.0.instruments.counters
    }

    /// The meters, which someone must poll.
    pub fn meters(&self) -> &Meters {
        &self.0.instruments.meters
    }
}

#[inline(always)]
fn with_thread(work: impl FnOnce(&mut Thread)) {
    attach::with_active(|| GLOBAL.get().map(|recorder| &recorder.0), work);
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
