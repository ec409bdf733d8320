//! Merges the ranks' call sites, and sums their messages by stage and call.

use indexmap::IndexMap;
use serde::Serialize;
use stagelog_layer::snapshot::{Kind, MAIN_STAGE, OTHER, Site, Snapshot};

use super::spread::Tally;
use super::{Spread, Summary};
use crate::flat::lineage;

/// How many rows all ranks may have together, before new ones fold into `other`.
const MAX_ROWS: usize = 1 << 15;

/// The calls of one MPI function from one place in the program.
#[derive(Clone, Debug, Serialize)]
pub struct CallSite {
    /// Such as `MPI_Allreduce`.
    pub name: String,
    /// The calling function and the offset in it, else its file and the offset in that.
    pub site: String,
    /// Its figures.
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// The calls of one MPI function in one stage.
#[derive(Clone, Debug, Serialize)]
pub struct Messages {
    /// The innermost stage around them.
    pub stage: String,
    /// Such as `MPI_Send`.
    pub name: String,
    /// Its figures.
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// What some calls that have returned took and moved, over all threads.
#[derive(Clone, Debug, Serialize)]
pub struct Traffic {
    /// Exact.
    pub calls: Spread,
    /// Time inside the calls.
    pub seconds: Spread,
    /// Messages sent and received.
    pub messages: Spread,
    /// The bytes in those.
    pub bytes: Spread,
    /// Whether `seconds` is scaled from a sample of the calls.
    pub sampled: bool,
}

type Key = (String, String);

/// Calls, nanoseconds, messages, bytes and untimed calls.
#[derive(Default)]
struct Table(IndexMap<Key, [Tally; 5]>);

impl Table {
    fn add<'a>(&mut self, rank: u32, sites: impl Iterator<Item = ((&'a str, &'a str), &'a Site)>) {
        let mut sums: IndexMap<usize, [f64; 5]> = IndexMap::new();
        for ((first, second), site) in sites {
            let mut key = (first.to_owned(), second.to_owned());
            if self.0.len() >= MAX_ROWS && !self.0.contains_key(&key) {
                key = (OTHER.into(), OTHER.into());
            }
            let entry = self.0.entry(key);
            let sum = sums.entry(entry.index()).or_default();
            entry.or_default();
            let figures = [site.calls, site.nanos, site.messages, site.bytes, site.untimed_calls];
            sum.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure as f64);
        }
        for (row, sum) in sums {
            self.0[row].iter_mut().zip(sum).for_each(|(tally, sum)| tally.add(rank, sum));
        }
    }

    fn longest_first(self, ranks: u32) -> impl Iterator<Item = (Key, Traffic)> {
        let traffic = |[calls, nanos, messages, bytes, untimed]: [Tally; 5]| Traffic {
            calls: calls.over(ranks),
            seconds: nanos.seconds_over(ranks),
            messages: messages.over(ranks),
            bytes: bytes.over(ranks),
            sampled: untimed.over(ranks).sum > Some(0.0),
        };
        let mut rows: Vec<_> = self.0.into_iter().map(|(key, row)| (key, traffic(row))).collect();
        let time = |traffic: &Traffic| traffic.seconds.sum.unwrap_or(0.0);
        rows.sort_by(|a, b| time(&b.1).total_cmp(&time(&a.1)).then(a.0.cmp(&b.0)));
        rows.into_iter()
    }
}

#[derive(Default)]
pub(super) struct Sites {
    by_site: Table,
    by_stage: Table,
}

impl Sites {
    pub fn add(&mut self, rank: u32, totals: &Snapshot) {
        let name = |site: &Site| totals.regions[site.region as usize].name.as_str();
        let stage = |site: &Site| {
            let mut around = lineage(totals, site.region).skip(1).map(|(_, region)| region);
            around.find(|region| region.kind() == Kind::Stage).map_or(MAIN_STAGE, |it| &it.name)
        };
        let sites = || totals.sites.iter();
        self.by_site.add(rank, sites().map(|site| ((name(site), site.symbol.as_str()), site)));
        self.by_stage.add(rank, sites().map(|site| ((stage(site), name(site)), site)));
    }

    /// Completes a summary that has its ranks and its events.
    pub fn finish(self, summary: &mut Summary) {
        let ranks = summary.by_rank.len() as u32;
        let site = |((name, site), traffic)| CallSite { name, site, traffic };
        summary.call_sites = self.by_site.longest_first(ranks).map(site).collect();
        let messages = |((stage, name), traffic)| Messages { stage, name, traffic };
        summary.messages = self.by_stage.longest_first(ranks).map(messages).collect();

        let sampled = summary.messages.iter().filter(|row| row.traffic.sampled);
        let sampled: indexmap::IndexSet<&str> = sampled.map(|row| row.name.as_str()).collect();
        let events = summary.events.iter_mut().map(|event| (&*event.name, &mut event.measures));
        let regions = (summary.regions.iter_mut())
            .filter_map(|region| Some((&**region.path.last()?, &mut region.measures)));
        for (_, measures) in events.chain(regions).filter(|(name, _)| sampled.contains(name)) {
            measures.estimated.push("seconds".into());
        }
        if !sampled.is_empty() {
            let names = Vec::from_iter(sampled).join(", ");
            summary.notes.push(format!("Polls are all counted, and timed by sample: {names}."));
        }
    }
}
