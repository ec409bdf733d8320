//! Splits a rank's charges among the regions in which it took longer than the quick ranks.

use std::cell::LazyCell;

use stagelog_layer::snapshot::LapPart;

use super::blame::{Account, Charges};
use super::grid::{Grid, matches};
use super::{Culprit, RankLaps, Stall};
use crate::run::Run;

/// The quick ranks' times are a mean, which this many ranks give well enough.
const MODEL_RANKS: usize = 256;

/// How many of a rank's longest regions stand in for those that a lap does not list.
const STAND_INS: usize = 64;

/// Visits the grid's laps that are `wanted` and that the rank kept, with their seconds by place.
fn for_each_lap(
    run: &Run,
    rank: &RankLaps,
    grid: &Grid,
    wanted: impl Fn(usize) -> bool,
    mut visit: impl FnMut(usize, &[(usize, f32)]),
) {
    let sample = run.lap_sample(rank.rank, grid.end).unwrap_or_default();
    let starts = sample.part_counts.iter().scan(0, |end, &count| {
        *end += usize::from(count);
        Some(*end - usize::from(count))
    });
    let (starts, all): (Vec<usize>, &[[u8; 4]]) = (starts.collect(), sample.parts.as_chunks().0);
    let longest = LazyCell::new(|| longest_regions(rank));
    let mut parts = Vec::new();
    let kept_laps = matches(grid.laps.iter().map(|lap| lap.number), &sample.numbers);
    for (lap, kept) in kept_laps.filter(|&(lap, _)| wanted(lap)) {
        let (work, listed) = (sample.works[kept], usize::from(sample.part_counts[kept]));
        // A live rank may have written again, with regions that its totals did not have.
        let placed = |part: LapPart| {
            Some((rank.regions.get(usize::from(part.region))?.0 as usize, part.share() * work))
        };
        parts.clear();
        parts.extend(
            all[starts[kept]..][..listed]
                .iter()
                .copied()
                .map(LapPart::from_bytes)
                .filter_map(placed),
        );
        let unlisted = work - parts.iter().map(|part| part.1).sum::<f32>();
        if unlisted > work / 1000.0 {
            add_stand_ins(&mut parts, &longest, unlisted);
        }
        visit(lap, &parts);
    }
}

fn longest_regions(rank: &RankLaps) -> Vec<(usize, f32)> {
    let busy = rank.regions.iter().filter(|region| region.1 > 0.0);
    let mut regions: Vec<_> = busy.map(|&(place, seconds)| (place as usize, seconds)).collect();
    regions.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
    regions.truncate(STAND_INS);
    regions
}

/// A lap lists its least usual regions, so the others took about their usual parts of the rest.
fn add_stand_ins(parts: &mut Vec<(usize, f32)>, usual: &[(usize, f32)], rest: f32) {
    let listed = parts.len();
    for &region in usual {
        if parts[..listed].iter().all(|part| part.0 != region.0) {
            parts.push(region);
        }
    }
    let scale = rest / parts[listed..].iter().map(|part| part.1).sum::<f32>();
    parts[listed..].iter_mut().for_each(|part| part.1 *= scale);
}

/// For each lap and place, the mean seconds of the ranks with no more than the mean work.
struct Model {
    seconds: Vec<f32>,
    places: usize,
}

impl Model {
    fn read(run: &Run, ranks: &[RankLaps], grid: &Grid, charges: &Charges, places: usize) -> Self {
        let mut seconds = vec![0.0; grid.laps.len() * places];
        let mut quick = vec![0.0f32; grid.laps.len()];
        let mut usual = vec![0.0; places];
        // An odd step, since slow ranks often come in even patterns.
        let chosen = ranks.iter().enumerate().step_by(ranks.len().div_ceil(MODEL_RANKS) | 1);
        for (column, rank) in chosen.clone() {
            let laps = rank.series(grid.end).laps as f32 * chosen.len() as f32;
            rank.regions.iter().for_each(|&(place, own)| usual[place as usize] += own / laps);
            let is_quick = |lap| grid.works[lap * grid.ranks + column] <= charges.mean_works[lap];
            for_each_lap(run, rank, grid, is_quick, |lap, parts| {
                quick[lap] += 1.0;
                parts.iter().for_each(|&(place, own)| seconds[lap * places + place] += own);
            });
        }
        for (row, quick) in seconds.chunks_mut(places).zip(quick) {
            if quick > 0.0 {
                row.iter_mut().for_each(|seconds| *seconds /= quick);
            } else {
                // No quick rank kept this stall's lap.
                row.copy_from_slice(&usual);
            }
        }
        Self { seconds, places }
    }

    /// Adds `charge` to `sums`, split by the excess of `parts`.
    fn split(&self, lap: usize, parts: &[(usize, f32)], charge: f32, sums: &mut [f64]) {
        let row = &self.seconds[lap * self.places..][..self.places];
        let excesses = parts.iter().map(|&(place, own)| (place, (own - row[place]).max(0.0)));
        let total: f32 = excesses.clone().map(|(_, excess)| excess).sum();
        if total > 0.0 {
            let scale = f64::from(charge) / f64::from(total);
            excesses.for_each(|(place, excess)| sums[place] += f64::from(excess) * scale);
        }
    }
}

/// By rank.
pub(super) fn split(
    run: &Run,
    ranks: &[RankLaps],
    grid: &Grid,
    charges: &Charges,
    places: usize,
) -> Vec<Culprit> {
    let model = Model::read(run, ranks, grid, charges, places);
    let accounts = charges.accounts(grid);
    let total: f64 = accounts.iter().map(|account| account.seconds).sum();
    let culprit = |(column, (rank, account)): (usize, (&RankLaps, &Account))| {
        if account.seconds == 0.0 && account.stall.is_none() {
            return Culprit::default();
        }
        let charge = |lap: usize| charges.seconds[lap * grid.ranks + column];
        let (mut usual, mut stalled) = (vec![0.0; places], vec![0.0; places]);
        for_each_lap(
            run,
            rank,
            grid,
            |lap| charge(lap) > 0.0,
            |lap, parts| {
                let sums = if account.stall == Some(lap) { &mut stalled } else { &mut usual };
                model.split(lap, parts, charge(lap), sums);
            },
        );
        let stall = account.stall.map(|lap| Stall {
            lap: grid.laps[lap].number,
            seconds: charge(lap).into(),
            excess_seconds: excess(grid, charges, lap, column),
            places: scaled_to(stalled, charge(lap).into()),
        });
        let is_late = account.is_late(total, grid.ranks);
        Culprit {
            seconds: account.seconds,
            is_late,
            laps: account.laps(),
            places: scaled_to(usual, account.seconds),
            stall,
        }
    };
    ranks.iter().zip(&accounts).enumerate().map(culprit).collect()
}

/// A rank's work less the mean of the others'.
fn excess(grid: &Grid, charges: &Charges, lap: usize, column: usize) -> f64 {
    let above_mean = f64::from(grid.works[lap * grid.ranks + column] - charges.mean_works[lap]);
    above_mean * grid.ranks as f64 / (grid.ranks - 1) as f64
}

/// The places, the largest first. Laps in which no region stood out follow the rank's others.
fn scaled_to(sums: Vec<f64>, seconds: f64) -> Vec<(usize, f64)> {
    let placed: f64 = sums.iter().sum();
    let some = sums.into_iter().enumerate().filter(|&(_, sum)| sum > 0.0);
    let mut places: Vec<_> = some.map(|(place, sum)| (place, sum * seconds / placed)).collect();
    places.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    places
}
