//! `stagelog report`.

use std::io::Write;
use std::path::PathBuf;

use stagelog::run::Run;

#[derive(clap::Args)]
pub struct Arguments {
    /// A run directory, or a folder of runs
    path: PathBuf,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let run = Run::open(&arguments.path)?;
    Ok(writeln!(out, "{}", run.header().identity.run)?)
}
