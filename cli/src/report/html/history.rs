//! How a run's time and energy went from snapshot to snapshot, on a sample of its ranks.

use stagelog::flat;
use stagelog::run::{History, Run};
use stagelog::snapshot::Snapshot;
use stagelog::summary::Summary;

use super::{COLOURS, colour};
use crate::parallel::in_order;
use crate::report::selection::Selection;
use crate::report::window::Window;

/// History is most of a file, and a mean over this many ranks is steady.
const MAX_RANKS: usize = 32;
const MAX_STEPS: usize = 120;

/// Amounts since a rank's start, or between two moments.
#[derive(Clone, Copy, Default)]
pub struct Amounts {
    /// Seconds by stage's colour.
    pub stages: [f64; COLOURS + 1],
    pub wait_seconds: f64,
    pub joules: f64,
}

impl Amounts {
    fn of(snapshot: &Snapshot, summary: &Summary) -> Self {
        let mut amounts = Self::default();
        for row in flat::table(snapshot, &flat::figures(snapshot)).iter().filter(|row| !row.workers)
        {
            amounts.stages[colour(summary, row.stage)] += row.own.nanos as f64 / 1e9;
            amounts.wait_seconds += row.wait_nanos as f64 / 1e9;
            amounts.joules += row.own.joules.unwrap_or(0.0);
        }
        amounts
    }

    fn add(&mut self, other: &Self, factor: f64) {
        self.stages
            .iter_mut()
            .zip(other.stages)
            .for_each(|(sum, seconds)| *sum += seconds * factor);
        self.wait_seconds += other.wait_seconds * factor;
        self.joules += other.joules * factor;
    }

    pub fn seconds(&self) -> f64 {
        self.stages.iter().sum()
    }
}

pub struct Course {
    /// Seconds into the run; one more than there are steps.
    pub times: Vec<f64>,
    /// Summed over the sampled ranks.
    pub steps: Vec<Amounts>,
    pub ranks: usize,
}

/// A rank's amounts at some of its snapshots, with their times in seconds.
fn points(history: &History, window: Option<Window>, summary: &Summary) -> Vec<(f64, Amounts)> {
    let whole = Window { from: 0, to: u64::MAX };
    let interval = history.rank.header.interval_nanos;
    let times = history.nanos();
    let (first, last) = window.unwrap_or(whole).around(&times, interval);
    // A rank also writes at its start and end, which would make steps of next to no time.
    let apart =
        |&index: &usize| times[index] > interval / 2 && times[last] - times[index] > interval / 10;
    let between = (first.map_or(0, |first| first + 1)..last).filter(apart);
    let chosen = first
        .into_iter()
        .chain(between.step_by((last - first.unwrap_or(0)).div_ceil(MAX_STEPS).max(1)));
    let point = |index| {
        Some((times[index] as f64 / 1e9, Amounts::of(&history.snapshot(index).ok()?, summary)))
    };
    let start = first.is_none().then(Default::default);
    start.into_iter().chain(chosen.chain([last]).filter_map(point)).collect()
}

/// Ranks' snapshots need not fall together, so each step takes its part of those it overlaps.
fn spread_over(points: &[(f64, Amounts)], times: &[f64], steps: &mut [Amounts]) {
    for pair in points.windows(2) {
        let ((start, before), (end, mut gain)) = (pair[0], pair[1]);
        gain.add(&before, -1.0);
        for (step, bounds) in steps.iter_mut().zip(times.windows(2)) {
            let overlap = end.min(bounds[1]) - start.max(bounds[0]);
            if overlap > 0.0 {
                step.add(&gain, overlap / (end - start));
            }
        }
    }
}

/// `None` if no rank has a snapshot between its start and its end.
pub fn course(run: &Run, selection: &Selection, summary: &Summary) -> Option<Course> {
    let (all, sampled) = (&selection.ranks, selection.ranks.len().min(MAX_RANKS));
    // Not at even strides, which would meet only the first rank of each host.
    let place = |part: usize| (part * all.len() + part * all.len() / sampled) / sampled;
    let sample: Vec<u32> = (0..sampled).map(|part| all[place(part)]).collect();
    let work = |rank| Some(points(&run.history(rank).ok()?, selection.window, summary));
    let ranks: Vec<_> = in_order(&sample, work, |all| all.filter_map(|rank| rank.1).collect());
    let times: Vec<f64> =
        ranks.iter().max_by_key(|points| points.len())?.iter().map(|p| p.0).collect();
    let mut steps =
        vec![Amounts::default(); times.len().checked_sub(1).filter(|&steps| steps > 1)?];
    ranks.iter().for_each(|points| spread_over(points, &times, &mut steps));
    Some(Course { times, steps, ranks: ranks.len() })
}
