//! An MPI program whose calls and work are known exactly. In each step, rank `r` makes:
//!
//! | region                      | calls | flops a call   | bytes a call |
//! |-----------------------------|-------|----------------|--------------|
//! | `flow`                      | 1     |                |              |
//! | `flow/solve`                | 3     | 1000 × (r + 1) | 800          |
//! | `flow/solve/allreduce`      | 3     |                |              |
//! | `transport`                 | 1     |                |              |
//! | `transport/halo`            | 1     |                |              |
//! | `transport/solve`           | 1     | 1000 × (r + 1) | 800          |
//! | `transport/solve/allreduce` | 1     |                |              |
//!
//! Then rank 0 alone makes one call of `output`. Each rank prints its rank, and the seconds that it
//! measured itself from just after the start of stagelog to just before its end.

use std::error::Error;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::Parser;
use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{Communicator, CommunicatorCollectives};
use tracing::{info_span, instrument};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 5)]
    steps: u32,
    /// How long each solve sleeps
    #[arg(long, default_value_t = 1)]
    solve_ms: u64,
    /// Deal the ranks to this many communicators, and take identity from those
    #[arg(long)]
    groups: Option<i32>,
    /// After the last step, stay in the stage `stuck`
    #[arg(long)]
    hang: bool,
    /// This rank stops for good in the last step, and the others wait for it
    #[arg(long)]
    hang_rank: Option<i32>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    let universe = mpi::initialize().ok_or("MPI was started twice")?;
    let color = Color::with_value(universe.world().rank() % options.groups.unwrap_or(1));
    let group = universe.world().split_by_color(color).ok_or("no communicator")?;
    let _log = match options.groups {
        Some(_) => stagelog::Builder::new().communicator(&group).init()?,
        None => stagelog::init()?,
    };

    let start = Instant::now();
    for step in 0..options.steps {
        info_span!("flow", stagelog.stage = true, step).in_scope(|| {
            (0..3).for_each(|_| solve(&group, &options));
        });
        let _transport = info_span!("transport", stagelog.stage = true, step).entered();
        if options.hang_rank == Some(group.rank()) && step + 1 == options.steps {
            println!("{}", std::process::id());
            sleep(Duration::from_secs(600));
        }
        halo(&group);
        solve(&group, &options);
        stagelog::value("residual", 0.5f64.powf(f64::from(step)));
    }
    if group.rank() == 0 {
        info_span!("output").in_scope(|| {});
    }
    if options.hang {
        info_span!("stuck", stagelog.stage = true).in_scope(|| sleep(Duration::from_secs(600)));
    }
    println!("{} {}", group.rank(), start.elapsed().as_secs_f64());
    Ok(())
}

#[instrument(skip_all)]
fn solve(group: &SimpleCommunicator, options: &Options) {
    sleep(Duration::from_millis(options.solve_ms));
    stagelog::flops(1000 * (group.rank() as u64 + 1));
    stagelog::bytes(800);
    let _wait = info_span!("allreduce", stagelog.wait = "all").entered();
    let mut ranks = 0;
    group.all_reduce_into(&1, &mut ranks, SystemOperation::sum());
    assert_eq!(ranks, group.size());
}

#[instrument(skip_all, fields(stagelog.wait = "peer"))]
fn halo(group: &SimpleCommunicator) {
    let neighbour = |offset| group.process_at_rank((group.rank() + offset) % group.size());
    let (next, previous) = (neighbour(1), neighbour(group.size() - 1));
    let (sender, _): (i32, _) = send_receive(&group.rank(), &next, &previous);
    assert_eq!(sender, previous.rank());
}
