//! What `stagelog run` adds to a call.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::calls::{Contender, Team};
use crate::foreign;
use crate::programs::{self, Gains};
use crate::rig::{Rig, mean, quantile, verdict};

const ROUNDS: usize = 20;
const TURN: Duration = Duration::from_millis(15);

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
    if calls_only { Ok(()) } else { programs::run(rig, &gains) }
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
