//! The laps that can be judged, with every rank's work in each.

use std::collections::BTreeMap;

use stagelog_layer::snapshot::{LapEnd, LapSample};
use stagelog_layer::{KEPT_LAPS, luck};

use super::RankLaps;
use super::choice::{check_counts, common_laps, differ_in_names, misnumbered};
use crate::run::Run;

/// A rank has stalled in a lap where its work is this many times its average.
const STALL: f64 = 10.0;
/// Clocks of different hosts disagree by less, in parts and in seconds.
const SLACK: (f32, f32) = (1.01, 1e-4);

pub(super) struct Lap {
    pub number: u64,
    /// How many laps like it this one stands for.
    pub weight: f64,
    pub is_stall: bool,
}

pub(super) struct Grid {
    pub end: LapEnd,
    /// The laps that all ranks have ended, the first included.
    pub common_laps: u64,
    /// In order.
    pub laps: Vec<Lap>,
    pub ranks: usize,
    /// Seconds, lap after lap. A rank that did not keep a stall's lap has its average.
    pub works: Vec<f32>,
}

/// What the ranks that kept a lap say of it. Each figure comes with its rank.
#[derive(Clone, Copy)]
struct Evidence {
    keepers: usize,
    weight: f64,
    mark: Option<(u32, u32)>,
    most_work: (f32, u32),
    /// No rank can have worked longer, if this one really waited for all.
    least_room: (f32, u32),
}

impl Grid {
    pub fn read(run: &Run, ranks: &[RankLaps], end: LapEnd) -> Result<Self, String> {
        check_counts(ranks, end)?;
        let times = |rank: &RankLaps| match run.lap_sample(rank.rank, end) {
            Ok(sample) => Ok(LapSample { parts: Vec::new(), part_counts: Vec::new(), ..sample }),
            Err(cause) => Err(format!("the laps of rank {} are lost, since {cause}", rank.rank)),
        };
        let samples: Vec<LapSample> = ranks.iter().map(times).collect::<Result<_, _>>()?;
        let common_laps = common_laps(ranks, end);

        let stalls = stalls(ranks, &samples, end);
        let mut numbers: Vec<u64> =
            samples[0].numbers.iter().chain(stalls.keys()).copied().collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers.retain(|number| (1..common_laps).contains(number));
        numbers.retain(|number| stalls.get(number).is_none_or(Option::is_some));
        let (evidence, works) = gather(ranks, &samples, end, &numbers)?;

        let mut grid =
            Self { end, common_laps, laps: Vec::new(), ranks: ranks.len(), works: Vec::new() };
        for ((number, evidence), works) in
            numbers.into_iter().zip(evidence).zip(works.chunks(ranks.len()))
        {
            let ((work, worker), (room, waiter)) = (evidence.most_work, evidence.least_room);
            if end == LapEnd::Wait && work > room * SLACK.0 + SLACK.1 {
                let nth = number + 1;
                return Err(misnumbered(
                    end,
                    format!("rank {waiter} left wait number {nth} before rank {worker} came to it"),
                ));
            }
            let stall = stalls.get(&number).copied().flatten();
            if let Some(weight) =
                stall.or((evidence.keepers == ranks.len()).then_some(evidence.weight))
            {
                grid.laps.push(Lap { number, weight, is_stall: stall.is_some() });
                grid.works.extend_from_slice(works);
            }
        }
        Ok(grid)
    }
}

pub(super) fn average_work(rank: &RankLaps, end: LapEnd) -> f64 {
    let series = rank.series(end);
    series.work_nanos as f64 / 1e9 / series.laps.saturating_sub(1).max(1) as f64
}

/// The laps in which some rank stalled, each with its weight unless it is not in the sample.
///
/// A stall spreads through a halo exchange as a wave, so other ranks keep other laps. It is sampled
/// by the stalled rank's work alone, above a threshold that makes sure that rank kept it.
fn stalls(ranks: &[RankLaps], samples: &[LapSample], end: LapEnd) -> BTreeMap<u64, Option<f64>> {
    let mut longest: BTreeMap<u64, f64> = BTreeMap::new();
    for (rank, sample) in ranks.iter().zip(samples) {
        let least = STALL * average_work(rank, end);
        for (&number, work) in
            sample.numbers.iter().zip(sample.works.iter().map(|&work| f64::from(work)))
        {
            if work > least {
                longest.entry(number).and_modify(|most| *most = most.max(work)).or_insert(work);
            }
        }
    }
    let mut priorities: Vec<f64> =
        longest.iter().map(|(&number, work)| work / luck(number)).collect();
    priorities.sort_unstable_by(|a, b| b.total_cmp(a));
    let threshold =
        ranks.iter().map(|rank| 2.0 * rank.series(end).threshold_seconds).fold(0.0, f64::max);
    // Thousands of ranks can each have stalls of their own, so these are sampled in turn.
    let threshold = priorities.get(KEPT_LAPS).map_or(threshold, |&next| threshold.max(next));
    let weight =
        |number, work: f64| (work / luck(number) > threshold).then(|| (threshold / work).max(1.0));
    longest.into_iter().map(|(number, work)| (number, weight(number, work))).collect()
}

fn gather(
    ranks: &[RankLaps],
    samples: &[LapSample],
    end: LapEnd,
    numbers: &[u64],
) -> Result<(Vec<Evidence>, Vec<f32>), String> {
    let none = Evidence {
        keepers: 0,
        weight: 1.0,
        mark: None,
        most_work: (0.0, 0),
        least_room: (f32::INFINITY, 0),
    };
    let mut evidence = vec![none; numbers.len()];
    let averages: Vec<f32> = ranks.iter().map(|rank| average_work(rank, end) as f32).collect();
    let mut works = averages.repeat(numbers.len());
    for (column, (rank, sample)) in ranks.iter().zip(samples).enumerate() {
        let threshold = rank.series(end).threshold_seconds;
        for (lap, kept) in matches(numbers.iter().copied(), &sample.numbers) {
            let (so_far, length, work) =
                (&mut evidence[lap], sample.lengths[kept], sample.works[kept]);
            let (mark, marker) = *so_far.mark.get_or_insert((sample.marks[kept], rank.rank));
            if mark != sample.marks[kept] {
                return Err(differ_in_names(end, marker, rank.rank));
            }
            so_far.keepers += 1;
            so_far.weight = so_far.weight.max(threshold / f64::from(length).max(1e-9));
            if work > so_far.most_work.0 {
                so_far.most_work = (work, rank.rank);
            }
            if length + sample.waits_before[kept] < so_far.least_room.0 {
                so_far.least_room = (length + sample.waits_before[kept], rank.rank);
            }
            works[lap * ranks.len() + column] = work;
        }
    }
    Ok((evidence, works))
}

/// The places at which two rising lists have the same number.
pub(super) fn matches(
    wanted: impl Iterator<Item = u64>,
    kept: &[u64],
) -> impl Iterator<Item = (usize, usize)> {
    let mut at = 0;
    wanted.enumerate().filter_map(move |(index, number)| {
        at += kept[at..].iter().take_while(|&&earlier| earlier < number).count();
        (kept.get(at) == Some(&number)).then_some((index, at))
    })
}
