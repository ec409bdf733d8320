//! Sums the threads' nodes by side and region.

use std::collections::BTreeMap;

use super::Scan;
use crate::lockless::{Durations, Histogram};
use crate::measure::Measured;
use crate::meters::Shares;
use crate::regions::RegionId;
use crate::snapshot::{CallTimes, Row};

#[derive(Default)]
struct Sum<'a> {
    row: Row,
    measured: Measured,
    /// Merged only at the end, since a histogram takes over a kilobyte.
    durations: Vec<&'a Durations>,
    /// The ticks of the longest entry, and when it ended.
    longest: (u64, u64),
    /// The latest thread to add to the row, and its time there.
    thread: (u32, u64),
    /// For a stage of the main thread: what workers counted in regions under it.
    under_stage: Option<Measured>,
}

#[derive(Default)]
pub(super) struct Rows<'a>(BTreeMap<(bool, RegionId), Box<Sum<'a>>>);

impl<'a> Rows<'a> {
    /// The main thread's tree comes first.
    pub fn add(&mut self, scan: &Scan<'a>, measured: Vec<Measured>) {
        let workers = !scan.tree.is_main();
        let picks: [fn(&Shares) -> Option<f64>; 3] =
            [|s| s.joules, |s| s.memory_bytes, |s| s.seconds];
        let shares = picks.map(|pick| scan.shares(&measured, pick));
        let mut used = vec![false; scan.nodes.len()];
        used[0] = !workers;
        for (index, (node, measured)) in scan.nodes.iter().zip(measured).enumerate().rev() {
            if !used[index] && node.entries() == 0 && node.flops.get() + node.bytes.get() == 0.0 {
                continue;
            }
            used[node.parent as usize] = true;
            let sum = self.0.entry((workers, node.region)).or_default();
            sum.add_node(scan, index, &measured);
            let row = &mut sum.row;
            for (total, shares) in [&mut row.joules, &mut row.memory_bytes, &mut row.shared_seconds]
                .into_iter()
                .zip(&shares)
            {
                if let Some((amount, estimated)) = shares[index] {
                    *total.get_or_insert(0.0) += amount;
                    row.shares_estimated |= estimated;
                }
            }
            if !workers && node.is_stage() && !node.is_anchor {
                sum.under_stage.get_or_insert_default();
            } else if workers && node.is_anchor {
                let stage = self.0.get_mut(&(false, node.region));
                if let Some(under) = stage.and_then(|stage| stage.under_stage.as_mut()) {
                    under.add(&measured);
                }
            }
        }
    }

    pub fn finish(self, nanos_per_tick: f64, start: u64) -> Vec<Row> {
        self.0.into_values().map(|sum| sum.finish(nanos_per_tick, start)).collect()
    }
}

impl<'a> Sum<'a> {
    fn add_node(&mut self, scan: &Scan<'a>, index: usize, measured: &Measured) {
        let (row, node) = (&mut self.row, scan.nodes[index]);
        let nanos = if node.is_anchor && index > 0 { 0 } else { scan.nanos[index] };
        (row.region, row.workers) = (node.region, !scan.tree.is_main());
        row.calls += node.calls.get();
        row.nanos += nanos;
        row.self_nanos += scan.self_nanos[index];
        row.self_flops += node.flops.get();
        row.self_bytes += node.bytes.get();
        if row.workers && nanos > 0 {
            if self.thread.0 != scan.tree.number {
                self.thread = (scan.tree.number, 0);
                row.threads += 1;
            }
            self.thread.1 += nanos;
            row.busiest_thread_nanos = row.busiest_thread_nanos.max(self.thread.1);
        }
        self.measured.add(measured);
        self.durations.push(&node.durations);
        self.longest = self.longest.max((node.longest.0.get(), node.longest.1.get()));
    }

    fn finish(self, nanos_per_tick: f64, start: u64) -> Row {
        let Self { row, mut measured, durations, longest: (longest, ended_at), .. } = self;
        // A stage was read for the whole process, but workers' regions have rows of their own.
        if let Some(under) = self.under_stage {
            let pairs = measured.counts.iter_mut().zip(under.counts);
            pairs
                .filter(|(_, theirs)| !theirs.is_nan())
                .for_each(|(count, theirs)| *count -= theirs.min(*count));
            measured.estimated |= under.estimated;
        }
        let seconds = |ticks: u64| (ticks as f64 * nanos_per_tick / 1e9) as f32;
        let mut histogram = Histogram::default();
        durations.into_iter().for_each(|durations| histogram.add(durations));
        let quantile = |part| Some(seconds(histogram.quantile(part)?.min(longest)));
        let call_times = quantile(0.5).zip(quantile(0.95)).map(|(median, p95)| CallTimes {
            median,
            p95,
            slowest: seconds(longest),
            slowest_at: seconds(ended_at.saturating_sub(longest + start)),
        });
        let Measured { counts: counters, estimated, peak_bytes, .. } = measured;
        Row { counters, estimated, peak_bytes, call_times, ..row }
    }
}
