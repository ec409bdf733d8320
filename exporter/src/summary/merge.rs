//! Takes ranks one at a time, so that memory follows the regions and not ranks times regions.

use indexmap::IndexMap;
use stagelog_layer::limits::{DEPTH, REGIONS, RUN_TIME_NAMES};
use stagelog_layer::snapshot::{OTHER, Quantity, Row};

use super::Region;
use super::delays::{self, RankLaps};
use super::energy::{Energy, MemoryTraffic, reason_for_none};
use super::findings::{self, Blame};
use super::ledger::{Counters, Whole};
use super::meters::{HostMeters, Watches};
use super::sites::Sites;
use super::spread::Tally;
use super::status::Status;
use super::tables::Tables;
use super::tree::{MAX_PATHS, Tree};
use super::{Efficiency, Placement};
use super::{Host, RankTotals, Split, Summary, Thread, Unavailable, quotient, seconds};
use crate::flat::{self, Amounts, FlatRow};
use crate::identity::Identity;
use crate::run::{Rank, Run};

pub(super) struct Merger {
    pub status: Status,
    tree: Tree,
    tables: Tables,
    sites: Sites,
    counters: Counters,
    energy: Watches,
    traffic: Watches,
    hosts: IndexMap<String, Vec<u32>>,
    by_rank: Vec<RankTotals>,
    laps: Vec<RankLaps>,
    /// Nanoseconds of wall time, computing, waiting and I/O.
    times: [Tally; 4],
    /// The earliest start and the latest snapshot.
    period: Option<(u64, u64)>,
}

impl Default for Merger {
    fn default() -> Self {
        Self {
            status: Status::default(),
            tree: Tree::default(),
            tables: Tables::default(),
            sites: Sites::default(),
            counters: Counters::default(),
            energy: Watches::of(Quantity::Joules),
            traffic: Watches::of(Quantity::MemoryBytes),
            hosts: IndexMap::new(),
            by_rank: Vec::new(),
            laps: Vec::new(),
            times: Default::default(),
            period: None,
        }
    }
}

impl Merger {
    /// Ranks must come in order.
    pub fn add(&mut self, mut rank: Rank) {
        self.status.add(&rank);
        let places = self.tree.admit(&mut rank.totals);
        let (identity, totals) = (&rank.header.identity, &rank.totals);
        if !totals.laps.is_empty() {
            self.laps.push(RankLaps::of(identity.rank, rank.header.finished, totals, &places));
        }
        let entry = self.hosts.entry(identity.host.clone());
        let host = entry.index();
        entry.or_default().push(identity.rank);

        let has = |row: &Row, column| row.counters.get(column).is_some_and(|c: &f64| !c.is_nan());
        let measured = |column: usize| totals.rows.iter().any(|row| has(row, column));
        let from = self.counters.admit(identity.rank, host, &totals.counter_names, measured);
        let figures = flat::figures(totals);
        let table = flat::table(totals, &figures);
        self.tree.add(&from, &totals.regions, &places, &figures);
        self.tables.add(&from, &table);
        self.sites.add(identity.rank, totals);
        self.add_whole(&rank, host, &table);
    }

    fn add_whole(&mut self, Rank { header, totals, .. }: &Rank, host: usize, table: &[FlatRow]) {
        let main = || table.iter().filter(|row| !row.workers);
        let time = |part: fn(&FlatRow) -> u64| main().map(part).fold(0, u64::saturating_add);
        let share = |of: fn(&Amounts) -> Option<f64>| {
            main().filter_map(|row| of(&row.own)).reduce(|a, b| a + b)
        };
        let (wall, wait, io) = (totals.wall_nanos, time(|r| r.wait_nanos), time(|r| r.io_nanos));
        let compute = wall.saturating_sub(wait).saturating_sub(io);
        for (tally, nanos) in self.times.iter_mut().zip([wall, compute, wait, io]) {
            tally.add(header.identity.rank, nanos as f64);
        }
        let (start, end) = (totals.unix_nanos.saturating_sub(wall), totals.unix_nanos);
        self.period = Some(self.period.map_or((start, end), |(a, b)| (a.min(start), b.max(end))));
        let joules = share(|amounts| amounts.joules);
        self.energy.add(host, totals, joules);
        self.traffic.add(host, totals, share(|amounts| amounts.memory_bytes));
        self.by_rank.push(RankTotals {
            rank: header.identity.rank,
            host: header.identity.host.clone(),
            finished: header.finished,
            seconds: seconds(wall),
            wait_seconds: seconds(wait),
            io_seconds: seconds(io),
            peak_bytes: main().filter_map(|row| row.peak_bytes).max(),
            joules,
            watts: None,
            placement: Placement::of(totals),
        });
    }

    /// Ranks that were neither added nor lost are missing for the reason `absent`.
    pub fn finish(mut self, run: Option<&Run>, identity: &Identity, absent: &str) -> Summary {
        let ranks = self.by_rank.len() as u32;
        let [wall, compute, wait, io] = self.times.map(|tally| tally.seconds_over(ranks));
        let (energy, traffic) = (&self.energy.finish(), &self.traffic.finish());
        let counters = &self.counters;
        let whole = Whole { ranks, wall_seconds: wall.mean, counters, energy, traffic };
        for rank in &mut self.by_rank {
            let host = self.hosts.get_index_of(&rank.host).map(|host| &energy.hosts[host]);
            rank.joules =
                host.and_then(|host| host.amount.and(rank.joules).map(|j| j * host.scale));
            rank.watts = quotient(rank.joules, Some(rank.seconds));
        }
        let sides = [Thread::Main, Thread::Workers].into_iter();
        let mut summary = Summary {
            run: identity.run.clone(),
            job: identity.job.clone(),
            ranks: identity.ranks,
            started: self.period.map(|(start, _)| seconds(start)),
            updated: self.period.map(|(_, end)| seconds(end)),
            seconds: wall,
            split: Split { compute, wait, io },
            stages: self.tables.stages(&whole),
            regions: sides.flat_map(|thread| self.tree.regions(thread, &whole)).collect(),
            events: self.tables.events(&whole),
            memory_traffic: MemoryTraffic::of(traffic),
            hosts: self.hosts.into_iter().map(|(name, ranks)| Host { name, ranks }).collect(),
            efficiency: Efficiency::of(&self.by_rank),
            by_rank: self.by_rank,
            ..Summary::default()
        };
        self.status.finish(&mut summary, absent);
        add_energy(&mut summary, energy);
        summary.notes.extend(notes(&summary, self.tree.overflowed));
        add_analysis(&mut summary, run, &self.laps, &self.tree);
        self.sites.finish(&mut summary);
        summary
    }
}

fn add_analysis(summary: &mut Summary, run: Option<&Run>, laps: &[RankLaps], tree: &Tree) {
    let path = |place| tree.path(place);
    let mut culprits = Vec::new();
    // A lone rank waits for nobody, and history has no laps.
    if let Some(run) = run.filter(|_| laps.len() > 1) {
        let verdict = match laps.len() == summary.ranks as usize {
            true => delays::judge(run, laps, tree.places(), path),
            false => Err("ranks are missing, and the late one may be among them".into()),
        };
        match verdict {
            Ok(verdict) => {
                (summary.waiting, summary.delays) = (Some(verdict.waiting), verdict.delays);
                culprits = verdict.culprits;
            }
            Err(_) if summary.unavailable.iter().any(|gap| gap.what == "barriers") => {
                let why =
                    "barriers that give up leave ranks' waits unmatched; run without them".into();
                summary.unavailable.push(Unavailable { what: "delays".into(), why, ranks: None });
            }
            Err(why) => summary
                .unavailable
                .insert(0, Unavailable { what: "delays".into(), why, ranks: None }),
        }
    }
    let has_all = laps.len() > 1 && laps.len() == summary.ranks as usize;
    let blame = has_all.then(|| Blame { culprits: &culprits, ranks: laps, path: &path });
    summary.findings = findings::find(summary, blame);
}

fn add_energy(summary: &mut Summary, meters: &HostMeters) {
    summary.energy = Energy::of(meters, &summary.hosts, &summary.stages);
    if summary.energy.is_none() && summary.unavailable.iter().all(|gap| gap.what != "energy") {
        let why = reason_for_none(meters);
        summary.unavailable.push(Unavailable { what: "energy".into(), why, ranks: None });
    }
}

fn notes(summary: &Summary, overflowed: bool) -> Vec<String> {
    let overflow = overflowed.then(|| {
        format!("The ranks have over {MAX_PATHS} regions between them; the rest count as `other`.")
    });
    let is_folded = |region: &Region| region.path.last().is_some_and(|name| &**name == OTHER);
    let is_crowded = summary.regions.len() >= RUN_TIME_NAMES
        || summary.regions.iter().any(|r| r.path.len() > DEPTH);
    let folded = (is_crowded && summary.regions.iter().any(is_folded)).then(|| {
        format!(
            "`other` holds what is past a rank's limits: {RUN_TIME_NAMES} names given at run time, \
             {REGIONS} regions, or {DEPTH} levels. Its calls and times are exact."
        )
    });
    let overflow = overflow.or(folded);
    // In a short stage, reading the counters is much of what they count.
    let costly = summary.stages.iter().filter(|stage| stage.measures.percent >= Some(1.0));
    costly.flat_map(|stage| stage.measures.disagreements(&stage.name)).chain(overflow).collect()
}
