//! The process's own session, and the ways in which a process ends or splits.
//!
//! A program starts it in one step. Hooks take two, since they learn the rank only when `MPI_Init`
//! returns: [`prepare`] records in memory, and [`publish`] makes that a rank of a run.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use stagelog_layer::Recorder;

use super::{Log, Plan, Session, rescue, signals, table};
use crate::error::Error;
use crate::health::warn;
use crate::identity::Launch;
use crate::settings::{SettingError, Settings};

static RECORDER: OnceLock<Recorder> = OnceLock::new();
static GLOBAL: OnceLock<Arc<Session>> = OnceLock::new();
/// Held while either starts. It has the environment as it was when hooks started the recorder.
static STARTING: Mutex<Option<Settings>> = Mutex::new(None);
/// The process that started the recorder, and so not a child of its `fork`.
static OWNER: AtomicU32 = AtomicU32::new(0);
static ABANDONED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(super) fn recorder() -> Option<&'static Recorder> {
    RECORDER.get()
}

pub(super) fn session() -> Option<&'static Arc<Session>> {
    GLOBAL.get()
}

pub(super) fn is_owner() -> bool {
    OWNER.load(Relaxed) == std::process::id()
}

/// Whether hooks started the recorder, so that settings in code come too late.
pub(crate) fn was_started_by_hooks() -> bool {
    STARTING.lock().is_some()
}

/// Starts the process's session, or joins it. Nothing is written unless `install` succeeds.
pub(crate) fn start_global<T>(
    plan: Plan,
    install: impl FnOnce(&Recorder) -> Result<T, Error>,
) -> Result<(T, Log), Error> {
    let _one_at_a_time = STARTING.lock();
    if let Some(session) = GLOBAL.get() {
        if session.recorder.is_finished() {
            warn(
                "this process's run has ended, so starting again records nothing; keep the first guard",
            );
        }
        return Ok((install(&session.recorder)?, Log { session: session.clone(), owner: false }));
    }
    let front = match RECORDER.get() {
        Some(prepared) => install(prepared)?,
        None => {
            let recorder = plan.start_recorder();
            let front = install(&recorder).inspect_err(|_| drop(recorder.finish()))?;
            adopt(recorder);
            front
        }
    };
    Ok((front, Log { session: start_session(plan), owner: true }))
}

/// Starts the recorder from the environment, unless there is one. Nothing is written yet.
pub(super) fn prepare() -> Result<(), SettingError> {
    let mut prepared = STARTING.lock();
    if RECORDER.get().is_none() {
        let settings = Settings::from_env();
        let launch = Launch::detect(&settings).or_else(|_| Launch::from_parts(&settings, 0, 1))?;
        adopt(Plan::new(&settings, launch, None)?.start_recorder());
        *prepared = Some(settings);
    }
    Ok(())
}

/// Makes the prepared recorder a rank, by the launcher's word unless `place` has rank and size.
pub(super) fn publish(place: Option<(u32, u32)>) -> Result<(), SettingError> {
    let prepared = STARTING.lock();
    if let Some(settings) = prepared.as_ref().filter(|_| GLOBAL.get().is_none()) {
        let launch = match place {
            Some((rank, ranks)) => Launch::from_parts(settings, rank, ranks),
            None => Launch::detect(settings),
        };
        start_session(Plan::new(settings, launch?, None)?);
    }
    Ok(())
}

/// One warning is enough for a job.
pub(super) fn warn_of(error: &SettingError) {
    if !Launch::detect(&Settings::from_env()).is_ok_and(|launch| launch.identity.rank > 0) {
        warn(format_args!("nothing is recorded: {error}"));
    }
}

fn adopt(recorder: Recorder) {
    recorder.make_global();
    RECORDER.get_or_init(|| recorder);
    OWNER.store(std::process::id(), Relaxed);
    watch_for_the_end();
    table::tell_hooks(false);
}

fn start_session(plan: Plan) -> Arc<Session> {
    let recorder = RECORDER.get().expect("the recorder starts first");
    let session = GLOBAL.get_or_init(|| Session::start(plan, recorder.clone())).clone();
    if !table::tell_hooks(true) {
        signals::watch_for_termination();
    }
    rescue::start(recorder);
    session
}

/// The program is giving up: its run is brought up to date, and never counts as finished.
pub(super) fn abandon() {
    // The child of a `vfork` shares this memory.
    if is_owner() {
        ABANDONED.store(true, Relaxed);
        rescue::save();
    }
}

pub(super) extern "C" fn finish() {
    if !is_owner() {
        return;
    }
    // The interrupted code may hold a lock, ours or the allocator's, that finishing needs.
    if ABANDONED.load(Relaxed) || signals::is_in_handler() {
        rescue::save();
    } else {
        rescue::publish_standby(true);
        GLOBAL.get().map(|session| session.finish());
    }
    rescue::die_if_due();
}

fn watch_for_the_end() {
    extern "C" fn in_child() {
        stagelog_layer::mute_forked_child();
    }
    // SAFETY: both take functions that stay loaded and do not unwind. The second runs in a forked
    // child, and only stores to an atomic and a thread-local.
    unsafe {
        libc::atexit(finish);
        libc::pthread_atfork(None, None, Some(in_child));
    }
    // Such a panic drops no guard and runs no exit handler.
    if cfg!(panic = "abort") {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            earlier(panic);
            finish();
        }));
    }
}
