//! Findings on where ranks run: shared cores, no binding, lost time on the CPU, slow hosts.

use std::collections::{BTreeMap, BTreeSet};

use super::{Case, NOTABLE, finding, percent};
use crate::figures::{count, counted, time};
use crate::summary::{Finding, Placement, RankTotals};

/// A second, on the mean over a run of at least a second.
const MANY_MIGRATIONS: f64 = 10.0;
/// A host is slow if each of its ranks computes this much longer than the median rank elsewhere.
const SLOW_HOST: f64 = 1.15;
const BIND: &str = "bind each to its own (mpirun --bind-to core, srun --cpu-bind=cores)";

type Hosts<'a> = BTreeMap<&'a str, Vec<&'a RankTotals>>;

pub(super) fn find(case: &Case) -> Vec<Finding> {
    let mut hosts = Hosts::new();
    case.summary.by_rank.iter().for_each(|rank| hosts.entry(&rank.host).or_default().push(rank));
    let sharing: BTreeSet<u32> = hosts.values().flat_map(|ranks| sharing_cores(ranks)).collect();
    let shares = |rank: &RankTotals| sharing.contains(&rank.rank);
    let has_company = |rank: &RankTotals| hosts[rank.host.as_str()].len() > 1;
    let placed = |wanted: &dyn Fn(&RankTotals, &Placement) -> bool| {
        let chosen = case
            .summary
            .by_rank
            .iter()
            .filter(|r| r.placement.as_ref().is_some_and(|p| wanted(r, p)));
        Some(chosen.collect::<Vec<_>>()).filter(|ranks| !ranks.is_empty())
    };
    let queued_long = |rank: &RankTotals| queued(&[rank]) >= (NOTABLE * rank.seconds).max(0.05);
    let moves = |rank: &RankTotals, placement: &Placement| {
        placement.migrations.is_some_and(|count| count >= MANY_MIGRATIONS * rank.seconds.max(1.0))
    };
    let is_free =
        |placement: &Placement| placement.bound == Some(false) || placement.numa_nodes.len() > 1;
    [
        placed(&|rank, _| shares(rank)).map(|ranks| shared_cores(case, &ranks)),
        placed(&|rank, _| !shares(rank) && queued_long(rank))
            .map(|ranks| descheduled(case, &ranks)),
        placed(&|rank, at| !shares(rank) && has_company(rank) && is_free(at))
            .map(|ranks| unbound(case, &ranks)),
        placed(&|rank, at| !shares(rank) && moves(rank, at)).map(|ranks| migrating(case, &ranks)),
        slow_hosts(case, &hosts),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn numbers(ranks: &[&RankTotals]) -> Vec<u32> {
    ranks.iter().map(|rank| rank.rank).collect()
}

fn queued(ranks: &[&RankTotals]) -> f64 {
    ranks.iter().filter_map(|rank| rank.placement.as_ref()?.queued_seconds).sum()
}

fn queued_share(ranks: &[&RankTotals]) -> String {
    percent(queued(ranks), ranks.iter().map(|rank| rank.seconds).sum())
}

/// The ranks of one host that lie, with too many others, within some rank's set of CPUs.
fn sharing_cores(ranks: &[&RankTotals]) -> Vec<u32> {
    let mut by_set: BTreeMap<&[u32], Vec<u32>> = BTreeMap::new();
    for (rank, placement) in
        ranks.iter().filter_map(|rank| Some((rank.rank, rank.placement.as_ref()?)))
    {
        by_set.entry(&placement.cpus).or_default().push(rank);
    }
    by_set.remove([].as_slice());
    let within = |cpus: &[u32]| {
        let inside =
            by_set.iter().filter(|(set, _)| set.iter().all(|cpu| cpus.binary_search(cpu).is_ok()));
        Some(inside.flat_map(|(_, ranks)| ranks).copied().collect::<Vec<_>>())
            .filter(|ranks| ranks.len() > cpus.len())
    };
    by_set.keys().filter_map(|cpus| within(cpus)).flatten().collect()
}

fn shared_cores(case: &Case, ranks: &[&RankTotals]) -> Finding {
    let cpus = ranks
        .iter()
        .flat_map(|r| r.placement.iter().flat_map(|p| &p.cpus).map(|cpu| (&r.host, cpu)));
    let waited = (queued(ranks) > 0.0)
        .then(|| format!(", and waited for one {} of their time", queued_share(ranks)));
    let message = format!(
        "{} share {}{}. Start no more ranks than there are cores, and {BIND}.",
        case.subject(&numbers(ranks)),
        counted(cpus.collect::<BTreeSet<_>>().len() as u64, "CPU"),
        waited.unwrap_or_default(),
    );
    finding("shared-cores", numbers(ranks), Some(queued(ranks)), message)
}

fn descheduled(case: &Case, ranks: &[&RankTotals]) -> Finding {
    let message = format!(
        "{} stood ready while other work had the CPU, for {} of the time. Look for other \
         processes on the host, or for more threads than cores (OMP_NUM_THREADS).",
        case.subject(&numbers(ranks)),
        queued_share(ranks),
    );
    finding("descheduled", numbers(ranks), Some(queued(ranks)), message)
}

fn unbound(case: &Case, ranks: &[&RankTotals]) -> Finding {
    let nodes =
        ranks.iter().filter_map(|rank| Some(rank.placement.as_ref()?.numa_nodes.len())).max();
    let reach = match nodes {
        Some(nodes @ 2..) => format!("across {nodes} NUMA nodes, away from their memory"),
        _ => "on any CPU of the host".into(),
    };
    let message =
        format!("{} may run {reach}. For steady times, {BIND}.", case.subject(&numbers(ranks)));
    finding("unbound", numbers(ranks), None, message)
}

fn migrating(case: &Case, ranks: &[&RankTotals]) -> Finding {
    let moves: f64 = ranks.iter().filter_map(|rank| rank.placement.as_ref()?.migrations).sum();
    let rate = moves / ranks.iter().map(|rank| rank.seconds).sum::<f64>();
    let message = format!(
        "{} moved between CPUs {} times a second, each time to cold caches. Bind ranks and their \
         threads to cores (mpirun --bind-to core, OMP_PROC_BIND=true).",
        case.subject(&numbers(ranks)),
        count(rate.round()),
    );
    finding("migrations", numbers(ranks), None, message)
}

/// Only hosts of several ranks, since a lone slow rank says nothing of its host.
fn slow_hosts(case: &Case, hosts: &Hosts) -> Option<Finding> {
    let computing = |rank: &RankTotals| rank.seconds - rank.wait_seconds - rank.io_seconds;
    let mut all: Vec<f64> = case.summary.by_rank.iter().map(computing).collect();
    all.sort_by(f64::total_cmp);
    let usual = *all.get(all.len().checked_sub(1)? / 2)?;
    let is_slow = |ranks: &[&RankTotals]| {
        ranks.len() > 1 && ranks.iter().all(|rank| computing(rank) > SLOW_HOST * usual)
    };
    let (names, slow): (Vec<&str>, Vec<_>) =
        hosts.iter().filter(|(_, ranks)| is_slow(ranks)).unzip();
    let mut ranks: Vec<&RankTotals> = slow.into_iter().flatten().copied().collect();
    ranks.sort_by_key(|rank| rank.rank);
    let theirs = ranks.iter().map(|rank| computing(rank)).sum::<f64>() / ranks.len() as f64;
    let seconds = (theirs - usual) * (all.len() - ranks.len()) as f64;
    let hosts = match names[..] {
        [] => return None,
        [host] => format!("Host {host} is"),
        [first, ..] => format!("{first} and {} are", counted(names.len() as u64 - 1, "other host")),
    };
    let message = format!(
        "{hosts} slow as a whole: every rank there computes longer, {} against {} for the median \
         rank. Unless those ranks have more work, run without it (sbatch --exclude) and tell the \
         cluster's staff.",
        time(theirs),
        time(usual),
    );
    case.costs(seconds, NOTABLE)
        .then(|| finding("slow-host", numbers(&ranks), Some(seconds), message))
}
