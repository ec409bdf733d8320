//! The process's own session, and the ways in which a process ends or splits.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use stagelog_layer::Recorder;

use super::{Log, Plan, Session};
use crate::builder::Error;

static GLOBAL: OnceLock<Arc<Session>> = OnceLock::new();

/// Starts the process's session, or joins it. Nothing is written unless `install` succeeds.
pub(crate) fn start_global<T>(
    plan: Plan,
    install: impl FnOnce(&Recorder) -> Result<T, Error>,
) -> Result<(T, Log), Error> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = STARTING.lock();
    if let Some(session) = GLOBAL.get() {
        return Ok((install(&session.recorder)?, Log { session: session.clone(), owner: false }));
    }
    let recorder = plan.start_recorder();
    let front = install(&recorder).inspect_err(|_| drop(recorder.finish()))?;
    recorder.make_global();
    let session = GLOBAL.get_or_init(|| Session::start(plan, recorder)).clone();
    watch_for_the_end();
    Ok((front, Log { session, owner: true }))
}

fn watch_for_the_end() {
    extern "C" fn finish() {
        if let Some(session) = GLOBAL.get() {
            session.finish();
        }
    }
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
