//! Where each rank ran, and how well the ranks used their time together.

use serde::Serialize;
use stagelog_layer::snapshot::Snapshot;

use super::{RankTotals, quotient, seconds};

/// Where a rank's main thread may run.
#[derive(Clone, Debug, Serialize)]
pub struct Placement {
    /// The CPUs that it is allowed, in order.
    pub cpus: Vec<u32>,
    /// Their NUMA nodes.
    pub numa_nodes: Vec<u32>,
    /// Whether those are fewer than the host has.
    pub bound: Option<bool>,
    /// How long it stood ready while other work had the CPU.
    pub queued_seconds: Option<f64>,
    /// How often the rank's threads that open no region, and its main thread, changed CPU.
    pub migrations: Option<f64>,
}

impl Placement {
    pub(super) fn of(totals: &Snapshot) -> Option<Self> {
        let recorded = totals.placement.as_ref()?;
        let column = totals.counter_names.iter().position(|name| name == "cpu-migrations");
        let root = totals.rows.iter().find(|row| row.region == 0 && !row.workers);
        let mut cpus = recorded.cpus.clone();
        cpus.sort_unstable();
        Some(Self {
            bound: (recorded.host_cpus > 0).then_some(cpus.len() < recorded.host_cpus as usize),
            cpus,
            numa_nodes: recorded.numa_nodes.clone(),
            queued_seconds: recorded.queued_nanos.map(seconds),
            migrations: root
                .zip(column)
                .and_then(|(root, at)| root.counters.get(at).copied())
                .filter(|n| !n.is_nan()),
        })
    }
}

/// The efficiencies of the POP project, from 0 to 1. A rank's useful time is that outside waits.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Efficiency {
    /// The mean useful time over the most.
    pub load_balance: f64,
    /// The most useful time over the run's length.
    pub communication: f64,
    /// The product of the two.
    pub parallel: f64,
}

impl Efficiency {
    /// With no wait recorded, all time would count as useful, which says nothing.
    pub(super) fn of(ranks: &[RankTotals]) -> Option<Self> {
        if ranks.len() < 2 || ranks.iter().all(|rank| rank.wait_seconds == 0.0) {
            return None;
        }
        let useful = || ranks.iter().map(|rank| (rank.seconds - rank.wait_seconds).max(0.0));
        let (mean, most) = (useful().sum::<f64>() / ranks.len() as f64, useful().reduce(f64::max));
        let load_balance = quotient(Some(mean), most)?;
        let communication = quotient(most, ranks.iter().map(|rank| rank.seconds).reduce(f64::max))?;
        Some(Self { load_balance, communication, parallel: load_balance * communication })
    }
}
