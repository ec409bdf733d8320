//! `stagelog run`: becomes a command that has the library preloaded.
//!
//! No process of ours stays, so streams, signals and the exit status are the command's own.

mod inherited;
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

/// What Open MPI 4 and 5 put before each rank's command, on every host. They pass no `LD_PRELOAD`
/// to other hosts, and their lists of variables to pass clash with the user's own.
const RANK_PREFIXES: [&str; 2] = ["OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent"];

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
    command.arg0(&words[0]).args(arguments(words, &library)).env_remove(wrapper::EXPLAINED);
    command.env(wrapper::ASAN_OPTIONS, wrapper::asan_options());
    inherited::pass_on(&mut command);
    let folder = options.folder.map(std::path::absolute).transpose()?;
    for (name, value) in shared_settings(folder.as_deref()) {
        command.env(format!("{}{name}", wrapper::CARRIED), &value).env(name, value);
    }
    preload(&mut command, &library, words);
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

fn preload(command: &mut Command, library: &Path, words: &[OsString]) {
    let inherited = env::var_os("LD_PRELOAD");
    command.env("LD_PRELOAD", with_ours(inherited.as_deref(), library));

    // As in `mpirun -x LD_PRELOAD=...`, which the prefix would otherwise undo.
    let asked = words.iter().find_map(|word| word.to_str()?.strip_prefix("LD_PRELOAD="));
    for name in RANK_PREFIXES {
        let mut prefix = OsString::from("/usr/bin/env LD_PRELOAD=");
        prefix.push(with_ours(asked.map(OsStr::new).or(inherited.as_deref()), library));
        prefix.push(format!(" {}=1 {}", wrapper::STARTS_RANK, wrapper::STARTER.join(" ")));
        if let Some(theirs) = env::var_os(name).filter(|theirs| !theirs.is_empty()) {
            prefix.extend([" ".as_ref(), theirs.as_os_str()]);
        }
        command.env(name, prefix);
    }
}

/// A value for `LD_PRELOAD`. Others keep their places: a sanitizer's library must come first.
fn with_ours(others: Option<&OsStr>, library: &Path) -> OsString {
    let others = others.unwrap_or_default().to_string_lossy();
    let is_other = |path: &&str| !path.is_empty() && !path.ends_with(library::FILE_NAME);
    let mut paths: Vec<&OsStr> =
        others.split([' ', ':']).filter(is_other).map(OsStr::new).collect();
    paths.push(library.as_os_str());
    paths.join(OsStr::new(":"))
}

/// The arguments, with the library added to an `LD_PRELOAD` that Hydra is to set on every host.
fn arguments(words: &[OsString], library: &Path) -> Vec<OsString> {
    let sets_variable =
        |word: &OsString| ["-genv", "--genv", "-env", "--env"].iter().any(|option| word == option);
    let argument = |at: usize| {
        let (word, joined) =
            (&words[at], words[at].to_str().and_then(|word| word.strip_prefix("LD_PRELOAD=")));
        match (&words[..at], joined) {
            ([.., option, name], _) if sets_variable(option) && name == "LD_PRELOAD" => {
                with_ours(Some(word), library)
            }
            ([.., option], Some(others)) if sets_variable(option) => {
                ["LD_PRELOAD".into(), with_ours(Some(others.as_ref()), library)]
                    .join(OsStr::new("="))
            }
            _ => word.clone(),
        }
    };
    (1..words.len()).map(argument).collect()
}

/// Inside a launcher, a bare name means what it would to the launcher.
fn program(name: &OsStr) -> OsString {
    let is_rank = RANK_VARIABLES.iter().any(|variable| env::var_os(variable).is_some());
    if is_rank { wrapper::find_rank_program(name).into() } else { name.into() }
}
