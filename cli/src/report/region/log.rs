//! One region of another tool's log.

use std::collections::HashSet;

use anyhow::Context;
use stagelog::summary::{EachRank, Measures, RankFigures, RegionKind, Spread, Summary};
use stagelog_cli::import::added;

use super::{Candidate, Share};

/// The rows that lie within no other of them.
fn outermost<'a>(rows: &[&Candidate<'a>]) -> Vec<&'a Measures> {
    let paths = paths_of(rows);
    let is_outermost = |path: &[&str]| !is_within(&path[..path.len() - 1], &paths);
    rows.iter().filter(|row| is_outermost(&row.0)).map(|row| row.2).collect()
}

fn paths_of<'a>(rows: &[&'a Candidate]) -> HashSet<&'a [&'a str]> {
    rows.iter().map(|row| &row.0[..]).collect()
}

/// Whether the path is one of `paths`, or below one.
fn is_within(path: &[&str], paths: &HashSet<&[&str]>) -> bool {
    (1..=path.len()).any(|end| paths.contains(&path[..end]))
}

/// The time of the rows together, where the log has no single ranks.
pub(super) fn seconds(found: &[&Candidate]) -> anyhow::Result<Spread> {
    let rows = outermost(found);
    let sum = rows.iter().map(|row| row.seconds).reduce(added);
    sum.filter(|sum| rows.len() == 1 || sum.mean.is_some()).with_context(|| {
        let path = format!("/{}", found[0].0.join("/"));
        format!("a log's maxima cannot be summed: give a whole path, such as {path:?}")
    })
}

/// Each rank's part in the rows that were `found` among `all`; none if the log has only totals.
pub(super) fn shares(summary: &Summary, all: &[Candidate], found: &[&Candidate]) -> Vec<Share> {
    let outer = outermost(found);
    if outer.iter().any(|row| row.each_rank.is_none() || row.seconds.mean.is_none()) {
        return Vec::new();
    }
    let every: Vec<&Measures> = found.iter().map(|row| row.2).collect();
    let waits = waits_within(summary, all, found);
    let sum = |rows: &[&Measures], rank, figures: fn(&EachRank) -> &RankFigures| {
        let ranks = rows.iter().filter_map(|row| row.each_rank.as_deref());
        ranks.fold(0.0, |sum, each| sum + figures(each).of(rank))
    };
    let has_calls = outer.iter().all(|row| row.calls.mean.is_some());
    let has_self = every.iter().all(|row| row.self_seconds.mean.is_some());
    let share = |rank| Share {
        rank,
        host: None,
        calls: has_calls.then(|| sum(&outer, rank, |each| &each.calls) as u64),
        seconds: sum(&outer, rank, |each| &each.seconds),
        self_seconds: has_self.then(|| sum(&every, rank, |each| &each.self_seconds)),
        wait_seconds: (!waits.is_empty()).then(|| sum(&waits, rank, |each| &each.seconds)),
    };
    let is_read = |rank: &u32| summary.missing_ranks.binary_search(rank).is_err();
    (0..summary.ranks).filter(is_read).map(share).collect()
}

/// The outermost barriers and syncs among the rows that were `found` and those inside them.
fn waits_within<'a>(
    summary: &Summary,
    all: &[Candidate<'a>],
    found: &[&Candidate],
) -> Vec<&'a Measures> {
    let waits = summary.regions.iter().filter(|region| region.kind == RegionKind::Wait);
    let waits: HashSet<Vec<&str>> = waits.map(|r| r.path.iter().map(|n| &**n).collect()).collect();
    let paths = paths_of(found);
    let within = all.iter().filter(|row| waits.contains(&row.0) && is_within(&row.0, &paths));
    outermost(&within.collect::<Vec<_>>())
}
