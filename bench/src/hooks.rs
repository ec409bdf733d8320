//! What `stagelog run` adds to a call, and to whole programs.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use stagelog::run::Run;
use stagelog::summary::{RegionKind, Summary};

use crate::calls::{Contender, Team};
use crate::foreign;
use crate::rig::{Rig, mean, quantile, verdict};

const ROUNDS: usize = 20;
const TURN: Duration = Duration::from_millis(15);
const PAIRS: usize = 5;

const MPI_CALLS: [&str; 11] = [
    "MPI_Irecv, MPI_Isend, MPI_Waitall",
    "MPI_Sendrecv",
    "MPI_Startall, MPI_Waitall",
    "MPI_Put, MPI_Win_fence",
    "MPI_Barrier",
    "MPI_Bcast",
    "MPI_Allreduce, world",
    "MPI_Allreduce, duplicate",
    "MPI_Allgather",
    "MPI_Alltoallv",
    "MPI_Test",
];
const IO_CALLS: [&str; 6] = ["pwrite", "pread", "fread", "fprintf", "fwrite", "fputc"];
const MOST_NANOS: f64 = 50.0;
const MOST_PERCENT: f64 = 1.0;

/// The nanoseconds that the costliest call of each kind gains.
#[derive(Default)]
struct Gains {
    mpi: f64,
    io: f64,
    petsc: f64,
}

pub fn run(rig: &Rig, calls_only: bool) -> Result<()> {
    println!("\nA call under `stagelog run`, in CPU time of the process");
    println!("{:46}{:>9}{:>9}  quartiles", "", "plain ns", "gains");
    let mut gains = Gains::default();
    let program = foreign::build(rig, "mpicc", "hooked_calls.c", &[])?;
    for call in MPI_CALLS {
        gains.mpi = gains.mpi.max(gain(rig, &program, call, call)?);
    }
    let fortran = foreign::build(rig, "mpifort", "fortran_calls.f90", &[])?;
    gains.mpi = gains.mpi.max(gain(rig, &fortran, "", "MPI_Allreduce, from Fortran")?);
    let mpich = foreign::build(rig, "mpicc.mpich", "hooked_calls.c", &[])?;
    for call in ["MPI_Sendrecv", "MPI_Allreduce, duplicate"] {
        gains.mpi = gains.mpi.max(gain(rig, &mpich, call, &format!("{call}, MPICH"))?);
    }
    for call in IO_CALLS {
        gains.io = gains.io.max(gain(rig, &program, call, call)?);
    }
    let petsc = foreign::build(rig, "mpicc", "petsc_event.c", &["PETSc"])?;
    gains.petsc = gain(rig, &petsc, "1 Plain", "PETSc event, without -log_view")?;
    gain(rig, &petsc, "1 Stage", "PETSc stage, without -log_view")?;
    let met = verdict(gains.mpi < MOST_NANOS);
    println!("The costliest MPI call gains {:.1} ns, goal under {MOST_NANOS}: {met}", gains.mpi);
    if calls_only {
        return Ok(());
    }

    let input = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/programs/foreign/melt.lammps");
    let options = "-var cells 20 -var steps 400 -log none -in";
    whole(
        rig,
        &gains,
        "LAMMPS",
        &[&["lmp"], &*Vec::from_iter(options.split(' ')), &[input]].concat(),
    )?;
    let source = "/usr/share/petsc/3.18/share/petsc/examples/src/ksp/ksp/tutorials/ex45.c";
    let ex45 = foreign::build(rig, "mpicc", source, &["PETSc"])?;
    let ex45 = format!("{} -da_grid_x 112 -da_grid_y 112 -da_grid_z 112", ex45.display());
    whole(rig, &gains, "PETSc's ex45", &Vec::from_iter(ex45.split(' ')))
}

/// Both contenders take short turns, so that they meet the same machine.
fn gain(rig: &Rig, program: &Path, order: &str, title: &str) -> Result<f64> {
    let team = |profiled| -> Result<Team> {
        let contender = Contender::start(foreign::command(rig, program, profiled)?)?;
        Ok(Team::new(vec![contender], order.into(), 1))
    };
    let (mut plain, mut profiled) = (team(false)?, team(true)?);
    profiled.calibrate(TURN)?;
    plain.calibrate_as(&profiled)?;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push((plain.take_turn()?, profiled.take_turn()?));
    }
    plain.finish().and(profiled.finish())?;
    let gains: Vec<f64> = rounds.iter().map(|(plain, profiled)| profiled - plain).collect();
    let plain = mean(&rounds.iter().map(|round| round.0).collect::<Vec<_>>());
    let gain = mean(&gains);
    let [low, high] = [0.25, 0.75].map(|part| quantile(&gains, part));
    println!("{title:46}{plain:9.1}{gain:9.1}  {low:.1}-{high:.1}");
    Ok(gain)
}

/// Wall times vary by far more than 1%, so the verdict is on calls times their cost, plus the CPU
/// time of stagelog's threads.
fn whole(rig: &Rig, gains: &Gains, title: &str, words: &[&str]) -> Result<()> {
    let launch = |profiled| -> Result<Command> {
        let mut command = foreign::command(rig, "mpiexec", profiled)?;
        command.args(["-n", "2"]).args(words).stdout(Stdio::null());
        for allowed in ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] {
            command.env(allowed, "1");
        }
        command.env("OMPI_MCA_rmaps_base_oversubscribe", "1").env("OMP_NUM_THREADS", "1");
        Ok(command)
    };
    let (mut ratios, mut percents, mut latest) = (Vec::new(), Vec::new(), String::new());
    for pair in 0..PAIRS {
        let name = format!("{}-{pair}", title.replace(|c: char| !c.is_alphanumeric(), ""));
        let directory = rig.scratch().join("runs").join(&name);
        // Watching takes CPU time from the ranks, so the timed runs are not watched.
        let (plain, wall) = (wall_seconds(launch(false)?)?, wall_seconds(launch(true)?)?);
        let threads = threads_seconds(launch(true)?.env("STAGELOG_RUN", name), &directory)?;
        let summary = Summary::of(&Run::open(&directory)?);
        let seconds = summary.seconds.mean.context("the run has no time")?;
        let (calls, nanos) = calls_and_their_cost(&summary, gains);
        ratios.push(wall / plain);
        percents.push((nanos / 1e9 + threads) / seconds * 100.0);
        latest = format!(
            "{seconds:.1} s; a rank makes {calls:.0} calls at {:.2} ms, and its threads take {:.2} ms",
            nanos / 1e6,
            threads * 1e3
        );
    }
    let percent = quantile(&percents, 0.5);
    let [least, median, most] = [0.0, 0.5, 1.0].map(|part| quantile(&ratios, part));
    println!("\n{title} on 2 ranks: {latest}");
    println!(
        "  overhead {percent:.3}%, goal {MOST_PERCENT}%: {}",
        verdict(percent <= MOST_PERCENT)
    );
    println!("  wall time with / without, {PAIRS} pairs: {median:.3} ({least:.3}-{most:.3})");
    Ok(())
}

/// Of the busiest rank in each region.
fn calls_and_their_cost(summary: &Summary, gains: &Gains) -> (f64, f64) {
    summary.regions.iter().fold((0.0, 0.0), |(all, nanos), region| {
        let calls = region.measures.calls.max.unwrap_or(0.0);
        let each = match region.kind {
            RegionKind::Wait => gains.mpi,
            RegionKind::Io => gains.io,
            RegionKind::Stage | RegionKind::Event => gains.petsc.max(gains.mpi),
        };
        (all + calls, nanos + calls * each)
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
