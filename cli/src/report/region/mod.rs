//! One region across all ranks.

mod log;
mod text;

use anyhow::bail;
use serde::Serialize;
use stagelog::report::fitted;
use stagelog::run::Rank;
use stagelog::summary::{Measures, Spread, Summary, Thread};

use super::Subject;
use stagelog::flat::{lineage, names};

/// A rank stands out if it is this many median deviations from the median...
const ODD_DEVIATIONS: f64 = 6.0;
/// ...and this share of the median.
const ODD_SHARE: f64 = 0.1;

/// The regions that a pattern names, summed. In recursion only the outermost call counts.
#[derive(Serialize)]
pub struct Across {
    paths: Vec<Vec<String>>,
    thread: Thread,
    seconds: Spread,
    median_seconds: Option<f64>,
    /// The ranks far from the median, the furthest first.
    odd_ranks: Vec<u32>,
    /// Empty if the source has only totals.
    pub by_rank: Vec<Share>,
}

/// One rank's part. A log may lack all but its time.
#[derive(Serialize)]
pub struct Share {
    rank: u32,
    host: Option<String>,
    calls: Option<u64>,
    seconds: f64,
    self_seconds: Option<f64>,
    /// In waits for other ranks, here or inside.
    wait_seconds: Option<f64>,
}

/// Whether a path, given innermost first, ends with the pattern. A leading `/` stands for the root.
fn matches<'a>(pattern: &str, mut names: impl Iterator<Item = &'a str>) -> bool {
    let mut rest = pattern;
    while let Some(before) = names.next().and_then(|name| rest.strip_suffix(name)) {
        match before.strip_suffix('/').or(before.strip_suffix(" > ")) {
            None => return before.is_empty(),
            Some("") => return names.next().is_none(),
            Some(outer) => rest = outer,
        }
    }
    false
}

/// A path, its side and its figures.
type Candidate<'a> = (Vec<&'a str>, Thread, &'a Measures);

/// Each region; without a tree, each stage and event.
fn candidates(summary: &Summary) -> Vec<Candidate<'_>> {
    let regions = summary.regions.iter().filter(|region| !region.path.is_empty());
    let mut all: Vec<_> = regions
        .map(|r| (r.path.iter().map(|name| &**name).collect(), r.thread, &r.measures))
        .collect();
    if !summary.has_tree() {
        all.clear();
        all.extend(summary.stages.iter().map(|s| (vec![&*s.name], Thread::Main, &s.measures)));
        all.extend(
            summary.events.iter().map(|e| (vec![&*e.stage, &e.name], Thread::Main, &e.measures)),
        );
    }
    all
}

fn no_match(pattern: &str, all: &[Candidate]) -> String {
    let name = pattern.rsplit('/').next().unwrap_or(pattern).to_lowercase();
    let alike =
        |path: &&Vec<&str>| path.last().is_some_and(|last| last.to_lowercase().contains(&name));
    let paths = all.iter().map(|candidate| &candidate.0);
    let mut near: Vec<_> = paths.clone().filter(alike).take(5).collect();
    if near.is_empty() {
        near = paths.take(5).collect();
    }
    let near: Vec<String> = near.iter().map(|path| fitted(&path.join("/"), 60)).collect();
    let hint =
        if near.is_empty() { "it has none".into() } else { format!("it has {}", near.join(", ")) };
    format!("the run has no region {pattern:?}; {hint}")
}

fn share(rank: &Rank, pattern: &str, thread: Thread) -> Share {
    let (identity, totals) = (&rank.header.identity, &rank.totals);
    let named: Vec<bool> = (0..totals.regions.len() as u32)
        .map(|region| matches(pattern, names(totals, region)))
        .collect();
    let (mut calls, mut nanos, mut own, mut wait) = (0_u64, 0.0, 0.0, 0.0);
    for row in totals.rows.iter().filter(|row| row.workers == (thread == Thread::Workers)) {
        let around =
            lineage(totals, row.region).filter(|&(index, _)| named[index as usize]).count();
        if around == 0 {
            continue;
        }
        // Workers' outer rows may only carry the path, so times are summed from self times.
        nanos += row.self_nanos as f64;
        if lineage(totals, row.region).any(|(_, region)| region.kind().is_wait()) {
            wait += row.self_nanos as f64;
        }
        if named[row.region as usize] {
            own += row.self_nanos as f64;
            calls = calls.saturating_add(if around == 1 { row.calls } else { 0 });
        }
    }
    Share {
        rank: identity.rank,
        host: Some(identity.host.clone()),
        calls: Some(calls),
        seconds: nanos / 1e9,
        self_seconds: Some(own / 1e9),
        wait_seconds: Some(wait / 1e9),
    }
}

/// The middle figure, or the mean of the two in the middle.
pub fn median(figures: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<f64> = figures.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    Some((sorted.get(sorted.len() / 2)? + sorted[(sorted.len() - 1) / 2]) / 2.0)
}

fn odd_ranks(shares: &[Share], middle: f64) -> Vec<u32> {
    let distance = |share: &Share| (share.seconds - middle).abs();
    let usual = median(shares.iter().map(distance)).unwrap_or(0.0);
    let far = (usual * ODD_DEVIATIONS).max(middle * ODD_SHARE);
    let mut odd: Vec<&Share> = shares.iter().filter(|share| distance(share) > far).collect();
    odd.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
    odd.iter().map(|share| share.rank).collect()
}

impl Across {
    pub(super) fn of(subject: &Subject, pattern: &str) -> anyhow::Result<Self> {
        let all = candidates(&subject.source.summary);
        let mut found: Vec<_> =
            all.iter().filter(|(path, ..)| matches(pattern, path.iter().rev().copied())).collect();
        let Some(&&(_, thread, _)) = found.first() else { bail!(no_match(pattern, &all)) };
        found.retain(|candidate| candidate.1 == thread);
        let by_rank: Vec<Share> = match &subject.source.run {
            Some(run) => {
                let shares = subject.selection.each(run, |rank| share(rank, pattern, thread));
                shares.into_iter().map(|(_, share)| share).collect()
            }
            None => log::shares(&subject.source.summary, &all, &found),
        };
        let median_seconds = median(by_rank.iter().map(|share| share.seconds));
        Ok(Self {
            paths: found
                .iter()
                .map(|(path, ..)| path.iter().map(|&n| n.into()).collect())
                .collect(),
            thread,
            seconds: match median_seconds {
                Some(_) => Spread::of(by_rank.iter().map(|share| (share.rank, share.seconds))),
                None => log::seconds(&found)?,
            },
            odd_ranks: median_seconds.map_or(Vec::new(), |middle| odd_ranks(&by_rank, middle)),
            median_seconds,
            by_rank,
        })
    }
}
