//! An MPI program whose waiting has a known cause. Each step sleeps in `step/assemble` and in
//! further regions, and then waits. Each rank prints its rank and its seconds in `assemble` in each
//! step, as it measured them itself.

use std::error::Error;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use mpi::point_to_point::send_receive;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use tracing::info_span;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Pattern {
    Balanced,
    /// Rank 2 is late in every step.
    Steady,
    /// Another rank is late in each step.
    Rotating,
    /// Rank 1 is very late once, and steps end in a halo exchange.
    Stall,
    /// As `Steady`, but rank 0 calls one more span a wait on all ranks.
    Misnumbered,
    /// Rank 1 enters a stage of its own, with a collective in it that the others are waiting in.
    Astray,
    /// Rank 1 calls one step by another name.
    Renamed,
}

#[derive(Parser)]
struct Options {
    pattern: Pattern,
    #[arg(long, default_value_t = 24)]
    steps: i32,
    /// How long a region usually sleeps
    #[arg(long, default_value_t = 5)]
    usual_ms: u64,
    /// How many regions follow `assemble` in a step
    #[arg(long, default_value_t = 1)]
    updates: u32,
    /// How long each of those takes, if not the usual
    #[arg(long)]
    update_ms: Option<u64>,
    /// How much longer a late rank takes
    #[arg(long, default_value_t = 40)]
    late_ms: u64,
    /// Take identity from the launcher, and so have no communicator for barriers
    #[arg(long)]
    plain: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Options { pattern, steps, usual_ms, updates, update_ms, late_ms, plain } = Options::parse();
    let universe = mpi::initialize().ok_or("MPI was started twice")?;
    let world = universe.world();
    let builder = stagelog::Builder::new();
    let _log = if plain { builder } else { builder.communicator(&world) }.init()?;
    let rank = world.rank();
    let mut line = rank.to_string();
    for step in 0..steps {
        if pattern == Pattern::Astray && step == 3 {
            let _own = (rank == 1).then(|| info_span!("own", stagelog.stage = true).entered());
            world.barrier();
        }
        let name =
            if pattern == Pattern::Renamed && (rank, step) == (1, 3) { "odd" } else { "step" };
        let _step = info_span!("step", stagelog.stage = true, stagelog.name = name).entered();
        let late = match pattern {
            Pattern::Steady | Pattern::Misnumbered => rank == 2,
            Pattern::Rotating => rank == step % world.size(),
            Pattern::Stall => (rank, step) == (1, steps / 2),
            _ => false,
        };
        let start = Instant::now();
        info_span!("assemble")
            .in_scope(|| sleep(Duration::from_millis(usual_ms + late_ms * u64::from(late))));
        line += &format!(" {}", start.elapsed().as_secs_f64());
        for update in 0..updates {
            info_span!("", stagelog.name = update)
                .in_scope(|| sleep(Duration::from_millis(update_ms.unwrap_or(usual_ms))));
        }
        if pattern == Pattern::Misnumbered && (rank, step) == (0, 5) {
            info_span!("allreduce", stagelog.wait = "all").in_scope(|| ());
        }
        if pattern == Pattern::Stall {
            info_span!("halo", stagelog.wait = "peer").in_scope(|| exchange_halo(&world));
        } else {
            info_span!("allreduce", stagelog.wait = "all").in_scope(|| world.barrier());
        }
    }
    print!("{}", line + "\n");
    Ok(())
}

fn exchange_halo(world: &SimpleCommunicator) {
    let neighbour = |offset| world.process_at_rank((world.rank() + offset) % world.size());
    let (next, previous) = (neighbour(1), neighbour(world.size() - 1));
    for (to, from) in [(&next, &previous), (&previous, &next)] {
        let (sender, _): (i32, _) = send_receive(&world.rank(), to, from);
        assert_eq!(sender, from.rank());
    }
}
