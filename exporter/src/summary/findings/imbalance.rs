//! Findings that name a late rank, or only its region.

use std::collections::{BTreeMap, BTreeSet};

use super::{Blame, Case, NAMED, NOTABLE, finding, percent, region_name};
use crate::figures::{count, time};
use crate::summary::delays::Culprit;
use crate::summary::{Finding, Thread};

const KIND: &str = "imbalance";
/// The share of a region's delays that a few ranks must have to be named for it.
const NEARLY_ALL: f64 = 0.9;
/// With fewer, one lap may be most of the run.
const FEW_LAPS: u64 = 5;
/// Two laps of about one size.
const REPEATEDLY: f64 = 1.8;

pub(super) fn find(case: &Case, blame: &Blame) -> Vec<Finding> {
    let late: f64 = blame.culprits.iter().filter(|c| c.is_late).map(|c| c.seconds).sum();
    let conspicuous = conspicuous(case, blame);
    let is_named = |rank, culprit: &Culprit| {
        culprit.is_late && case.costs(late, NAMED) || conspicuous.contains(&rank)
    };
    // Late ranks by the place of their largest delay, and what is left by place.
    let mut named: BTreeMap<usize, Vec<u32>> = BTreeMap::new();
    let mut unnamed: BTreeMap<usize, f64> = BTreeMap::new();
    let mut findings = Vec::new();
    for (rank, culprit) in (0..).zip(blame.culprits) {
        let mut left = Vec::new();
        match culprit.places.first() {
            Some(&(place, _)) if is_named(rank, culprit) => {
                named.entry(place).or_default().push(rank)
            }
            _ => left.extend(&culprit.places),
        }
        match stall(case, blame, rank) {
            Some(finding) => findings.push(finding),
            None => left.extend(culprit.stall.iter().flat_map(|stall| &stall.places)),
        }
        left.into_iter()
            .for_each(|&(place, seconds)| *unnamed.entry(place).or_default() += seconds);
    }
    findings.extend(named.into_iter().map(|(place, ranks)| late_ranks(case, blame, place, ranks)));
    unnamed.retain(|_, seconds| case.costs(*seconds, NOTABLE));
    findings.extend(
        unnamed.into_iter().map(|(place, seconds)| late_region(case, blame, place, seconds)),
    );
    findings
}

/// Where at most half the ranks cause nearly all of a costly region's delays, each more than once,
/// they are worth naming although the run is too short to rule out chance.
fn conspicuous(case: &Case, blame: &Blame) -> BTreeSet<u32> {
    let mut by_place: BTreeMap<usize, Vec<(f64, u32)>> = BTreeMap::new();
    for (rank, culprit) in (0..).zip(blame.culprits) {
        culprit
            .places
            .iter()
            .for_each(|&(place, seconds)| by_place.entry(place).or_default().push((seconds, rank)));
    }
    let few = |mut delays: Vec<(f64, u32)>| {
        let total: f64 = delays.iter().map(|delay| delay.0).sum();
        delays.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let mut left = NEARLY_ALL * total;
        let needed = delays.into_iter().take_while(|delay| {
            let is_needed = left > 0.0;
            left -= delay.0;
            is_needed
        });
        let ranks: Vec<u32> = needed.map(|delay| delay.1).collect();
        let repeat = ranks.iter().all(|&rank| blame.culprits[rank as usize].laps >= REPEATEDLY);
        (case.costs(total, NOTABLE) && repeat && 2 * ranks.len() <= blame.ranks.len())
            .then_some(ranks)
    };
    by_place.into_values().filter_map(few).flatten().collect()
}

fn late_ranks(case: &Case, blame: &Blame, place: usize, ranks: Vec<u32>) -> Finding {
    let seconds = ranks.iter().map(|&rank| blame.culprits[rank as usize].seconds).sum();
    let (late, all) = (ranks.len() as f64, blame.ranks.len() as f64);
    let share = percent(seconds, case.all_seconds * (all - late).max(1.0) / all);

    let path = (blame.path)(place);
    let theirs: f64 = ranks.iter().map(|&rank| blame.ranks[rank as usize].seconds_at(place)).sum();
    let others = blame.ranks.iter().map(|rank| rank.seconds_at(place)).sum::<f64>() - theirs;
    let (steps, unit) = steps(case, &path).map_or((1.0, ""), |steps| (steps, " a step"));
    let (theirs, others) = (theirs / late / steps, others.max(0.0) / (all - late).max(1.0) / steps);
    let (they_spend, are, them) =
        if ranks.len() == 1 { ("It spends", "is", "it") } else { ("They spend", "are", "them") };
    let first = &blame.culprits[ranks[0] as usize];
    let further =
        first.places.iter().skip(1).take(2).filter(|place| place.1 >= 0.1 * first.seconds);
    let further: Vec<String> = further.map(|place| region_name(&(blame.path)(place.0))).collect();
    let also = match further.join(" and ") {
        none if none.is_empty() => none,
        names => format!(", and {are} slower in {names} too"),
    };
    let message = format!(
        "{} kept the others waiting {share} of the run. {they_spend} {}{unit} in {}, against {} \
         elsewhere{also}. Give {them} less of that work, or find why it is slower there.",
        case.subject(&ranks),
        time(theirs),
        region_name(&path),
        time(others),
    );
    finding(KIND, ranks, Some(seconds), message)
}

/// The calls of the outermost region on `path` that repeats.
fn steps(case: &Case, path: &[String]) -> Option<f64> {
    let main = case.summary.regions.iter().filter(|region| region.thread == Thread::Main);
    let is_above = |above: &[std::sync::Arc<str>]| {
        !above.is_empty()
            && above.len() <= path.len()
            && above.iter().zip(path).all(|(a, b)| **a == **b)
    };
    main.filter(|region| is_above(&region.path))
        .find_map(|region| region.measures.calls.max.filter(|&calls| calls > 1.0))
}

fn stall(case: &Case, blame: &Blame, rank: u32) -> Option<Finding> {
    let stall =
        blame.culprits[rank as usize].stall.as_ref().filter(|s| case.costs(s.seconds, NOTABLE))?;
    let path = (blame.path)(stall.places.first()?.0);
    let laps = case.summary.waiting.as_ref()?.laps + 1;
    let (who, cost) = (case.subject(&[rank]), percent(stall.seconds, case.all_seconds));
    let (excess, region) = (time(stall.excess_seconds), region_name(&path));
    let message = if laps < FEW_LAPS {
        format!(
            "{who} spent {excess} more than the others in {region}, which cost {cost} of all ranks' \
             time. The run has too few steps or waits on all ranks to tell one stall from a habit."
        )
    } else {
        format!(
            "{who} stalled once, for {excess} in {region} (lap {} of {}), which cost {cost} of all \
             ranks' time. Look for what it alone did then, such as output or a first use of \
             memory, or for a fault of its host.",
            count(stall.lap as f64 + 1.0),
            count(laps as f64),
        )
    };
    Some(finding(KIND, vec![rank], Some(stall.seconds), message))
}

fn late_region(case: &Case, blame: &Blame, place: usize, seconds: f64) -> Finding {
    let message = format!(
        "Uneven time in {} kept ranks waiting {} of the run, with no one rank to blame. Where the \
         late rank changes from step to step, totals look even. Balance that work within each \
         step, or let ranks run further between waits.",
        region_name(&(blame.path)(place)),
        percent(seconds, case.all_seconds),
    );
    finding(KIND, Vec::new(), Some(seconds), message)
}
