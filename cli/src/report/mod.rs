//! `stagelog report`: each view and format has a file of its own.

mod csv;
mod flat;
mod folded;
mod html;
mod openmetrics;
mod outline;
mod perfetto;
mod region;
mod selection;
#[cfg(test)]
mod tests;
mod watch;
mod window;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use stagelog::report::{self, TextOptions};

use crate::colour;
use crate::source::{self, Source};
use selection::Selection;

const EXAMPLES: &str = "\
Examples:
  stagelog report                             The newest run in ./stagelog-runs
  stagelog report --all stagelog-runs/NAME    One run, with its small rows too
  stagelog report --flat                      Events by stage, as in PETSc's -log_view
  stagelog report --region flow/solve         One region on every rank
  stagelog report --rank 7 --last 10m         What one rank did lately
  stagelog report job.out                     PETSc's -log_view or Cactus's timers in a file
  stagelog report --watch                     Follow a running job
  stagelog report --format html > run.html    One page for a browser";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A run's name, directory or pack, or a folder of runs to take the newest from; or a PETSc or
    /// Cactus log (- for standard input), or the files or folder of a Cactus run's ranks
    /// [default: $STAGELOG_DIR, else stagelog-runs]
    path: Vec<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    /// Show every row, however small, and a table of the ranks
    #[arg(long)]
    all: bool,
    /// Show a flat table of events by stage, in place of the tree
    #[arg(long, conflicts_with = "region")]
    flat: bool,
    /// Show one region across all ranks: a name, or a path such as flow/solve
    #[arg(long, value_name = "PATH", allow_hyphen_values = true)]
    region: Option<String>,
    #[command(flatten)]
    part: selection::Options,
    /// Print the report again as the run goes on, until it ends
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    log: crate::log_totals::Options,
    #[command(flatten)]
    source: source::Options,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// For people, 100 columns wide
    Text,
    /// For scripts, with every row
    Json,
    /// For spreadsheets, with every row
    Csv,
    /// One page that opens offline
    Html,
    /// Stacks for flame graph tools
    Folded,
    /// The kept spans, for ui.perfetto.dev
    Perfetto,
    /// Metrics with their history, for backfill with promtool
    Openmetrics,
}

/// What every view draws on.
struct Subject {
    source: Source,
    selection: Selection,
}

impl Subject {
    fn open(paths: &[PathBuf], arguments: &Arguments) -> anyhow::Result<Self> {
        let mut selection = Selection::default();
        let source = Source::open_with(paths, &arguments.source, |run| {
            selection = Selection::new(run, &arguments.part)?;
            selection.summarise(run)
        })?;
        ensure!(
            source.run.is_some() || arguments.part.is_whole(),
            "--rank, --from, --to and --last need a stagelog run; a log holds only totals"
        );
        ensure!(
            !arguments.log.are_given()
                || (source.run.is_none() && arguments.format == Format::Openmetrics),
            "--run and --at are for a log with --format openmetrics"
        );
        Ok(Self { source, selection })
    }

    fn text(&self, arguments: &Arguments) -> anyhow::Result<String> {
        let (summary, options) = (&self.source.summary, &TextOptions { all: arguments.all });
        let is_mixed = summary.source.as_ref().is_some_and(|log| log.tables.len() > 1);
        let only_flat = self.source.run.is_none() && (is_mixed || !summary.has_tree());
        Ok(match &arguments.region {
            Some(pattern) => region::Across::of(self, pattern)?.text(summary, options),
            None if arguments.flat || only_flat => flat::text(summary, options),
            None => report::text(summary, options),
        })
    }
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    if arguments.watch {
        ensure!(arguments.format == Format::Text, "--watch prints text; leave out --format");
        return watch::follow(arguments, out);
    }
    write(&Subject::open(&arguments.path, arguments)?, arguments, out)
}

fn write(subject: &Subject, arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let summary = &subject.source.summary;
    if matches!(arguments.format, Format::Csv | Format::Folded) {
        subject.source.warn();
    }
    if arguments.format == Format::Folded && summary.source.is_some() && !summary.has_tree() {
        stagelog::health::warn("this log has no nesting, so the stacks are only its timed stages");
    }
    let report = match (arguments.format, &arguments.region) {
        (Format::Text, _) => colour::for_stdout(subject.text(arguments)?),
        (Format::Json, None) => report::json(summary),
        (Format::Json, Some(pattern)) => report::json(&region::Across::of(subject, pattern)?),
        (Format::Csv, None) => csv::summary(summary)?,
        (Format::Csv, Some(pattern)) => csv::ranks(&region::Across::of(subject, pattern)?.by_rank)?,
        (_, Some(_)) => bail!("--region has the formats text, json and csv"),
        (Format::Html, None) => html::page(subject),
        (Format::Folded, None) => folded::stacks(summary),
        (Format::Openmetrics, None) => return openmetrics::write(subject, arguments, out),
        (Format::Perfetto, None) => {
            let run = subject.source.run.as_ref();
            let run =
                run.context("a log holds no spans; --format perfetto needs a stagelog run")?;
            return Ok(perfetto::write(run, &subject.selection, summary, out)?);
        }
    };
    Ok(out.write_all(report.as_bytes())?)
}
