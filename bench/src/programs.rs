//! What `stagelog run` adds to whole programs: their calls times each one's cost, and its threads.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use stagelog::run::Run;
use stagelog::summary::{RegionKind, Spread, Summary};

use crate::foreign;
use crate::long_calls::{self, Costs};
use crate::rig::{Rig, quantile, verdict};

const PAIRS: usize = 5;
const MOST_PERCENT: f64 = 1.0;
/// Regions that average this have their counters read at every call.
const LONG_SECONDS: f64 = 1e-3;
/// Points along each side of its grid. Its kernels then take about 1, 5 and 15 ms.
const EX45_SIDES: [u32; 3] = [64, 112, 160];

/// The nanoseconds that the costliest call of each kind gains.
#[derive(Default)]
pub struct Gains {
    pub mpi: f64,
    pub io: f64,
    pub petsc: f64,
}

pub fn run(rig: &Rig, gains: &Gains) -> Result<()> {
    let readings = long_calls::costs(rig, "event")?;
    let input = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/programs/foreign/melt.lammps");
    let lammps = "lmp -var cells 20 -var steps 400 -log none -in".split(' ').chain([input]);
    whole(rig, gains, readings, "LAMMPS", &Vec::from_iter(lammps))?;

    let source = "/usr/share/petsc/3.18/share/petsc/examples/src/ksp/ksp/tutorials/ex45.c";
    let ex45 = foreign::build(rig, "mpicc", source, &["PETSc"])?;
    for side in EX45_SIDES {
        let mut options = format!("-da_grid_x {side} -da_grid_y {side} -da_grid_z {side}");
        if side < 100 {
            // It would converge in half a second.
            options += " -ksp_type cg -ksp_convergence_test skip -ksp_max_it 1000";
        }
        let words = [ex45.to_str().context("the path is no text")?].into_iter();
        let words = Vec::from_iter(words.chain(options.split(' ')));
        whole(rig, gains, readings, &format!("PETSc's ex45, {side} a side,"), &words)?;
    }
    Ok(())
}

/// Wall times vary by far more than 1%, so the verdict is on calls times their cost, plus the CPU
/// time of stagelog's threads.
fn whole(rig: &Rig, gains: &Gains, readings: Costs, title: &str, words: &[&str]) -> Result<()> {
    let launch = |profiled| -> Result<Command> {
        let mut command = foreign::command(rig, "mpiexec", profiled)?;
        command.args(["-n", "2"]).args(words).stdout(Stdio::null());
        for allowed in ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] {
            command.env(allowed, "1");
        }
        command.env("OMPI_MCA_rmaps_base_oversubscribe", "1").env("OMP_NUM_THREADS", "1");
        Ok(command)
    };
    let (mut ratios, mut percents, mut latest) =
        (Vec::new(), [Vec::new(), Vec::new()], String::new());
    for pair in 0..PAIRS {
        let name = format!("{}-{pair}", title.replace(|c: char| !c.is_alphanumeric(), ""));
        let directory = rig.scratch().join("runs").join(&name);
        // Watching takes CPU time from the ranks, so the timed runs are not watched.
        let (plain, wall) = (wall_seconds(launch(false)?)?, wall_seconds(launch(true)?)?);
        let threads = threads_seconds(launch(true)?.env("STAGELOG_RUN", name), &directory)?;
        let summary = Summary::of(&Run::open(&directory)?);
        let seconds = summary.seconds.mean.context("the run has no time")?;
        let all_warm = Costs { cold: readings.warm, ..readings };
        let [(calls, warm), (_, cold)] =
            [all_warm, readings].map(|readings| calls_and_their_cost(&summary, gains, readings));
        ratios.push(wall / plain);
        for (percents, nanos) in percents.iter_mut().zip([warm, cold]) {
            percents.push((nanos / 1e9 + threads) / seconds * 100.0);
        }
        let [warm, cold, threads] = [warm / 1e6, cold / 1e6, threads * 1e3];
        latest = format!(
            "{seconds:.1} s; a rank makes {calls:.0} calls at {warm:.1} to {cold:.1} ms, and its \
             threads take {threads:.1} ms"
        );
    }
    let [least, median, most] = [0.0, 0.5, 1.0].map(|part| quantile(&ratios, part));
    println!("\n{title} on 2 ranks: {latest}");
    for (caches, percents) in ["warm", "cold"].iter().zip(&percents) {
        let percent = quantile(percents, 0.5);
        let met = verdict(percent <= MOST_PERCENT);
        println!("  overhead with {caches} caches {percent:.2}%, goal {MOST_PERCENT}%: {met}");
    }
    println!("  wall time with / without, {PAIRS} pairs: {median:.3} ({least:.3}-{most:.3})");
    Ok(())
}

/// Of the busiest rank in each region.
fn calls_and_their_cost(summary: &Summary, gains: &Gains, readings: Costs) -> (f64, f64) {
    summary.regions.iter().fold((0.0, 0.0), |(all, nanos), region| {
        let calls = region.measures.calls.max.unwrap_or(0.0);
        let each = match region.kind {
            RegionKind::Wait => gains.mpi,
            RegionKind::Io => gains.io,
            RegionKind::Stage | RegionKind::Event => gains.petsc.max(gains.mpi),
        };
        let is_long = |time: &Spread| time.max.unwrap_or(0.0) > calls * LONG_SECONDS;
        let read = match &region.measures {
            measures if is_long(&measures.self_seconds) => readings.cold,
            measures if is_long(&measures.seconds) => readings.outer,
            _ => 0.0,
        };
        (all + calls, nanos + calls * (each + read))
    })
}

fn wall_seconds(mut command: Command) -> Result<f64> {
    let start = Instant::now();
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(start.elapsed().as_secs_f64())
}

/// The CPU seconds of rank 0's stagelog threads, in a command that makes its run in `directory`.
fn threads_seconds(command: &mut Command, directory: &Path) -> Result<f64> {
    let mut job = command.spawn()?;
    let (mut pid, mut threads) = (None, HashMap::new());
    while job.try_wait()?.is_none() {
        pid = pid.or_else(|| Some(Run::open(directory).ok()?.totals(0).ok()?.header.identity.pid));
        let tasks = pid.and_then(|pid| fs::read_dir(format!("/proc/{pid}/task")).ok());
        for task in tasks.into_iter().flatten().flatten().map(|task| task.path()) {
            let read = |file| fs::read_to_string(task.join(file)).unwrap_or_default();
            let nanos = read("schedstat").split(' ').next().and_then(|n| n.parse::<f64>().ok());
            let is_ours = read("comm").starts_with("stagelog") && is_live(&read("stat"));
            if let Some(nanos) = nanos.filter(|_| is_ours) {
                threads.insert(task, nanos);
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    ensure!(job.wait()?.success(), "{command:?} failed");
    Ok(threads.values().sum::<f64>() / 1e9)
}

/// The kernel frees a program's memory on whichever thread exits last, which takes as long without
/// stagelog. So a thread counts only until it has `PF_EXITING` among the flags in its `stat`.
fn is_live(stat: &str) -> bool {
    const PF_EXITING: u32 = 4;
    let flags = stat.rsplit_once(") ").and_then(|(_, fields)| fields.split(' ').nth(6));
    flags.and_then(|flags| flags.parse::<u32>().ok()).is_some_and(|flags| flags & PF_EXITING == 0)
}
