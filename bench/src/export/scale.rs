//! Made-up ranks against a real Prometheus with the shipped settings and rules.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use stagelog::export::push::{Memory, Pusher};
use stagelog::options::default_interval;
use stagelog::run::Run;
use stagelog_tests::dashboards::{Dashboard, names, now};
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::simulated::settings;
use stagelog_tests::stored::StoredRank;

use super::{Live, REGIONS, cpu_time_of, runtime};
use crate::rig::{Rig, megabytes, process_cpu_time, verdict};

const HOUR: Duration = Duration::from_secs(3600);
/// Further ranks repeat the figures of these, which costs a server the same.
const DISTINCT: u32 = 16;

/// Series, bytes and the server's CPU time by the width of a run, from a few of its ranks.
pub fn load(rig: &Rig) -> Result<()> {
    const SAMPLE: u32 = 16;
    const REPORTS: u32 = 20;
    println!("\nLive remote write of {REGIONS} regions and 14 counters");
    println!("ranks  interval  series a rank  series  KB a report  KB/s  Prometheus's cores");
    let (runtime, server) = (runtime()?, Prometheus::start());
    let _within = runtime.enter();
    for ranks in [4, 64, 256, 1024, 4096] {
        let (sample, start) = (SAMPLE.min(ranks), SystemTime::now() - HOUR / 2);
        // Gives the series of a rank, and the growth of a reading for each report.
        let measure = |url: &str, read: &dyn Fn() -> f64| -> Result<(usize, f64)> {
            let path = rig.scratch().join(format!("load-{ranks}"));
            let live = |at| Live::start(StoredRank::new(&path, at, ranks, REGIONS, start), url);
            let mut all = (0..sample).map(live).collect::<Result<Vec<_>>>()?;
            let mut round = |pause| {
                let series = all.iter_mut().map(Live::report).max().unwrap_or(0);
                runtime.block_on(async { tokio::time::sleep(Duration::from_millis(pause)).await });
                series
            };
            // The first report makes the series.
            round(2000);
            let before = read();
            let series = (1..=REPORTS).map(|at| round(if at < REPORTS { 400 } else { 1000 })).max();
            Ok((series.unwrap_or(0), (read() - before) / f64::from(sample * REPORTS)))
        };
        let (series, bytes) = measure(rig.url(), &|| rig.received_bytes() as f64)?;
        let (_, cpu) = measure(&server.url(), &|| cpu_time_of(server.pid()).as_secs_f64())?;
        let interval = default_interval(ranks).as_secs();
        let (each_second, all) = (f64::from(ranks) / interval as f64, series * ranks as usize);
        let (kilobytes, cores) = (bytes / 1e3, cpu * each_second);
        let rate = kilobytes * each_second;
        println!(
            "{ranks:5} {interval:7} s {series:14} {all:7} {kilobytes:12.1} {rate:5.0} {cores:19.2}"
        );
    }
    Ok(())
}

/// An hour of a wide run at its default interval: `push`, then every panel and rule.
pub fn scale(rig: &Rig, ranks: u32) -> Result<()> {
    println!("\nAn hour of {ranks} ranks with {REGIONS} regions");
    let (directory, start) = (rig.scratch().join("wide"), SystemTime::now() - HOUR);
    let reports = HOUR.as_secs() / default_interval(ranks).as_secs();
    let end = now();
    for first in 0..DISTINCT.min(ranks) {
        let mut model = StoredRank::new(&directory, first, ranks, REGIONS, start);
        let frames: Vec<_> = (0..reports).map(|_| model.step(false)).collect();
        for rank in (first..ranks).step_by(DISTINCT as usize) {
            model.write_twin(&directory, rank, &frames);
        }
    }
    let (run, server) = (Run::open(&directory)?, Prometheus::shipped(None));
    let before = rig.received_bytes();
    push(rig, &run, "to a server that drops it", "STAGELOG_REMOTE_WRITE", rig.url())?;
    println!("  {:.0} MB sent", (rig.received_bytes() - before) as f64 / 1e6);
    let before = rig.received_bytes();
    push(rig, &run, "of the traces", "OTEL_EXPORTER_OTLP_ENDPOINT", rig.url())?;
    println!("  {:.0} MB sent", (rig.received_bytes() - before) as f64 / 1e6);
    push(rig, &run, "to Prometheus", "STAGELOG_REMOTE_WRITE", &server.url())?;
    println!("  peak memory of this process: {:.0} MB", megabytes(std::process::id(), "VmHWM")?);

    let series = &server.api("status/tsdb", &[])["headStats"]["numSeries"];
    let series = series.as_u64().unwrap_or(u64::MAX);
    println!("series: {series}; goal 150,000: {}", verdict(series < 150_000));
    time_panels(&server, end)?;
    let rules = &server.api("rules", &[])["groups"][0]["evaluationTime"];
    println!("all rules, once: {:.2} s", rules.as_f64().unwrap_or(f64::NAN));
    println!("Prometheus's peak memory: {:.0} MB", megabytes(server.pid(), "VmHWM")?);
    Ok(())
}

fn push(rig: &Rig, run: &Run, what: &str, setting: &str, url: &str) -> Result<()> {
    let pusher = Pusher::new(&settings(&[(setting, url)]), rig.scratch(), Memory::UntilDone)?;
    let (start, cpu) = (Instant::now(), process_cpu_time());
    let outcome = runtime()?.block_on(pusher.run(run, drop));
    ensure!(outcome.errors.is_empty(), "{:?}", outcome.errors);
    let (wall, cpu) = (start.elapsed(), process_cpu_time() - cpu);
    let count = outcome.samples + outcome.spans;
    println!("push {what}: {count} samples or spans in {wall:.1?}, with {cpu:.1?} of CPU");
    Ok(())
}

fn time_panels(server: &Prometheus, end: f64) -> Result<()> {
    let mut times = Vec::new();
    let clocks = || (Instant::now(), cpu_time_of(server.pid()));
    for name in names() {
        let mut note = |(wall, cpu): (Instant, Duration), title: &str| {
            times.push((wall.elapsed(), clocks().1 - cpu, format!("{name}: {title}")));
        };
        let before = clocks();
        let dashboard = Dashboard::open(server, &name, end - HOUR.as_secs_f64()..end, &[]);
        note(before, "its variables");
        for panel in dashboard.panels() {
            let (before, title) = (clocks(), panel["title"].as_str().unwrap_or_default());
            ensure!(dashboard.answers(panel).iter().all(|all| !all.is_empty()), "{title} is empty");
            note(before, title);
        }
    }
    times.sort();
    println!(
        "the slowest of {} panels, queries one after another; the server's CPU time:",
        times.len()
    );
    for (wall, cpu, title) in times.iter().rev().take(8) {
        println!("  {:5.2} s {:5.2} s  {title}", wall.as_secs_f64(), cpu.as_secs_f64());
    }
    println!("goal 2 s: {}", verdict(times.iter().all(|time| time.0.as_secs() < 2)));
    Ok(())
}
