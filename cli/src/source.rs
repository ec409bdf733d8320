//! The one place where a PATH becomes a summary, for every command that reads one.

use std::path::PathBuf;

use anyhow::{Context, bail};
use stagelog::run::Run;
use stagelog::settings::Settings;
use stagelog::summary::Summary;

use crate::parallel::in_order;

/// How to read a PATH. Each command that takes one has these options.
#[derive(Default, clap::Args)]
#[group(skip)]
pub struct Options {}

/// What a PATH holds.
pub struct Source {
    pub summary: Summary,
    /// The run behind the summary. Another tool's log has none.
    pub run: Option<Run>,
}

impl Source {
    /// Reads what `paths` name as one run. With none, it is the newest in the default folder.
    pub fn open(paths: &[PathBuf], options: &Options) -> anyhow::Result<Self> {
        let whole = |run: &Run| Ok(summarise(run, &run.ranks_with_files().collect::<Vec<_>>()));
        Self::open_with(paths, options, whole)
    }

    /// As [`Self::open`], where `summary_of` says what to make of a run.
    pub fn open_with(
        paths: &[PathBuf],
        _options: &Options,
        summary_of: impl FnOnce(&Run) -> anyhow::Result<Summary>,
    ) -> anyhow::Result<Self> {
        let run = match paths {
            [] => Run::open(default_folder()?)
                .context("no PATH was given, and the default folder has no run to report")?,
            [path] => Run::open(path)?,
            _ => bail!("a report is of one run; `stagelog diff` compares several"),
        };
        Ok(Self { summary: summary_of(&run)?, run: Some(run) })
    }
}

/// The summary of these ranks, which are read in parallel.
pub fn summarise(run: &Run, ranks: &[u32]) -> Summary {
    in_order(ranks, |rank| run.totals(rank), |all| Summary::of_ranks(run, all))
}

pub fn default_folder() -> anyhow::Result<PathBuf> {
    stagelog::options::folder(&Settings::from_env())
        .context("STAGELOG_DIR is off, so there is no default folder: give the run's PATH")
}
