//! One rank: what its backends add to it, and what a week does to it.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use stagelog::options::default_interval;
use stagelog::run::rank_file_name;
use stagelog_tests::mock::{Answer, Mock};
use stagelog_tests::stored::StoredRank;
use stagelog_tests::{free_ports, get};
use tracing::info_span;

use super::{Live, REGIONS, runtime};
use crate::rig::{Rig, megabytes, peak_megabytes, process_cpu_time, thread_cpu_time, verdict};

const REMOTE_WRITE: &str = "STAGELOG_REMOTE_WRITE";
const OTLP: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const REPORTS: u32 = 20;
const INTERVAL: Duration = Duration::from_millis(250);

/// A child process that prints its peak memory, and the CPU time of its other threads.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Probe {
    Without,
    With,
}

pub fn cost(rig: &Rig) -> Result<()> {
    let port = free_ports(1);
    let figures = |probe, settings: &[(&str, &str)]| -> Result<[f64; 2]> {
        let mut command = rig.again("export-probe", probe)?;
        command.env("STAGELOG_INTERVAL", format!("{}ms", INTERVAL.as_millis()));
        command.env_remove(REMOTE_WRITE).env_remove(OTLP).envs(settings.iter().copied());
        let mut child = command.stdout(std::process::Stdio::piped()).spawn()?;
        while child.try_wait()?.is_none() {
            get(port, "/metrics");
            std::thread::sleep(INTERVAL);
        }
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "the probe failed");
        Ok(serde_json::from_slice(&output.stdout)?)
    };
    println!("\nA rank with 500 regions and full traces, over {REPORTS} reports");
    let [bare, _] = figures(Probe::Without, &[])?;
    const GRPC_OK: [(&str, &str); 2] = [("content-type", "application/grpc"), ("grpc-status", "0")];
    let grpc = Mock::start(|_| Answer::Reply(200, &GRPC_OK, vec![0; 5]));
    let (remote_write, otlp) = ((REMOTE_WRITE, rig.url()), (OTLP, rig.url()));
    let (gateway, listen) =
        (("STAGELOG_PUSHGATEWAY", rig.url()), ("STAGELOG_LISTEN", &*port.to_string()));
    let protocol = |name| ("OTEL_EXPORTER_OTLP_PROTOCOL", name);
    for (name, settings) in [
        ("the run directory alone", &[][..]),
        ("with remote write", &[remote_write]),
        ("with a Pushgateway", &[gateway]),
        ("with scrapes", &[listen]),
        ("with OTLP, HTTP and protobuf", &[otlp]),
        ("with OTLP, HTTP and JSON", &[otlp, protocol("http/json")]),
        ("with OTLP, gRPC", &[(OTLP, &grpc.url()), protocol("grpc")]),
        ("with all four", &[remote_write, gateway, listen, otlp]),
    ] {
        let [peak, seconds] = figures(Probe::With, settings)?;
        let (added, each) = (peak - bare, seconds / f64::from(REPORTS));
        let percent = each / default_interval(1).as_secs_f64() * 100.0;
        println!(
            "{name:35} +{added:4.1} MB, {:4.1} ms of CPU a report, {percent:.2}% of a core; \
             goals 16 and 1: {}",
            each * 1e3,
            verdict(added < 16.0 && percent < 1.0)
        );
    }
    Ok(())
}

pub fn probe(probe: Probe) -> Result<()> {
    let log = (probe != Probe::Without).then(stagelog::init).transpose()?;
    let start = Instant::now();
    while start.elapsed() < INTERVAL * REPORTS {
        for stage in ["flow", "transport"] {
            let _stage = info_span!("", stagelog.stage = true, stagelog.name = stage).entered();
            for event in 0..500 {
                info_span!("", stagelog.name = event % 250).in_scope(|| stagelog::flops(100));
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let others = process_cpu_time().saturating_sub(thread_cpu_time());
    drop(log);
    println!("[{}, {}]", peak_megabytes()?, others.as_secs_f64());
    Ok(())
}

/// It must come first in its process, or memory that others freed would hide a leak.
pub fn week(rig: &Rig) -> Result<()> {
    println!("\nA simulated week of one rank of 1,024, with {REGIONS} regions and remote write");
    let (directory, runtime) = (rig.scratch().join("week"), runtime()?);
    let _within = runtime.enter();
    let rank = StoredRank::new(&directory, 1, 1024, REGIONS, SystemTime::now());
    let mut live = Live::start(rank, rig.url())?;
    let (mut memory, mut largest) = (Vec::new(), 0);
    for _ in 0..7 {
        for report in 0..24 * 3600 / default_interval(1024).as_secs() {
            live.report();
            if report % 2 == 0 {
                runtime.block_on(async { tokio::time::sleep(Duration::from_millis(2)).await });
            }
            // Every write would be 50 GB in all, and would change no size.
            if report % 20 == 0 {
                live.rank.write();
                largest = largest.max(directory.join(rank_file_name(1)).metadata()?.len());
            }
        }
        memory.push(megabytes(std::process::id(), "VmRSS")?);
    }
    println!("sent: {:.0} MB", rig.received_bytes() as f64 / 1e6);
    let growth = memory[6] - memory[0];
    println!("the process's MB after each day: {memory:.1?}; flat: {}", verdict(growth < 1.0));
    println!(
        "largest file: {:.2} MB; goal 2: {}",
        largest as f64 / 1e6,
        verdict(largest < 2_000_000)
    );
    Ok(())
}
