//! Reads PETSc's and Cactus's logs into a [`Summary`]. `docs/importing.md` describes them.
//!
//! `lines` skips through a file to the lines that may start a table, `scan` hands lines to the
//! reader of that table's format, and `choice` keeps the table that is meant.

/// A regular expression, compiled once. Its `\d` and `\s` are ASCII's, which compile far faster.
macro_rules! pattern {
    ($text:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            let ascii = $text.replace(r"\d", "[0-9]").replace(r"\s", r"[ \t]");
            regex::Regex::new(&ascii).expect("the pattern is valid")
        });
        &*COMPILED
    }};
}

mod cactus;
mod choice;
mod explain;
mod limits;
mod lines;
mod petsc;
mod scan;
mod table;
mod tree;
mod wrapping;
mod xml;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use stagelog::summary::Summary;

pub use cactus::files::in_folder;
use choice::{Choice, Pick};
pub use lines::{START_BYTES, is_stagelogs_own};
pub use petsc::{marks_stages, sums_maxima};
pub use tree::added;

/// The path that stands for standard input.
pub const STANDARD_INPUT: &str = "-";

/// Reads one log, or the files of one Cactus run's ranks.
///
/// `table` picks one of a file's tables, counting from 1; without it the last is meant.
pub fn files(paths: &[PathBuf], table: Option<u64>) -> Result<Summary> {
    let pick = table.map_or(Pick::Last, Pick::Number);
    let [path] = paths else { return cactus::ranks::merged(paths, pick) };
    let mut summary = explained(file(path, pick)?, &run_name(path));
    summary.notes.extend(cactus::files::lone_rank(path, &summary));
    Ok(summary)
}

/// Reads a log, plain or gzipped, as the run `name`. `table` is as for [`files`].
pub fn stream(input: impl Read, name: &str, table: Option<u64>) -> Result<Summary> {
    Ok(explained(scan::scan(input, table.map_or(Pick::Last, Pick::Number))?, name))
}

fn file(path: &Path, pick: Pick) -> Result<Choice> {
    if path == Path::new(STANDARD_INPUT) {
        return scan::scan(io::stdin().lock(), pick).context("standard input");
    }
    let file = File::open(path).with_context(|| format!("cannot open {path:?}"))?;
    scan::scan(file, pick).with_context(|| format!("{path:?}"))
}

fn explained(choice: Choice, name: &str) -> Summary {
    let mut summary = Summary { run: name.into(), ..choice.summary };
    explain::explain(&mut summary);
    summary
}

fn run_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match name.strip_suffix(".gz").unwrap_or(&name) {
        STANDARD_INPUT => "stdin".into(),
        name => name.into(),
    }
}
