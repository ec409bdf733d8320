//! A Rust program with stages and plain MPI calls: `joined stagelog-first|mpi-first|layer`.

use mpi::traits::{Communicator, CommunicatorCollectives};
use tracing_subscriber::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let order = std::env::args().nth(1).unwrap_or_default();
    let early = (order == "stagelog-first").then(stagelog::init).transpose()?;
    let universe = mpi::initialize().ok_or("MPI did not start")?;
    let log = match (early, order.as_str()) {
        (Some(log), _) => log,
        (None, "layer") => {
            let (layer, log) = stagelog::layer()?;
            tracing_subscriber::registry().with(layer).init();
            log
        }
        (None, _) => stagelog::init()?,
    };
    let world = universe.world();
    for _ in 0..5 {
        let _flow = tracing::info_span!("flow", stagelog.stage = true).entered();
        tracing::info_span!("solve").in_scope(|| world.barrier());
        std::fs::write(format!("rank-{}.txt", world.rank()), "ten bytes.")?;
        // This reads files of stagelog's own, on the program's thread.
        log.snapshot();
    }
    Ok(())
}
