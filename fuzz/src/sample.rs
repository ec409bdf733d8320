//! A small run that has something in every part of the format.

use std::time::Duration;

use stagelog::health::Health;
use stagelog::identity::Identity;
use stagelog::metrics::Ledger;
use stagelog::run::{Run, Writer, rank_file_name};
use stagelog::snapshot::{Meter, Open, Quantity, Row, Site, Snapshot};

use crate::Case;

const RELEASED_RUN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../cli/tests/runs/format-1");
const RANKS: u32 = 3;
const INTERVAL: Duration = Duration::from_millis(100);
/// Few, so that most damage falls on the totals.
const SERIES: usize = 64;

/// Three ranks on two hosts, made from a real run. The last has not finished.
pub fn sample() -> Case {
    let run = Run::open(RELEASED_RUN).unwrap();
    Case::of((0..RANKS).map(|rank| file(&run, rank)))
}

fn file(run: &Run, rank: u32) -> Vec<u8> {
    let details = run.details(rank % 2).unwrap();
    let mut totals = details.rank.totals.clone();
    for laps in &mut totals.laps {
        laps.sample = run.lap_sample(rank % 2, laps.end()).ok();
    }
    let (folder, host) = (tempfile::tempdir().unwrap(), format!("node{}", rank / 2));
    let identity = Identity { rank, ranks: RANKS, host, ..details.rank.header.identity.clone() };
    let mut writer = Writer::new(folder.path().into(), identity, INTERVAL);
    let (mut ledger, health) = (Ledger::new(RANKS, INTERVAL, SERIES), Health::new(true));
    health.failed("OTLP", "no answer", 7);
    let earlier = details.history().skip(2).take(2).map(|point| (point, &[][..], false));
    let last = (totals, &details.traces[..2], rank + 1 < RANKS);
    for (snapshot, traces, finished) in earlier.chain([last]) {
        let snapshot = enriched(snapshot);
        writer.add_frame(&ledger.frame(&snapshot, &health, finished));
        writer.write(&snapshot, traces, health.troubles(), finished).unwrap();
    }
    std::fs::read(folder.path().join(rank_file_name(rank))).unwrap()
}

/// Adds what the real run lacked: meters, threads, call sites and open regions.
fn enriched(mut snapshot: Snapshot) -> Snapshot {
    let on_workers = |row: &Row| Row {
        workers: true,
        threads: 2,
        busiest_thread_nanos: row.nanos / 2,
        ..row.clone()
    };
    let workers: Vec<_> = snapshot.rows.iter().take(3).map(on_workers).collect();
    for row in &mut snapshot.rows {
        let seconds = row.nanos as f64 / 1e9;
        (row.joules, row.memory_bytes) = (Some(50.0 * seconds), Some(1e9 * seconds));
        row.shared_seconds = Some(seconds / 2.0);
    }
    snapshot.rows.extend(workers);
    let meter = |name: &str, quantity: Quantity, rate: f64| Meter {
        name: name.into(),
        quantity: quantity.into(),
        advance: rate * snapshot.wall_nanos as f64 / 1e9,
        first: Some(1000.0),
        range: Some(1e12),
        incomplete: String::new(),
    };
    snapshot.meters =
        vec![meter("package-0", Quantity::Joules, 100.0), meter("imc", Quantity::MemoryBytes, 2e9)];
    let (symbol, nanos) = ("solve+0x10".into(), 1_000_000);
    let site =
        Site { region: 3, symbol, calls: 9, nanos, messages: 9, bytes: 72, untimed_calls: 1 };
    snapshot.sites = vec![site];
    snapshot.open = vec![Open { region: 1, nanos }];
    snapshot.unmatched_stages = vec!["flwo".into()];
    snapshot
}
