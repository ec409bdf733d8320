//! `stagelog run`: becomes a command that has the library preloaded.
//!
//! No process of ours stays, so streams, signals and the exit status are the command's own.

mod inherited;
mod launchers;
pub mod library;
mod obstacles;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use stagelog::export::Backends;
use stagelog::health::warn;
use stagelog::identity::Launch;
use stagelog::options::Options;
use stagelog::settings::Settings;
use stagelog::wrapper;

/// Set by the launchers that look for a program in the working folder too.
const RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_STEP_ID"];

const EXAMPLES: &str = "\
Examples:
  stagelog run -- mpirun -n 4 ./app    Outside the launcher
  srun stagelog run -- ./app           Inside it
  stagelog run -- ./serial input.dat   A serial program

Settings come from the environment, such as STAGELOG_DIR. The exit status is the command's.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The program or its launcher, and their arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Returns only with an error.
pub fn run(Arguments { command: words }: &Arguments) -> Result<()> {
    let settings = Settings::from_env();
    // A bad setting should stop the job now, and not leave hours of it unrecorded.
    let launch = Launch::detect(&settings).or_else(|_| Launch::from_parts(&settings, 0, 1))?;
    let options = Options::from_settings(&settings, &launch.identity)?;
    Backends::from_settings(&settings)?;
    let library = library::path(&settings)?;

    let mut command = Command::new(program(&words[0]));
    command
        .arg0(&words[0])
        .args(launchers::arguments(words, &library))
        .env_remove(wrapper::EXPLAINED);
    command.env(wrapper::ASAN_OPTIONS, wrapper::asan_options());
    inherited::pass_on(&mut command);
    let folder = options.folder.map(std::path::absolute).transpose()?;
    for (name, value) in shared_settings(folder.as_deref()) {
        command.env(format!("{}{name}", wrapper::CARRIED), &value).env(name, value);
    }
    launchers::preload(&mut command, &library, words);
    if let Some(obstacle) = obstacles::find(words) {
        command.env(wrapper::EXPLAINED, "1");
        if launch.identity.rank == 0 {
            warn(obstacle);
        }
    }

    let ticket = tempfile::Builder::new().prefix("stagelog-ticket-").tempfile();
    match &ticket {
        Ok(ticket) => drop(command.env(wrapper::TICKET, ticket.path())),
        Err(error) => warn(format_args!("a serial program would go unrecorded: {error}")),
    }
    launchers::widen_slurms_exports(&mut command, &library);
    let error = command.env(wrapper::FIRST_PID, std::process::id().to_string()).exec();
    drop(ticket);
    eprintln!("stagelog: error: cannot run {:?}: {error}", words[0]);
    // As shells do.
    std::process::exit(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

/// The settings that every rank should have. Ranks may work in other folders.
fn shared_settings(folder: Option<&Path>) -> impl Iterator<Item = (String, OsString)> {
    let own = ["STAGELOG_RANK", wrapper::TICKET, wrapper::FIRST_PID, wrapper::EXPLAINED];
    let is_shared = move |name: &String| {
        (name.starts_with("STAGELOG_") || name.starts_with("OTEL_")) && !own.contains(&&**name)
    };
    let named = move |(name, value): (OsString, _)| {
        Some((name.into_string().ok().filter(is_shared)?, value))
    };
    let folder = folder.map(|folder| ("STAGELOG_DIR".to_owned(), folder.into()));
    env::vars_os().filter_map(named).chain(folder)
}

/// Inside a launcher, a bare name means what it would to the launcher.
fn program(name: &OsStr) -> OsString {
    let is_rank = RANK_VARIABLES.iter().any(|variable| env::var_os(variable).is_some());
    if is_rank { wrapper::find_rank_program(name).into() } else { name.into() }
}
