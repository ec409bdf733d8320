//! The figures that stages, regions and events have in common.

use indexmap::IndexMap;
use serde::Serialize;

use super::{CallSeconds, EachRank, Spread, Threads, quotient};

/// The figures of one stage, region or event. All but `self_seconds` take in the regions inside.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Measures {
    /// Spans first entered here.
    pub calls: Spread,
    /// Time while entered.
    pub seconds: Spread,
    /// Time while innermost on its thread.
    pub self_seconds: Spread,
    /// For stages and events: the time on threads other than the main one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_seconds: Option<Spread>,
    /// For stages: the part of `seconds` spent waiting for other ranks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_seconds: Option<Spread>,
    /// The main thread's mean seconds over mean wall seconds.
    pub percent: Option<f64>,
    /// Hand-counted flops.
    pub flops: Spread,
    /// Hand-counted bytes, and those of messages and files.
    pub bytes: Spread,
    /// The parts of `bytes`, if any of them went to ranks or files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_by_kind: Option<Box<BytesByKind>>,
    /// Each over the ranks that measured it.
    pub counters: IndexMap<String, Spread>,
    /// The counters, and the fields below, that are scaled from a sample.
    pub estimated: Vec<String>,
    /// Instructions a cycle.
    pub ipc: Option<f64>,
    /// Cache misses over cache references.
    pub cache_miss_rate: Option<f64>,
    /// Missed branches over branches.
    pub branch_miss_rate: Option<f64>,
    /// All ranks' hand-counted flops over the slowest rank's time.
    pub flops_per_second: Option<f64>,
    /// As `flops_per_second`, from [`Self::work_bytes`]; for a wait or I/O, from what it moved.
    pub bytes_per_second: Option<f64>,
    /// As `flops_per_second`, from the counter `hardware-flops`.
    pub hardware_flops_per_second: Option<f64>,
    /// All ranks' shares of their hosts' memory traffic.
    pub memory_bytes: Option<f64>,
    /// The hosts' rate of memory traffic meanwhile.
    pub memory_bytes_per_second: Option<f64>,
    /// All ranks' shares of their hosts' energy.
    pub joules: Option<f64>,
    /// The hosts' power meanwhile.
    pub watts: Option<f64>,
    /// The most resident memory, over the ranks that measured it.
    pub peak_bytes: Option<Spread>,
    /// For regions: the lengths of single calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_seconds: Option<CallSeconds>,
    /// For the workers' regions: how evenly threads share them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<Threads>,
    /// For a routine in Cactus's schedule: its thorn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thorn: Option<String>,
    /// What else another tool's log prints in this row; see [`column`](super::column).
    #[serde(flatten)]
    pub columns: IndexMap<&'static str, Option<f64>>,
    /// From another tool's log that has each rank. A stagelog run's ranks are read from their files.
    #[serde(skip)]
    pub each_rank: Option<Box<EachRank>>,
}

/// Bytes by the kind of region that counted them.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct BytesByKind {
    /// In stages and events: memory traffic, counted by hand.
    pub work: Spread,
    /// In waits: to and from other ranks.
    pub messages: Spread,
    /// In file input and output.
    pub files: Spread,
}

impl Measures {
    /// The name of the counter of flops.
    pub const HARDWARE_FLOPS: &str = "hardware-flops";

    /// All ranks' hand-counted bytes, without those of messages and files.
    pub fn work_bytes(&self) -> Option<f64> {
        self.bytes_by_kind.as_ref().map_or(self.bytes, |bytes| bytes.work).sum
    }

    /// A counter's sum over ranks.
    pub fn count(&self, counter: &str) -> Option<f64> {
        self.counters.get(counter)?.sum
    }

    /// A figure in `columns`, if it is there and known.
    pub fn column(&self, name: &str) -> Option<f64> {
        *self.columns.get(name)?
    }

    /// Whether the counter or field of this name is scaled from a sample.
    pub fn is_estimate(&self, name: &str) -> bool {
        self.estimated.iter().any(|estimate| estimate == name)
    }

    /// A sentence for each hardware figure that is over twice, or under half, the hand count.
    pub(super) fn disagreements(&self, stage: &str) -> impl Iterator<Item = String> {
        let flops = "Check the count: hardware also sees set-up, padding and repeated work.";
        let bytes = "Caches spare traffic; strided access and other jobs on the host add to it.";
        let pairs = [
            ("flops", self.count(Self::HARDWARE_FLOPS), self.flops.sum, flops),
            ("bytes", self.memory_bytes, self.work_bytes(), bytes),
        ];
        pairs.into_iter().filter_map(move |(what, hardware, hand, hint)| {
            let factor = quotient(hardware, hand).filter(|factor| !(0.5..=2.0).contains(factor))?;
            Some(format!(
                "In stage {stage} the hardware counted {factor:.2} times the {what} that the \
                 program counted by hand. {hint}"
            ))
        })
    }
}
