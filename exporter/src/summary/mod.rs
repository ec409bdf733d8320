//! A run's figures across its ranks: the one source of every report.
//!
//! The JSON report is a [`Summary`] as it stands; `docs/formats.md` describes it.

mod delays;
mod energy;
mod findings;
mod ledger;
mod measures;
mod merge;
mod meters;
mod origin;
mod progress;
mod ranks;
mod ratios;
mod sites;
mod spread;
mod status;
mod tables;
mod tree;
mod variation;

use serde::Serialize;
use stagelog_layer::snapshot::Snapshot;

pub use delays::{RegionDelay, Waiting};
pub use energy::{Energy, HostEnergy, MemoryTraffic, MeterTotal};
pub use measures::{BytesByKind, Measures};
pub use origin::{EachRank, LogRank, LogReport, LogTable, Origin, RankFigures};
pub use origin::{column, counter, known_ranks};
pub use progress::{Progress, State, Writes};
pub use ranks::{Efficiency, Placement};
pub use sites::{CallSite, Messages, Traffic};
pub use spread::{Spread, Tally};
pub use status::{Losses, Missing, OpenRegion, Trouble, Unavailable, Value};
pub use variation::{CallSeconds, Threads};

use crate::health;
use crate::identity::Identity;
use crate::run::{FileError, Header, Rank, Run};
use merge::Merger;

/// Everything that a report says about one run.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// The run's name.
    pub run: String,
    /// The program's name.
    pub job: String,
    /// How many ranks the run has, read or not. 0, and `null` in JSON, if a log does not say.
    #[serde(serialize_with = "origin::known_ranks")]
    pub ranks: u32,
    /// The ranks that are in no figure.
    pub missing_ranks: Vec<u32>,
    /// Whether every rank is known to have finished.
    pub finished: bool,
    /// Whether the run still goes on.
    pub progress: Progress,
    /// The part of the run that the figures are of, unless they are of all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    /// When the first rank started, in seconds since 1970.
    pub started: Option<f64>,
    /// When the latest figures were taken, in seconds since 1970.
    pub updated: Option<f64>,
    /// Wall time.
    pub seconds: Spread,
    /// Wall time by what the main thread was doing.
    pub split: Split,
    /// By innermost stage, so that they add up; the longest first.
    pub stages: Vec<Stage>,
    /// The main thread's tree and then the workers', depth first, the longest sibling first.
    pub regions: Vec<Region>,
    /// By stage and name, over all threads; the longest first.
    pub events: Vec<Event>,
    /// MPI calls by stage and name, where they were hooked; the longest first.
    pub messages: Vec<Messages>,
    /// The same by name and by the place that called; the longest first.
    pub call_sites: Vec<CallSite>,
    /// Absent if no meter could be read; `unavailable` then says why.
    pub energy: Option<Energy>,
    /// Traffic to and from main memory, where the hardware counts it.
    pub memory_traffic: Option<MemoryTraffic>,
    /// Waiting, charged to what caused it.
    pub delays: Vec<Delay>,
    /// How much waiting the delays explain; absent where they are, and `unavailable` says why.
    pub waiting: Option<Waiting>,
    /// How well the ranks used their time together.
    pub efficiency: Option<Efficiency>,
    /// What most deserves attention.
    pub findings: Vec<Finding>,
    /// What the program reported.
    pub values: Vec<Value>,
    /// The hosts, in the order of their first ranks.
    pub hosts: Vec<Host>,
    /// Each rank that was read, in order.
    pub by_rank: Vec<RankTotals>,
    /// Why ranks are missing.
    pub missing: Vec<Missing>,
    /// Where the main threads were when the figures were taken.
    pub open: Vec<OpenRegion>,
    /// What could not be measured.
    pub unavailable: Vec<Unavailable>,
    /// What limits cost.
    pub losses: Losses,
    /// The outputs that failed.
    pub troubles: Vec<Trouble>,
    /// Other things that a reader should know.
    pub notes: Vec<String>,
    /// The log that this was read from, unless stagelog recorded the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Origin>,
}

/// A part of a run.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Part {
    /// The one rank that was asked for.
    pub rank: Option<u32>,
    /// The time into the run of the snapshot at which each rank's figures start.
    pub from_seconds: Option<Spread>,
    /// Likewise, where they end.
    pub to_seconds: Option<Spread>,
}

/// Seconds of the main thread; the three add up to wall time.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Split {
    /// Neither of the others.
    pub compute: Spread,
    /// Waiting for other ranks.
    pub wait: Spread,
    /// File input and output.
    pub io: Spread,
}

/// One stage, without the stages inside it. Seconds are the main thread's, work is all threads'.
#[derive(Clone, Debug, Serialize)]
pub struct Stage {
    /// Its name; `main` for the time outside stages.
    pub name: String,
    /// Its figures.
    #[serde(flatten)]
    pub measures: Measures,
}

/// One path in the tree, on the main thread or on the workers.
#[derive(Clone, Debug, Serialize)]
pub struct Region {
    /// The names from the top; empty for the root.
    pub path: Vec<std::sync::Arc<str>>,
    /// What it stands for.
    pub kind: RegionKind,
    /// Whose time this is.
    pub thread: Thread,
    /// Its figures.
    #[serde(flatten)]
    pub measures: Measures,
}

/// What a [`Region`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RegionKind {
    /// A phase of the program, or the root.
    Stage,
    /// Any span that is none of the others.
    Event,
    /// A wait for other ranks.
    Wait,
    /// File input or output.
    Io,
}

/// The two sides of a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Thread {
    /// The thread that started stagelog.
    Main,
    /// All others, summed.
    Workers,
}

/// One event in one stage, wherever in the tree; in recursion, only the outermost call.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    /// The innermost stage around it.
    pub stage: String,
    /// Its name.
    pub name: String,
    /// Its figures.
    #[serde(flatten)]
    pub measures: Measures,
}

/// Waiting that one rank caused in one region.
#[derive(Clone, Debug, Serialize)]
pub struct Delay {
    /// The rank that was late.
    pub rank: u32,
    /// Where it spent the time.
    pub path: Vec<String>,
    /// Summed over the waiting ranks.
    pub seconds: f64,
}

/// Something to act on.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Such as `imbalance`.
    pub kind: String,
    /// The ranks that it names.
    pub ranks: Vec<u32>,
    /// What it costs, summed over ranks, if that is known.
    pub seconds: Option<f64>,
    /// The evidence, and what to try.
    pub message: String,
}

/// One machine.
#[derive(Clone, Debug, Serialize)]
pub struct Host {
    /// Its name.
    pub name: String,
    /// The ranks on it.
    pub ranks: Vec<u32>,
}

/// One rank as a whole.
#[derive(Clone, Debug, Serialize)]
pub struct RankTotals {
    /// From 0.
    pub rank: u32,
    /// Its host's name.
    pub host: String,
    /// Whether its last write was its end.
    pub finished: bool,
    /// Wall time.
    pub seconds: f64,
    /// The part of it spent waiting for other ranks.
    pub wait_seconds: f64,
    /// The part of it spent in file input and output.
    pub io_seconds: f64,
    /// The most resident memory.
    pub peak_bytes: Option<u64>,
    /// Its share of its host's energy.
    pub joules: Option<f64>,
    /// That share over its wall time.
    pub watts: Option<f64>,
    /// Where its main thread ran.
    pub placement: Option<Placement>,
}

impl Summary {
    /// Reads the ranks one at a time. One that cannot be read is missing, with the cause.
    pub fn of(run: &Run) -> Self {
        Self::of_ranks(run, run.ranks_with_files().map(|rank| (rank, run.totals(rank))))
    }

    /// As [`Self::of`], from what the caller read of each rank, in order.
    pub fn of_ranks(
        run: &Run,
        ranks: impl Iterator<Item = (u32, Result<Rank, FileError>)>,
    ) -> Self {
        let mut merger = Merger::default();
        for (rank, read) in ranks {
            match read {
                Ok(totals) => merger.add(totals),
                Err(cause) => merger.status.lose(rank, cause.to_string()),
            }
        }
        let mut summary = merger.finish(Some(run), &run.header().identity, &run.why_absent());
        let passed_over = run.passed_over().iter();
        summary.notes.extend(passed_over.map(|error| format!("Passed over, since {error}.")));
        summary
    }

    /// One rank's own figures, for a run that has no directory. All other ranks are missing.
    pub fn of_one(
        identity: &Identity,
        snapshot: &Snapshot,
        troubles: Vec<health::Trouble>,
        finished: bool,
    ) -> Self {
        let header = Header { identity: identity.clone(), finished, troubles, ..Header::default() };
        let mut merger = Merger::default();
        merger.add(Rank { header, totals: snapshot.clone(), cut_short: false });
        merger.finish(
            None,
            identity,
            "ranks are combined through a run directory, and this rank has no file in one",
        )
    }

    /// Whether the figures are of more than one rank.
    pub fn has_several_ranks(&self) -> bool {
        if self.source.is_some() {
            // A log may not give its number of ranks, or may show only one of them.
            let mut spreads = self.events.iter().map(|event| event.measures.seconds);
            return self.ranks != 1
                && (self.seconds.max.is_some() || spreads.any(|s| s.max.is_some()));
        }
        let alone = self.part.as_ref().is_some_and(|part| part.rank.is_some());
        !alone && self.ranks as usize > self.missing_ranks.len() + 1
    }

    /// Whether the regions nest. A log with a flat table has only its stages among them.
    pub fn has_tree(&self) -> bool {
        let is_nested = |r: &Region| !r.path.is_empty() && r.measures.self_seconds.mean.is_some();
        self.regions.iter().any(is_nested)
    }

    /// The ranks that were read and have not finished.
    pub fn unfinished_ranks(&self) -> Vec<u32> {
        self.by_rank.iter().filter(|rank| !rank.finished).map(|rank| rank.rank).collect()
    }
}

/// A quotient, if it is a number.
pub fn quotient(above: Option<f64>, below: Option<f64>) -> Option<f64> {
    Some(above? / below?).filter(|quotient| quotient.is_finite())
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}
