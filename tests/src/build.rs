//! Builds the programs that tests run, once for each MPI.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use crate::Mpi;
use crate::foreign::output;

const PACKAGES: [&str; 3] = ["stagelog-cli", "stagelog-examples", "stagelog-test-programs"];

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The `stagelog` command, with a clean environment.
pub fn stagelog() -> Command {
    clean_command(Mpi::OpenMpi.program("stagelog"))
}

/// The path of the command or of a program in `bench`, built as `make bench` builds it.
pub fn optimised(name: &str) -> String {
    let mut cargo = cargo_build(&["stagelog-bench", "stagelog-cli"]);
    let built = executables(cargo.args(["--release", "--bin", name])).pop().unwrap();
    built.to_str().unwrap().to_owned()
}

/// A command that sees none of the developer's settings, proxies or batch job.
pub(crate) fn clean_command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
    command
}

impl Mpi {
    /// The path of one of the workspace's programs, built against this MPI.
    pub fn program(self, name: &str) -> PathBuf {
        static FOLDERS: [OnceLock<PathBuf>; 2] = [const { OnceLock::new() }; 2];
        let program = FOLDERS[self as usize].get_or_init(|| build(self)).join(name);
        assert!(program.exists(), "no package of {PACKAGES:?} has a program named {name}");
        program
    }
}

/// Both builds share the target folder, so each one's programs are linked into a folder of its own.
fn build(mpi: Mpi) -> PathBuf {
    let test = env::current_exe().unwrap();
    let programs = test.ancestors().nth(2).unwrap().join("programs");
    let folder = programs.join(mpi.debian_name());
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(programs.join("lock")).unwrap();
    lock.lock().unwrap();

    for built in executables(&mut cargo_build_for(mpi)) {
        // Another test may be running the old one, so it is replaced in one step.
        let draft = folder.join(".new");
        let _ = fs::remove_file(&draft);
        fs::hard_link(&built, &draft).unwrap();
        fs::rename(&draft, folder.join(built.file_name().unwrap())).unwrap();
    }
    folder
}

fn executables(cargo: &mut Command) -> Vec<PathBuf> {
    let executable = |line| {
        let message: Value = serde_json::from_str(line).unwrap();
        message["executable"].as_str().map(PathBuf::from)
    };
    output(cargo).lines().filter_map(executable).collect()
}

fn cargo_build_for(mpi: Mpi) -> Command {
    let mut cargo = cargo_build(&PACKAGES);
    cargo.arg("--bins");
    // mpi-sys is not rebuilt when `MPICC` changes. With a profile of its own for each MPI, cargo
    // keeps both builds of it and of what depends on it, and shares all the rest.
    cargo.arg(format!("--config=profile.dev.package.mpi-sys.codegen-units={}", 2 + mpi as usize));
    cargo.env("MPICC", format!("mpicc.{}", mpi.debian_name()));
    cargo.env_remove("MPI_PKG_CONFIG").env_remove("CRAY_MPICH_DIR");
    cargo
}

fn cargo_build(packages: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository());
    cargo.args(["build", "--quiet", "--message-format=json-render-diagnostics"]);
    cargo.args(packages.iter().map(|package| format!("--package={package}")));
    // Some build scripts watch the variables that cargo sets for a test, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}
