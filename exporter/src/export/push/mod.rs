//! Sends stored runs to the backends that the settings name, at their own times.
//!
//! A rank's file holds the very samples that the rank sent or would have sent, and ids are hashes.
//! So this is a relay: whatever has been sent before, and by whom, nothing contradicts it.

mod openmetrics;
mod samples;
mod spans;
mod spool;
mod state;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use tokio::sync::watch;

pub use self::openmetrics::{openmetrics, openmetrics_of_totals};
use self::samples::Samples;
use self::spans::Spans;
use self::spool::Spool;
use self::state::State;
use super::closing::Closing;
use super::net::{Client, Failure, Target, with_retries};
use super::otlp::Otlp;
use super::prometheus::{Prometheus, pushgateway};
use super::wanted;
use crate::metrics::{Frame, RankLabels, Series};
use crate::run::{FileError, Run};
use crate::settings::{SettingError, Settings};

/// Prometheus 3 refuses samples further ahead, and Prometheus 2 then refuses those of the present.
const MOST_MILLIS_AHEAD: i64 = 10 * 60 * 1000;

/// Why a push did not deliver everything.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting cannot be used.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// The settings name nowhere to send to.
    #[error(
        "there is nowhere to push to: set STAGELOG_REMOTE_WRITE for metrics, \
         OTEL_EXPORTER_OTLP_ENDPOINT for traces, or both"
    )]
    NoBackend,
    /// A backend failed, for the reason given.
    #[error("{0}")]
    Backend(String),
    /// The server refused samples for their age, and took the newer ones.
    #[error(
        "the server refused {reports} of the reports as too old: {reason}\n\
         Prometheus takes them if its configuration has `storage.tsdb.out_of_order_time_window` \
         longer than their age, and Mimir with `-ingester.out-of-order-time-window`.\n\
         Or write them to a file for backfill: `stagelog report --format openmetrics PATH`."
    )]
    TooOld {
        /// How many of the ranks' reports.
        reports: u64,
        /// The server's words.
        reason: String,
    },
    /// The samples are dated in the future.
    #[error(
        "the samples are dated {0} minutes ahead of this machine's clock, and a server that took \
         them would refuse everyone's current ones: check the clocks, or push later"
    )]
    Ahead(i64),
    /// The temporary file cannot be used.
    #[error("cannot use a temporary file in {folder:?}: {0}", folder = std::env::temp_dir())]
    Spool(#[from] io::Error),
}

impl Error {
    fn of(output: &str, failure: Failure) -> Self {
        Self::Backend(format!("{output}: {failure}"))
    }
}

/// What is being done, in ranks or reports.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Such as `metrics`.
    pub task: &'static str,
    /// How many are done.
    pub done: usize,
    /// Of how many.
    pub total: usize,
}

type Watcher<'a> = &'a mut dyn FnMut(Progress);

/// What one push did. A backend that fails holds up no other.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Samples that a server took.
    pub samples: u64,
    /// Spans that a server took.
    pub spans: u64,
    /// Whether every rank has finished, and nothing is left to send.
    pub complete: bool,
    /// What the user should know, though it is no failure.
    pub notes: Vec<String>,
    /// What failed.
    pub errors: Vec<Error>,
}

impl Outcome {
    fn note_unreadable(&mut self, rank: u32, cause: &FileError) {
        self.complete = false;
        let note = format!("not all of rank {rank} was sent: {cause}");
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// What to remember of a push.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    /// How far it came, until it succeeds. The next push then sends everything again.
    UntilDone,
    /// Everything, so that the next sends only what is new.
    Always,
}

/// Figures of a whole run that has no ranks to tell apart, such as another tool's totals.
pub struct Totals {
    /// The label `job`.
    pub job: String,
    /// The label `run`. The series have no `host`.
    pub run: String,
    /// The label `rank`, for figures that are no means: a word such as `max`, never a number.
    pub rank: Option<&'static str>,
    /// When the counters were zero.
    pub start: SystemTime,
    /// When the figures hold.
    pub end: SystemTime,
    /// Each series once, in the catalogue's units.
    pub figures: Vec<(Series, f64)>,
}

impl Totals {
    fn spooled(self) -> io::Result<Spool> {
        let Self { job, run, rank, start, end, figures } = self;
        let (series, values) = figures.into_iter().map(|(it, value)| (Arc::new(it), value)).unzip();
        let frame = Frame {
            unix_millis: unix_millis(end),
            previous_unix_millis: unix_millis(start).min(unix_millis(end) - 1),
            finished: true,
            series: Arc::new(series),
            values,
        };
        Spool::of_frame(RankLabels::of_run(&job, &run, rank), frame)
    }
}

/// The backends, and where to remember what they have taken.
pub struct Pusher {
    samples: Option<Samples>,
    gateway: Option<Target>,
    spans: Option<Spans>,
    /// Tells this set of backends from others, in the names of state files.
    destination: String,
    state_folder: PathBuf,
    memory: Memory,
    closing: Closing,
    /// Never set, so retries stay patient.
    _deadline: watch::Sender<Option<Instant>>,
}

impl Pusher {
    /// Checks the settings, without touching the network or the folder.
    pub fn new(settings: &Settings, state_folder: &Path, memory: Memory) -> Result<Self, Error> {
        let mut settings = settings.clone();
        // Every OTLP receiver must take gzip, and the link out of a cluster may be slow.
        if settings.text("OTEL_EXPORTER_OTLP_COMPRESSION").is_none() {
            settings.set("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
        }
        let Prometheus { remote_write, pushgateway, .. } = Prometheus::from_settings(&settings)?;
        let otlp = wanted::asks_for_traces(&settings)?.map(|_| Otlp::from_settings(&settings));
        let otlp = otlp.transpose()?;
        let traces = otlp.as_ref().map(|otlp| &otlp.endpoint.target);
        let targets = [remote_write.as_ref(), pushgateway.as_ref(), traces];
        if targets.iter().all(Option::is_none) {
            return Err(Error::NoBackend);
        }
        // Mimir and Tempo tell tenants apart by this header.
        let tenant = |it: &Target| it.headers.get("x-scope-orgid").map(|id| id.as_bytes().to_vec());
        let places = targets.map(|target| target.map(|it| (it.address(), tenant(it))));
        let destination = format!("{memory:?} {places:?}");
        let (_deadline, closing) = Closing::new();
        Ok(Self {
            samples: remote_write.map(|target| Samples {
                client: Client::new(target, false),
                closing: closing.clone(),
                memory,
            }),
            gateway: pushgateway,
            spans: otlp.map(|otlp| Spans::new(otlp, closing.clone())),
            destination,
            state_folder: state_folder.to_owned(),
            memory,
            closing,
            _deadline,
        })
    }

    /// Sends what has not been sent of `run`. It needs a tokio runtime with I/O and time.
    pub async fn run(&self, run: &Run, mut watch: impl FnMut(Progress)) -> Outcome {
        let mut state = State::load(&self.state_folder, &self.destination, run.header());
        let mut outcome = Outcome { complete: true, ..Outcome::default() };
        if state.sent.complete {
            return outcome;
        }
        // Spans go first, so that an exemplar never leads nowhere.
        if let Some(spans) = &self.spans {
            let sent = spans.push(run, &mut state, &mut outcome, &mut watch).await;
            outcome.errors.extend(sent.err());
        }
        if self.samples.is_some() || self.gateway.is_some() {
            match Spool::of_run(run, &state.sent, &mut outcome, &mut watch) {
                Ok(spool) => self.metrics(spool, &mut state, &mut outcome, &mut watch).await,
                Err(error) => outcome.errors.push(error.into()),
            }
        }
        let ranks = run.header().identity.ranks as usize;
        outcome.complete &= outcome.errors.is_empty() && run.ranks_with_files().count() == ranks;
        state.sent.complete = outcome.complete;
        if self.memory == Memory::UntilDone && outcome.errors.is_empty() {
            state.forget();
        } else if let Err(error) = state.save() {
            let folder = &self.state_folder;
            outcome.notes.push(format!("cannot note in {folder:?} what was sent: {error}"));
        }
        outcome
    }

    /// Sends figures that have no ranks, each set as one report.
    pub async fn totals(&self, all: Vec<Totals>) -> Outcome {
        let mut outcome = Outcome { complete: true, ..Outcome::default() };
        if self.samples.is_none() && self.gateway.is_none() {
            outcome.errors.push(Error::NoBackend);
        }
        for totals in all {
            match totals.spooled() {
                _ if !outcome.errors.is_empty() => {}
                Ok(spool) => {
                    self.metrics(spool, &mut State::default(), &mut outcome, &mut drop).await
                }
                Err(error) => outcome.errors.push(error.into()),
            }
        }
        outcome.complete = outcome.errors.is_empty();
        outcome
    }

    async fn metrics(&self, spool: Spool, state: &mut State, to: &mut Outcome, watch: Watcher<'_>) {
        let newest = spool.reports.iter().map(|report| report.unix_millis).max();
        let ahead =
            newest.map_or(0, |newest| newest.saturating_sub(unix_millis(SystemTime::now())));
        if ahead > MOST_MILLIS_AHEAD {
            return to.errors.push(Error::Ahead(ahead / 60_000));
        }
        if let Some(target) = &self.gateway {
            let sent = self.replace_groups(target, &spool, to).await;
            if sent.is_ok() && self.samples.is_none() {
                spool.mark_sent(&spool.reports, state);
            }
            to.errors.extend(sent.err());
        }
        if let Some(samples) = &self.samples {
            let sent = samples.push(&spool, state, to, watch).await;
            to.errors.extend(sent.err());
        }
    }

    /// The gateway holds no history, so it gets each rank's latest report.
    async fn replace_groups(
        &self,
        to: &Target,
        spool: &Spool,
        outcome: &mut Outcome,
    ) -> Result<(), Error> {
        let has_news = |at| spool.reports.binary_search_by_key(&at, |report| report.rank).is_ok();
        for (at, rank) in spool.ranks.iter().enumerate() {
            if !outcome.complete && !has_news(at) {
                continue;
            }
            let (client, frame) = (pushgateway::group(to.clone(), &rank.labels), &rank.latest);
            let attempt = || pushgateway::replace(&client, frame, &rank.labels);
            with_retries(&self.closing, attempt)
                .await
                .map_err(|it| Error::of("Pushgateway", it))?;
            outcome.samples += frame.values.len() as u64;
        }
        Ok(())
    }
}

fn unix_millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
