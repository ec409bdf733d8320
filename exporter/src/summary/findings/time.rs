//! Findings on where time goes when no rank is late: communication, start-up, files and threads.

use super::{Case, NOTABLE, finding, percent, region_name};
use crate::figures::{count, counted, time};
use crate::summary::{Finding, Region, RegionKind, Thread};

/// Every parallel program communicates and writes; this share of the time is worth a word.
const LARGE: f64 = 0.2;
/// The busiest thread over the mean thread.
const UNEVEN: f64 = 1.2;

pub(super) fn find(case: &Case) -> impl Iterator<Item = Finding> {
    [start_up(case), files(case), threads(case)].into_iter().flatten()
}

/// Much waiting that has no known cause.
pub(super) fn unexplained(case: &Case) -> Option<Finding> {
    communication(case).or_else(|| unjudged(case))
}

fn costliest<'a>(case: &Case<'a>, kind: RegionKind) -> Option<&'a Region> {
    let own = |region: &&Region| region.measures.self_seconds.sum.unwrap_or(0.0);
    let of_kind =
        case.summary.regions.iter().filter(|r| r.kind == kind && r.thread == Thread::Main);
    // The launch is start-up, which has a finding of its own.
    let is_launch = |r: &Region| r.path.last().is_some_and(|name| name.starts_with("MPI_Init"));
    of_kind.filter(|region| !is_launch(region)).max_by(|a, b| own(a).total_cmp(&own(b)))
}

fn calls_of(region: &Region) -> Option<String> {
    let (calls, seconds) = (region.measures.calls.mean?, region.measures.seconds.mean?);
    let each = time(seconds / calls.max(1.0));
    Some(format!(
        "{}, with {} of {each} on a rank",
        region_name(&region.path),
        counted(calls.round().max(1.0) as u64, "call")
    ))
}

fn communication(case: &Case) -> Option<Finding> {
    // A rank that waits for a CPU within a wait says nothing of the network.
    let placements = case.summary.by_rank.iter().filter_map(|rank| rank.placement.as_ref());
    let queued: f64 = placements.filter_map(|placement| placement.queued_seconds).sum();
    let unexplained = case.summary.waiting.as_ref()?.unexplained_seconds;
    let seconds = Some(unexplained - queued).filter(|&seconds| case.costs(seconds, LARGE))?;
    let message = format!(
        "Ranks spend {} of the run in waits that neither a late rank nor a busy CPU explains. The \
         longest is {}. That is the network, or ranks that take turns within a step, as a master \
         and its workers do. Overlap the turns, or send fewer and larger messages.",
        percent(seconds, case.all_seconds),
        calls_of(costliest(case, RegionKind::Wait)?)?,
    );
    Some(finding("communication", Vec::new(), Some(seconds), message))
}

fn unjudged(case: &Case) -> Option<Finding> {
    let gap = case.summary.unavailable.iter().find(|gap| gap.what == "delays")?;
    let seconds = case.summary.split.wait.sum.filter(|&seconds| case.costs(seconds, LARGE))?;
    let share = percent(seconds, case.all_seconds);
    let message =
        format!("Ranks wait {share} of the run, and for whom cannot be told: {}.", gap.why);
    Some(finding("waiting", Vec::new(), Some(seconds), message))
}

fn start_up(case: &Case) -> Option<Finding> {
    let seconds =
        Some(case.summary.waiting.as_ref()?.start_up_seconds).filter(|&s| case.costs(s, LARGE))?;
    let message = format!(
        "Ranks wait {} of the run, {} each, before their first step or wait on all ranks has ended. \
         They start at different times, so no rank is blamed. If it is more than the launch, look \
         in the tree for set-up whose max is far above its mean.",
        percent(seconds, case.all_seconds),
        time(seconds / case.summary.by_rank.len() as f64),
    );
    Some(finding("start-up", Vec::new(), Some(seconds), message))
}

fn files(case: &Case) -> Option<Finding> {
    let seconds = case.summary.split.io.sum.filter(|&seconds| case.costs(seconds, LARGE))?;
    let message = format!(
        "File I/O takes {} of the run. The longest is {}. Write less often, or in larger pieces.",
        percent(seconds, case.all_seconds),
        calls_of(costliest(case, RegionKind::Io)?)?,
    );
    Some(finding("io", Vec::new(), Some(seconds), message))
}

fn threads(case: &Case) -> Option<Finding> {
    let lost = |region: &'_ Region| {
        let threads = region.measures.threads.filter(|_| !region.path.is_empty())?;
        let (busiest, mean) = (threads.busiest_seconds.sum?, threads.mean_seconds.sum?);
        Some(busiest - mean).filter(|&lost| busiest > UNEVEN * mean && case.costs(lost, NOTABLE))
    };
    let uneven = case.summary.regions.iter().filter_map(|region| Some((region, lost(region)?)));
    let (region, seconds) = uneven.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let threads = region.measures.threads?;
    let message = format!(
        "Threads are uneven in {}: the busiest of {} takes {}, against a mean of {}, which is {} of \
         the run. Hand out smaller pieces of work, or hand them out as threads fall idle.",
        region_name(&region.path),
        count(threads.count.max?),
        time(threads.busiest_seconds.mean?),
        time(threads.mean_seconds.mean?),
        percent(seconds, case.all_seconds),
    );
    Some(finding("threads", Vec::new(), Some(seconds), message))
}
