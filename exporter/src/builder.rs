//! Settings in code, and the ways to start.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use stagelog_layer::{Recorder, StageLayer, StageSubscriber};
use tracing_core::{Dispatch, LevelFilter, dispatcher};

use crate::barrier::Collective;
use crate::error::Error;
use crate::health::warn;
use crate::identity::Launch;
use crate::session::{self, Log, Plan};
use crate::settings::{SettingError, Settings};

/// The environment's settings, with others from code on top.
///
/// ```
/// let (subscriber, log) = stagelog::Builder::isolated().stages(["solve"]).private()?;
/// tracing::subscriber::with_default(subscriber, || {
///     let _solve = tracing::info_span!("solve", stagelog.flops = 12).entered();
/// });
/// let totals = log.finish();
/// assert_eq!((totals.regions[1].name.as_str(), totals.rows[1].self_flops), ("solve", 12.0));
/// # Ok::<(), stagelog::Error>(())
/// ```
#[must_use]
pub struct Builder {
    settings: Settings,
    launch: Option<Result<Launch, SettingError>>,
    collective: Option<Box<dyn Collective>>,
    /// The settings that code has changed.
    changed: Vec<String>,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    /// Starts from the environment.
    pub fn new() -> Self {
        Self { settings: Settings::from_env(), launch: None, collective: None, changed: Vec::new() }
    }

    /// For tests: ignores the environment, writes no run directory and prints no report.
    pub fn isolated() -> Self {
        Self { settings: Settings::default(), ..Self::new() }.no_dir().report(false)
    }

    /// Sets anything that the environment can, by its variable's name, such as `OTEL_SERVICE_NAME`.
    pub fn set(mut self, name: &str, value: impl Into<OsString>) -> Self {
        let before = self.settings.path(name);
        self.settings.set(name, value);
        self.changed.extend((self.settings.path(name) != before).then(|| name.to_owned()));
        self
    }

    /// The folder that gets one directory a run.
    pub fn dir(self, folder: impl AsRef<Path>) -> Self {
        // As `./off`, a folder called `off` is still a folder.
        self.set("STAGELOG_DIR", Path::new(".").join(folder))
    }

    /// Writes no run directory.
    pub fn no_dir(self) -> Self {
        self.set("STAGELOG_DIR", "off")
    }

    /// The run's name. A second launch under one name gets a suffix.
    pub fn run(self, name: &str) -> Self {
        self.set("STAGELOG_RUN", name)
    }

    /// This process's rank, and how many there are.
    pub fn rank(self, rank: u32, ranks: u32) -> Self {
        self.set("STAGELOG_RANK", rank.to_string()).set("STAGELOG_RANKS", ranks.to_string())
    }

    /// Takes identity and barriers from a communicator. This is collective, and follows [`Builder::run`].
    ///
    /// Dropping the guard never calls MPI, so it may outlive `MPI_Finalize`.
    #[cfg(feature = "mpi")]
    pub fn communicator(mut self, communicator: &impl mpi::topology::Communicator) -> Self {
        self.launch = Some(Launch::from_communicator(&self.settings, communicator));
        self.collective = Some(Box::new(crate::barrier::Communicator::duplicate(communicator)));
        self
    }

    /// Whether ranks wait for each other around stages. That needs a communicator.
    pub fn barriers(self, on: bool) -> Self {
        self.set("STAGELOG_BARRIERS", if on { "on" } else { "off" })
    }

    /// The time between snapshots.
    pub fn interval(self, interval: Duration) -> Self {
        self.set("STAGELOG_INTERVAL", format!("{}ns", interval.as_nanos()))
    }

    /// The least level of span to record.
    pub fn level(self, level: impl Into<LevelFilter>) -> Self {
        self.set("STAGELOG_LEVEL", level.into().to_string())
    }

    /// Names of spans to treat as stages.
    pub fn stages<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.list("STAGELOG_STAGES", names)
    }

    /// Text and `Debug` fields that kept spans may carry.
    pub fn fields<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.list("STAGELOG_FIELDS", names)
    }

    /// Counters by perf or PAPI name, with commas, or `off`.
    pub fn counters(self, names: &str) -> Self {
        self.set("STAGELOG_COUNTERS", names)
    }

    /// Where sysfs is mounted.
    pub fn sysfs(self, root: impl AsRef<Path>) -> Self {
        self.set("STAGELOG_SYSFS", root.as_ref())
    }

    /// The URL of a Prometheus remote-write receiver.
    pub fn remote_write(self, url: &str) -> Self {
        self.set("STAGELOG_REMOTE_WRITE", url)
    }

    /// The URL of a Pushgateway.
    pub fn pushgateway(self, url: &str) -> Self {
        self.set("STAGELOG_PUSHGATEWAY", url)
    }

    /// The address to be scraped on. A bare port means loopback.
    pub fn listen(self, address: &str) -> Self {
        self.set("STAGELOG_LISTEN", address)
    }

    /// The base URL of an OTLP receiver.
    pub fn otlp_endpoint(self, url: &str) -> Self {
        self.set("OTEL_EXPORTER_OTLP_ENDPOINT", url)
    }

    /// Whether rank 0 prints the report at the end.
    pub fn report(self, print: bool) -> Self {
        self.set("STAGELOG_REPORT", if print { "on" } else { "off" })
    }

    fn list<'a>(self, name: &str, items: impl IntoIterator<Item = &'a str>) -> Self {
        self.set(name, items.into_iter().collect::<Vec<_>>().join(","))
    }

    /// As [`crate::init`].
    pub fn init(self) -> Result<Log, Error> {
        static INSTALLED: std::sync::Once = std::sync::Once::new();
        let install = |recorder: &Recorder| {
            match dispatcher::set_global_default(Dispatch::new(recorder.subscriber())) {
                Ok(()) => INSTALLED.call_once(|| ()),
                Err(_) if INSTALLED.is_completed() => {}
                Err(_) => return Err(Error::SubscriberInstalled),
            }
            Ok(())
        };
        Ok(session::start_global(self.global_plan()?, install)?.1)
    }

    /// As [`crate::layer`].
    pub fn layer<S>(self) -> Result<(StageLayer<S>, Log), Error> {
        session::start_global(self.global_plan()?, |recorder| Ok(recorder.layer()))
    }

    /// A recorder apart from the process's own, for `tracing::subscriber::with_default` in tests.
    ///
    /// [`crate::flops`] and its kin go to the recorder that their thread last used.
    pub fn private(self) -> Result<(StageSubscriber, Log), Error> {
        let log = session::start_private(self.plan()?);
        Ok((log.recorder().subscriber(), log))
    }

    /// As [`Builder::private`], as a layer.
    pub fn private_layer<S>(self) -> Result<(StageLayer<S>, Log), Error> {
        let log = session::start_private(self.plan()?);
        Ok((log.recorder().layer(), log))
    }

    fn global_plan(self) -> Result<Plan, SettingError> {
        let is_first_rank = || Launch::detect(&self.settings).is_ok_and(|l| l.identity.rank == 0);
        if !self.changed.is_empty() && session::was_started_by_hooks() && is_first_rank() {
            warn(format_args!(
                "the run began at MPI_Init, too early for the program's own {}; \
                 set that in the environment, or start stagelog first",
                self.changed.join(", ")
            ));
        }
        self.plan()
    }

    fn plan(self) -> Result<Plan, SettingError> {
        stagelog_layer::apart(|| {
            let launch = self.launch.unwrap_or_else(|| Launch::detect(&self.settings))?;
            Plan::new(&self.settings, launch, self.collective)
        })
    }
}
