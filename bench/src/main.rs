//! stagelog's benchmarks. `docs/speed.md` has their methods and figures.

mod calls;
mod commands;
mod export;
mod flood;
mod footprint;
mod foreign;
mod hooks;
mod logs;
mod long_calls;
mod programs;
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
        /// Only the rows that contain this text, and those that they take turns with.
        #[arg(default_value = "")]
        only: String,
    },
    /// A begin and end around a long call, with its readings.
    LongCalls,
    /// Counts and costs beside tracing-opentelemetry's, in a flood of spans to a slow backend.
    Flood,
    /// The time to start, a rank's memory, and a program of short stages.
    Footprint,
    /// What `stagelog run` adds to MPI, I/O and PETSc calls, and to LAMMPS and PETSc's ex45.
    Hooks {
        /// Leaves out the whole programs.
        #[arg(long)]
        calls_only: bool,
    },
    /// Large PETSc and Cactus logs, and those past a limit.
    Logs,
    /// Each command and format on wide runs, and a rank's writes.
    Reports {
        /// Only the commands that contain this text.
        #[arg(default_value = "")]
        only: String,
    },
    /// Every command on a small run.
    Commands,
    /// What export costs a rank of 500 regions.
    Export,
    /// A rank's memory and file over a simulated week.
    Week,
    /// Series, bytes and server load by rank count.
    Load,
    /// An hour of a wide run: `push`, and every panel of the dashboards.
    Scale {
        #[arg(default_value_t = 1024)]
        ranks: u32,
    },
    #[command(hide = true)]
    ExportProbe { probe: export::Probe },
    #[command(hide = true)]
    Contend { front: calls::Front },
    #[command(hide = true)]
    FloodWith { front: calls::Front },
    #[command(hide = true)]
    Probe { probe: footprint::Probe },
}

fn main() -> Result<()> {
    match Arguments::parse().command {
        Some(Command::Contend { front }) => calls::contend(front),
        Some(Command::Probe { probe }) => footprint::probe(probe),
        Some(Command::Calls { only }) => calls::run(&Rig::new()?, &only),
        Some(Command::LongCalls) => long_calls::run(&Rig::new()?),
        Some(Command::Flood) => flood::run(&Rig::new()?),
        Some(Command::FloodWith { front }) => flood::flood_with(front),
        Some(Command::Logs) => logs::run(&Rig::new()?),
        Some(Command::Footprint) => footprint::run(&Rig::new()?),
        Some(Command::Hooks { calls_only }) => hooks::run(&Rig::new()?, calls_only),
        Some(Command::Reports { only }) => reports::run(&Rig::new()?, &only),
        Some(Command::Commands) => commands::run(&Rig::new()?),
        Some(Command::Export) => export::cost(&Rig::new()?),
        Some(Command::Week) => export::week(&Rig::new()?),
        Some(Command::Load) => export::load(&Rig::new()?),
        Some(Command::Scale { ranks }) => export::scale(&Rig::new()?, ranks),
        Some(Command::ExportProbe { probe }) => export::probe(probe),
        None => {
            let rig = Rig::new()?;
            export::week(&rig)?;
            export::cost(&rig)?;
            export::scale(&rig, 1024)?;
            export::load(&rig)?;
            calls::run(&rig, "")?;
            long_calls::run(&rig)?;
            flood::run(&rig)?;
            footprint::run(&rig)?;
            logs::run(&rig)?;
            hooks::run(&rig, false)?;
            commands::run(&rig)?;
            reports::run(&rig, "")
        }
    }
}
