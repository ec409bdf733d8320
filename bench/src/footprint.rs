//! What leaving stagelog on costs a whole process: its start, its memory, and short stages.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::info_span;

use crate::foreign;
use crate::rig::{Rig, peak_megabytes, process_cpu_time, quantile, thread_cpu_time, verdict};

const STAGE: Duration = Duration::from_micros(20);
/// Long enough for a snapshot at the default interval.
const STEPPING: Duration = Duration::from_secs(12);

/// A child process that prints one figure.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Probe {
    Start,
    Memory,
    MemoryWithout,
    Steps,
    StepsWithout,
}

pub fn run(rig: &Rig) -> Result<()> {
    let figure = |probe| -> Result<f64> {
        Ok(foreign::output(&mut rig.again("probe", probe)?)?.trim().parse()?)
    };
    println!("\nA process with a run directory, remote write and OTLP");
    // The kernel takes long over its first perf event, and then stays ready for a second.
    figure(Probe::Start)?;
    let starts = (0..21).map(|_| figure(Probe::Start)).collect::<Result<Vec<_>>>()?;
    let (median, slowest) = (quantile(&starts, 0.5), quantile(&starts, 1.0));
    println!(
        "init(): {median:.2} ms, at most {slowest:.2} ms in 21 starts; goal 10: {}",
        verdict(median < 10.0)
    );

    let added = figure(Probe::Memory)? - figure(Probe::MemoryWithout)?;
    println!(
        "peak memory with 200 regions and full traces: +{added:.1} MB; goal 16: {}",
        verdict(added < 16.0)
    );

    let percent = figure(Probe::Steps)? - figure(Probe::StepsWithout)?;
    println!(
        "a program of 20 µs stages: +{percent:.2}% CPU time; goal 1: {}",
        verdict(percent < 1.0)
    );
    Ok(())
}

pub fn probe(probe: Probe) -> Result<()> {
    let start = Instant::now();
    let wanted = !matches!(probe, Probe::MemoryWithout | Probe::StepsWithout);
    let log = wanted.then(stagelog::init).transpose()?;
    let figure = match probe {
        Probe::Start => start.elapsed().as_secs_f64() * 1e3,
        Probe::Memory | Probe::MemoryWithout => {
            fill_regions();
            drop(log);
            peak_megabytes()?
        }
        Probe::Steps | Probe::StepsWithout => overhead_of_steps(),
    };
    println!("{figure}");
    Ok(())
}

fn fill_regions() {
    for step in 0..3000 {
        for stage in ["flow", "transport"] {
            let _stage =
                info_span!("stage", stagelog.stage = true, stagelog.name = stage, step).entered();
            (0..600)
                .for_each(|call| drop(info_span!("event", stagelog.name = call % 100).entered()));
        }
    }
}

/// Time between the stages' work, and other threads' CPU time, as a percentage of that work.
fn overhead_of_steps() -> f64 {
    let others = || process_cpu_time().saturating_sub(thread_cpu_time());
    let (start, others_before) = (Instant::now(), others());
    let (mut worked, mut between, mut last_end) = (Duration::ZERO, Duration::ZERO, start);
    let mut work = || {
        let begin = Instant::now();
        between += begin - last_end;
        while black_box(begin.elapsed()) < STAGE {}
        last_end = Instant::now();
        worked += last_end - begin;
        last_end - start < STEPPING
    };
    for step in 0u64.. {
        info_span!("flow", stagelog.stage = true, step).in_scope(&mut work);
        if !info_span!("transport", stagelog.stage = true, step).in_scope(&mut work) {
            break;
        }
    }
    (between + others().saturating_sub(others_before)).as_secs_f64() / worked.as_secs_f64() * 100.0
}
