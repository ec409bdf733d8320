//! Made-up runs of any width: 200 regions, 14 counters, and full samples of laps.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use stagelog::identity::Identity;
use stagelog::run::Writer;
use stagelog::snapshot::{
    CallTimes, Kind, LapEnd, LapPart, LapSample, LapSeries, Meter, Region, Row, Snapshot, Span,
    Trace,
};

pub const REGIONS: u32 = 200;
const STAGES: u32 = 5;
/// The last region, in which ranks wait for each other.
const WAIT: u32 = REGIONS - 1;
const COUNTERS: usize = 14;
const LAPS: u64 = 1024;
const LAP_REGIONS: u32 = 10;
/// The snapshots before the last, which stand in the history.
pub const HISTORY: u64 = 3;
const INTERVAL: Duration = Duration::from_secs(50);
const LATE_RANK: u32 = 2;
const LATE_REGION: u32 = 7;

fn parent(region: u32) -> u32 {
    region.saturating_sub(1) / STAGES
}

/// Both series are full, as in a program with many stages and many reductions.
fn laps(rank: u32, end: LapEnd, random: &mut Rng) -> LapSeries {
    let mut sample = LapSample::default();
    for number in 1..=LAPS {
        let extra = if rank == LATE_RANK { 0.03 } else { 0.0 };
        let work = 0.15 + 0.01 * random.f32() + extra;
        sample.numbers.push(number);
        sample.lengths.push(0.195);
        sample.works.push(work);
        sample.waits_before.push(0.195 - work);
        sample.marks.push(number as u32);
        sample.part_counts.push(LAP_REGIONS as u8);
        for part in 0..LAP_REGIONS {
            let region = if part == 0 { LATE_REGION } else { 10 * part + (number % 10) as u32 };
            let seconds = (work - extra) / LAP_REGIONS as f32 + if part == 0 { extra } else { 0.0 };
            sample.parts.extend(LapPart::new(region, (seconds / work).into()).to_bytes());
        }
    }
    let nanos = |times: &[f32]| (f64::from(times.iter().sum::<f32>()) * 1e9) as u64;
    let (work_nanos, wait_nanos) = (nanos(&sample.works), nanos(&sample.waits_before));
    LapSeries {
        end: end.into(),
        laps: LAPS + 1,
        work_nanos,
        wait_nanos,
        sample: Some(sample),
        ..LapSeries::default()
    }
}

/// The totals after `ticks` intervals, with figures that differ from rank to rank as real ones do.
pub fn snapshot(rank: u32, ticks: u64) -> Snapshot {
    let mut random = Rng::with_seed(rank.into());
    let region = |index: u32| {
        let kind = match index {
            ..=STAGES => Kind::Stage,
            WAIT => Kind::WaitAll,
            _ => Kind::Event,
        };
        Region { parent: parent(index), name: format!("some_function_{index}"), kind: kind.into() }
    };
    let mut row = |region: u32| {
        let late = if rank == LATE_RANK { LATE_REGION } else { WAIT };
        let seconds =
            (0.2 + 0.02 * random.f64() + if region == late { 8.0 } else { 0.0 }) * ticks as f64;
        Row {
            region,
            calls: 256 * ticks,
            nanos: (seconds * 1e9) as u64,
            self_nanos: (seconds * 1e9) as u64,
            self_flops: 1e9 * ticks as f64,
            counters: (0..COUNTERS).map(|_| (seconds * 1e9 * random.f64()).round()).collect(),
            joules: Some(seconds * 3.0),
            call_times: Some(CallTimes {
                median: 1e-3,
                p95: 2e-3,
                slowest: random.f32(),
                slowest_at: 1.0,
            }),
            ..Row::default()
        }
    };
    let mut rows: Vec<Row> = (0..REGIONS).map(&mut row).collect();
    for region in (1..REGIONS).rev() {
        let inner = rows[region as usize].clone();
        let outer = &mut rows[parent(region) as usize];
        outer.nanos += inner.nanos;
        outer.joules = outer.joules.zip(inner.joules).map(|(a, b)| a + b);
        outer.counters.iter_mut().zip(inner.counters).for_each(|(sum, count)| *sum += count);
    }
    let wall_nanos = rows[0].nanos;
    Snapshot {
        unix_nanos: 1_700_000_000_000_000_000 + wall_nanos,
        wall_nanos,
        regions: (0..REGIONS).map(region).collect(),
        rows,
        counter_names: (0..COUNTERS).map(|counter| format!("counter-{counter}")).collect(),
        meters: vec![Meter {
            name: "package-0".into(),
            advance: 1e4 * ticks as f64,
            ..Meter::default()
        }],
        laps: [LapEnd::Wait, LapEnd::Stage].map(|end| laps(rank, end, &mut random)).into(),
        ..Snapshot::default()
    }
}

pub fn trace(call: u64, spans: u64) -> Trace {
    let start = 1_700_000_000_000_000_000 + call * 1_000_000_000;
    let span = |index: u64| Span {
        region: 1 + index as u32 % WAIT,
        start_unix_nanos: start + index * 1000,
        nanos: if index == 0 { spans * 1000 } else { 900 },
        ..Span::default()
    };
    Trace { shared: true, call, spans: (0..spans).map(span).collect() }
}

pub fn writer(directory: &Path, rank: u32, ranks: u32) -> Writer {
    let (run, host) = (format!("wide-{ranks}"), format!("node{:03}", rank / 64));
    Writer::new(
        directory.into(),
        Identity { run, rank, ranks, host, ..Identity::default() },
        INTERVAL,
    )
}

pub fn store(directory: &Path, ranks: u32) -> Result<()> {
    std::fs::create_dir_all(directory)?;
    for rank in 0..ranks {
        let mut writer = writer(directory, rank, ranks);
        for ticks in 1..=HISTORY + 1 {
            let traces = [trace(ticks, 50)];
            writer.write(&snapshot(rank, ticks), &traces, Vec::new(), ticks > HISTORY)?;
        }
    }
    Ok(())
}
