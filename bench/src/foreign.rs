//! Builds and starts programs in C and Fortran.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::rig::Rig;

/// The `stagelog` command, which `make bench` builds beside this program.
fn stagelog() -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name("stagelog");
    ensure!(path.exists(), "there is no {}; `make bench` builds it", path.display());
    Ok(path)
}

/// `program` as for [`Rig::exporting`], under `stagelog run` if it is to be `profiled`.
pub fn command(rig: &Rig, program: impl AsRef<Path>, profiled: bool) -> Result<Command> {
    let program = program.as_ref();
    let mut command = rig.exporting(if profiled { stagelog()? } else { program.into() });
    if profiled {
        command.args(["run", "--"]).arg(program).env("XDG_CACHE_HOME", rig.scratch());
    }
    // A lone Open MPI process then needs no daemon.
    command.env("OMPI_MCA_ess_singleton_isolated", "1");
    Ok(command)
}

/// Builds a source of this crate's, or one with a whole path, with the libraries in `packages`.
pub fn build(rig: &Rig, compiler: &str, source: &str, packages: &[&str]) -> Result<PathBuf> {
    let sdk = rig.scratch().join("sdk");
    if packages.contains(&"stagelog") {
        output(Command::new(stagelog()?).arg("sdk").arg(&sdk))?;
    }
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(source);
    let program =
        rig.scratch().join(source.file_stem().context("no name")?).with_extension(compiler);
    let mut build = Command::new(compiler);
    // A Fortran compiler leaves its modules where it runs.
    build.arg("-O2").arg(&source).arg("-o").arg(&program).current_dir(rig.scratch());
    for package in packages {
        let mut question = Command::new("pkg-config");
        if *package == "stagelog" {
            question.env("PKG_CONFIG_PATH", sdk.join("lib/pkgconfig"));
        }
        build.args(output(question.args(["--cflags", "--libs", package]))?.split_whitespace());
    }
    output(build.arg("-lm"))?;
    Ok(program)
}

/// What a command prints. It must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed:\n{errors}");
    Ok(String::from_utf8(output.stdout)?)
}
