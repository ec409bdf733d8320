//! A master that takes turns with its workers. Laps cannot show it, since neither side is late.
//!
//! Slow messages also leave waiting unexplained. So two things must hold: one rank has a role of
//! its own, and the unexplained waiting is as long as the work that the two sides did not overlap.

use std::collections::HashMap;

use super::{Blame, Case, NOTABLE, finding, percent, region_name};
use crate::figures::time;
use crate::summary::Finding;
use crate::summary::delays::RankLaps;

/// A region is a rank's own if the other ranks' mean there is under this share of its time.
const OWN: f64 = 0.1;
/// A master does this share of its work in regions of its own,
const MOSTLY: f64 = 2.0 / 3.0;
/// or else has this many times the waits of any other rank.
const HUB: f64 = 1.5;
/// By how much the waiting may differ from what taking turns would cause.
const FIT: f64 = 0.25;

pub(super) fn find(case: &Case, &Blame { ranks, path, .. }: &Blame) -> Option<Finding> {
    let (summary, count) = (case.summary, ranks.len() as f64);
    let master = apart_by_regions(ranks).or_else(|| hub(ranks))?;
    let works: Vec<f64> = summary.by_rank.iter().map(|r| r.seconds - r.wait_seconds).collect();
    let (own, all) = (works[master], works.iter().sum::<f64>());
    let others = (all - own) / (count - 1.0);
    let busiest = works.iter().copied().fold(0.0, f64::max);
    let idle = case.all_seconds - busiest * count;
    let seconds = summary.waiting.as_ref().map_or(idle, |waiting| waiting.unexplained_seconds);
    let fits = (seconds / count / own.min(others) - 1.0).abs() <= FIT;
    (fits && case.costs(seconds, NOTABLE)).then_some(())?;

    let (place, _) = ranks[master].works().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let named = vec![master as u32];
    let message = format!(
        "{} most likely takes turns with the other ranks, which costs {} of the run. They wait \
         while it works {}, longest in {}, and it waits while they work {} each. Let it prepare the \
         next piece while they work, or share out its part.",
        case.subject(&named),
        percent(seconds, case.all_seconds),
        time(own),
        region_name(&path(place)),
        time(others),
    );
    Some(finding("turns", named, Some(seconds), message))
}

/// The one rank that works mostly where no other does. Two ranks both may; then it is the first.
fn apart_by_regions(ranks: &[RankLaps]) -> Option<usize> {
    let mut sums: HashMap<usize, f64> = HashMap::new();
    for (place, seconds) in ranks.iter().flat_map(RankLaps::works) {
        *sums.entry(place).or_default() += seconds;
    }
    let others = (ranks.len() - 1) as f64;
    let is_own = |&(place, seconds): &(usize, f64)| sums[&place] - seconds < OWN * seconds * others;
    let is_apart = |&rank: &usize| {
        let own: f64 = ranks[rank].works().filter(is_own).map(|work| work.1).sum();
        own > MOSTLY * ranks[rank].works().map(|work| work.1).sum::<f64>()
    };
    let mut apart = (0..ranks.len()).filter(is_apart);
    apart.next().filter(|_| ranks.len() == 2 || apart.next().is_none())
}

/// The rank that exchanges with each of the others. Of three ranks in a row, so does the middle one.
fn hub(ranks: &[RankLaps]) -> Option<usize> {
    let (hub, most) = ranks.iter().enumerate().max_by_key(|(_, rank)| rank.peer_waits)?;
    let rest = ranks.iter().enumerate().filter(|&(rank, _)| rank != hub);
    let next = rest.map(|(_, rank)| rank.peer_waits).max()?;
    let is_middle = ranks.len() == 3 && hub == 1;
    (ranks.len() > 2 && !is_middle && most.peer_waits as f64 > HUB * next as f64).then_some(hub)
}
