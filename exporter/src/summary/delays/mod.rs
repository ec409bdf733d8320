//! Charges waiting to the rank and region that caused it. `docs/delays.md` has the method.

mod blame;
mod choice;
mod grid;
mod regions;

use std::collections::HashMap;

use serde::Serialize;
use stagelog_layer::snapshot::{Kind, LapEnd, LapSeries, Snapshot};

use self::grid::Grid;
use super::{Delay, seconds};
use crate::run::Run;

/// The list of delays ends here; `Waiting::by_region` still has all the seconds.
const MAX_DELAYS: usize = 4096;

/// The run's waiting, in seconds summed over ranks, and how much of it has a cause.
#[derive(Clone, Debug, Serialize)]
pub struct Waiting {
    /// In the laps that were judged.
    pub seconds: f64,
    /// The part of `seconds` that the delays add up to.
    pub explained_seconds: f64,
    /// The rest: the communication itself, and ranks that take turns within a lap.
    pub unexplained_seconds: f64,
    /// In the first lap, while ranks were starting. It is not part of `seconds`.
    pub start_up_seconds: f64,
    /// What ends a lap: `wait` for a wait on all ranks, or `stage` for an outermost stage.
    pub lap_end: &'static str,
    /// How many laps were judged.
    pub laps: u64,
    /// How many of those were in the sample.
    pub sampled_laps: usize,
    /// The delays summed over late ranks, the largest first.
    pub by_region: Vec<RegionDelay>,
}

/// Waiting that one region caused, whichever rank was late.
#[derive(Clone, Debug, Serialize)]
pub struct RegionDelay {
    /// Where late ranks spent the time.
    pub path: Vec<String>,
    /// Summed over the waiting ranks.
    pub seconds: f64,
}

/// What is kept of one rank's totals.
pub(super) struct RankLaps {
    rank: u32,
    finished: bool,
    series: Vec<LapSeries>,
    /// Seconds in waits on all ranks, and in other waits.
    waits: (f64, f64),
    /// Calls of those other waits.
    pub peer_waits: u64,
    /// By the rank's own regions: the place in the run's tree, and self seconds outside waits.
    regions: Vec<(u32, f32)>,
}

impl RankLaps {
    pub fn of(rank: u32, finished: bool, totals: &Snapshot, places: &[usize]) -> Self {
        let mut regions: Vec<_> = places.iter().map(|&place| (place as u32, 0.0)).collect();
        let (mut waits, mut peer_waits) = ((0.0, 0.0), 0_u64);
        for row in totals.rows.iter().filter(|row| !row.workers) {
            match totals.regions[row.region as usize].kind() {
                Kind::WaitAll => waits.0 += seconds(row.self_nanos),
                Kind::WaitPeer => {
                    waits.1 += seconds(row.self_nanos);
                    peer_waits = peer_waits.saturating_add(row.calls);
                }
                _ => regions[row.region as usize].1 = seconds(row.self_nanos) as f32,
            }
        }
        // A call that is still open, as in a hang, is in no lap yet.
        if let Some(open) = totals.open.last() {
            let own = &mut regions[open.region as usize].1;
            *own = (*own - seconds(open.nanos) as f32).max(0.0);
        }
        Self { rank, finished, series: totals.laps.clone(), waits, peer_waits, regions }
    }

    fn series(&self, end: LapEnd) -> &LapSeries {
        static NONE: std::sync::LazyLock<LapSeries> = std::sync::LazyLock::new(LapSeries::default);
        self.series.iter().find(|series| series.end == end as i32).unwrap_or(&NONE)
    }

    /// Places in the run's tree, with the self seconds there outside waits.
    pub fn works(&self) -> impl Iterator<Item = (usize, f64)> {
        self.regions.iter().map(|&(place, seconds)| (place as usize, f64::from(seconds)))
    }

    /// Self seconds at a place in the run's tree.
    pub fn seconds_at(&self, place: usize) -> f64 {
        self.works().filter(|work| work.0 == place).map(|work| work.1).sum()
    }
}

/// One rank's part in the waiting. Places are those of the run's tree.
#[derive(Default)]
pub(super) struct Culprit {
    /// All its delays but `stall`.
    pub seconds: f64,
    /// Whether they are more than chance would give it.
    pub is_late: bool,
    /// How many laps they are spread over.
    pub laps: f64,
    /// Those delays by place.
    pub places: Vec<(usize, f64)>,
    pub stall: Option<Stall>,
}

/// One lap that outweighs all of a rank's others.
pub(super) struct Stall {
    pub lap: u64,
    pub seconds: f64,
    /// By how much the rank's work exceeded the mean.
    pub excess_seconds: f64,
    pub places: Vec<(usize, f64)>,
}

pub(super) struct Verdict {
    pub waiting: Waiting,
    pub delays: Vec<Delay>,
    /// By rank.
    pub culprits: Vec<Culprit>,
}

/// `ranks` has every rank of the run, in order. The error is the reason and the remedy.
pub(super) fn judge(
    run: &Run,
    ranks: &[RankLaps],
    place_count: usize,
    path: impl Fn(usize) -> Vec<String>,
) -> Result<Verdict, String> {
    let mut ends =
        choice::in_order_of_merit(ranks)?.into_iter().map(|end| Grid::read(run, ranks, end));
    let best = ends.next().expect("there is a series, or an error");
    let grid = best.or_else(|refusal| ends.find_map(Result::ok).ok_or(refusal))?;

    let total =
        |part: fn(&LapSeries) -> u64| ranks.iter().map(|r| seconds(part(r.series(grid.end)))).sum();
    let (measured, start_up): (f64, f64) = (total(|s| s.wait_nanos), total(|s| s.first_wait_nanos));
    let charges = blame::charge(&grid, measured);
    let culprits = regions::split(run, ranks, &grid, &charges, place_count);

    let mut by_place: HashMap<usize, f64> = HashMap::new();
    let mut delays: Vec<(u32, usize, f64)> = Vec::new();
    for (rank, culprit) in ranks.iter().zip(&culprits) {
        let mut own: HashMap<usize, f64> = HashMap::new();
        for &(place, seconds) in
            culprit.places.iter().chain(culprit.stall.iter().flat_map(|s| &s.places))
        {
            *own.entry(place).or_default() += seconds;
            *by_place.entry(place).or_default() += seconds;
        }
        delays.extend(own.into_iter().map(|(place, seconds)| (rank.rank, place, seconds)));
    }
    delays.sort_unstable_by(|a, b| b.2.total_cmp(&a.2).then((a.0, a.1).cmp(&(b.0, b.1))));
    delays.truncate(MAX_DELAYS);
    let mut by_place = Vec::from_iter(by_place);
    by_place.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));

    let explained = by_place.iter().fold(0.0, |sum, (_, seconds)| sum + seconds).min(measured);
    let waiting = Waiting {
        seconds: measured,
        explained_seconds: explained,
        unexplained_seconds: measured - explained,
        start_up_seconds: start_up,
        lap_end: if grid.end == LapEnd::Wait { "wait" } else { "stage" },
        laps: grid.common_laps - 1,
        sampled_laps: grid.laps.len(),
        by_region: by_place
            .into_iter()
            .map(|(place, seconds)| RegionDelay { path: path(place), seconds })
            .collect(),
    };
    let delays =
        delays.into_iter().map(|(rank, place, seconds)| Delay { rank, path: path(place), seconds });
    Ok(Verdict { waiting, delays: delays.collect(), culprits })
}
