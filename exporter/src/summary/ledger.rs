//! Sums rows over ranks, for the tree and the flat tables alike.

use std::hash::Hash;

use indexmap::{Equivalent, IndexMap};

use super::meters::{HostMeters, Shares};
use super::spread::Tally;
use super::variation::Variation;
use super::{BytesByKind, Measures, quotient, ratios};
use crate::flat::Amounts;

/// Far more than one rank can count; counters past it are left out.
const MAX_COUNTERS: usize = 256;

/// One rank's part in one row.
#[derive(Default)]
pub(super) struct Part {
    pub calls: f64,
    /// Its `nanos` is the row's time, whichever threads that means.
    pub amounts: Amounts,
    pub self_nanos: f64,
    pub main_nanos: f64,
    pub worker_nanos: f64,
    pub wait_nanos: f64,
    /// Whether the row is itself a wait or I/O that moved bytes.
    pub is_transfer: bool,
    pub estimated: u64,
    pub shares_estimated: bool,
    pub peak_bytes: Option<u64>,
}

/// What is needed to enter one rank's parts.
pub(super) struct Contributor {
    pub rank: u32,
    pub host: usize,
    /// For each of its counters that it measured at all, the place among the run's.
    counters: Vec<Option<usize>>,
    ratios: [Option<[usize; 2]>; 3],
}

/// The run's counters, each with the number of ranks that measured it anywhere.
#[derive(Default)]
pub(super) struct Counters(IndexMap<String, u32>);

impl Counters {
    pub fn admit(
        &mut self,
        rank: u32,
        host: usize,
        names: &[String],
        measured: impl Fn(usize) -> bool,
    ) -> Contributor {
        let place = |(column, name): (usize, &String)| {
            let fits = self.0.len() < MAX_COUNTERS || self.0.contains_key(name);
            (fits && measured(column) && !names[..column].contains(name)).then(|| {
                let entry = self.0.entry(name.clone());
                let place = entry.index();
                *entry.or_default() += 1;
                place
            })
        };
        let counters = names.iter().enumerate().map(place).collect();
        Contributor { rank, host, counters, ratios: ratios::columns(names) }
    }
}

/// What is known of the whole run once every rank is in.
pub(super) struct Whole<'a> {
    pub ranks: u32,
    pub wall_seconds: Option<f64>,
    pub counters: &'a Counters,
    pub energy: &'a HostMeters,
    pub traffic: &'a HostMeters,
}

impl Whole<'_> {
    /// The figures of a row that no rank has.
    pub fn zeros(&self) -> Measures {
        Account::default().measures(self)
    }
}

#[derive(Clone, Copy, Default)]
struct CounterTally {
    tally: Tally,
    /// Ranks that were here, and have the counter elsewhere but not here.
    unmeasured: u32,
    estimated: bool,
}

/// A ratio's two sums, over the ranks that have both.
#[derive(Clone, Copy, Default)]
struct RatioTally {
    above: f64,
    below: f64,
    estimated: bool,
}

/// One row over the ranks so far.
#[derive(Default)]
pub(super) struct Account {
    calls: Tally,
    nanos: Tally,
    self_nanos: Tally,
    main_nanos: Tally,
    pub worker_nanos: Tally,
    pub wait_nanos: Tally,
    flops: Tally,
    bytes: Tally,
    bytes_by_kind: [Tally; 3],
    is_transfer: bool,
    peak_bytes: Tally,
    counters: Vec<CounterTally>,
    ratios: [RatioTally; 3],
    joules: Shares,
    memory_bytes: Shares,
    shares_estimated: bool,
    pub variation: Variation,
    /// The present rank's part, which several of its rows may add to.
    pending: Option<Part>,
}

impl Account {
    fn settle(&mut self, from: &Contributor) {
        let Some(part) = self.pending.take() else { return };
        let (rank, amounts) = (from.rank, &part.amounts);
        self.calls.add(rank, part.calls);
        self.nanos.add(rank, amounts.nanos as f64);
        self.self_nanos.add(rank, part.self_nanos);
        self.main_nanos.add(rank, part.main_nanos);
        self.worker_nanos.add(rank, part.worker_nanos);
        self.wait_nanos.add(rank, part.wait_nanos);
        self.flops.add(rank, amounts.flops);
        self.bytes.add(rank, amounts.bytes);
        for (tally, bytes) in self.bytes_by_kind.iter_mut().zip(amounts.bytes_by_kind) {
            tally.add(rank, bytes);
        }
        self.is_transfer |= part.is_transfer;
        if let Some(peak) = part.peak_bytes {
            self.peak_bytes.add(rank, peak as f64);
        }
        self.joules.add(from.host, amounts.joules, amounts.shared_seconds);
        self.memory_bytes.add(from.host, amounts.memory_bytes, amounts.shared_seconds);
        self.shares_estimated |= part.shares_estimated;
        self.settle_counters(&part, from);
    }

    fn settle_counters(&mut self, part: &Part, from: &Contributor) {
        let count = |column: usize| part.amounts.counters.get(column).filter(|c| !c.is_nan());
        let estimated = |column: usize| column < 64 && part.estimated >> column & 1 == 1;
        for (column, place) in from.counters.iter().enumerate() {
            let Some(place) = *place else { continue };
            if self.counters.len() <= place {
                self.counters.resize(place + 1, CounterTally::default());
            }
            let counter = &mut self.counters[place];
            match count(column) {
                Some(&count) => counter.tally.add(from.rank, count),
                None => counter.unmeasured += 1,
            }
            counter.estimated |= estimated(column);
        }
        for (ratio, columns) in self.ratios.iter_mut().zip(from.ratios) {
            if let Some([Some(above), Some(below)]) = columns.map(|columns| columns.map(count)) {
                ratio.above += above;
                ratio.below += below;
                ratio.estimated |= columns.into_iter().flatten().any(estimated);
            }
        }
    }

    pub fn measures(&self, whole: &Whole) -> Measures {
        let ranks = whole.ranks;
        let [ipc, cache_miss_rate, branch_miss_rate] =
            self.ratios.map(|ratio| quotient(Some(ratio.above), Some(ratio.below)));
        let (joules, watts) = whole.energy.amount_and_rate(&self.joules);
        let (memory_bytes, memory_bytes_per_second) =
            whole.traffic.amount_and_rate(&self.memory_bytes);
        let main = self.main_nanos.seconds_over(ranks);
        let peak = self.peak_bytes;
        let [work, messages, files] = self.bytes_by_kind.map(|tally| tally.over(ranks));
        let moved = messages.sum.zip(files.sum).map(|(messages, files)| messages + files);
        let mut measures = Measures {
            calls: self.calls.over(ranks),
            seconds: self.nanos.seconds_over(ranks),
            self_seconds: self.self_nanos.seconds_over(ranks),
            percent: quotient(main.mean, whole.wall_seconds).map(|share| share * 100.0),
            flops: self.flops.over(ranks),
            bytes: self.bytes.over(ranks),
            bytes_by_kind: (moved > Some(0.0))
                .then(|| BytesByKind { work, messages, files }.into()),
            ipc,
            cache_miss_rate,
            branch_miss_rate,
            joules,
            watts,
            memory_bytes,
            memory_bytes_per_second,
            peak_bytes: (peak.ranks > 0).then(|| peak.over(peak.ranks)),
            call_seconds: self.variation.call_seconds(),
            threads: self.variation.threads(),
            ..Measures::default()
        };
        self.fill_counters(&mut measures, whole.counters);
        // Time summed over threads is no base for a rate.
        if main.sum == measures.seconds.sum {
            let rate = |work: Option<f64>| quotient(work.filter(|&work| work > 0.0), main.max);
            measures.flops_per_second = rate(measures.flops.sum);
            // Memory traffic is never mixed with what went to ranks or files.
            measures.bytes_per_second = rate(if self.is_transfer { moved } else { work.sum });
            measures.hardware_flops_per_second = rate(measures.count(Measures::HARDWARE_FLOPS));
        }
        measures
    }

    fn fill_counters(&self, measures: &mut Measures, counters: &Counters) {
        let measured = counters.0.iter().zip(&self.counters).filter(|(_, c)| c.tally.ranks > 0);
        for ((name, ranks), counter) in measured {
            measures.counters.insert(name.clone(), counter.tally.over(ranks - counter.unmeasured));
            measures.estimated.extend(counter.estimated.then(|| name.clone()));
        }
        let ratios = ratios::NAMES.into_iter().zip(self.ratios.map(|ratio| ratio.estimated));
        let shares = [("joules", measures.joules), ("memory_bytes", measures.memory_bytes)]
            .map(|(name, share)| (name, share.is_some() && self.shares_estimated));
        let estimates = ratios.chain(shares).filter(|&(_, estimated)| estimated);
        measures.estimated.extend(estimates.map(|(name, _)| name.to_owned()));
    }
}

/// Accounts by key, in the order in which the keys came.
pub(super) struct Ledger<K> {
    pub accounts: IndexMap<K, Account>,
    touched: Vec<usize>,
}

impl<K> Default for Ledger<K> {
    fn default() -> Self {
        Self { accounts: IndexMap::new(), touched: Vec::new() }
    }
}

impl<K: Hash + Eq> Ledger<K> {
    /// The place of the account that `key` stands for; `owned` makes the key of a new one.
    pub fn place<Q: Hash + Equivalent<K>>(&mut self, key: &Q, owned: impl FnOnce() -> K) -> usize {
        let known = self.accounts.get_index_of(key);
        known.unwrap_or_else(|| self.accounts.insert_full(owned(), Account::default()).0)
    }

    /// The present rank's part of an account.
    pub fn part(&mut self, place: usize) -> &mut Part {
        self.accounts[place].pending.get_or_insert_with(|| {
            self.touched.push(place);
            Part::default()
        })
    }

    /// Ends the present rank.
    pub fn settle(&mut self, from: &Contributor) {
        for place in self.touched.drain(..) {
            self.accounts[place].settle(from);
        }
    }
}
