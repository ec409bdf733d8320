//! Workers, async tasks, and snapshots of busy threads.

use std::pin::pin;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use stagelog_layer::{Recorder, flops};
use tracing::{Instrument, info_span};

use crate::support::{assert_between, both_fronts, config, on_threads, pause};

#[test]
fn workers_record_under_the_parent_else_under_the_main_threads_stage() {
    let program = |_: &Recorder| {
        let _stage = info_span!("stage", stagelog.stage = true).entered();
        let solve = info_span!("solve").entered();
        let (parent, unentered) = (solve.clone(), info_span!("unentered"));
        let made_here = info_span!("made_here");
        on_threads(3, |_| {
            info_span!("orphan").in_scope(|| pause(2));
            info_span!(parent: &parent, "child").in_scope(|| flops(5));
            info_span!(parent: &unentered, "child").in_scope(|| ());
            made_here.in_scope(|| ());
            flops(1);
        });
    };
    both_fronts(config(), program, |run, ()| {
        assert_eq!(run.calls(false), ["stage/solve=1", "stage=1"]);
        let solve =
            ["stage/solve/child=3", "stage/solve/made_here=1", "stage/solve/unentered/child=3"];
        assert_eq!(run.calls(true), [&["stage/orphan=3"][..], &solve].concat());
        assert_eq!(run.workers("stage/solve/child").self_flops, 15.0);
        assert_eq!((run.workers("stage").self_flops, run.workers("stage").nanos), (3.0, 0));
        let busy: u64 =
            run.totals.rows.iter().filter(|row| row.workers).map(|row| row.self_nanos).sum();
        assert!(busy >= 6_000_000 && busy == run.workers("").nanos);
    });
}

#[test]
fn a_span_that_threads_enter_at_once_is_one_call() {
    let program = |_: &Recorder| {
        let spans: Vec<_> = (0..20_000).map(|_| info_span!("shared")).collect();
        let start = Barrier::new(3);
        on_threads(3, |_| {
            start.wait();
            spans.iter().for_each(|span| span.in_scope(|| ()));
        });
    };
    both_fronts(config(), program, |run, ()| assert_eq!(run.calls(true), ["shared=20000"]));
}

async fn yield_once() {
    let mut polled = false;
    let poll = |_: &mut Context| {
        if std::mem::replace(&mut polled, true) { Poll::Ready(()) } else { Poll::Pending }
    };
    std::future::poll_fn(poll).await;
}

#[test]
fn a_task_is_one_call_wherever_it_is_polled() {
    let program = |_: &Recorder| {
        let task = async {
            let first = pause(5);
            yield_once().instrument(info_span!("inner")).await;
            first + pause(5)
        };
        let task = pin!(task.instrument(info_span!("task", stagelog.stage = true)));
        let task = std::sync::Mutex::new((task, Poll::Pending));
        let poll = |_| {
            let (task, result) = &mut *task.lock().unwrap();
            *result = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        };
        let start = Instant::now();
        on_threads(1, poll);
        let idle = pause(20);
        on_threads(1, poll);
        (task.into_inner().unwrap().1, start.elapsed().as_nanos() as u64 - idle)
    };
    both_fronts(config(), program, |run, (result, most)| {
        let Poll::Ready(least) = result else { panic!("the task did not end") };
        assert_eq!(run.calls(true), ["task/inner=1", "task=1"]);
        assert_between(run.workers("task").nanos, least, most);
        let [trace] = &run.traces[..] else { panic!("{:?}", run.traces) };
        assert_eq!(trace.spans.len(), 2);
        assert!(trace.spans[0].nanos >= least + 20_000_000);
    });
}

#[test]
fn snapshots_of_a_busy_thread_add_up_and_never_fall() {
    let start = Instant::now();
    let program = |recorder: &Recorder| {
        let (done, began) = (AtomicBool::new(false), Instant::now());
        std::thread::scope(|scope| {
            let reader = scope.spawn(|| {
                let snapshots: Vec<_> = (0..300).map(|_| recorder.totals()).collect();
                done.store(true, Relaxed);
                snapshots
            });
            while !done.load(Relaxed) {
                info_span!("a").in_scope(|| info_span!("b").in_scope(|| flops(1)));
            }
            (reader.join().unwrap(), began.elapsed().as_nanos() as u64)
        })
    };
    both_fronts(config(), program, |run, (snapshots, busy)| {
        assert_between(run.totals.wall_nanos, busy, start.elapsed().as_nanos() as u64);
        for pair in snapshots.windows(2) {
            for (old, new) in pair[0].rows.iter().zip(&pair[1].rows) {
                assert!(
                    new.calls >= old.calls
                        && new.nanos >= old.nanos
                        && new.self_nanos >= old.self_nanos
                );
            }
        }
        assert_eq!(run.main("a/b").self_flops, run.main("a").calls as f64);
    });
}

#[test]
fn short_threads_keep_their_totals_and_share_one_tree() {
    let program = |_: &Recorder| {
        let _stage = info_span!("stage", stagelog.stage = true).entered();
        (0..300).for_each(|_| on_threads(1, |_| info_span!("task").in_scope(|| flops(2))));
    };
    both_fronts(config(), program, |run, ()| {
        let task = run.workers("stage/task");
        assert_eq!((task.calls, task.self_flops), (300, 600.0));
        assert!(run.traces[0].spans[1..].iter().all(|span| span.thread == 1));
    });
}
