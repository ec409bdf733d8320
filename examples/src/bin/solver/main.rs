//! A flow and transport solver, marked up for stagelog.
//!
//! A vortex drifts across a periodic square and decays, and it stirs a blob of dye. Each time step
//! has two stages, `flow` and `transport`. Both call the same advection, conjugate-gradient solve
//! and halo exchange, and the report keeps their costs apart. At the end the fields are checked
//! against the exact solution.
//!
//! ```text
//! mpirun -n 4 solver --slow-rank 2
//! ```

mod cg;
mod exact;
mod grid;
mod physics;

use std::error::Error;

use clap::{Parser, value_parser};
use mpi::traits::Communicator;
use tracing::info_span;

use crate::grid::Grid;
use crate::physics::State;

/// Solves for a decaying vortex and the dye in it, and checks the answer.
#[derive(Parser)]
struct Options {
    /// Cells along each side of the square
    #[arg(long, default_value_t = 512, value_parser = value_parser!(u32).range(32..=32768))]
    size: u32,
    /// Time steps
    #[arg(long, default_value_t = 40)]
    steps: u32,
    /// Give this rank too many rows, so that the others wait for it
    #[arg(long, value_name = "RANK")]
    slow_rank: Option<u32>,
    /// How many times the others' rows the slow rank gets
    #[arg(long, default_value_t = 3, value_name = "TIMES", requires = "slow_rank")]
    overload: u32,
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    let universe = mpi::initialize().ok_or("MPI was started twice")?;
    let world = universe.world();
    let _log = stagelog::init()?; // reports when dropped

    let grid = Grid::new(&world, options.size as usize, &shares(&options, world.size())?)?;
    let mut state = info_span!("setup", stagelog.stage = true).in_scope(|| State::new(&grid));
    for step in 0..options.steps {
        info_span!("flow", stagelog.stage = true, step).in_scope(|| state.flow(&grid));
        info_span!("transport", stagelog.stage = true, step).in_scope(|| state.transport(&grid));
    }

    let errors = state.errors(&grid, options.steps);
    if world.rank() == 0 {
        println!("{0} x {0} cells, {1} steps\n{errors}", options.size, options.steps);
    }
    if errors.are_acceptable(&grid) { Ok(()) } else { Err("the answer is wrong".into()) }
}

/// Each rank's share of the rows.
fn shares(options: &Options, ranks: mpi::Rank) -> Result<Vec<usize>, String> {
    let mut shares = vec![1; ranks as usize];
    if let Some(rank) = options.slow_rank {
        let missing = || format!("--slow-rank {rank} must be below the number of ranks, {ranks}");
        *shares.get_mut(rank as usize).ok_or_else(missing)? = options.overload as usize;
    }
    Ok(shares)
}
