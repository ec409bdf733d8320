use std::collections::BTreeMap;

use stagelog_layer::snapshot::{Kind, Open, Region, Row, Value};

use super::*;
use crate::metrics::catalogue::Metric;

const SECOND: u64 = 1_000_000_000;

/// A program whose stages lie under the root, and whose events lie under those.
struct Program {
    snapshot: Snapshot,
    ledger: Ledger,
}

impl Program {
    fn new(ranks: u32) -> Self {
        let counter_names = ["a", "b", "c", "d", "e", "f"].map(String::from).into();
        let snapshot = Snapshot { unix_nanos: 1000 * SECOND, counter_names, ..Snapshot::default() };
        let ledger = Ledger::new(ranks, Duration::from_secs(10), DEFAULT_SERIES);
        let mut program = Self { snapshot, ledger };
        program.region(0, "", Kind::Stage);
        program
    }

    fn region(&mut self, parent: u32, name: &str, kind: Kind) -> u32 {
        let region = self.snapshot.regions.len() as u32;
        self.snapshot.regions.push(Region { parent, name: name.into(), kind: kind.into() });
        self.snapshot.rows.push(Row { region, ..Row::default() });
        region
    }

    fn events(&mut self, stages: u32, events: u32) -> Vec<u32> {
        for stage in 1..=stages {
            self.region(0, &format!("stage{stage}"), Kind::Stage);
        }
        (0..events).map(|n| self.region(1 + n % stages, &format!("e{n}"), Kind::Event)).collect()
    }

    /// One call, with 3 flops and one of each counter.
    fn call(&mut self, mut region: u32, nanos: u64) {
        let row = &mut self.snapshot.rows[region as usize];
        row.calls += 1;
        row.self_nanos += nanos;
        row.self_flops += 3.0;
        self.snapshot.wall_nanos += nanos;
        self.snapshot.unix_nanos += nanos;
        loop {
            let row = &mut self.snapshot.rows[region as usize];
            row.nanos += nanos;
            row.counters.resize(6, 0.0);
            row.counters.iter_mut().for_each(|count| *count += 1.0);
            if region == 0 {
                return;
            }
            region = self.snapshot.regions[region as usize].parent;
        }
    }

    fn frame(&mut self, finished: bool) -> Frame {
        self.ledger.frame(&self.snapshot, &Health::default(), finished)
    }
}

/// Sums of a metric by the value of one label; "" stands for series without it.
fn by(frame: &Frame, metric: &Metric, label: &str) -> BTreeMap<String, f64> {
    let (mut sums, rank) = (BTreeMap::new(), RankLabels::of_run("", "", None));
    for (series, value) in frame.series.iter().zip(&frame.values) {
        if series.metric == metric {
            let key = series.labels(&rank).find(|&(name, _)| name == label).unwrap_or_default().1;
            *sums.entry(key.to_owned()).or_default() += value;
        }
    }
    sums
}

fn sum(frame: &Frame, metric: &Metric) -> f64 {
    by(frame, metric, "").values().sum()
}

fn assert_follows(earlier: &Frame, later: &Frame) {
    assert_eq!(later.previous_unix_millis, earlier.unix_millis);
    assert!(later.unix_millis > earlier.unix_millis);
    assert!(later.series.starts_with(&earlier.series));
    for ((series, was), is) in earlier.series.iter().zip(&earlier.values).zip(&later.values) {
        assert!(series.metric.kind == catalogue::Kind::Gauge || is >= was, "{series:?} fell");
    }
}

#[test]
fn a_small_run_of_hundreds_of_regions_is_whole_in_its_first_frame() {
    for (ranks, finished) in [(1, false), (8, false), (8, true)] {
        let mut program = Program::new(ranks);
        for event in program.events(4, 500) {
            program.call(event, 1000);
        }
        let frame = program.frame(finished);
        let flops = by(&frame, catalogue::FLOPS, "event");
        assert_eq!((flops.len(), flops["e499"]), (500, 3.0));
        assert_eq!(sum(&frame, catalogue::UNLISTED), 0.0);
    }
}

#[test]
fn a_wide_run_keeps_to_its_budget_and_has_room_on_the_second_day() {
    let mut program = Program::new(1024);
    let events = program.events(3, 197);
    let step = |_| {
        events.iter().for_each(|&event| program.call(event, u64::from(event) * SECOND / 20));
        program.frame(false)
    };
    let frame = (0..100).map(step).collect::<Vec<_>>().remove(99);
    assert!(program.snapshot.wall_nanos > 24 * 3600 * SECOND);
    let calls = by(&frame, catalogue::CALLS, "event");
    assert_eq!((calls["e196"], calls["e190"], calls.get("e0")), (100.0, 100.0, None));
    assert_eq!(by(&frame, catalogue::FLOPS, "event").keys().collect::<Vec<_>>(), ["other"]);
    assert_eq!(by(&frame, catalogue::FLOPS, "stage")["stage1"], 66.0 * 300.0);

    let late = program.region(1, "late", Kind::Event);
    program.call(events[0], SECOND);
    program.call(late, 1000);
    let frame = program.frame(false);
    assert_eq!(by(&frame, catalogue::CALLS, "event")["late"], 1.0);
    assert!(frame.series.len() * 1024 < 150_000);
}

#[test]
fn whatever_the_program_sums_are_right_nothing_falls_and_the_budget_holds() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let ranks = [1, 50, 300, 1024, 2048][seed as usize % 5];
        let mut program = Program::new(ranks);
        let (mut last, mut calls, mut stages) = (program.frame(false), 0.0, vec![0]);
        for step in 0..12 {
            for _ in 0..random.usize(..60) {
                let odd = ["", "other", "main", "(unnamed)"].get(random.usize(..30));
                let name = odd.map_or(format!("{step}-{}", random.u32(..)), |odd| odd.to_string());
                match random.u8(..8) {
                    0 if name != "main" => stages.push(program.region(0, &name, Kind::Stage)),
                    1 => program.snapshot.values.push(Value { name, value: 1.0 }),
                    _ => _ = program.region(stages[random.usize(..stages.len())], &name, Kind::Io),
                }
            }
            for _ in 0..200 {
                let region = random.u32(..program.snapshot.regions.len() as u32);
                program.call(region, random.u64(..10u64.pow(step)));
                calls += 1.0;
            }
            let frame = program.frame(step == 11);
            assert_follows(&last, &frame);
            assert_eq!(sum(&frame, catalogue::CALLS), calls);
            assert_eq!(sum(&frame, catalogue::FLOPS), 3.0 * calls);
            assert_eq!(by(&frame, catalogue::COUNTER, "counter")["f"], calls);
            let wall = program.snapshot.wall_nanos as f64 / 1e9;
            assert!((sum(&frame, catalogue::SELF_SECONDS) - wall).abs() <= wall * 1e-12);
            for metric in [catalogue::STAGE_SECONDS, catalogue::ACTIVITY_SECONDS] {
                assert!((sum(&frame, metric) - wall).abs() <= wall * 1e-12);
            }
            assert!(frame.series.len() * ranks as usize <= DEFAULT_SERIES, "seed {seed}");
            last = frame;
        }
    }
}

#[test]
fn estimates_that_move_between_rows_keep_their_sum() {
    let mut program = Program::new(1);
    program.events(1, 1);
    let mut last = program.frame(false);
    for (whole, part, sum_so_far) in
        [(10.0, 8.0, 10.0), (12.0, 3.0, 12.0), (11.0, 3.0, 12.0), (30.0, 20.0, 30.0)]
    {
        program.snapshot.rows[1].joules = Some(whole);
        program.snapshot.rows[2].joules = Some(part);
        let frame = program.frame(false);
        assert_follows(&last, &frame);
        assert!((sum(&frame, catalogue::ENERGY) - sum_so_far).abs() < 1e-9);
        last = frame;
    }
    assert_eq!(by(&last, catalogue::ENERGY, "event")["e0"], 20.0);
}

#[test]
fn what_was_not_measured_is_absent_and_an_empty_name_is_not_the_stage() {
    let mut program = Program::new(1);
    let unnamed = program.region(0, "", Kind::Event);
    program.call(unnamed, 5);
    program.snapshot.rows.iter_mut().for_each(|row| row.counters = vec![f64::NAN, 0.0]);
    let frame = program.frame(true);
    assert_eq!(by(&frame, catalogue::COUNTER, "counter"), [("b".to_owned(), 0.0)].into());
    assert!(by(&frame, catalogue::ENERGY, "").is_empty());
    assert!(by(&frame, catalogue::BYTES, "").is_empty());
    let calls = by(&frame, catalogue::CALLS, "event");
    assert_eq!((calls[""], calls["(unnamed)"]), (0.0, 1.0));
}

#[test]
fn frames_rise_in_time_even_where_snapshots_do_not() {
    let mut program = Program::new(1);
    let (event, mut earlier) = (program.events(1, 1)[0], program.frame(false));
    assert!(earlier.previous_unix_millis < earlier.unix_millis);
    for (step, finished) in [(0, false), (1000, false), (-3600 * SECOND as i64, false), (0, true)] {
        program.call(event, 1);
        program.snapshot.unix_nanos = program.snapshot.unix_nanos.saturating_add_signed(step);
        let later = program.frame(finished);
        assert_follows(&std::mem::replace(&mut earlier, later), &earlier);
    }
}

#[test]
fn a_pause_sets_the_pace_only_once_it_is_over() {
    let mut program = Program::new(1);
    let event = program.events(1, 1)[0];
    let mut after = |seconds: u64, ended: bool| {
        program.call(event, seconds * SECOND);
        program.snapshot.open = vec![Open { region: event, nanos: 0 }];
        if ended {
            program.snapshot.last_end_unix_nanos = program.snapshot.unix_nanos;
        }
        let frame = program.frame(false);
        [catalogue::LONGEST_PAUSE, catalogue::REPEATING].map(|metric| sum(&frame, metric))
    };
    assert_eq!(after(10, true), [0.0, 0.0]);
    assert_eq!([after(10, false), after(10, false)], [[0.0, 1.0]; 2]);
    assert_eq!([after(10, true), after(99, false)], [[20.0, 1.0]; 2]);
}
