//! stagelog's benchmarks. `docs/speed.md` has their methods and figures.

mod calls;
mod footprint;
mod reports;
mod rig;

use anyhow::Result;
use clap::{Parser, Subcommand};

use rig::Rig;

/// Times stagelog beside its peers. With no command, runs every benchmark.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// A begin and end through each front, and through each peer.
    Calls {
        /// Only the rows that contain this text, and PETSc's.
        #[arg(default_value = "")]
        only: String,
    },
    /// The time to start, a rank's memory, and a program of short stages.
    Footprint,
    /// Each command and format on wide runs, and a rank's writes.
    Reports {
        /// Only the commands that contain this text.
        #[arg(default_value = "")]
        only: String,
    },
    #[command(hide = true)]
    Contend { front: calls::Front },
    #[command(hide = true)]
    Probe { probe: footprint::Probe },
}

fn main() -> Result<()> {
    match Arguments::parse().command {
        Some(Command::Contend { front }) => calls::contend(front),
        Some(Command::Probe { probe }) => footprint::probe(probe),
        Some(Command::Calls { only }) => calls::run(&Rig::new()?, &only),
        Some(Command::Footprint) => footprint::run(&Rig::new()?),
        Some(Command::Reports { only }) => reports::run(&Rig::new()?, &only),
        None => {
            let rig = Rig::new()?;
            calls::run(&rig, "")?;
            footprint::run(&rig)?;
            reports::run(&rig, "")
        }
    }
}
