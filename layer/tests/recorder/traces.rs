//! Which calls are kept, and what their spans carry.

use stagelog_layer::snapshot::{FieldValue, Trace};
use stagelog_layer::{Config, Recorder, flops};
use tracing::field::Empty;
use tracing::info_span;

use crate::support::{Outcome, both_fronts, config, on_threads, pause};

fn shape(run: &Outcome, trace: &Trace) -> Vec<(u32, String)> {
    trace.spans.iter().map(|span| (span.parent, run.path(span.region))).collect()
}

#[test]
fn each_traced_call_of_an_outermost_stage_is_one_trace() {
    let program = |_: &Recorder| {
        let _all = info_span!("driver").entered();
        for _ in 0..2000 {
            let _step = info_span!("step", stagelog.stage = true).entered();
            let _nested = info_span!("nested", stagelog.stage = true).entered();
            info_span!("solve").in_scope(|| flops(9));
        }
    };
    both_fronts(config(), program, |run, ()| {
        let (driver, steps) = run.traces.split_last().unwrap();
        assert!(!driver.shared && shape(run, driver) == [(0, "driver".into())]);
        let calls: Vec<u64> = steps.iter().map(|trace| trace.call).collect();
        assert_eq!(calls[..16], (1..=16).collect::<Vec<_>>());
        assert!(calls.len() < 150 && calls[calls.len() - 1] > 1900, "{calls:?}");
        for trace in steps {
            let paths = ["driver/step", "driver/step/nested", "driver/step/nested/solve"];
            assert_eq!(
                shape(run, trace),
                [0, 0, 1].into_iter().zip(paths.map(String::from)).collect::<Vec<_>>()
            );
            assert!(trace.shared && trace.spans.iter().all(|span| span.flops == 9));
            assert_eq!(trace.spans[0].counters.len(), run.totals.counter_names.len());
            let [step, _, solve] = &trace.spans[..] else { unreachable!() };
            assert!(step.start_unix_nanos <= solve.start_unix_nanos);
            assert!(step.start_unix_nanos + step.nanos >= solve.start_unix_nanos + solve.nanos);
        }
    });
}

#[test]
fn events_outside_stages_are_sampled_too() {
    let program = |_: &Recorder| (0..100_000).for_each(|_| info_span!("event").in_scope(|| ()));
    both_fronts(config(), program, |run, ()| {
        assert!((100..300).contains(&run.traces.len()), "{}", run.traces.len());
        assert!(
            run.traces.iter().zip(1..).all(|(trace, call)| !trace.shared && trace.call == call)
        );
    });
}

#[test]
fn spans_carry_numbers_and_booleans_and_only_chosen_text() {
    let program = |_: &Recorder| {
        let long = "x".repeat(1000);
        let span = info_span!("s", stagelog.stage = true, n = 3, x = 0.5, on = true, secret = "hidden", file = ?long, late = Empty);
        span.in_scope(|| ());
        span.record("late", u64::MAX).record("n", -4);
        drop(span);
        info_span!("plain").in_scope(|| ());
    };
    both_fronts(Config { text_fields: vec!["file".into()], ..config() }, program, |run, ()| {
        let fields = run.traces[0].spans[0].fields.iter();
        let fields: Vec<_> =
            fields.map(|field| (field.name.as_str(), field.value.clone().unwrap())).collect();
        let expected = [
            ("n", FieldValue::Int(-4)),
            ("x", FieldValue::Float(0.5)),
            ("on", FieldValue::Bool(true)),
            ("file", FieldValue::Text(format!("\"{}", "x".repeat(255)))),
            ("late", FieldValue::Float(u64::MAX as f64)),
        ];
        assert_eq!(fields, expected);
        assert!(run.traces[1].spans[0].fields.is_empty());
    });
}

#[test]
fn calls_past_the_allowance_fold_into_one_span_with_their_count_and_time() {
    let program = |_: &Recorder| {
        let stage = info_span!("stage", stagelog.stage = true).entered();
        (0..1000).for_each(|_| info_span!("a").in_scope(|| info_span!("b").in_scope(|| ())));
        let parent = stage.clone();
        on_threads(2, |_| {
            (0..500).for_each(|_| info_span!("task").in_scope(|| ()));
            (0..500).for_each(|_| info_span!(parent: &parent, "task").in_scope(|| ()));
        });
        info_span!("slow").in_scope(|| pause(10))
    };
    both_fronts(Config { spans_per_trace: 10, ..config() }, program, |run, slow| {
        let [Trace { spans, .. }] = &run.traces[..] else { panic!("{}", run.traces.len()) };
        assert_eq!((spans.len(), spans[9].folded_calls), (10, 1 + 2000 + 2000 + 1 - 9));
        let most = run.main("stage").nanos - run.main("stage").self_nanos + run.workers("").nanos;
        assert!((slow..most + most / 100).contains(&spans[9].busy_nanos), "{:?}", spans[9]);
    });
}

#[test]
fn workers_spans_join_the_trace_under_their_parent() {
    let program = |_: &Recorder| {
        for _ in 0..2 {
            let _stage = info_span!("stage", stagelog.stage = true).entered();
            let solve = info_span!("solve").entered();
            let parent = solve.clone();
            on_threads(1, |_| {
                info_span!("orphan").in_scope(|| ());
                info_span!(parent: &parent, "child").in_scope(|| ());
            });
        }
    };
    both_fronts(config(), program, |run, ()| {
        assert_eq!(run.traces.len(), 2);
        let expected =
            [(0, "stage"), (0, "stage/solve"), (0, "stage/orphan"), (1, "stage/solve/child")];
        run.traces.iter().for_each(|trace| {
            assert_eq!(shape(run, trace), expected.map(|(up, path)| (up, path.into())))
        });
    });
}

#[test]
fn a_trace_waits_for_its_last_span_and_the_end_of_the_run_closes_it() {
    let program = |recorder: &Recorder| {
        let stage = info_span!("stage", stagelog.stage = true, step = 4).entered();
        info_span!("done").in_scope(|| ());
        assert!(recorder.snapshot().1.is_empty());
        std::mem::forget(stage);
        pause(5)
    };
    both_fronts(config(), program, |run, paused| {
        let [trace] = &run.traces[..] else { panic!("{:?}", run.traces) };
        assert_eq!((trace.spans.len(), trace.spans[0].fields.len()), (2, 1));
        assert!(trace.spans[0].nanos >= paused - paused / 100);
    });
}

#[test]
fn a_flood_of_traces_is_bounded_and_counted() {
    let program = |_: &Recorder| {
        for name in 0..2000 {
            for _ in 0..20 {
                info_span!("stage", stagelog.stage = true, stagelog.name = name).in_scope(|| ());
            }
        }
    };
    both_fronts(config(), program, |run, ()| {
        assert!(run.traces.len() <= 20_000);
        assert_eq!(run.traces.len() as u64 + run.totals.losses.spans, 40_000);
    });
}
