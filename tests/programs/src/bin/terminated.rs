//! Sends itself `SIGTERM` inside a stage: `terminated default|earlier|later|chaining [hooked]`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

extern "C" fn leave(_: libc::c_int) {
    // SAFETY: a handler may call it.
    unsafe { libc::_exit(7) }
}

fn install() {
    // SAFETY: the handler is safe to run at any moment.
    unsafe { libc::signal(libc::SIGTERM, leave as *const () as usize) };
}

fn is_installed() -> bool {
    // SAFETY: zeros are a valid action, which the call fills.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGTERM, std::ptr::null(), &raw mut action);
        action.sa_sigaction == leave as *const () as usize
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let handler = std::env::args().nth(1).unwrap_or_default();
    if handler == "earlier" {
        install();
    }
    let _log = stagelog::init()?;
    let asked_to_stop = Arc::new(AtomicBool::new(false));
    match handler.as_str() {
        "later" => install(),
        "chaining" => drop(signal_hook::flag::register(libc::SIGTERM, asked_to_stop.clone())?),
        _ => {}
    }
    // Hooks see a later handler at once, and hide their own. Without them it takes up to a second.
    while std::env::args().nth(2).is_none() && is_installed() {
        std::thread::sleep(Duration::from_millis(5));
    }
    let _flow = tracing::info_span!("flow", stagelog.stage = true).entered();
    (0..1000).for_each(|_| drop(tracing::info_span!("step").entered()));
    // SAFETY: the call takes no pointer.
    unsafe { libc::raise(libc::SIGTERM) };
    println!("asked to stop: {}", asked_to_stop.load(SeqCst));
    Ok(())
}
