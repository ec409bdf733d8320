//! What to run, where, and with which settings.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use crate::build::clean_command;
use crate::{Finished, Host, Mpi, Running, hosts};

/// A program to launch with a clean environment, in a temporary working folder.
///
/// It can be launched many times. All its launches and clones share that folder.
#[derive(Clone)]
pub struct Job {
    launcher: Option<(Mpi, u32)>,
    launcher_options: Vec<String>,
    /// Stands for Debian's launcher.
    other_launcher: Option<PathBuf>,
    /// Goes before the launcher.
    prefix: Vec<OsString>,
    hosts: Vec<Host>,
    command_line: Vec<OsString>,
    variables: Vec<(String, OsString)>,
    folder: Arc<TempDir>,
}

impl Job {
    /// The program of this name, on `ranks` ranks of this machine.
    pub fn new(mpi: Mpi, ranks: u32, program: &str) -> Self {
        Self::of(Some((mpi, ranks)), mpi.program(program))
    }

    /// The program of this name, on simulated hosts.
    pub fn on_hosts(mpi: Mpi, hosts: impl IntoIterator<Item = Host>, program: &str) -> Self {
        let hosts: Vec<_> = hosts.into_iter().collect();
        let ranks = hosts.iter().map(|host| host.ranks).sum();
        Self { hosts, ..Self::new(mpi, ranks, program) }
    }

    /// The program of this name, with no launcher.
    pub fn serial(program: &str) -> Self {
        Self::of(None, Mpi::OpenMpi.program(program))
    }

    fn of(launcher: Option<(Mpi, u32)>, program: PathBuf) -> Self {
        Self {
            launcher,
            launcher_options: Vec::new(),
            other_launcher: None,
            prefix: Vec::new(),
            hosts: Vec::new(),
            command_line: vec![program.into()],
            variables: Vec::new(),
            folder: Arc::new(tempfile::tempdir().unwrap()),
        }
    }

    /// Adds arguments for the program.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command_line.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// Sets a variable on every rank.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Adds an option for the launcher.
    pub fn launcher_option(mut self, option: &str) -> Self {
        self.launcher_options.push(option.to_owned());
        self
    }

    /// Has each rank run a shell script, in which `"$@"` is the program with its arguments.
    pub fn in_script(mut self, script: &str) -> Self {
        self.command_line.splice(..0, ["sh", "-c", script, "sh"].map(OsString::from));
        self
    }

    /// Launches with this program, of the same family, in place of Debian's.
    pub fn launched_by(mut self, launcher: PathBuf) -> Self {
        self.other_launcher = Some(launcher);
        self
    }

    /// Puts a command before the launcher, and before what is there already.
    pub fn under(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.prefix.splice(..0, words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// Puts `stagelog run --` before the launcher.
    pub fn profiled(self) -> Self {
        self.under(stagelog_run())
    }

    /// Puts `stagelog run --` between the launcher and the program.
    pub fn profiled_inside(mut self) -> Self {
        self.command_line.splice(..0, stagelog_run());
        self
    }

    /// The working folder, which gets `stagelog-runs`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Launches the job and waits for it. It must succeed.
    pub fn run(&self) -> Finished {
        self.start().wait().successfully()
    }

    /// Launches the job.
    pub fn start(&self) -> Running {
        let scratch = tempfile::tempdir().unwrap();
        hosts::lay_out(&self.hosts, scratch.path());
        let mut command = self.command();
        command.current_dir(self.folder()).envs(self.variables.iter().cloned());
        command.env("HOME", scratch.path()).env("TMPDIR", scratch.path());
        Running::start(command, scratch, self.folder.clone())
    }

    fn command(&self) -> Command {
        let plain = self.plain_command();
        let program = self.other_launcher.as_deref().map_or(plain.get_program(), Path::as_os_str);
        let prefix = self.prefix.iter().map(OsString::as_os_str);
        let mut words = prefix.chain([program]).chain(plain.get_args());
        let mut command = clean_command(words.next().unwrap());
        command.args(words).envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    fn plain_command(&self) -> Command {
        let Some((mpi, ranks)) = self.launcher else {
            let mut command = clean_command(&self.command_line[0]);
            command.args(&self.command_line[1..]);
            return command;
        };
        let names: Vec<_> = self.variables.iter().map(|(name, _)| name.as_str()).collect();
        let mut command = mpi.launcher(ranks, &self.hosts, &names);
        command.args(&self.launcher_options).args(&self.command_line);
        command
    }
}

fn stagelog_run() -> [OsString; 3] {
    [Mpi::OpenMpi.program("stagelog").into(), "run".into(), "--".into()]
}
