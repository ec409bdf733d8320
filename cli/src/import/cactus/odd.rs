//! Finds the ranks that differ from the rest, and says what barriers and syncs cost.

use stagelog::figures::{ranks, time};
use stagelog::summary::{Event, Finding, LogRank, RankFigures, Region, Summary};

use super::timers::is_wait;

/// A rank is odd in a routine if it is this share of the wall time away from the median,
const SHARE_OF_WALL: f64 = 0.02;
/// and this share of the median.
const SHARE_OF_MEDIAN: f64 = 0.15;
const MAX_FINDINGS: usize = 4;

/// A routine that is no barrier or sync.
struct Work<'a> {
    title: String,
    seconds: &'a RankFigures,
}

/// A tree's regions by their self time; else the routines.
fn work(summary: &Summary) -> Vec<Work<'_>> {
    if summary.has_tree() {
        let regions = summary.regions.iter().filter(|r| !r.path.iter().any(|name| is_wait(name)));
        let work = regions.filter_map(|Region { path, measures, .. }| {
            Some(Work {
                title: path.join(" > "),
                seconds: &measures.each_rank.as_ref()?.self_seconds,
            })
        });
        return work.collect();
    }
    let events = summary.events.iter().filter(|event| !is_wait(&event.name));
    let work = events.filter_map(|Event { stage, name, measures }| {
        let title = match measures.thorn {
            Some(_) => format!("{name} in {stage}"),
            // A path from `main` takes in the timers below it, and so would repeat their news.
            None => name.starts_with('[').then(|| name.clone())?,
        };
        Some(Work { title, seconds: &measures.each_rank.as_ref()?.seconds })
    });
    work.collect()
}

/// For the summary of a file for each rank.
pub fn findings(summary: &Summary) -> Vec<Finding> {
    let all = summary.source.as_ref().map_or(&[][..], |log| &log.by_rank);
    let wall = all.iter().filter_map(|rank| rank.seconds).fold(0.0, f64::max);
    let mut odd: Vec<(f64, Finding)> =
        work(summary).iter().filter_map(|work| odd_ranks(all, work, wall)).collect();
    odd.sort_by(|a, b| b.0.total_cmp(&a.0));
    let odd = odd.into_iter().take(MAX_FINDINGS).map(|(_, finding)| finding);
    odd.chain(waiting(all, wall)).collect()
}

/// The slow ranks, or failing those a few idle ones, with how far the oddest is from the median.
fn odd_ranks(all: &[LogRank], work: &Work, wall: f64) -> Option<(f64, Finding)> {
    let seconds = |place: usize| work.seconds.of(all[place].rank);
    let mut sorted: Vec<f64> = (0..all.len()).map(seconds).collect();
    sorted.sort_by(f64::total_cmp);
    let (least, median, most) = (*sorted.first()?, sorted[(sorted.len() - 1) / 2], *sorted.last()?);
    let margin = (wall * SHARE_OF_WALL).max(median * SHARE_OF_MEDIAN);
    let (kind, sign, extreme, bound, effect) = if most - median > margin {
        ("imbalance", 1.0, most, "up to", " The others wait at the next barrier or sync.")
    } else {
        ("idle", -1.0, least, "as little as", " More of that work could go there.")
    };
    let is_odd = |place: &usize| sign * (seconds(*place) - median) > margin;
    let odd: Vec<u32> = (0..all.len()).filter(is_odd).map(|place| all[place].rank).collect();
    let amount = match odd.len() {
        0 => return None,
        1 => time(extreme),
        _ => format!("{bound} {}", time(extreme)),
    };
    let usual = if all.len() == 2 { "other" } else { "median" };
    let message = format!(
        "In {}, {} spent {amount}, where the {usual} rank spent {}.{effect}",
        work.title,
        ranks(&odd),
        time(median)
    );
    Some((
        sign * (extreme - median),
        Finding { kind: kind.into(), ranks: odd, seconds: None, message },
    ))
}

fn waiting(all: &[LogRank], wall: f64) -> Option<Finding> {
    let waits = || all.iter().filter_map(|rank| Some((rank.wait_seconds?, rank.rank)));
    let least = waits().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let most = waits().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let message = format!(
        "Barriers and syncs take from {} on rank {} to {} on rank {}. The rank that spends least \
         in them arrives last, so the others most likely wait for rank {1}.",
        time(least.0),
        least.1,
        time(most.0),
        most.1
    );
    let is_uneven = most.0 - least.0 > (wall * SHARE_OF_WALL).max(most.0 * SHARE_OF_MEDIAN);
    is_uneven.then(|| Finding {
        kind: "waiting".into(),
        ranks: vec![least.1],
        seconds: None,
        message,
    })
}
