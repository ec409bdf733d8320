//! What ranks say beside their figures, gathered so that a report says each thing once.

use std::collections::{BTreeMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use stagelog_layer::snapshot::{Open, Snapshot};

use super::progress::{Writes, idle_seconds};
use super::spread::Tally;
use super::{Spread, Summary, seconds};
use crate::run::Rank;

/// How many names of values all ranks may have together.
const MAX_VALUES: usize = 1 << 14;

/// Ranks that are in no figure, for one reason.
#[derive(Clone, Debug, Serialize)]
pub struct Missing {
    /// In order.
    pub ranks: Vec<u32>,
    /// The reason.
    pub why: String,
}

/// Ranks whose main threads were in one region.
#[derive(Clone, Debug, Serialize)]
pub struct OpenRegion {
    /// The open regions, outermost first; empty for unfinished ranks that were in none.
    pub path: Vec<String>,
    /// Whether one of them is a wait for other ranks.
    pub waiting: bool,
    /// In order.
    pub ranks: Vec<u32>,
    /// How long those ranks had been in the innermost.
    pub seconds: Spread,
}

/// Something that could not be measured.
#[derive(Clone, Debug, Serialize)]
pub struct Unavailable {
    /// A counter's name, several with commas, or a subject such as `energy`.
    pub what: String,
    /// The reason and the remedy.
    pub why: String,
    /// The ranks that it concerns, unless it concerns all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<Vec<u32>>,
}

/// A figure that the program reported.
#[derive(Clone, Debug, Serialize)]
pub struct Value {
    /// The name that the program gave.
    pub name: String,
    /// Over the ranks whose latest figure is finite.
    pub latest: Spread,
    /// The ranks whose latest figure is infinite or NaN.
    pub not_finite_ranks: Vec<u32>,
}

/// What was left out to stay bounded, over all ranks. Totals are never among it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Losses {
    /// Spans of traces that found the queue full.
    pub spans: u64,
    /// Reports of values under names past the limit.
    pub values: u64,
    /// The ranks whose files end early: their totals are whole, their history or traces are not.
    pub cut_short_ranks: Vec<u32>,
}

/// An output that failed on some ranks.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Trouble {
    /// Such as `remote write`.
    pub output: String,
    /// The first message of the first of those ranks.
    pub first_error: String,
    /// In order.
    pub ranks: Vec<u32>,
    /// Attempts that failed for good.
    pub failures: u64,
    /// Spans that the output never took.
    pub lost_spans: u64,
}

#[derive(Default)]
pub(super) struct Status {
    lost: IndexMap<String, Vec<u32>>,
    open: IndexMap<(Vec<String>, bool), (Vec<u32>, Tally)>,
    writes: Writes,
    unavailable: IndexMap<(String, String), Vec<u32>>,
    values: BTreeMap<String, (Vec<u32>, Tally)>,
    troubles: BTreeMap<String, Trouble>,
    losses: Losses,
    /// Those that every rank so far lists.
    unmatched_stages: Option<IndexSet<String>>,
}

fn list(ranks: &mut Vec<u32>, rank: u32) {
    if ranks.last() != Some(&rank) {
        ranks.push(rank);
    }
}

impl Status {
    pub fn lose(&mut self, rank: u32, why: String) {
        self.lost.entry(why).or_default().push(rank);
    }

    pub fn add(&mut self, whole: &Rank) {
        let Rank { header, totals, cut_short, .. } = whole;
        let rank = header.identity.rank;
        self.writes.add(whole);
        self.add_open(whole);
        self.add_values(rank, totals);
        let unmatched: IndexSet<_> = totals.unmatched_stages.iter().cloned().collect();
        self.unmatched_stages =
            Some(&unmatched & self.unmatched_stages.as_ref().unwrap_or(&unmatched));
        for gap in &totals.unavailable {
            list(self.unavailable.entry((gap.what.clone(), gap.why.clone())).or_default(), rank);
        }
        for trouble in &header.troubles {
            let all = self.troubles.entry(trouble.output.clone()).or_insert_with(|| Trouble {
                output: trouble.output.clone(),
                first_error: trouble.first_error.clone(),
                ..Trouble::default()
            });
            list(&mut all.ranks, rank);
            all.failures = all.failures.saturating_add(trouble.failures);
            all.lost_spans = all.lost_spans.saturating_add(trouble.lost_spans);
        }
        self.losses.spans = self.losses.spans.saturating_add(totals.losses.spans);
        self.losses.values = self.losses.values.saturating_add(totals.losses.values);
        self.losses.cut_short_ranks.extend(cut_short.then_some(rank));
    }

    fn add_open(&mut self, whole @ Rank { header, totals, .. }: &Rank) {
        let open = totals.open.iter().filter(|open| open.region != 0);
        let inside = open.clone().next_back().map(|innermost| seconds(innermost.nanos));
        // The rank that a hung job waits for may be in no region at all.
        if let Some(spell) = inside.or((!header.finished).then(|| idle_seconds(whole))) {
            let regions = open.map(|open: &Open| &totals.regions[open.region as usize]);
            let waiting = regions.clone().any(|region| region.kind().is_wait());
            let path = regions.map(|region| region.name.clone()).collect();
            let (ranks, tally) = self.open.entry((path, waiting)).or_default();
            ranks.push(header.identity.rank);
            tally.add(header.identity.rank, spell);
        }
    }

    fn add_values(&mut self, rank: u32, totals: &Snapshot) {
        for value in &totals.values {
            if self.values.len() >= MAX_VALUES && !self.values.contains_key(&value.name) {
                self.losses.values = self.losses.values.saturating_add(1);
                continue;
            }
            let (not_finite, tally) = self.values.entry(value.name.clone()).or_default();
            match value.value {
                finite if finite.is_finite() => tally.add(rank, finite),
                _ => list(not_finite, rank),
            }
        }
    }

    /// Completes a summary that has its ranks. Those neither read nor lost are missing for `why`.
    pub fn finish(mut self, summary: &mut Summary, why: &str) {
        let read = summary.by_rank.iter().map(|rank| rank.rank);
        let seen: HashSet<u32> = read.chain(self.lost.values().flatten().copied()).collect();
        let unseen: Vec<u32> = (0..summary.ranks).filter(|rank| !seen.contains(rank)).collect();
        if !unseen.is_empty() {
            self.lost.entry(why.to_owned()).or_default().extend(unseen);
        }
        self.lost.values_mut().for_each(|ranks| ranks.sort_unstable());
        summary.missing_ranks = self.lost.values().flatten().copied().collect();
        summary.missing_ranks.sort_unstable();
        summary.missing =
            self.lost.into_iter().map(|(why, ranks)| Missing { ranks, why }).collect();
        summary.finished = summary.missing.is_empty() && summary.unfinished_ranks().is_empty();

        let open = |((path, waiting), (ranks, tally)): (_, (_, Tally))| OpenRegion {
            path,
            waiting,
            ranks,
            seconds: tally.over(tally.ranks),
        };
        summary.open = self.open.into_iter().map(open).collect();
        // The odd ones out come first: in a hang they are the likely cause.
        summary.open.sort_by_key(|open| (open.ranks.len(), open.waiting));
        summary.progress = self.writes.finish();
        let value = |(name, (not_finite_ranks, tally)): (_, (_, Tally))| Value {
            name,
            latest: tally.over(tally.ranks),
            not_finite_ranks,
        };
        summary.values = self.values.into_iter().map(value).collect();
        let read = summary.by_rank.len();
        let gap = |((what, why), ranks): (_, Vec<u32>)| Unavailable {
            what,
            why,
            ranks: Some(ranks).filter(|ranks| ranks.len() < read),
        };
        summary.unavailable = self.unavailable.into_iter().map(gap).collect();
        summary.troubles = self.troubles.into_values().collect();
        summary.losses = self.losses;
        let so_far = if summary.finished { "" } else { " so far" };
        summary.notes.extend(self.unmatched_stages.into_iter().flatten().map(|name| {
            format!(
                "STAGELOG_STAGES names `{name}`, which has matched no region{so_far}. \
                 It takes whole names, and case matters."
            )
        }));
    }
}
