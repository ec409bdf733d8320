//! The one place where a PATH becomes a summary, for every command that reads one.

use std::path::PathBuf;

use anyhow::{Context, bail};
use stagelog::run::Run;
use stagelog::settings::Settings;
use stagelog::summary::Summary;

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
    pub fn open(paths: &[PathBuf], _options: &Options) -> anyhow::Result<Self> {
        let run = match paths {
            [] => Run::open(default_folder()?)
                .context("no PATH was given, and the default folder has no run to report")?,
            [path] => Run::open(path)?,
            _ => bail!("a report is of one run; `stagelog diff` compares several"),
        };
        Ok(Self { summary: Summary::of(&run), run: Some(run) })
    }
}

pub fn default_folder() -> anyhow::Result<PathBuf> {
    stagelog::options::folder(&Settings::from_env())
        .context("STAGELOG_DIR is off, so there is no default folder: give the run's PATH")
}
