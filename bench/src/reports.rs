//! Times `stagelog report` on wide runs, and one rank's writes once its file is full.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use stagelog::identity::Identity;
use stagelog::run::{Writer, rank_file_name};
use stagelog_layer::snapshot::{Meter, Region, Row, Snapshot, Span, Trace};

const REGIONS: u32 = 200;
const COUNTERS: usize = 14;

fn snapshot(rank: u32) -> Snapshot {
    let region = |index: u32| Region {
        parent: index.saturating_sub(1) / 5,
        name: format!("some_function_{index}"),
        kind: i32::from(index <= 5),
    };
    let row = |region: u32| Row {
        region,
        calls: 1000,
        nanos: 200_000_000_000 / u64::from(region + 1),
        self_nanos: 1_000_000_000 + u64::from(rank),
        self_flops: 1e9,
        counters: vec![1e12 / f64::from(region + 1).powi(2); COUNTERS],
        joules: Some(100.0 / f64::from(region + 1).powi(2)),
        ..Row::default()
    };
    Snapshot {
        unix_nanos: 1_800_000_000_000_000_000,
        wall_nanos: 200_000_000_000,
        regions: (0..REGIONS).map(region).collect(),
        rows: (0..REGIONS).map(row).collect(),
        counter_names: (0..COUNTERS).map(|counter| format!("counter-{counter}")).collect(),
        meters: vec![Meter { name: "package-0".into(), advance: 6400.0, ..Meter::default() }],
        ..Snapshot::default()
    }
}

fn writer(directory: &Path, rank: u32, ranks: u32) -> Writer {
    let identity = Identity { rank, ranks, host: format!("n{}", rank % 64), ..Identity::default() };
    Writer::new(directory.into(), identity, Duration::from_secs(10))
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn time_report(ranks: u32) -> Result<(), Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    for rank in 0..ranks {
        writer(directory.path(), rank, ranks).write(&snapshot(rank), &[], Vec::new(), true)?;
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_stagelog"));
    command.arg("report").arg(directory.path()).stdout(Stdio::null());
    let mut times = Vec::new();
    for _ in 0..5 {
        let start = Instant::now();
        assert!(command.status()?.success());
        times.push(start.elapsed());
    }
    println!("report, {ranks} ranks of {REGIONS} regions: {:.1?}", median(times));
    Ok(())
}

fn time_writes() -> Result<(), Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    let (mut writer, snapshot) = (writer(directory.path(), 0, 1), snapshot(0));
    let spans = vec![Span { region: 1, start_unix_nanos: 1, nanos: 1, ..Span::default() }; 512];
    let mut times = Vec::new();
    for call in 1..=1000 {
        let traces = [Trace { shared: true, call, spans: spans.clone() }];
        let start = Instant::now();
        writer.write(&snapshot, &traces, Vec::new(), false)?;
        times.push(start.elapsed());
    }
    let bytes = directory.path().join(rank_file_name(0)).metadata()?.len();
    println!("write, a full file of {bytes} bytes: {:.1?}", median(times));
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    [4, 410, 4096].into_iter().try_for_each(time_report)?;
    time_writes()
}
