//! The `stagelog` command. Each subcommand has a module of its own.
//!
//! `source` turns a PATH into a summary, by way of `import` if it is another tool's log. The
//! subcommands start from there, and share `colour`, `parallel` and `log_totals`.

mod colour;
mod completions;
mod diff;
mod doctor;
mod list;
mod log_totals;
mod pack;
mod parallel;
mod push;
mod report;
mod run;
mod sdk;
mod source;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Tells where a parallel program's time and energy went, by stage and by rank.
#[derive(Parser)]
#[command(name = "stagelog", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  stagelog run -- mpirun ./app     Profile a program as it is
  stagelog report                  The newest run in ./stagelog-runs
  stagelog report --format json    The same, for scripts
  stagelog diff before after       What changed between two runs";

#[derive(Subcommand)]
enum Command {
    /// Profile a program that nobody changes or rebuilds: its MPI calls, file I/O and PETSc log
    Run(run::Arguments),
    /// Summarise a run across its ranks
    Report(report::Arguments),
    /// Say what changed between two runs, or how three or more scale
    Diff(diff::Arguments),
    /// Show a folder's runs, with their state and size
    List(list::Arguments),
    /// Make one small file of a run, which every command reads
    Pack(pack::Arguments),
    /// Send a stored run to Prometheus and OTLP, or relay running ones
    Push(push::Arguments),
    /// Say what this machine and user can measure, and try each backend
    #[command(after_help = doctor::EXAMPLES)]
    Doctor,
    /// Write the header, module and library for C, C++ and Fortran programs
    #[command(after_help = sdk::EXAMPLES)]
    Sdk(sdk::Arguments),
    /// Print the script that completes this command in a shell
    Completions(completions::Arguments),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TextOrJson {
    /// For people, 100 columns wide
    Text,
    /// For scripts, with every row
    Json,
}

fn run(command: Command, out: &mut impl Write) -> anyhow::Result<()> {
    match command {
        Command::Run(arguments) => run::run(&arguments)?,
        Command::Sdk(arguments) => sdk::run(&arguments, out)?,
        Command::Report(arguments) => report::run(&arguments, out)?,
        Command::Diff(arguments) => diff::run(&arguments, out)?,
        Command::List(arguments) => list::run(&arguments, out)?,
        Command::Pack(arguments) => pack::run(&arguments, out)?,
        Command::Push(arguments) => push::run(&arguments, out)?,
        Command::Completions(arguments) => completions::run(&arguments, out)?,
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
        Err(error) if error.is::<diff::Slower>() => ExitCode::from(diff::Slower::STATUS),
        Err(error) if !is_closed_pipe(&error) => {
            // With standard error closed too, the status is all that is left.
            let _ = writeln!(io::stderr(), "stagelog: error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
