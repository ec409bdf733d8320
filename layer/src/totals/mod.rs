//! Reads all threads' trees into a snapshot.

mod rows;

use std::time::Duration;

use self::rows::Rows;
use crate::measure::{self, Measured, Metered, Outside};
use crate::meters::Shares;
use crate::placement::Watcher;
use crate::record::Shared;
use crate::regions::Node;
use crate::snapshot::{LapEnd, Losses, Open, Snapshot, Trace, Value};
use crate::tree::Tree;

/// A scan that takes longer was interrupted, and its figures are from different moments.
const SCAN: Duration = Duration::from_micros(300);

/// What earlier snapshots established.
pub(crate) struct Totals {
    placement: Watcher,
    /// For each tree and node, its self time in ticks and in nanoseconds. Only new ticks are
    /// converted, so a better estimate of the clock's rate never makes a total fall.
    self_times: Vec<Vec<(u64, f64)>>,
}

/// One tree at one moment. The lists go by node.
struct Scan<'a> {
    tree: &'a Tree,
    nodes: Vec<&'a Node>,
    running: Option<usize>,
    self_nanos: Vec<u64>,
    nanos: Vec<u64>,
    ticks: Vec<u64>,
}

impl Totals {
    pub fn new(placement: Watcher) -> Self {
        Self { placement, self_times: Vec::new() }
    }

    pub fn take(&mut self, shared: &Shared, with_traces: bool) -> (Snapshot, Vec<Trace>) {
        let instruments = &shared.instruments;
        let (process, shares) = (instruments.counters.read_process(), instruments.meters.read());
        let now = shared.clock.moment();
        let outside = Outside { process, shares, now: now.ticks };
        let rate = now.rate_since(shared.origin.moment);
        let unix_nanos = shared.origin.unix_nanos_at(now);
        let date = |tick: u64| {
            let ticks = tick.wrapping_sub(now.ticks) as i64;
            unix_nanos.saturating_add_signed((ticks as f64 * rate) as i64)
        };

        let trees = shared.trees.lock().clone();
        self.self_times.resize_with(trees.len(), Vec::new);
        let mut snapshot = Snapshot { unix_nanos, ..Snapshot::default() };
        let mut rows = Rows::default();
        for (tree, self_times) in trees.iter().zip(&mut self.self_times) {
            let scan = Scan::new(shared, tree, self_times, rate);
            rows.add(&scan, scan.measured(shared, &outside));
            let last_end = scan.nodes.iter().map(|node| node.ended_at.get()).max();
            let last_end = last_end.filter(|&tick| tick > 0).map_or(0, date).min(unix_nanos);
            snapshot.last_end_unix_nanos = snapshot.last_end_unix_nanos.max(last_end);
            if tree.is_main() {
                snapshot.wall_nanos = scan.nanos[0];
                snapshot.open = scan.open(|since| unix_nanos.saturating_sub(date(since)));
            }
        }
        let ends = [LapEnd::Wait, LapEnd::Stage].into_iter().zip(&shared.laps);
        snapshot.laps = ends.map(|(end, shelf)| shelf.describe(end, rate)).collect();
        let traces = if with_traces { shared.queue.take(date) } else { Vec::new() };
        // Last, so that it has every region that rows, laps and spans name.
        let regions = shared.regions.lock();
        snapshot.regions = regions.describe(&shared.names.lock());
        drop(regions);
        snapshot.unmatched_stages = shared.names.lock().unmatched_stages(&snapshot.regions);

        let values = shared.values.lock();
        snapshot.values = values
            .latest
            .iter()
            .map(|(name, &value)| Value { name: name.clone(), value })
            .collect();
        snapshot.losses = Losses { spans: shared.queue.lost(), values: values.lost };
        drop(values);
        snapshot.rows = rows.finish(rate, shared.origin.moment.ticks);
        snapshot.placement = self.placement.read();
        snapshot.counter_names =
            instruments.counters.columns().iter().map(|c| c.name.clone()).collect();
        snapshot.meters = instruments.meters.totals();
        snapshot.unavailable = instruments.counters.unavailable();
        snapshot.unavailable.extend(instruments.meters.unavailable());
        snapshot.unavailable.extend(shared.barriers.unavailable());
        shared.sites.describe(&mut snapshot, rate);
        (snapshot, traces)
    }
}

impl<'a> Scan<'a> {
    fn new(shared: &Shared, tree: &'a Tree, self_times: &mut Vec<(u64, f64)>, rate: f64) -> Self {
        let mut attempts = 0;
        let (nodes, readings) = loop {
            let start = shared.clock.ticks();
            let nodes: Vec<&Node> = tree.nodes().collect();
            let readings: Vec<_> = nodes.iter().map(|node| node.self_ticks.read(start)).collect();
            attempts += 1;
            if attempts == 4 || shared.clock.ticks() < start + shared.origin.rough_ticks(SCAN) {
                break (nodes, readings);
            }
        };
        self_times.resize(nodes.len(), (0, 0.0));
        for ((ticks, nanos), &(latest, _)) in self_times.iter_mut().zip(&readings) {
            // A thread that was descheduled within a switch has had that time put on the region
            // that it left. Totals wait for the truth to catch up, except the last, which is exact.
            let latest = if shared.is_finished() { latest } else { latest.max(*ticks) };
            *nanos = (*nanos + (latest as f64 - *ticks as f64) * rate).max(0.0);
            *ticks = latest;
        }
        let (mut ticks, mut self_nanos): (Vec<u64>, Vec<u64>) =
            self_times.iter().map(|&(ticks, nanos)| (ticks, nanos as u64)).unzip();
        if !tree.is_main() {
            (ticks[0], self_nanos[0]) = (0, 0);
        }
        let mut nanos = self_nanos.clone();
        for (index, node) in nodes.iter().enumerate().skip(1).rev() {
            ticks[node.parent as usize] += ticks[index];
            nanos[node.parent as usize] += nanos[index];
        }
        let running = readings.iter().rposition(|&(_, running)| running);
        Self { tree, nodes, running, self_nanos, nanos, ticks }
    }

    fn open(&self, nanos_since: impl Fn(u64) -> u64) -> Vec<Open> {
        let innermost = self.running.map(|index| self.nodes[index]);
        let mut open: Vec<Open> =
            std::iter::successors(innermost, |node| Some(self.nodes[node.parent as usize]))
                .take_while(|node| node.index != 0 && !node.is_anchor)
                .map(|node| Open { region: node.region, nanos: nanos_since(node.entered_at.get()) })
                .collect();
        open.reverse();
        open
    }

    fn measured(&self, shared: &Shared, outside: &Outside) -> Vec<Measured> {
        let life =
            |node: u32| Some((self.nodes.get(node as usize)?.entries(), self.ticks[node as usize]));
        let figures = self.tree.ledger.lock().measured(&shared.instruments, outside, life);
        let mut measured = vec![Measured::default(); self.nodes.len()];
        figures.into_iter().for_each(|(node, figures)| measured[node as usize] = figures);
        if self.tree.is_main() {
            // The root has all that was ever metered, even if no meter can be read now.
            let shares = shared.instruments.meters.shares_so_far();
            measured[0].metered = Metered { shares, ticks: self.ticks[0], missed: false };
        }
        // An anchor is never read: it has what lies under it.
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            let (above, rest) = measured.split_at_mut(index);
            if self.nodes[node.parent as usize].is_anchor {
                above[node.parent as usize].add(&rest[0]);
            }
        }
        measured
    }

    /// Each node's part of what `pick` takes from the meters, and whether that is an estimate.
    fn shares(
        &self,
        measured: &[Measured],
        pick: fn(&Shares) -> Option<f64>,
    ) -> Vec<Option<(f64, bool)>> {
        let read = |node: usize| pick(&measured[node].metered.shares);
        if read(0).is_none() {
            return vec![None; self.nodes.len()];
        }
        let parents: Vec<u32> = self.nodes.iter().map(|node| node.parent).collect();
        let amounts = measure::allot(&parents, &self.ticks, |node| {
            read(node).map_or((0.0, 0), |amount| (amount, measured[node].metered.ticks))
        });
        let mut shares: Vec<_> = amounts.into_iter().map(Some).collect();
        for node in 1..shares.len() {
            let blind = measured[node].metered.missed || shares[parents[node] as usize].is_none();
            if blind && read(node).is_none() {
                shares[node] = None;
            }
        }
        shares
    }
}
