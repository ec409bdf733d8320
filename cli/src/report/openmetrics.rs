//! `--format openmetrics`: what `stagelog push` would send, as a file for backfill.

use std::io::Write;

use anyhow::{Context, ensure};
use stagelog::export::push;
use stagelog::health::warn;

use super::{Arguments, Subject};

pub fn write(subject: &Subject, arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let run = subject.source.run.as_ref();
    let run = run.context("a log holds no history; --format openmetrics needs a stagelog run")?;
    ensure!(
        arguments.part.is_whole(),
        "--format openmetrics writes the whole run; leave out --rank, --from, --to and --last"
    );
    push::openmetrics(run, out)?.iter().for_each(warn);
    Ok(())
}
