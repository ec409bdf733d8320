//! Programs in C, C++, Fortran and Python, and the checks that every MPI and PETSc must pass.

pub mod mpi;
pub mod petsc;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::build::clean_command;
use crate::{Host, Job, Mpi, repository};

/// Open MPI 5 refuses to join hosts over loopback. So it gets a network that leads nowhere, whose
/// interface has the name that every launch is told to use.
const OWN_NETWORK: &str = "ip link set lo name loop up; ip link add lo type veth peer name far
    ip address add 10.9.0.1/24 dev lo; ip link set lo up; ip link set far up; exec \"$@\"";

/// An installed MPI: Debian's, or one from conda-forge.
#[derive(Clone, Debug)]
pub struct Stack {
    family: Mpi,
    /// The conda environment.
    prefix: Option<PathBuf>,
}

/// A program that lasts as long as this does.
pub struct Program(TempDir);

impl Program {
    /// Runs a compiler in a new folder, with `-o` added.
    pub fn build(compiler: &mut Command) -> Self {
        let program = Self(tempfile::tempdir().unwrap());
        output(compiler.current_dir(program.0.path()).arg("-o").arg(program.path()));
        program
    }

    /// Where it is.
    pub fn path(&self) -> String {
        self.0.path().join("program").to_str().unwrap().to_owned()
    }
}

/// What a command prints. It must succeed.
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed; try `make setup`\n{errors}");
    String::from_utf8(output.stdout).unwrap()
}

/// One of the sources in `tests/programs/foreign`.
pub fn source(name: &str) -> PathBuf {
    repository().join("tests/programs/foreign").join(name)
}

/// What pkg-config says, as words. It looks in `prefix` first.
pub fn pkg_config(prefix: &Path, question: &[&str]) -> Vec<String> {
    let mut command = clean_command("pkg-config");
    command.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")).args(question);
    output(&mut command).split_whitespace().map(String::from).collect()
}

impl Stack {
    /// Debian's MPI of this family.
    pub fn debian(family: Mpi) -> Self {
        Self { family, prefix: None }
    }

    /// One of the environments that `scripts/setup matrix` makes.
    pub fn conda(family: Mpi, name: &str) -> Self {
        let prefix = fs::canonicalize(repository().join(".tools/conda").join(name));
        Self { family, prefix: Some(prefix.expect("no such environment; try `make test-matrix`")) }
    }

    /// The path of one of its commands.
    pub fn tool(&self, name: &str) -> PathBuf {
        match &self.prefix {
            Some(prefix) => prefix.join("bin").join(name),
            None => format!("{name}.{}", self.family.debian_name()).into(),
        }
    }

    /// A wrapper such as `mpicc`, around the system's compiler.
    pub fn compiler(&self, name: &str) -> Command {
        let mut command = clean_command(self.tool(name));
        for family in ["OMPI", "MPICH"] {
            command.env(format!("{family}_CC"), "cc").env(format!("{family}_FC"), "gfortran");
        }
        if let Some(prefix) = &self.prefix {
            command.env("HOME", prefix).arg("-Wl,--allow-shlib-undefined");
            command.arg(format!("-Wl,-rpath,{}/lib", prefix.display()));
        }
        command
    }

    /// Builds one of the C sources in `tests/programs/foreign`.
    pub fn build(&self, name: &str) -> Program {
        Program::build(self.compiler("mpicc").arg(source(name)))
    }

    /// The program at this path, on `ranks` ranks of this machine.
    pub fn job(&self, ranks: u32, program: &str) -> Job {
        self.launching(Job::new(self.family, ranks, program))
    }

    /// The program at this path, on simulated hosts.
    pub fn job_on(&self, hosts: impl IntoIterator<Item = Host>, program: &str) -> Job {
        self.launching(Job::on_hosts(self.family, hosts, program))
    }

    fn launching(&self, job: Job) -> Job {
        let job = job.launched_by(self.tool("mpiexec"));
        let Some(prefix) = self.prefix.as_ref().filter(|_| self.family == Mpi::OpenMpi) else {
            return job;
        };
        let job = job.launcher_option("--prefix").launcher_option(prefix.to_str().unwrap());
        // SAFETY: the call has no arguments.
        let as_root = if unsafe { libc::geteuid() } == 0 { "--net" } else { "--map-root-user" };
        job.under(["unshare", "--net", as_root, "sh", "-ec", OWN_NETWORK, "sh"])
    }
}
