//! One thread: paths, calls, times, work and fields.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use stagelog_layer::snapshot::Kind;
use stagelog_layer::{Config, Recorder, bytes, flops, value};
use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::{Span, debug_span, info_span};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::{assert_between, both_fronts, config, pause};

#[tracing::instrument]
fn solve() {
    flops(1000);
    bytes(8);
    let _sum = info_span!("allreduce", stagelog.wait = "all").entered();
}

#[test]
fn one_function_under_two_stages_is_two_regions() {
    let program = |_: &Recorder| {
        for step in 0..50 {
            info_span!("flow", stagelog.stage = true, step)
                .in_scope(|| (0..3).for_each(|_| solve()));
            info_span!("transport", stagelog.stage = true).in_scope(solve);
        }
    };
    both_fronts(config(), program, |run, ()| {
        let flow = ["flow/solve/allreduce=150", "flow/solve=150", "flow=50"];
        let transport = ["transport/solve/allreduce=50", "transport/solve=50", "transport=50"];
        assert_eq!(run.calls(false), [flow, transport].concat());
        let solve = run.main("flow/solve");
        assert_eq!((solve.self_flops, solve.self_bytes), (150_000.0, 1200.0));
        assert_eq!(solve.nanos, solve.self_nanos + run.main("flow/solve/allreduce").nanos);
        let kinds: Vec<Kind> = run.totals.regions[..4].iter().map(|region| region.kind()).collect();
        assert_eq!(kinds, [Kind::Stage, Kind::Stage, Kind::Event, Kind::WaitAll]);
    });
}

#[test]
fn times_are_those_of_the_system_clock() {
    let program = |_: &Recorder| {
        let start = Instant::now();
        let (own, inner) = info_span!("outer")
            .in_scope(|| (pause(20), info_span!("inner").in_scope(|| pause(30))));
        (own, inner, start.elapsed().as_nanos() as u64)
    };
    both_fronts(config(), program, |run, (own, inner, all)| {
        assert_between(run.main("outer").self_nanos, own, all - inner);
        assert_between(run.main("outer/inner").nanos, inner, all - own);
        assert_between(run.main("outer").nanos, own + inner, all);
    });
}

#[test]
fn a_span_entered_many_times_is_one_call_timed_while_entered() {
    let program = |_: &Recorder| {
        let span = info_span!("poll", stagelog.flops = 7);
        let (start, mut inside, mut outside) = (Instant::now(), 0, 0);
        for _ in 0..3 {
            inside += span.in_scope(|| pause(5));
            outside += pause(5);
        }
        drop(info_span!("never_entered", stagelog.flops = 1));
        (inside, start.elapsed().as_nanos() as u64 - outside)
    };
    both_fronts(config(), program, |run, (least, most)| {
        assert_eq!(run.calls(false), ["poll=1"]);
        assert_eq!(run.main("poll").self_flops, 7.0);
        assert_between(run.main("poll").nanos, least, most);
    });
}

#[test]
fn a_region_that_outlives_its_parent_goes_on_outside_it() {
    let program = |_: &Recorder| {
        let start = Instant::now();
        let outer = info_span!("outer", stagelog.stage = true).entered();
        let inner = info_span!("inner").entered();
        let both = pause(10);
        drop(outer);
        let alone = pause(10);
        info_span!("leaf").in_scope(|| ());
        drop(inner);
        (both, alone, start.elapsed().as_nanos() as u64)
    };
    both_fronts(config(), program, |run, (both, alone, all)| {
        assert_eq!(run.calls(false), ["inner/leaf=1", "outer/inner=1", "outer=1"]);
        assert_between(run.main("outer").nanos, both, all - alone);
        assert_between(run.main("inner").nanos, alone, all - both);
    });
}

#[test]
fn replacing_a_guard_is_not_recursion() {
    let program = |_: &Recorder| {
        let mut _guard = None;
        for _ in 0..500 {
            _guard = Some(info_span!("step").entered());
        }
    };
    both_fronts(config(), program, |run, ()| assert_eq!(run.calls(false), ["step=500"]));
}

#[test]
fn names_and_kinds_come_from_fields_and_settings() {
    let program = |_: &Recorder| {
        for level in 0..2 {
            info_span!("grid", stagelog.name = %format_args!("level {level}")).in_scope(|| ());
        }
        let late = info_span!("late", stagelog.name = Empty, stagelog.stage = Empty);
        late.record("stagelog.name", "named later").record("stagelog.stage", true).in_scope(|| ());
        info_span!("plain", stagelog.stage = false, stagelog.name = "").in_scope(|| ());
        info_span!("receive", stagelog.wait = "peer").in_scope(|| ());
        info_span!("chosen").in_scope(|| ());
        info_span!("long", stagelog.name = "é".repeat(200)).in_scope(|| ());
    };
    both_fronts(
        Config { stages: vec!["chosen".into(), "level 1".into()], ..config() },
        program,
        |run, ()| {
            let regions: Vec<_> =
                run.totals.regions[1..].iter().map(|r| (r.name.as_str(), r.kind())).collect();
            let cut = "é".repeat(128);
            let expected = [
                ("level 0", Kind::Event),
                ("level 1", Kind::Stage),
                ("named later", Kind::Stage),
                ("plain", Kind::Event),
                ("receive", Kind::WaitPeer),
                ("chosen", Kind::Stage),
                (cut.as_str(), Kind::Event),
            ];
            assert_eq!(regions, expected);
        },
    );
}

#[test]
fn work_in_fields_counts_once_whenever_it_is_recorded() {
    let program = |_: &Recorder| {
        info_span!("typed", stagelog.flops = 2e3, stagelog.bytes = 5u128).in_scope(|| ());
        info_span!("negative", stagelog.flops = -4, stagelog.bytes = f64::NAN).in_scope(|| ());
        let span = info_span!("recorded", stagelog.flops = Empty, stagelog.bytes = Empty);
        span.in_scope(|| {
            let _inner = info_span!("inner").entered();
            span.record("stagelog.flops", 10).record("stagelog.flops", 15);
        });
        span.record("stagelog.bytes", 64);
        info_span!("huge").in_scope(|| (0..4).for_each(|_| flops(1 << 63)));
        flops(3);
    };
    both_fronts(config(), program, |run, ()| {
        let work = |path| (run.main(path).self_flops, run.main(path).self_bytes);
        assert_eq!(work("typed"), (2000.0, 5.0));
        assert_eq!(work("negative"), (0.0, 0.0));
        assert_eq!(work("recorded"), (15.0, 64.0));
        assert_eq!(work("recorded/inner"), (0.0, 0.0));
        assert_eq!(work("huge").0, 2f64.powi(65));
        assert_eq!(work("").0, 3.0);
    });
}

#[test]
fn a_snapshot_counts_open_regions_and_the_latest_values() {
    let program = |recorder: &Recorder| {
        let _stage = info_span!("stage", stagelog.stage = true).entered();
        let _event = info_span!("event").entered();
        value("residual", 1.0);
        value("residual", 0.5);
        assert_eq!(Span::current().metadata().unwrap().name(), "event");
        (pause(10), recorder.totals())
    };
    both_fronts(config(), program, |run, (paused, early)| {
        assert_eq!(early.open.iter().map(|open| open.region).collect::<Vec<_>>(), [1, 2]);
        assert_between(early.open[1].nanos, paused, early.wall_nanos);
        assert_between(early.rows[2].nanos, paused, run.main("stage/event").nanos);
        assert_eq!(early.last_end_unix_nanos, 0);
        assert!(run.totals.last_end_unix_nanos >= early.unix_nanos && run.totals.open.is_empty());
        assert_eq!((early.values[0].name.as_str(), early.values[0].value), ("residual", 0.5));
    });
}

#[test]
fn a_field_whose_formatting_makes_spans_is_harmless() {
    struct Chatty;
    impl std::fmt::Display for Chatty {
        fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            flops(1);
            formatter.write_str("chatty")
        }
    }
    let program = |_: &Recorder| info_span!("span", stagelog.name = %Chatty).in_scope(|| ());
    both_fronts(config(), program, |run, ()| {
        assert_eq!((run.calls(false), run.main("").self_flops), (vec!["chatty=1".into()], 1.0));
    });
}

#[test]
fn the_level_is_the_layers_alone() {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    struct Other;
    impl<S: tracing::Subscriber> Layer<S> for Other {
        fn on_enter(&self, _: &tracing::Id, _: Context<'_, S>) {
            SEEN.fetch_add(1, Relaxed);
        }
    }
    let program = || debug_span!("fine").in_scope(|| info_span!("coarse").in_scope(|| ()));
    both_fronts(config(), |_| program(), |run, ()| assert_eq!(run.calls(false), ["coarse=1"]));
    let debug = Config { level: LevelFilter::DEBUG, ..config() };
    both_fronts(
        debug,
        |_| program(),
        |run, ()| assert_eq!(run.calls(false), ["fine/coarse=1", "fine=1"]),
    );

    let recorder = Recorder::start(config());
    let layers = tracing_subscriber::registry().with(recorder.layer()).with(Other);
    tracing::subscriber::with_default(layers, program);
    assert_eq!((SEEN.load(Relaxed), recorder.finish().0.rows.len()), (2, 2));

    let alone = tracing_subscriber::registry().with(Recorder::start(config()).layer());
    assert_eq!(tracing::Subscriber::max_level_hint(&alone), Some(LevelFilter::INFO));
}

#[test]
fn names_without_spans_share_the_tree() {
    let program = |recorder: &Recorder| {
        let (stage, event) =
            (recorder.name("stage", Kind::Stage), recorder.name("event", Kind::Io));
        recorder.begin(stage);
        info_span!("span").in_scope(|| {
            recorder.begin(event);
            assert!(recorder.end(event) && !recorder.end(event));
        });
        assert!(recorder.end(stage));
    };
    both_fronts(config(), program, |run, ()| {
        assert_eq!(run.calls(false), ["stage/span/event=1", "stage/span=1", "stage=1"]);
        assert_eq!(run.traces[0].spans.len(), 3);
    });
}
