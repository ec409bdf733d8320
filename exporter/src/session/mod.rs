//! One rank's life from start to report.
//!
//! The program's threads only record. `ticker` takes snapshots on a thread of its own and hands
//! them to the backends and to `store`, which has another thread so that a stalled disk and a
//! stalled network do not hold each other up.

mod closing;
mod process;
mod roots;
mod store;
mod threads;
mod ticker;

use std::io::Write;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use stagelog_layer::Recorder;
use stagelog_layer::snapshot::Snapshot;
use tokio::sync::oneshot;

pub(crate) use self::process::start_global;
use self::ticker::{Ending, Ticker};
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
        Recorder::start(self.options.recorder.clone())
    }
}

struct Session {
    recorder: Recorder,
    pid: u32,
    wants_barriers: bool,
    state: Mutex<State>,
}

enum State {
    Running(oneshot::Sender<Ending>),
    Finished(Arc<Snapshot>),
}

impl Session {
    fn start(mut plan: Plan, recorder: Recorder) -> Arc<Self> {
        let identity = &plan.launch.identity;
        let barrier_timeout = plan.options.barrier_timeout.filter(|_| identity.ranks > 1);
        if let Some((collective, patience)) = plan.collective.take().zip(barrier_timeout) {
            barrier::install(&recorder, collective, identity.rank, patience);
        }
        let (end, ending) = oneshot::channel();
        let (started, first_write) = mpsc::channel();
        let ticker = Ticker { recorder: recorder.clone(), plan, started, ending };
        match threads::spawn("stagelog", &recorder, || ticker.run()) {
            Ok(()) => drop(first_write.recv_timeout(FIRST_WRITE)),
            Err(error) => warn(format_args!("no thread, so nothing is saved or sent: {error}")),
        }
        Arc::new(Self {
            recorder,
            pid: std::process::id(),
            wants_barriers: barrier_timeout.is_some(),
            state: Mutex::new(State::Running(end)),
        })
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
        if self.wants_barriers && !self.recorder.has_barrier() {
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
            // A closed standard error is no reason to change the exit status.
            let _ = std::io::stderr().write_all(text.as_bytes());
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
