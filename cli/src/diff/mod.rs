//! `stagelog diff`: what changed between two runs, or how three or more scale.

mod bounds;
mod by_name;
mod changes;
mod gate;
mod gpu;
mod rows;
mod scaling;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use serde::Serialize;
use stagelog::figures::{counted, rank_count, time};
use stagelog::report::{self, paragraph};
use stagelog::summary::Summary;

use crate::source::{self, Source};
use crate::{TextOrJson, colour};
use changes::Changes;
pub use gate::Slower;
use scaling::Scaling;

const EXAMPLES: &str = "\
Examples:
  stagelog diff before after                    What changed, the largest first
  stagelog diff --fail-above 5% base new        Exit with 3 if the run took over 5% longer
  stagelog diff --fail-above 5% --on solve a b  The same for one stage or event
  stagelog diff n4 n16 n64                      A scaling table";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Two runs or logs to compare, or more for a scaling table
    #[arg(required = true, num_args = 2.., value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The form of the comparison
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: TextOrJson,
    /// Show every row, however small
    #[arg(long)]
    all: bool,
    /// Give a scaling table of this kind [default: weak if flops grow with the ranks, else strong]
    #[arg(long, value_enum, ignore_case = true)]
    scaling: Option<scaling::Kind>,
    /// Exit with status 3 if a later run took more than this much longer than the first
    #[arg(long, value_name = "PERCENT", value_parser = gate::percent)]
    fail_above: Option<f64>,
    /// Judge this stage, event or STAGE/EVENT in place of the whole run; may be repeated
    #[arg(long, value_name = "NAME", requires = "fail_above")]
    on: Vec<String>,
    #[command(flatten)]
    source: source::Options,
}

/// One of the runs, as a whole.
#[derive(Serialize)]
struct Whole {
    path: String,
    run: String,
    #[serde(serialize_with = "stagelog::summary::known_ranks")]
    ranks: u32,
    /// Whether every rank was read and had finished.
    finished: bool,
    /// The slowest rank's wall time.
    seconds: Option<f64>,
    /// The mean time spent waiting for other ranks.
    wait_seconds: Option<f64>,
    parallel_efficiency: Option<f64>,
    joules: Option<f64>,
    #[serde(skip)]
    summary: Summary,
}

impl Whole {
    fn open(path: &PathBuf, options: &source::Options) -> anyhow::Result<Self> {
        let source = Source::open(std::slice::from_ref(path), options);
        let source = source.with_context(|| format!("cannot compare {path:?}"))?;
        source.warn();
        let mut summary = source.summary;
        bounds::mark(&mut summary);
        Ok(Self {
            path: path.to_string_lossy().into(),
            run: summary.run.clone(),
            ranks: summary.ranks,
            finished: summary.finished,
            seconds: summary.seconds.max.or(summary.seconds.mean),
            wait_seconds: summary.split.wait.mean,
            parallel_efficiency: summary.efficiency.map(|efficiency| efficiency.parallel),
            joules: summary.energy.as_ref().map(|energy| energy.joules),
            summary,
        })
    }

    fn introduction(&self, label: &str) -> String {
        let seconds = self.seconds.map_or("time unknown".into(), time);
        let state = match self.summary.missing_ranks.len() {
            0 if self.finished => String::new(),
            0 if self.summary.source.is_some() => ", CUT SHORT".into(),
            0 => ", NOT FINISHED".into(),
            missing => format!(", {} MISSING", counted(missing as u64, "rank")),
        };
        let ranks = rank_count(self.ranks);
        paragraph(&format!("{label}: "), &format!("{}, {ranks}, {seconds}{state}", self.run))
    }
}

#[derive(Serialize)]
struct Judged<T> {
    #[serde(flatten)]
    comparison: T,
    /// `null` without `--fail-above`.
    checks: Option<Vec<gate::Check>>,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let open = |path| Whole::open(path, &arguments.source);
    let mut runs: Vec<Whole> = arguments.paths.iter().map(open).collect::<Result<_, _>>()?;
    by_name::align(&mut runs);
    if runs.len() > 2 || arguments.scaling.is_some() {
        let unknown = runs.iter().find(|run| run.ranks == 0).map(|run| &run.path);
        unknown.map_or(Ok(()), |path| {
            Err(anyhow!("scaling needs the number of ranks, which {path:?} does not give"))
        })?;
    }
    let judge = |limit| gate::checks(&runs, &arguments.on, limit);
    let checks = arguments.fail_above.map(judge).transpose()?;
    let failed = checks.iter().flatten().any(|check| check.failed);
    let verdicts = checks.as_deref().map(gate::text).unwrap_or_default();
    let all = arguments.all;
    let text = |text: String| colour::for_stdout(text + &verdicts);
    let comparison = match (&runs[..], arguments.scaling, arguments.format) {
        ([a, b], None, TextOrJson::Text) => text(Changes::of(a, b).text(all)),
        ([a, b], None, TextOrJson::Json) => {
            report::json(&Judged { comparison: Changes::of(a, b), checks })
        }
        (_, kind, TextOrJson::Text) => text(Scaling::of(&runs, kind).text(all)),
        (_, kind, TextOrJson::Json) => {
            report::json(&Judged { comparison: Scaling::of(&runs, kind), checks })
        }
    };
    let written = out.write_all(comparison.as_bytes()).and_then(|()| out.flush());
    // A reader such as `head` must not turn a failure into a pass.
    if failed { Err(Slower.into()) } else { Ok(written?) }
}
