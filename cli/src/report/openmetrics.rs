//! `--format openmetrics`: what `stagelog push` would send, as a file for backfill.

use std::io::Write;

use anyhow::ensure;
use stagelog::export::push;
use stagelog::health::warn;

use super::{Arguments, Subject};
use crate::log_totals;

pub fn write(subject: &Subject, arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let Some(run) = &subject.source.run else {
        subject.source.warn();
        let totals = log_totals::totals(&subject.source.summary, &arguments.log);
        return Ok(push::openmetrics_of_totals(totals, out)?);
    };
    ensure!(
        arguments.part.is_whole(),
        "--format openmetrics writes the whole run; leave out --rank, --from, --to and --last"
    );
    push::openmetrics(run, out)?.iter().for_each(warn);
    Ok(())
}
