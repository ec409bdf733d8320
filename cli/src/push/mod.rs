//! `stagelog push`.

mod receipt;

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use stagelog::export::push::{Error, Memory, Outcome, Progress, Pusher};
use stagelog::health::warn;
use stagelog::run::{OpenError, Run};
use stagelog::settings::Settings;

use crate::log_totals;
use crate::source::{self, Source};
use receipt::Receipt;

const EXAMPLES: &str = "\
The settings name the backends, as they do for a run:
  export STAGELOG_REMOTE_WRITE=http://localhost:9090
  export OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318

Examples:
  stagelog push stagelog-runs/NAME        One run's history and traces
  stagelog push job.out                   The totals of a PETSc or Cactus log, dated now
  stagelog push --follow stagelog-runs    Every run there, and each new one, as it goes";

/// A follower looks twice in the shortest interval of its runs, within these bounds.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(5)];
/// A shared file system may date a change coarsely, or show it late.
const SETTLED: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A run directory or its pack, or a folder of runs to take the newest from; or a PETSc or
    /// Cactus log
    /// [default: $STAGELOG_DIR, else stagelog-runs]
    path: Vec<PathBuf>,
    /// Go on sending: a run directory until it finishes, or all runs of a folder until stopped
    #[arg(long)]
    follow: bool,
    /// Where to note what has been sent [default: $XDG_STATE_HOME/stagelog, else
    /// ~/.local/state/stagelog]
    #[arg(long, value_name = "FOLDER")]
    state: Option<PathBuf>,
    #[command(flatten)]
    log: log_totals::Options,
    #[command(flatten)]
    source: source::Options,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let settings = Settings::from_env();
    let state = state_folder(arguments, &settings)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if !arguments.follow {
        let pusher = Pusher::new(&settings, &state, Memory::UntilDone)?;
        return runtime.block_on(push_once(&pusher, arguments, &settings, &state, out));
    }
    let pusher = Pusher::new(&settings, &state, Memory::Always)?;
    let path = match &arguments.path[..] {
        [] => source::default_folder()?,
        [path] => source::named(path),
        _ => bail!("--follow takes one run directory, or one folder of runs"),
    };
    std::fs::create_dir_all(&state)
        .and_then(|()| tempfile::tempfile_in(&state))
        .with_context(|| format!("cannot write in {state:?}; --state names another folder"))?;
    runtime.block_on(Follower::new(pusher).follow(&path, out))
}

fn state_folder(arguments: &Arguments, settings: &Settings) -> anyhow::Result<PathBuf> {
    let home = || Some(std::env::home_dir()?.join(".local/state"));
    let standard = || Some(settings.path("XDG_STATE_HOME").or_else(home)?.join("stagelog"));
    arguments.state.clone().or_else(standard).context("there is no home folder: give --state")
}

async fn push_once(
    pusher: &Pusher,
    given: &Arguments,
    settings: &Settings,
    state: &Path,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    // A run's summary is of no use here, so it is left empty.
    let no_ranks = |run: &Run| Ok(source::summarise(run, &[]));
    let source = Source::open_with(&given.path, &given.source, no_ranks)?;
    source.warn();
    let (name, outcome) = match &source.run {
        Some(_) if given.log.are_given() => {
            bail!("--run and --at are for logs; a run keeps its own name and times")
        }
        Some(run) => (source.summary.run, pusher.run(run, progress_bar()).await),
        None => {
            let receipt = Receipt::new(&source.summary, &given.log, settings, state)?;
            let totals = log_totals::totals(&source.summary, &receipt.options);
            let (name, end) = (totals[0].run.clone(), totals[0].end);
            let mut outcome = pusher.totals(totals).await;
            if outcome.complete {
                receipt.keep();
            }
            outcome.errors.iter_mut().for_each(|error| advise_on_log(error, &given.log, end));
            (name, outcome)
        }
    };
    outcome.notes.iter().for_each(warn);
    writeln!(out, "{}", sent(&name, &outcome))?;
    out.flush()?;
    let errors: Vec<_> = outcome.errors.iter().map(Error::to_string).collect();
    if errors.is_empty() { Ok(()) } else { bail!("{}", errors.join("\n")) }
}

/// A log has no time of its own, so its backfill needs the one that it was given.
fn advise_on_log(error: &mut Error, options: &log_totals::Options, end: SystemTime) {
    let Error::TooOld { reason, .. } = error else { return };
    let at = humantime::format_rfc3339_seconds(end);
    let run = if options.run.is_some() { " --run NAME" } else { "" };
    *error = Error::Backend(format!(
        "the server refused the log as too old: {reason}\n\
         Prometheus takes it if `storage.tsdb.out_of_order_time_window` is longer than its age.\n\
         Or write a file for backfill: `stagelog report --format openmetrics --at {at}{run} PATH`."
    ));
}

fn sent(run: &str, outcome: &Outcome) -> String {
    format!("Sent {} samples and {} spans of the run {run:?}.", outcome.samples, outcome.spans)
}

/// It draws on standard error, only if that is a terminal, and leaves nothing behind.
fn progress_bar() -> impl FnMut(Progress) {
    let style = ProgressStyle::with_template("{msg:8} {wide_bar} {percent:>3}%, {eta} left");
    let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
    let bar = bar.with_finish(ProgressFinish::AndClear);
    move |Progress { task, done, total }| {
        if done == 0 {
            bar.reset();
            bar.set_length(total as u64);
            bar.set_message(task);
        }
        bar.set_position(done as u64);
    }
}

struct Follower {
    pusher: Pusher,
    /// Runs that need no look until their time of change is no longer this.
    resting: HashMap<PathBuf, SystemTime>,
    /// The warnings of the last look at each run, which are not given again.
    warnings: HashMap<PathBuf, HashSet<String>>,
    announced: HashSet<PathBuf>,
    pause: Duration,
}

impl Follower {
    fn new(pusher: Pusher) -> Self {
        let (resting, warnings, announced) = Default::default();
        Self { pusher, resting, warnings, announced, pause: PAUSES[1] }
    }

    async fn follow(mut self, path: &Path, out: &mut impl Write) -> anyhow::Result<()> {
        loop {
            let start = Instant::now();
            // A job in the queue has made no folder yet.
            let entries = path.read_dir().map_err(|cause| format!("waiting for {path:?}: {cause}"));
            self.warn_once(
                Path::new(""),
                entries.as_ref().err().filter(|_| !path.is_file()).cloned(),
            );
            let entries: Vec<_> =
                entries.into_iter().flatten().flatten().map(|it| it.path()).collect();
            if path.is_file() || entries.iter().any(|entry| is_rank_file(entry)) {
                if self.look(path, out).await? {
                    return Ok(());
                }
            } else {
                for directory in entries.iter().filter(|entry| entry.is_dir()) {
                    self.look(directory, out).await?;
                }
            }
            let pause = if self.warnings.len() > 1 { self.pause } else { 5 * PAUSES[0] };
            tokio::time::sleep_until((start + pause).into()).await;
        }
    }

    /// Sends what is new of one run, and tells whether all of it has now been sent.
    async fn look(&mut self, path: &Path, out: &mut impl Write) -> anyhow::Result<bool> {
        let changed = path.metadata().and_then(|metadata| metadata.modified()).ok();
        if changed.is_some() && changed.as_ref() == self.resting.get(path) {
            return Ok(false);
        }
        let settled = changed.filter(|time| time.elapsed().is_ok_and(|age| age > SETTLED));
        let run = match Run::open(path) {
            Ok(run) => run,
            Err(error) if path.is_file() => return Err(error.into()),
            // A run that is starting has only empty files.
            Err(error) => {
                let lasting = settled.is_some() && !matches!(error, OpenError::NoRun(_));
                self.warn_once(path, lasting.then(|| error.to_string()));
                self.resting.extend(settled.map(|time| (path.to_owned(), time)));
                return Ok(false);
            }
        };
        let name = &run.header().identity.run;
        let outcome = self.pusher.run(&run, progress_bar()).await;
        if outcome.samples + outcome.spans > 0 {
            let interval = Duration::from_nanos(run.header().interval_nanos);
            self.pause = self.pause.min(interval / 2).max(PAUSES[0]);
            match outcome.complete {
                true => writeln!(out, "The run {name:?} has finished, and all of it is sent.")?,
                false if !self.announced.insert(path.to_owned()) => {}
                false => writeln!(out, "Following the run {name:?}.")?,
            }
            out.flush()?;
        }
        let problems = outcome.errors.iter().map(Error::to_string).chain(outcome.notes);
        self.warn_once(path, problems.map(|problem| format!("{name:?}: {problem}")));
        if outcome.errors.is_empty() {
            let time = if outcome.complete { changed } else { settled };
            self.resting.extend(time.map(|time| (path.to_owned(), time)));
        }
        Ok(outcome.complete)
    }

    fn warn_once(&mut self, path: &Path, warnings: impl IntoIterator<Item = String>) {
        let warnings: HashSet<_> = warnings.into_iter().collect();
        let before = self.warnings.entry(path.to_owned()).or_default();
        warnings.difference(before).for_each(warn);
        *before = warnings;
    }
}

fn is_rank_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "stagelog") && !path.is_dir()
}
