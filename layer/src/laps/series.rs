//! The open lap of each series, on the main thread.

use super::sample::{KEPT_PARTS, Lap, Shelf, luck, times_luck};
use crate::regions::Node;
use crate::snapshot::{LapEnd, LapPart};

#[derive(Default)]
struct Series {
    /// From 0.
    number: u64,
    start: u64,
    /// The nodes that have run in this lap, each with its self ticks from before.
    touched: Vec<(&'static Node, u64)>,
    /// How long the region that ended the last lap took.
    closing_ticks: u64,
    waited_before: u64,
    /// The priority that a lap must exceed, in whole ticks.
    threshold: u64,
}

/// Notes a node's time only when it first runs in a lap, so a lap costs what it touches.
#[derive(Default)]
pub(crate) struct Laps {
    /// Changes whenever a lap of either series ends. Always 0 on workers, as it is in their nodes.
    epoch: u64,
    /// All time in waits so far. Waits are never noted in `touched`.
    wait_ticks: u64,
    series: [Series; 2],
}

impl Laps {
    /// For the main thread, where `running` has run since `now`.
    pub fn start(running: &'static Node, now: u64) -> Self {
        let mut laps = Self { epoch: 1, ..Self::default() };
        laps.series.iter_mut().for_each(|series| series.start = now);
        laps.note(running, 0);
        laps
    }

    /// Follows `ticks` in `stopped`, and precedes starting the stopwatch of `node`.
    #[inline(always)]
    pub fn switch(&mut self, stopped: &Node, ticks: u64, node: &'static Node) {
        self.wait_ticks += if stopped.is_waiting { ticks } else { 0 };
        if node.epoch.get() < self.epoch {
            self.note_stopped(node);
        }
    }

    #[inline(never)]
    fn note_stopped(&mut self, node: &'static Node) {
        self.note(node, node.self_ticks.read(0).0);
    }

    #[inline(always)]
    fn note(&mut self, node: &'static Node, ticks: u64) {
        if node.is_waiting {
            return node.epoch.set(u64::MAX);
        }
        node.epoch.set(self.epoch);
        for (series, seen_in) in self.series.iter_mut().zip(&node.laps) {
            // Counted from 1 here, since a new node has 0.
            if seen_in.get() != series.number + 1 {
                seen_in.set(series.number + 1);
                series.touched.push((node, ticks));
            }
        }
    }

    /// Ends a lap with the exit from `ended`, which took `ticks` and left `running` at `now`.
    #[inline]
    pub fn end(
        &mut self,
        end: LapEnd,
        shelf: &Shelf,
        ended: (&Node, u64),
        running: &'static Node,
        now: u64,
    ) {
        let series = &mut self.series[end as usize];
        let length = now - series.start;
        let wait = self.wait_ticks - std::mem::replace(&mut series.waited_before, self.wait_ticks);
        let names_hash = (shelf.names_hash.get().rotate_left(23) ^ ended.0.name_hash)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        if series.number == 0 {
            // Ranks start at different times, so this waiting is nobody's fault.
            shelf.first_wait_ticks.set(wait);
        } else {
            shelf.wait_ticks.add(wait);
            shelf.work_ticks.add(length - wait);
            if length >= times_luck(series.threshold, series.number) {
                series.keep(shelf, length - wait, (names_hash >> 32) as u32, now);
            }
        }
        series.touched.clear();
        (series.number, series.start, series.closing_ticks) = (series.number + 1, now, ended.1);
        shelf.names_hash.set(names_hash);
        shelf.laps.set(series.number);
        self.epoch += 1;
        self.note(running, running.self_ticks.read(now).0);
    }
}

impl Series {
    #[inline(always)]
    fn spent(&self, now: u64) -> impl Iterator<Item = (&'static Node, u64)> {
        self.touched.iter().map(move |&(node, before)| (node, node.self_ticks.read(now).0 - before))
    }

    #[cold]
    fn keep(&mut self, shelf: &Shelf, work: u64, mark: u32, now: u64) {
        let mut spent: Vec<_> = self.spent(now).filter(|&(_, ticks)| ticks > 0).collect();
        if spent.len() > KEPT_PARTS {
            // The totals tell what a region usually takes, so the least usual say the most.
            let surprise = |&(node, ticks): &(&Node, u64)| {
                ticks.abs_diff(node.self_ticks.read(now).0 / (self.number + 1))
            };
            spent.select_nth_unstable_by_key(KEPT_PARTS, |part| std::cmp::Reverse(surprise(part)));
        }
        let part =
            |&(node, ticks): &(&Node, u64)| LapPart::new(node.region, ticks as f64 / work as f64);
        let length = now - self.start;
        self.threshold = shelf.offer(Lap {
            priority: (length as f64 / luck(self.number)).to_bits(),
            number: self.number,
            length,
            work,
            wait_before: self.closing_ticks,
            mark,
            parts: spent.iter().take(KEPT_PARTS).map(part).collect(),
        }) as u64;
    }
}
