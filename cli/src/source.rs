//! The one place where a PATH becomes a summary, for every command that reads one.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use stagelog::identity::run_name;
use stagelog::run::{OpenError, Run};
use stagelog::settings::Settings;
use stagelog::summary::Summary;
use stagelog_cli::import;

use crate::parallel::in_order;

/// How to read a PATH. Each command that takes one has these options.
#[derive(Default, clap::Args)]
#[group(skip)]
pub struct Options {
    /// In a log with several tables, read the Nth from the top [default: the last]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    table: Option<u64>,
}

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
        options: &Options,
        summary_of: impl FnOnce(&Run) -> anyhow::Result<Summary>,
    ) -> anyhow::Result<Self> {
        let log = |files: &[PathBuf]| {
            Ok(Self { summary: import::files(files, options.table)?, run: None })
        };
        let run = match paths {
            [] => Run::open(default_folder()?).context(
                "no PATH was given (- is standard input), and the default folder has no run to report",
            )?,
            [path] if is_log(path) => return log(paths),
            [path] => match Run::open(named(path)) {
                Err(error @ OpenError::NoRun(_)) => match &import::in_folder(path)[..] {
                    [] => bail!("{error}, nor Cactus's per-rank files. For a PETSc log, name the file"),
                    files => return log(files),
                },
                outcome => outcome?,
            },
            _ if paths.iter().all(|path| is_log(path)) => return log(paths),
            _ => bail!("a report is of one run; `stagelog diff` compares several"),
        };
        Ok(Self { summary: summary_of(&run)?, run: Some(run) })
    }

    /// Says on standard error what was passed over in a log, for outputs that have no place for it.
    pub fn warn(&self) {
        for warning in self.summary.source.iter().flat_map(|log| &log.warnings) {
            stagelog::health::warn(format!("{:?}: {warning}", self.summary.run));
        }
    }
}

/// Whether the path is a file or a pipe that stagelog did not write. A pipe can be read only once.
fn is_log(path: &Path) -> bool {
    if !path.is_file() {
        return path == Path::new(import::STANDARD_INPUT) || (path.exists() && !path.is_dir());
    }
    let mut start = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(import::START_BYTES).read_to_end(&mut start));
    read.is_ok()
        && !import::is_stagelogs_own(&start)
        && path.extension().is_none_or(|ending| ending != "stagelog")
}

/// The summary of these ranks, which are read in parallel.
pub fn summarise(run: &Run, ranks: &[u32]) -> Summary {
    in_order(ranks, |rank| run.totals(rank), |all| Summary::of_ranks(run, all))
}

pub fn default_folder() -> anyhow::Result<PathBuf> {
    stagelog::options::folder(&Settings::from_env())
        .context("STAGELOG_DIR is off, so there is no default folder: give the run's PATH")
}

/// The path itself; if there is none such, the run that `stagelog list` shows under that name.
pub fn named(name: &Path) -> PathBuf {
    let listed = |name: &Path| Some(default_folder().ok()?.join(name)).filter(|run| run.is_dir());
    let Some(run) = listed(name).filter(|_| !name.exists()) else { return name.into() };
    let relaunches = (2..).map(|launch| run_name(&name.to_string_lossy(), launch));
    if let Some(latest) = relaunches.take_while(|name| listed(name.as_ref()).is_some()).last() {
        stagelog::health::warn(format!(
            "{name:?} is the first launch under that name; the latest is {latest:?}"
        ));
    }
    run
}
