//! The `stagelog` command. Each subcommand has a file of its own.

mod doctor;
mod report;
mod source;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Tells where a parallel program's time and energy went, by stage and by rank.
#[derive(Parser)]
#[command(name = "stagelog", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  stagelog report                  The newest run in ./stagelog-runs
  stagelog report --format json    The same, for scripts";

#[derive(Subcommand)]
enum Command {
    /// Summarise a run across its ranks
    Report(report::Arguments),
    /// Say what this machine and user can measure, and try each backend
    Doctor,
}

fn run(command: Command, out: &mut impl Write) -> anyhow::Result<()> {
    match command {
        Command::Report(arguments) => report::run(&arguments, out)?,
        Command::Doctor => doctor::run(out)?,
    }
    Ok(out.flush()?)
}

/// A reader such as `head` has seen enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

fn main() -> ExitCode {
    match run(Cli::parse().command, &mut BufWriter::new(io::stdout().lock())) {
        Err(error) if !is_closed_pipe(&error) => {
            // With standard error closed too, the status is all that is left.
            let _ = writeln!(io::stderr(), "stagelog: error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
