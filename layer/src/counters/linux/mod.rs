//! Counters on Linux. Software counters need no privilege; perf events add the rest.

mod descriptors;
mod migrations;
pub(crate) mod perf;
mod process;
pub(crate) mod refusal;
mod scaling;
mod thread;
mod usage;
mod user_page;

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::choice::{Domain, Recipe, Source};
use super::names::Software;
use super::pmu::Code;
use super::{Column, CounterChoice, Reading, own_reads};
use crate::snapshot::Unavailable;
use perf::{Tally, Target};
use process::Process;
use refusal::{Circumstances, Reach};
pub(crate) use scaling::Scaled;
pub use thread::ThreadCounters;
use usage::{ProcFile, Usage};

/// The columns, and where each comes from.
struct Plan {
    process_id: u32,
    columns: Vec<Column>,
    sources: Vec<Source>,
    /// The column of migrations, be it from perf or from `/proc`.
    migrations: Option<usize>,
    /// A bit for each column that some thread could not open, and the first such error.
    lacking: AtomicU64,
    lacking_why: OnceLock<String>,
}

impl Plan {
    fn is_forked(&self) -> bool {
        std::process::id() != self.process_id
    }

    fn has(&self, what: Software) -> bool {
        self.sources.iter().any(|source| matches!(source, Source::Software(own) if *own == what))
    }

    fn counts_bytes(&self) -> bool {
        self.has(Software::ReadBytes) || self.has(Software::WrittenBytes)
    }

    fn note_thread_without(&self, column: usize, error: &io::Error) {
        self.lacking.fetch_or(1 << column, Relaxed);
        self.lacking_why.get_or_init(|| match error.raw_os_error() {
            Some(libc::EMFILE) => format!("on some threads: {}", refusal::out_of_descriptors()),
            _ => format!("on some threads: perf_event_open failed: {error}"),
        });
    }
}

/// The counters of this process. In a forked child every count is NaN.
pub struct Counters {
    plan: Arc<Plan>,
    /// None when nothing is counted.
    process: Option<Arc<Mutex<Process>>>,
    unavailable: Vec<Unavailable>,
}

impl Counters {
    /// Opens what this machine and user can count. Call it before starting stagelog's threads.
    pub fn open(choice: &CounterChoice, sysfs: &Path) -> Self {
        let opener =
            Opener { sysfs, threads: usage::all_threads(), circumstances: OnceLock::new() };
        let (mut columns, mut sources, mut families) = (Vec::new(), Vec::new(), Vec::new());
        let (mut unavailable, mut migrations) = (Vec::new(), None);
        for wanted in &choice.wanted {
            match wanted.source.clone().and_then(|source| opener.open(source)) {
                Ok((source, family)) => {
                    if matches!(wanted.source, Ok(Source::Software(Software::Migrations))) {
                        migrations = Some(columns.len());
                    }
                    let scales_with_time = scales_with_time(&source);
                    columns.push(Column { name: wanted.name.clone(), scales_with_time });
                    sources.push(source);
                    families.push(family);
                }
                Err(why) => note(&mut unavailable, &wanted.name, why),
            }
        }
        let process_id = std::process::id();
        let (lacking, lacking_why) = Default::default();
        let plan = Plan { process_id, columns, sources, migrations, lacking, lacking_why };
        let process = (!choice.wanted.is_empty()).then(|| Process::new(&plan, families));
        Self { plan: Arc::new(plan), process: process.map(Mutex::new).map(Arc::new), unavailable }
    }

    /// The counters that could be opened, in the order of [`Reading::counts`].
    pub fn columns(&self) -> &[Column] {
        &self.plan.columns
    }

    /// The counters that could not be opened so far, with the reason and the remedy.
    pub fn unavailable(&self) -> Vec<Unavailable> {
        let mut unavailable = self.unavailable.clone();
        if let Some(why) = self.plan.lacking_why.get() {
            let lacking = self.plan.lacking.load(Relaxed);
            for (_, column) in (0..).zip(self.columns()).filter(|(bit, _)| lacking >> bit & 1 == 1)
            {
                note(&mut unavailable, &column.name, why.clone());
            }
        }
        unavailable
    }

    /// Opens the counters of the calling thread.
    pub fn for_this_thread(&self) -> ThreadCounters {
        ThreadCounters::open(Arc::clone(&self.plan))
    }

    /// Reads all the program's threads, living and ended, and its memory. Counts never fall.
    pub fn read_process(&self) -> Reading {
        match &self.process {
            Some(process) if !self.plan.is_forked() => process.lock().read(&self.plan),
            _ => Reading::unknown(),
        }
    }

    /// That one figure of [`Self::read_process`].
    pub(crate) fn moved_bytes(&self) -> u64 {
        let process = self.process.as_ref().filter(|_| !self.plan.is_forked());
        process.and_then(|process| process.lock().bytes()).map_or(0, usage::moved)
    }

    /// Leaves the calling thread out of [`Self::read_process`], from its start until the guard drops.
    pub fn exclude_this_thread(&self) -> Excluded {
        let thread = usage::this_thread();
        let process = self.process.clone().filter(|_| !self.plan.is_forked());
        if let Some(process) = &process {
            let counters = self.for_this_thread();
            process.lock().exclude(thread, counters);
        }
        Excluded { plan: Arc::clone(&self.plan), process, thread }
    }
}

/// Keeps one of stagelog's own threads out of the program's counts.
#[must_use = "the thread counts as the program's again when this is dropped"]
pub struct Excluded {
    plan: Arc<Plan>,
    process: Option<Arc<Mutex<Process>>>,
    thread: i32,
}

impl Drop for Excluded {
    fn drop(&mut self) {
        if let Some(process) = self.process.as_ref().filter(|_| !self.plan.is_forked()) {
            process.lock().retire(&self.plan, self.thread);
        }
    }
}

/// Counters that are absent for one reason share an entry.
fn note(unavailable: &mut Vec<Unavailable>, name: &str, why: String) {
    match unavailable.iter_mut().find(|entry| entry.why == why) {
        Some(entry) => entry.what += &format!(", {name}"),
        None => unavailable.push(Unavailable { what: name.to_owned(), why }),
    }
}

fn first_code(recipe: &Recipe) -> Code {
    recipe.terms.iter().flat_map(|(codes, _)| codes).next().copied().unwrap_or_default()
}

fn scales_with_time(source: &Source) -> bool {
    match source {
        Source::Software(what) => *what == Software::CpuTime,
        // The first two of perf's software events are clocks.
        Source::Perf(recipe) => {
            !matches!(first_code(recipe), Code { kind: Code::SOFTWARE, config: [2..=u64::MAX, ..] })
        }
    }
}

struct Opener<'a> {
    sysfs: &'a Path,
    threads: Vec<i32>,
    circumstances: OnceLock<Circumstances>,
}

impl Opener<'_> {
    /// The source that works, with the tallies that watch the process; or why none does.
    fn open(&self, source: Source) -> Result<(Source, Vec<Tally>), String> {
        let problem = match source {
            Source::Perf(recipe) => return self.open_perf(recipe),
            Source::Software(Software::Migrations) => {
                // In user space alone, the event would always count zero.
                let recipe = Recipe::of(vec![Code::new(Code::SOFTWARE, 4)], Some(Domain::Both));
                let in_proc =
                    || !ProcFile::of_process("sched").figures([migrations::FIGURE])[0].is_nan();
                match self.open_perf(recipe) {
                    Err(_) if in_proc() => None,
                    result => return result,
                }
            }
            Source::Software(Software::ReadBytes | Software::WrittenBytes) => {
                ProcFile::of_process("io").bytes(own_reads::of_process(), true)[0]
                    .is_nan()
                    .then_some(
                        "/proc/self/io cannot be read; it needs /proc, a kernel with \
                    CONFIG_TASK_IO_ACCOUNTING and a program that has not changed its user",
                    )
            }
            Source::Software(Software::CpuTime) => None,
            // No real process gets this far without a fault.
            Source::Software(_) => (Usage::of_caller(libc::RUSAGE_SELF).get(Software::Faults)
                == 0.)
                .then_some("this sandbox's getrusage counts nothing; run on a Linux kernel"),
        };
        problem.map_or(Ok((source, Vec::new())), |why| Err(why.to_owned()))
    }

    fn open_perf(&self, mut recipe: Recipe) -> Result<(Source, Vec<Tally>), String> {
        let code = first_code(&recipe);
        let is_standard = matches!(code.kind, Code::HARDWARE | Code::CACHE | Code::RAW);
        // Switches and migrations happen only in the kernel.
        if matches!(code, Code { kind: Code::SOFTWARE, config: [3 | 4, ..] }) {
            recipe.domain.get_or_insert(Domain::Both);
        }
        let mut family = self.family(&recipe);
        let is_invalid = |error: &io::Error| error.raw_os_error() == Some(libc::EINVAL);
        if recipe.domain.is_none() && !is_standard && family.as_ref().is_err_and(is_invalid) {
            recipe.domain = Some(Domain::Both);
            family = self.family(&recipe);
        }
        let reach = match recipe.domain {
            None | Some(Domain::User) => Reach::UserSpace,
            Some(_) => Reach::Kernel,
        };
        let circumstances = || self.circumstances.get_or_init(|| Circumstances::of(self.sysfs));
        let family = family.map_err(|error| circumstances().explain(&error, reach, is_standard))?;
        Ok((Source::Perf(recipe), family))
    }

    fn family(&self, recipe: &Recipe) -> io::Result<Vec<Tally>> {
        let caller = usage::this_thread();
        let others = self.threads.iter().copied().filter(|&thread| thread != caller);
        let tallies = [caller]
            .into_iter()
            .chain(others)
            .map(|thread| Tally::open(recipe, Target::Family(thread)));
        let has_ended = |error: &io::Error| error.raw_os_error() == Some(libc::ESRCH);
        tallies.filter(|tally| !tally.as_ref().is_err_and(has_ended)).collect()
    }
}
