//! Threads that use spans in every way at once, for `make soak-memcheck`. With the argument `layer`,
//! stagelog is a layer of a registry.
//!
//! It makes [`ROUNDS`] × [`THREADS`] × [`TASKS`] flops.

use std::cell::RefCell;
use std::sync::mpsc;
use std::thread;

use tracing::{Span, info_span};
use tracing_subscriber::prelude::*;

const ROUNDS: u64 = 20;
const THREADS: u64 = 4;
const TASKS: u64 = 300;

/// Makes a span while its thread is being taken down.
struct Farewell(Span);

impl Drop for Farewell {
    fn drop(&mut self) {
        self.0.in_scope(|| info_span!("farewell").in_scope(|| stagelog::bytes(1)));
    }
}

thread_local!(static FAREWELL: RefCell<Option<Farewell>> = const { RefCell::new(None) });

fn is_layer() -> bool {
    std::env::args().any(|argument| argument == "layer")
}

fn main() -> Result<(), stagelog::Error> {
    let builder = stagelog::Builder::new().fields(["label"]);
    let log = if is_layer() {
        let (layer, log) = builder.layer()?;
        tracing_subscriber::registry().with(layer).init();
        log
    } else {
        builder.init()?
    };
    for round in 0..ROUNDS {
        let stage = info_span!("round", stagelog.stage = true, round);
        stage.in_scope(|| run_threads(&stage, &log));
    }
    // The run ends with a span open, and with a thread that goes on recording.
    let (stop, stopped) = mpsc::channel::<()>();
    let late = thread::spawn(move || {
        while stopped.try_recv() == Err(mpsc::TryRecvError::Empty) {
            info_span!("late").in_scope(thread::yield_now);
        }
    });
    let open = info_span!("open").entered();
    drop(log);
    drop((open, stop));
    late.join().expect("it does not panic");
    Ok(())
}

/// The main thread enters and closes spans that the others made, and takes snapshots meanwhile.
fn run_threads(stage: &Span, log: &stagelog::Log) {
    let (hand_over, handed) = mpsc::channel();
    thread::scope(|scope| {
        for hand_over in vec![hand_over; THREADS as usize] {
            scope.spawn(move || work(stage, &hand_over));
        }
        for (count, span) in handed.into_iter().enumerate() {
            span.in_scope(|| stagelog::value("count", count as f64));
            if count % 500 == 0 {
                log.snapshot();
            }
        }
    });
}

fn work(stage: &Span, hand_over: &mpsc::Sender<Span>) {
    // A registry itself panics on a span that is entered so late.
    FAREWELL.set((!is_layer()).then(|| Farewell(info_span!("thread"))));
    for number in 0..TASKS {
        let label = format!("task {}", number % 40);
        let task = info_span!(parent: stage, "", stagelog.name = label, label, number);
        let outer = task.clone().entered();
        let inner = info_span!("inner", stagelog.wait = "peer").entered();
        stagelog::flops(1);
        task.record("number", number + 1);
        if number % 3 == 0 {
            drop((outer, inner));
        } else {
            drop((inner, outer));
        }
        hand_over.send(task).expect("the main thread listens");
    }
}
