//! Brings the rank's file up to date for a thread that can only wait, such as a signal's handler.

use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};
use std::sync::{Once, OnceLock, mpsc};
use std::time::{Duration, Instant};

use stagelog_layer::Recorder;

use super::{last_thread, process, signals, threads};
use crate::health::warn;

/// A snapshot that takes longer is probably waiting for a lock that the asking thread holds.
const SNAPSHOT: Duration = Duration::from_millis(300);
const WRITE: Duration = Duration::from_secs(3);
/// The thread looks around after a pause that doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(25), Duration::from_secs(1));

/// Unparking is a futex call, which a handler may make and which needs no descriptor.
static RESCUER: OnceLock<std::thread::Thread> = OnceLock::new();
// Requests are numbered; these are the latest made, snapshotted and written.
static ASKED: AtomicU64 = AtomicU64::new(0);
static TAKEN: AtomicU64 = AtomicU64::new(0);
static WRITTEN: AtomicU64 = AtomicU64::new(0);
/// The signal that is to end the process after the next write, or 0.
static FATAL: AtomicI32 = AtomicI32::new(0);
static STANDBY: OnceLock<Standby> = OnceLock::new();

/// A process that records in memory, and may turn out to be a serial program.
pub(super) struct Standby {
    /// When a program that is still running gets its run.
    pub due: Instant,
    /// Whether this process should be a run, given whether it is ending.
    pub claim: fn(bool) -> bool,
}

pub(super) fn stand_by(recorder: &Recorder, standby: Standby) {
    STANDBY.get_or_init(|| standby);
    start(recorder);
}

pub(super) fn publish_standby(ending: bool) {
    let is_due = |standby: &Standby| ending || Instant::now() >= standby.due;
    let recording = process::recorder().is_some_and(|recorder| !recorder.is_finished());
    if recording
        && process::session().is_none()
        && STANDBY.get().is_some_and(|standby| is_due(standby) && (standby.claim)(ending))
        && let Err(error) = stagelog_layer::apart(|| process::publish(None))
    {
        process::warn_of(&error);
    }
}

/// Starts the thread, once.
pub(super) fn start(recorder: &Recorder) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| match threads::spawn("stagelog-rescue", recorder, serve) {
        Ok(thread) => drop(RESCUER.set(thread)),
        Err(error) => warn(format_args!("a signal will leave the run as last written: {error}")),
    });
}

fn serve() {
    let (mut pause, mut is_exiting) = (PAUSES.0, false);
    loop {
        std::thread::park_timeout(pause);
        if ASKED.load(SeqCst) > WRITTEN.load(SeqCst) {
            write_now();
        } else {
            pause = PAUSES.1.min(pause * 2);
            publish_standby(false);
            signals::keep_watching();
            if !is_exiting && !has_stood_down() && last_thread::has_main_ended() {
                pause = 2 * PAUSES.0;
                is_exiting =
                    last_thread::are_only_ours_left() == Some(true) && last_thread::exit().is_ok();
            }
        }
    }
}

/// Whether another copy of this crate has taken over the process.
fn has_stood_down() -> bool {
    process::session().is_none() && process::recorder().is_some_and(Recorder::is_finished)
}

fn write_now() {
    let (request, fatal) = (ASKED.load(SeqCst), FATAL.load(SeqCst));
    publish_standby(true);
    let (progress, steps) = mpsc::channel();
    // Fails if the run has ended, when there is nothing more to write.
    let _ = process::session().map(move |session| session.saves.send(progress));
    for step in [&TAKEN, &WRITTEN] {
        let _ = steps.recv_timeout(WRITE);
        step.store(request, SeqCst);
    }
    if fatal != 0 {
        signals::die_of(fatal);
    }
}

/// Gives the request's number, if there is a thread to serve it.
fn ask() -> Option<u64> {
    let rescuer = RESCUER.get().filter(|_| process::is_owner())?;
    let request = ASKED.fetch_add(1, SeqCst) + 1;
    rescuer.unpark();
    Some(request)
}

/// Waits until the file is up to date, or the disk has had its time. False if no snapshot came in
/// time. Safe in a signal handler.
pub(super) fn save() -> bool {
    let Some(request) = ask() else { return true };
    let start = Instant::now();
    while WRITTEN.load(SeqCst) < request && start.elapsed() < WRITE {
        if TAKEN.load(SeqCst) < request && start.elapsed() > SNAPSHOT && signals::is_in_handler() {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

/// Lets the calling thread go on, and give up its locks, until the file is written.
pub(super) fn die_after_saving(signal: i32) {
    FATAL.store(signal, SeqCst);
    if ask().is_none() {
        signals::die_of(signal);
    }
}

/// For a program that reaches its end before [`die_after_saving`] has taken effect.
pub(super) fn die_if_due() {
    if let signal @ 1.. = FATAL.load(SeqCst) {
        signals::die_of(signal);
    }
}
