//! Another tool's log as series. Means have no `rank`, and maxima have `rank="max"`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Context;
use sha2::{Digest, Sha256};
use stagelog::export::push::Totals;
use stagelog::identity::Launch;
use stagelog::metrics::Series;
use stagelog::metrics::catalogue::{self, Metric};
use stagelog::settings::Settings;
use stagelog::summary::{Measures, Spread, Summary};

/// The label `job` of a log that does not name its program.
const UNKNOWN_JOB: &str = "imported";

#[derive(Clone, Default, clap::Args)]
#[group(skip)]
pub struct Options {
    /// For a log: the run's name [default: the file's name and a hash of its figures]
    #[arg(long, value_name = "NAME", value_parser = run_name)]
    pub run: Option<String>,
    /// For a log: when the run ended, as 2026-03-01T12:00:00Z, Unix seconds or "2h ago"
    /// [default: now]
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub at: Option<SystemTime>,
}

impl Options {
    pub fn are_given(&self) -> bool {
        self.run.is_some() || self.at.is_some()
    }
}

fn run_name(text: &str) -> anyhow::Result<String> {
    anyhow::ensure!(!text.trim().is_empty(), "a run needs a name");
    let mut settings = Settings::default();
    settings.set("STAGELOG_RUN", text);
    Launch::detect(&settings)
        .map_err(|why| anyhow::anyhow!("the rules are the same as for {why}"))?;
    Ok(text.into())
}

fn moment(text: &str) -> anyhow::Result<SystemTime> {
    let ago = || {
        SystemTime::now().checked_sub(humantime::parse_duration(text.strip_suffix(" ago")?).ok()?)
    };
    let unix = || UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(text.parse().ok()?).ok()?);
    let moment = humantime::parse_rfc3339_weak(text).ok().or_else(unix).or_else(ago);
    moment.context("write it like 2026-03-01T12:00:00Z (in UTC), 1772366400 or \"2h ago\"")
}

/// Tells one log's figures from another's.
pub fn fingerprint(summary: &Summary) -> String {
    hash(&(&summary.seconds, &summary.stages, &summary.events))
}

pub fn hash(value: &impl serde::Serialize) -> String {
    let hash = Sha256::digest(serde_json::to_vec(value).expect("all keys are text"));
    hash[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The run's name. Many logs are called `log.txt`, and two must never become one run.
pub fn name(summary: &Summary, options: &Options) -> String {
    options.run.clone().unwrap_or_else(|| format!("{}-{:.8}", summary.run, fingerprint(summary)))
}

#[derive(Default)]
struct Figures {
    means: Vec<(Series, f64)>,
    maxima: Vec<(Series, f64)>,
}

impl Figures {
    fn add(&mut self, metric: &'static Metric, labels: &[(&str, &str)], figure: Option<f64>) {
        self.means.extend(figure.map(|figure| (Series::with_labels(metric, labels), figure)));
    }

    /// The mean, or failing that the maximum; never both, so that no query counts a row twice.
    fn add_either(&mut self, metric: &'static Metric, labels: &[(&str, &str)], spread: Spread) {
        self.add(metric, labels, spread.mean);
        let max = spread.max.filter(|_| spread.mean.is_none());
        self.maxima.extend(max.map(|max| (Series::with_labels(metric, labels), max)));
    }

    fn add_row(&mut self, labels: &[(&str, &str)], measures: &Measures) {
        self.add_either(catalogue::SECONDS, labels, measures.seconds);
        self.add_either(catalogue::CALLS, labels, measures.calls);
        self.add(catalogue::SELF_SECONDS, labels, measures.self_seconds.mean);
    }

    fn add_whole(&mut self, summary: &Summary, [start, end]: [SystemTime; 2]) {
        let (wall, wait) = (summary.seconds.mean, summary.split.wait.mean);
        let rest = wall.map(|wall| (wall - wait.unwrap_or(0.0)).max(0.0));
        self.add(
            catalogue::ACTIVITY_SECONDS,
            &[("activity", "wait")],
            wait.filter(|_| wall.is_some()),
        );
        self.add(catalogue::ACTIVITY_SECONDS, &[("activity", "unknown")], rest);
        // Dashboards find runs by this series, so an unknown number is sent too, as NaN.
        let ranks = if summary.ranks > 0 { f64::from(summary.ranks) } else { f64::NAN };
        self.add(catalogue::RANKS, &[], Some(ranks));
        self.add(catalogue::FINISHED, &[], Some(1.0));
        let unix = |time: SystemTime| Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs_f64());
        self.add(catalogue::START, &[], unix(start));
        self.add(catalogue::LAST_REPORT, &[], unix(end));
    }
}

/// The means, and the maxima if there are any.
pub fn totals(summary: &Summary, options: &Options) -> Vec<Totals> {
    let end = options.at.unwrap_or_else(SystemTime::now);
    let wall = summary.seconds.max.or(summary.seconds.mean).unwrap_or(0.0);
    let start = Duration::try_from_secs_f64(wall).ok().and_then(|wall| end.checked_sub(wall));
    let start = start.unwrap_or(end);
    let mut figures = Figures::default();
    figures.add_whole(summary, [start, end]);
    for stage in &summary.stages {
        let labels = &[("thread", "main"), ("stage", &*stage.name)];
        figures.add_row(labels, &stage.measures);
        figures.add(catalogue::STAGE_SECONDS, labels, stage.measures.seconds.mean);
        // Events' flops overlap, so only stages' may go into a counter that is summed.
        figures.add(catalogue::FLOPS, labels, stage.measures.flops.sum);
    }
    for event in &summary.events {
        let labels = [("thread", "main"), ("stage", &*event.stage), ("event", &*event.name)];
        figures.add_row(&labels, &event.measures);
    }
    let run = name(summary, options);
    let job = if summary.job.is_empty() { UNKNOWN_JOB } else { &summary.job };
    let parts = [(None, figures.means), (Some("max"), figures.maxima)].into_iter();
    let totals =
        |(rank, figures)| Totals { job: job.into(), run: run.clone(), rank, start, end, figures };
    parts.filter(|(_, figures)| !figures.is_empty()).map(totals).collect()
}
