//! What a summary holds when it comes from another tool's log.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::Spread;

/// The names of a log's figures in [`Measures::columns`](super::Measures::columns).
pub mod column {
    /// The slowest rank's time over the fastest's, as printed; 0 if the fastest spent none.
    pub const SECONDS_RATIO: &str = "seconds_ratio";
    /// The event's percentages of its stage's time and of the run's flops, as printed.
    pub const PERCENTAGES: [&str; 2] = ["stage_time_percent", "flop_percent"];
    /// All ranks' flops on GPUs over the longest time on a GPU.
    pub const GPU_FLOP_RATE: &str = "gpu_flops_per_second";
    /// The part of the flops that GPUs did.
    pub const GPU_FLOP_PERCENT: &str = "gpu_flop_percent";
    /// Bytes over all ranks: allocated and kept, allocated and freed again, added to the peak of
    /// allocations, and added to resident memory.
    pub const MEMORY: [&str; 4] =
        ["malloc_kept_bytes", "malloc_freed_bytes", "malloc_peak_bytes", "resident_growth_bytes"];
    /// The number of the table that a row is from, where a summary draws on several.
    pub const TABLE: &str = "table";
}

/// The names of a log's figures in [`Measures::counters`](super::Measures::counters).
pub mod counter {
    /// Point-to-point messages; sender and receiver count half each.
    pub const MESSAGES: &str = "messages";
    /// Their length.
    pub const MESSAGE_BYTES: &str = "message-bytes";
    /// Global reductions.
    pub const REDUCTIONS: &str = "reductions";
    /// Time in the barriers that `-log_sync` puts before events.
    pub const SYNC_SECONDS: &str = "sync-seconds";
    /// Copies to GPUs, and their bytes.
    pub const TO_GPU: [&str; 2] = ["to-gpu-copies", "to-gpu-bytes"];
    /// Copies from GPUs, and their bytes.
    pub const FROM_GPU: [&str; 2] = ["from-gpu-copies", "from-gpu-bytes"];
}

/// The log behind a summary.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Origin {
    /// The tables that the figures are from.
    pub tables: Vec<LogTable>,
    /// How many tables the file has.
    pub tables_in_file: u64,
    /// Whether the log has every event that took time. If not, one that it lacks is unknown.
    pub lists_all: bool,
    /// The version of the tool that wrote it, in its own words.
    pub version: Option<String>,
    /// The log's date, in its own words and without a time zone.
    pub date: Option<String>,
    /// What was passed over, cut short or chosen.
    pub warnings: Vec<String>,
    /// Each rank as a whole, where there is a file for each.
    pub by_rank: Vec<LogRank>,
    /// The reports in the file, oldest first; thinned if there are many.
    pub history: Vec<LogReport>,
}

/// One table of a log.
#[derive(Clone, Debug, Serialize)]
pub struct LogTable {
    /// Such as `PETSc text table`.
    pub format: &'static str,
    /// Its place among the file's tables, from 1.
    pub number: u64,
    /// The line on which it starts.
    pub line: u64,
    /// The simulation's step, if the log gives it.
    pub iteration: Option<u64>,
    /// The simulation's own time at that step.
    pub simulation_time: Option<f64>,
}

/// One rank of a log that has a file for each.
#[derive(Clone, Debug, Serialize)]
pub struct LogRank {
    /// From the file's name.
    pub rank: u32,
    /// Wall time.
    pub seconds: Option<f64>,
    /// The part of it in barriers and syncs.
    pub wait_seconds: Option<f64>,
}

/// One row's figures on each rank, from a log that has them. Each list is in the order of the
/// ranks, and leaves out those whose figure is zero.
#[derive(Clone, Debug, Default)]
pub struct EachRank {
    /// Calls.
    pub calls: RankFigures,
    /// Time with the regions inside.
    pub seconds: RankFigures,
    /// Time without them.
    pub self_seconds: RankFigures,
}

/// One figure on each rank.
#[derive(Clone, Debug, Default)]
pub struct RankFigures(Vec<(u32, f64)>);

impl RankFigures {
    /// Takes in a rank's figure. Ranks that come out of order need [`Self::sort`].
    pub fn add(&mut self, rank: u32, figure: Option<f64>) {
        self.0.extend(figure.filter(|&figure| figure != 0.0).map(|figure| (rank, figure)));
    }

    /// Puts the ranks in order.
    pub fn sort(&mut self) {
        self.0.sort_by_key(|&(rank, _)| rank);
    }

    /// One rank's figure.
    pub fn of(&self, rank: u32) -> f64 {
        self.0.binary_search_by_key(&rank, |&(rank, _)| rank).map_or(0.0, |at| self.0[at].1)
    }
}

/// One of a log's repeated reports. Its figures count from the start of the run.
#[derive(Clone, Debug, Serialize)]
pub struct LogReport {
    /// Which table it is.
    #[serde(flatten)]
    pub table: LogTable,
    /// Wall time.
    pub seconds: Spread,
    /// The seconds of its longest events, by stage and name.
    pub events: IndexMap<String, IndexMap<String, Spread>>,
}

/// Serialises a number of ranks, which is 0 if a log does not give it, as `null` then.
pub fn known_ranks<S: Serializer>(ranks: &u32, serializer: S) -> Result<S::Ok, S::Error> {
    Some(ranks).filter(|ranks| **ranks > 0).serialize(serializer)
}
