//! `stagelog report`.

use std::io::Write;
use std::path::PathBuf;

use stagelog::report::{self, TextOptions};

use crate::source::{self, Source};

const EXAMPLES: &str = "\
Examples:
  stagelog report                             The newest run in ./stagelog-runs
  stagelog report --all stagelog-runs/NAME    One run, with its small rows too
  stagelog report --format json > run.json    Every figure, for scripts";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A run directory, or a folder of runs to take the newest from
    /// [default: $STAGELOG_DIR, else stagelog-runs]
    path: Vec<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    /// Show every row, however small, and a table of the ranks
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    source: source::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For people, 100 columns wide
    Text,
    /// For scripts, with every row
    Json,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let Source { summary, run: _run } = Source::open(&arguments.path, &arguments.source)?;
    let report = match arguments.format {
        Format::Text => report::text(&summary, &TextOptions { all: arguments.all }),
        Format::Json => report::json(&summary),
    };
    Ok(out.write_all(report.as_bytes())?)
}
