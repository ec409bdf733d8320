//! One rank's life from start to report.
//!
//! The program's threads only record. `ticker` takes snapshots on a thread of its own and hands
//! them to `network` and to `store`, which have a thread each so that a stalled disk and a stalled
//! network do not hold each other up.

mod closing;
mod last_thread;
mod network;
mod process;
mod rescue;
mod roots;
mod signals;
mod store;
pub mod table;
mod threads;
mod ticker;

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use stagelog_layer::Recorder;
use stagelog_layer::snapshot::Snapshot;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

pub(crate) use self::process::{start_global, was_started_by_hooks};
use self::ticker::{Ending, Progress, Ticker};
use crate::barrier::{self, Collective};
use crate::export::{Backends, Update};
use crate::health::warn;
use crate::identity::Launch;
use crate::options::{self, Options};
use crate::settings::{SettingError, Settings};

/// How long starting waits for the rank's first file, so that even an early kill leaves a run.
const FIRST_WRITE: Duration = Duration::from_millis(4);
/// How long the end may take, whatever the disk and the backends do.
const EXIT: Duration = Duration::from_millis(4700);

/// Checked settings: nothing after this can fail.
pub(crate) struct Plan {
    launch: Launch,
    options: Options,
    backends: Backends,
    collective: Option<Box<dyn Collective>>,
}

impl Plan {
    pub fn new(
        settings: &Settings,
        launch: Launch,
        collective: Option<Box<dyn Collective>>,
    ) -> Result<Self, SettingError> {
        let mut options = Options::from_settings(settings, &launch.identity)?;
        options.folder = options.folder.map(options::absolute);
        Ok(Self { launch, options, backends: Backends::from_settings(settings)?, collective })
    }

    fn start_recorder(&self) -> Recorder {
        stagelog_layer::apart(|| Recorder::start(self.options.recorder.clone()))
    }
}

struct Session {
    recorder: Recorder,
    pid: u32,
    /// This rank and its patience, if barriers are wanted.
    barriers: Option<(u32, Duration)>,
    state: Mutex<State>,
    /// Asks for a snapshot to be written at once.
    saves: UnboundedSender<Progress>,
}

enum State {
    Running(oneshot::Sender<Ending>),
    Finished(Arc<Snapshot>),
}

impl Session {
    fn start(mut plan: Plan, recorder: Recorder) -> Arc<Self> {
        let identity = &plan.launch.identity;
        let patience = plan.options.barrier_timeout.filter(|_| identity.ranks > 1);
        let barriers = patience.map(|patience| (identity.rank, patience));
        let collective = plan.collective.take();
        let (end, ending) = oneshot::channel();
        let (started, first_write) = mpsc::channel();
        let (saves, requests) = unbounded_channel();
        let ticker = Ticker { recorder: recorder.clone(), plan, started, ending, requests };
        match threads::spawn("stagelog", &recorder, || ticker.run()) {
            Ok(_) => drop(first_write.recv_timeout(FIRST_WRITE)),
            Err(error) => warn(format_args!("no thread, so nothing is saved or sent: {error}")),
        }
        let state = Mutex::new(State::Running(end));
        let session = Self { recorder, pid: std::process::id(), barriers, state, saves };
        collective.into_iter().for_each(|collective| session.add_barriers(|| Some(collective)));
        Arc::new(session)
    }

    /// Calls `open` only if barriers are wanted and nothing provides them yet.
    fn add_barriers(&self, open: impl FnOnce() -> Option<Box<dyn Collective>>) {
        if let Some((rank, patience)) = self.barriers.filter(|_| !self.recorder.has_barrier())
            && let Some(collective) = open()
        {
            barrier::install(&self.recorder, collective, rank, patience);
        }
    }

    /// Ends the run, once. In the child of a `fork` it does nothing.
    fn finish(&self) -> Arc<Snapshot> {
        if std::process::id() != self.pid {
            return Arc::default();
        }
        // Held to the end, so that an exit on another thread waits for the files and the report.
        let mut state = self.state.lock();
        if let State::Finished(snapshot) = &*state {
            return snapshot.clone();
        }
        let deadline = Instant::now() + EXIT;
        let (mut snapshot, traces) = self.recorder.finish();
        if self.barriers.is_some() && !self.recorder.has_barrier() {
            snapshot.unavailable.push(barrier::lacking());
        }
        let snapshot = Arc::new(snapshot);
        let (print, printed) = mpsc::channel();
        if let State::Running(end) =
            std::mem::replace(&mut *state, State::Finished(snapshot.clone()))
        {
            let update = Update::new(snapshot.clone(), traces, true);
            // Fails only if the thread never started, which has had its warning.
            let _ = end.send(Ending { update, deadline, print });
        }
        while let Ok(text) =
            printed.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            stagelog_layer::print_to_stderr(&text);
        }
        snapshot
    }
}

pub(crate) fn start_private(plan: Plan) -> Log {
    let recorder = plan.start_recorder();
    Log { session: Session::start(plan, recorder), owner: true }
}

/// Ends the run when dropped: saves it, sends what is left, and on rank 0 prints the report.
///
/// That takes at most 5 s, and calls no MPI. `process::exit` and a panic end the run too.
#[must_use = "the run ends when this is dropped; bind it, as in `let _log = stagelog::init()?`"]
pub struct Log {
    session: Arc<Session>,
    /// False in the guard of a second start, which joined the first.
    owner: bool,
}

impl Log {
    /// Ends the run as dropping does, and gives this rank's final totals.
    pub fn finish(self) -> Arc<Snapshot> {
        if self.owner { self.session.finish() } else { Arc::new(self.snapshot()) }
    }

    /// This rank's totals so far.
    pub fn snapshot(&self) -> Snapshot {
        self.session.recorder.totals()
    }

    /// The recorder, for fronts other than `tracing`.
    #[doc(hidden)]
    pub fn recorder(&self) -> &Recorder {
        &self.session.recorder
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if self.owner {
            self.session.finish();
        }
    }
}

impl std::fmt::Debug for Log {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Log").finish_non_exhaustive()
    }
}
