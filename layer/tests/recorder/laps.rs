//! Laps, call times and placement.

use stagelog_layer::snapshot::{LapEnd, LapPart};
use stagelog_layer::{KEPT_LAPS, Recorder, luck};
use tracing::info_span;

use crate::support::{both_fronts, config, on_threads, pause};

#[test]
fn laps_end_at_waits_and_at_outermost_stages() {
    let program = |_: &Recorder| {
        let step = |_| {
            let _step = info_span!("step", stagelog.stage = true).entered();
            let work = info_span!("inner", stagelog.stage = true).in_scope(|| pause(6));
            info_span!("halo", stagelog.wait = "peer")
                .in_scope(|| info_span!("unpack").in_scope(|| pause(3)));
            (0..2).for_each(|_| info_span!("sum", stagelog.wait = "all").in_scope(|| ()));
            on_threads(1, |_| info_span!("sum", stagelog.wait = "all").in_scope(|| ()));
            work as f32 / 1e9
        };
        (0..3).map(step).collect::<Vec<_>>()
    };
    both_fronts(config(), program, |run, works| {
        let [waits, stages] = &run.totals.laps[..] else { panic!() };
        assert_eq!(
            (waits.end(), waits.laps, stages.end(), stages.laps),
            (LapEnd::Wait, 6, LapEnd::Stage, 3)
        );
        let all_waits = run.main("step/halo").nanos + run.main("step/sum").nanos;
        assert!(
            (stages.wait_nanos + stages.first_wait_nanos).abs_diff(all_waits) < all_waits / 100
        );
        let sample = waits.sample.as_ref().unwrap();
        assert_eq!(sample.numbers, [1, 2, 3, 4, 5]);
        assert!(
            sample.works[1] >= works[1] * 0.99 && sample.lengths[1] >= sample.works[1] + 0.0029
        );
        let parts = sample
            .parts
            .as_chunks()
            .0
            .iter()
            .skip(sample.part_counts[0].into())
            .take(sample.part_counts[1].into());
        let parts: Vec<_> = parts.map(|&bytes| LapPart::from_bytes(bytes)).collect();
        assert!((parts.iter().map(|part| part.share()).sum::<f32>() - 1.0).abs() < 1e-3);
        let inner = parts.iter().find(|part| run.path(part.region.into()) == "step/inner").unwrap();
        assert!(inner.share() * sample.works[1] >= works[1] * 0.99);
    });
}

#[test]
fn the_sample_is_bounded_holds_long_laps_and_stands_for_all() {
    let program = |_: &Recorder| {
        for lap in 0..30_000 {
            (lap == 20_000).then(|| pause(50));
            info_span!("sum", stagelog.wait = "all").in_scope(|| ());
        }
    };
    both_fronts(config(), program, |run, ()| {
        let series = &run.totals.laps[0];
        let sample = series.sample.as_ref().unwrap();
        assert!(sample.numbers.len() == KEPT_LAPS && sample.numbers.contains(&20_000));
        let laps =
            sample.numbers.iter().zip(sample.lengths.iter().map(|&length| f64::from(length)));
        assert!(
            laps.clone()
                .all(|(&number, length)| length / luck(number) >= series.threshold_seconds * 0.999)
        );
        let estimate: f64 = laps.map(|(_, length)| length.max(series.threshold_seconds)).sum();
        assert!(
            (estimate * 1e9 / (series.work_nanos + series.wait_nanos) as f64 - 1.0).abs() < 0.15
        );
    });
}

#[test]
fn call_times_give_the_median_and_the_slowest_call() {
    let program = |_: &Recorder| {
        let before = pause(10);
        let mut calls: Vec<u64> =
            [3, 3, 40, 3, 1].map(|ms| info_span!("call").in_scope(|| pause(ms))).into();
        on_threads(2, |index| _ = info_span!("task").in_scope(|| pause(5 + 20 * index as u64)));
        calls.sort();
        (before as f32 / 1e9, calls[2] as f32 / 1e9, calls[4] as f32 / 1e9)
    };
    both_fronts(config(), program, |run, (before, median, slowest)| {
        let times = run.main("call").call_times.unwrap();
        assert!(times.median > median * 0.95 && times.median < times.slowest, "{times:?}");
        assert!(times.slowest >= slowest * 0.99 && times.p95 > slowest * 0.95, "{times:?}");
        assert!(
            times.slowest_at > before
                && times.slowest_at + times.slowest < run.totals.wall_nanos as f32 / 1e9
        );
        let task = run.workers("task");
        assert!(task.busiest_thread_nanos >= 24_900_000 && (1..=2).contains(&task.threads));
        let placement = run.totals.placement.as_ref().unwrap();
        assert!(placement.cpus.len() >= std::thread::available_parallelism().unwrap().get());
    });
}
