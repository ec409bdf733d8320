//! `stagelog doctor`: what this machine and user can measure, and what would fill each gap.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stagelog::export::Backends;
use stagelog::identity::{Identity, Launch};
use stagelog::options::Options;
use stagelog::report::paragraph;
use stagelog::settings::{SettingError, Settings};
use stagelog_layer::counters::{CounterChoice, Counters};
use stagelog_layer::meters::Meters;
use stagelog_layer::snapshot::{Meter, Quantity, Unavailable};

pub const EXAMPLES: &str = "\
Examples:
  stagelog doctor                                   On this machine
  srun stagelog doctor                              Where the job runs
  STAGELOG_COUNTERS=PAPI_L1_DCM stagelog doctor     With the settings that it will have";

/// Long enough for the slowest meters, which move ten times a second.
const WATCH: Duration = Duration::from_millis(400);
/// Counters that a run has only if it names them, with what each is for.
const ON_REQUEST: [(&str, &str); 3] = [
    ("hardware-flops", "hardware-flops"),
    ("memory-traffic", "memory-traffic"),
    ("page-faults:k", "the kernel's part of a count, as in page-faults:k"),
];

pub fn run(out: &mut impl Write) -> anyhow::Result<()> {
    let (Setup { identity, options, backends }, errors) = Setup::of(Settings::from_env())?;
    let mut page = Page(String::new());
    if identity.rank > 0 {
        // The notes of one rank do for a job.
        page.line("", &format!("{}, in the run {}", place(&identity), identity.run));
    } else {
        page.identity(&identity, options.folder.as_deref());
        let (choice, sysfs) = (&options.recorder.counters, &options.recorder.sysfs);
        let meters = watched(choice, sysfs);
        page.counters(choice, sysfs);
        page.meters(meters);
        page.on_request(sysfs);
        page.backends(backends, identity)?;
        page.settings(&errors);
    }
    out.write_all(page.0.as_bytes())?;
    out.flush()?;
    let names = Vec::from_iter(errors.iter().map(|error| error.name.as_str()));
    anyhow::ensure!(names.is_empty(), "a program would not start; correct {}", names.join(", "));
    Ok(())
}

/// What `init` and `stagelog run` would make of the settings.
struct Setup {
    identity: Identity,
    options: Options,
    backends: Backends,
}

impl Setup {
    /// Each bad setting is noted and then unset, so that one visit shows them all.
    fn of(mut settings: Settings) -> Result<(Self, Vec<SettingError>), SettingError> {
        let mut errors = Vec::new();
        loop {
            match Self::check(&settings) {
                Ok(setup) => return Ok((setup, errors)),
                Err(error) if settings.path(&error.name).is_none() => {
                    return Err(errors.into_iter().next().unwrap_or(error));
                }
                Err(error) => {
                    settings.set(&error.name, "");
                    errors.push(error);
                }
            }
        }
    }

    fn check(settings: &Settings) -> Result<Self, SettingError> {
        let identity = Launch::detect(settings)?.identity;
        let options = Options::from_settings(settings, &identity)?;
        crate::run::library::named(settings)?;
        Ok(Self { identity, options, backends: Backends::from_settings(settings)? })
    }
}

fn place(identity: &Identity) -> String {
    let on_host = match (identity.local_rank, identity.local_ranks) {
        (Some(number), Some(count)) => format!(" (number {number} of {count} there)"),
        (Some(number), None) => format!(" (number {number} there)"),
        (None, _) => String::new(),
    };
    format!("rank {} of {}, on {}{on_host}", identity.rank, identity.ranks, identity.host)
}

/// The meters after a moment's watching, and how many seconds that was.
fn watched(choice: &CounterChoice, sysfs: &Path) -> (Vec<Meter>, Vec<Unavailable>, f64) {
    let meters = Meters::open(choice, sysfs);
    let mut pause = meters.poll();
    let (start, before) = (Instant::now(), meters.totals());
    while !before.is_empty() && start.elapsed() < WATCH {
        std::thread::sleep(pause.min(WATCH));
        pause = meters.poll();
    }
    let mut totals = meters.totals();
    totals.iter_mut().zip(before).for_each(|(meter, before)| meter.advance -= before.advance);
    (totals, meters.unavailable(), start.elapsed().as_secs_f64())
}

/// Whether runs can be made in `folder`, which need not exist yet. It leaves nothing behind.
fn try_folder(folder: &Path) -> std::io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
    let mut file = tempfile::tempfile_in(nearest)?;
    // A full disk or quota still takes an empty file, and over a network says so only at the sync.
    file.write_all(&[1; 8192])?;
    file.sync_data()
}

struct Page(String);

impl Page {
    fn heading(&mut self, title: &str) {
        self.0 += &format!("{}{title}\n", if self.0.is_empty() { "" } else { "\n" });
    }

    fn line(&mut self, lead: &str, text: &str) {
        self.0 += &paragraph(lead, text);
    }

    fn row(&mut self, label: &str, text: &str) {
        self.line(&format!("  {label:<10}"), text);
    }

    fn gap(&mut self, label: &str, what: &str, why: &str) {
        self.row(label, what);
        self.row("", &format!("why: {why}"));
    }

    fn absent(&mut self, gaps: &[Unavailable]) {
        gaps.iter().for_each(|gap| self.gap("absent", &gap.what, &gap.why));
    }

    fn identity(&mut self, identity: &Identity, folder: Option<&Path>) {
        self.heading("Identity");
        self.row("launcher", &identity.launcher);
        self.row("process", &place(identity));
        self.row("run", &identity.run);
        self.heading("Run directory");
        match folder.map(|folder| (folder.display().to_string(), try_folder(folder))) {
            None => self.row("off", "runs are not kept"),
            Some((folder, Ok(()))) => self.row("ok", &folder),
            Some((folder, Err(error))) => {
                let why =
                    format!("{}; set STAGELOG_DIR to a folder that you can write", error.kind());
                self.gap("failed", &folder, &why);
            }
        }
    }

    fn counters(&mut self, choice: &CounterChoice, sysfs: &Path) {
        self.heading("Counters");
        let counters = Counters::open(choice, sysfs);
        let mut names = Vec::from_iter(counters.columns().iter().map(|column| &*column.name));
        names.extend((counters.read_process().peak_bytes > 0).then_some("peak memory"));
        if names.is_empty() && counters.unavailable().is_empty() {
            self.row("off", "STAGELOG_COUNTERS names none");
        } else if !names.is_empty() {
            self.row("ok", &names.join(", "));
        }
        self.absent(&counters.unavailable());
    }

    fn meters(&mut self, (meters, gaps, seconds): (Vec<Meter>, Vec<Unavailable>, f64)) {
        self.heading("Energy");
        let width = meters.iter().map(|meter| meter.name.len()).max().unwrap_or(0);
        for meter in &meters {
            let (unit, size) = match meter.quantity() {
                Quantity::Joules => ("W", 1.),
                Quantity::MemoryBytes => ("GB/s", 1e9),
            };
            if meter.incomplete.is_empty() {
                let rate = meter.advance / seconds / size;
                self.row("ok", &format!("{:width$}  {rate:>6.1} {unit}", meter.name));
            } else {
                self.gap("faulty", &meter.name, &meter.incomplete);
            }
        }
        if meters.is_empty() && gaps.is_empty() {
            self.row("off", "STAGELOG_COUNTERS says no-energy");
        }
        self.absent(&gaps);
    }

    fn on_request(&mut self, sysfs: &Path) {
        self.heading("On request, as in STAGELOG_COUNTERS=default,hardware-flops");
        for (name, purpose) in ON_REQUEST {
            let Ok(choice) = CounterChoice::parse(Some(&format!("{name},no-energy")), sysfs) else {
                continue;
            };
            let gaps = [
                Counters::open(&choice, sysfs).unavailable(),
                Meters::open(&choice, sysfs).unavailable(),
            ];
            match gaps.concat().first() {
                None => self.row("ok", purpose),
                Some(gap) => self.gap("absent", purpose, &gap.why),
            }
        }
    }

    fn backends(&mut self, backends: Backends, identity: Identity) -> std::io::Result<()> {
        self.heading("Backends");
        if backends.is_empty() {
            let settings = "STAGELOG_REMOTE_WRITE, STAGELOG_PUSHGATEWAY, STAGELOG_LISTEN or \
                OTEL_EXPORTER_OTLP_ENDPOINT would name one";
            self.row("none", settings);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for (backend, result) in runtime.block_on(backends.probe(Arc::new(identity))) {
            match result {
                Ok(()) => self.row("ok", &backend),
                Err(why) => self.gap("failed", &backend, &why),
            }
        }
        // A name server that does not answer must not hold up the exit.
        runtime.shutdown_background();
        Ok(())
    }

    fn settings(&mut self, errors: &[SettingError]) {
        self.heading("Settings");
        if errors.is_empty() {
            self.row("ok", "all can be used");
        }
        errors.iter().for_each(|error| self.gap("bad", &error.name, &error.problem));
    }
}
