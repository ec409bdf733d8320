//! The settings of the recorder, the run directory and the report, checked.

use std::path::PathBuf;
use std::time::Duration;

use stagelog_layer::Config;
use stagelog_layer::counters::CounterChoice;
use stagelog_layer::limits::SPANS_PER_TRACE;
use tracing_core::LevelFilter;

use crate::identity::Identity;
use crate::settings::{SettingError, Settings};

const TIMES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(24 * 3600);
const BARRIER_TIMEOUT: Duration = Duration::from_secs(10);
/// Runs with more ranks than this write and push less often.
pub(crate) const WIDE_RUN: u32 = 256;
/// Of all ranks together, which keeps a trace under Tempo's default limit of 5 MB.
const SPANS_PER_SHARED_TRACE: usize = 8192;

/// How much of a report rank 0 prints at the end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitReport {
    /// None.
    Off,
    /// Small rows folded.
    Short,
    /// Every row.
    All,
}

/// One rank's settings, apart from its identity and its backends.
pub struct Options {
    /// The folder of runs, unless none is wanted.
    pub folder: Option<PathBuf>,
    /// The time between snapshots.
    pub interval: Duration,
    /// What to print at the end.
    pub report: ExitReport,
    /// How long a barrier waits, if barriers are wanted.
    pub barrier_timeout: Option<Duration>,
    /// What to record.
    pub recorder: Config,
}

impl Options {
    /// Checks the settings. Some defaults depend on the size of the run.
    pub fn from_settings(settings: &Settings, identity: &Identity) -> Result<Self, SettingError> {
        let interval = time(settings, "STAGELOG_INTERVAL")?;
        let barriers = settings.switch("STAGELOG_BARRIERS")?.unwrap_or(false);
        let barrier_timeout = time(settings, "STAGELOG_BARRIER_TIMEOUT")?;
        let report = settings.parse("STAGELOG_REPORT", "on, all or off", |text| {
            match text.to_ascii_lowercase().as_str() {
                "all" => Some(ExitReport::All),
                text => {
                    Some(if Settings::is_on(text)? { ExitReport::Short } else { ExitReport::Off })
                }
            }
        })?;
        Ok(Self {
            folder: folder(settings),
            interval: interval.unwrap_or_else(|| default_interval(identity.ranks)),
            report: report.unwrap_or(ExitReport::Short),
            barrier_timeout: barriers.then(|| barrier_timeout.unwrap_or(BARRIER_TIMEOUT)),
            recorder: recorder(settings, identity)?,
        })
    }
}

fn time(settings: &Settings, name: &str) -> Result<Option<Duration>, SettingError> {
    settings.parse(name, "a time with its unit from 1ms to 24h, such as 500ms or 2m", |text| {
        humantime::parse_duration(&text.to_ascii_lowercase())
            .ok()
            .filter(|time| TIMES.contains(time))
    })
}

/// The folder of runs that `STAGELOG_DIR` names, unless that is `off`.
pub fn folder(settings: &Settings) -> Option<PathBuf> {
    let off = settings.text("STAGELOG_DIR").is_some_and(|text| text.eq_ignore_ascii_case("off"));
    (!off).then(|| settings.path("STAGELOG_DIR").unwrap_or_else(|| "stagelog-runs".into()))
}

/// 10 s, growing with the root of the number of ranks in wide runs. It stays well under the five
/// minutes after which Prometheus takes a series for gone.
pub fn default_interval(ranks: u32) -> Duration {
    let width = (f64::from(ranks) / f64::from(WIDE_RUN)).max(1.0);
    Duration::from_secs((10.0 * width.sqrt()).round().min(120.0) as u64)
}

fn recorder(settings: &Settings, identity: &Identity) -> Result<Config, SettingError> {
    let levels = "trace, debug, info, warn, error or off";
    let level = settings.parse("STAGELOG_LEVEL", levels, |text| text.parse().ok())?;
    let sysfs = settings.path("STAGELOG_SYSFS").map_or_else(|| "/sys".into(), absolute);
    let counters = CounterChoice::parse(settings.text("STAGELOG_COUNTERS").as_deref(), &sysfs)
        .map_err(|problem| SettingError::new("STAGELOG_COUNTERS", problem))?;
    Ok(Config {
        level: level.unwrap_or(LevelFilter::INFO),
        stages: settings.list("STAGELOG_STAGES"),
        text_fields: settings.list("STAGELOG_FIELDS"),
        counters,
        sysfs,
        spans_per_trace: SPANS_PER_TRACE
            .min(SPANS_PER_SHARED_TRACE / identity.ranks.max(1) as usize),
        sharers: identity.local_ranks.unwrap_or(1),
    })
}

/// So that the path means the same after the program changes its working directory.
pub(crate) fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}
