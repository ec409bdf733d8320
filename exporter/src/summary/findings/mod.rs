//! What most deserves attention, each with its evidence and what to try.

mod imbalance;
mod placement;
mod time;
mod turns;

use super::delays::{Culprit, RankLaps};
use super::{Finding, Summary};
use crate::figures;

const MAX_FINDINGS: usize = 5;
/// The share of all ranks' time that a rank must cost to be named.
const NAMED: f64 = 0.02;
/// The share for what the noise of a busy machine also causes.
const NOTABLE: f64 = 0.05;

/// What the ranks' laps say beyond the summary. Both lists go by rank.
pub(super) struct Blame<'a> {
    /// Empty if there are no delays.
    pub culprits: &'a [Culprit],
    pub ranks: &'a [RankLaps],
    pub path: &'a dyn Fn(usize) -> Vec<String>,
}

/// The costliest first.
pub(super) fn find(summary: &Summary, blame: Option<Blame>) -> Vec<Finding> {
    let Some(all_seconds) = summary.seconds.sum.filter(|&seconds| seconds > 0.0) else {
        return Vec::new();
    };
    let case = Case { summary, all_seconds };
    let turns = blame.as_ref().and_then(|blame| turns::find(&case, blame));
    let mut findings = blame.map(|blame| imbalance::find(&case, &blame)).unwrap_or_default();
    findings.extend(placement::find(&case));
    findings.extend(turns.or_else(|| time::unexplained(&case)));
    findings.extend(time::find(&case));
    findings.sort_by(|a, b| b.seconds.unwrap_or(0.0).total_cmp(&a.seconds.unwrap_or(0.0)));
    findings.truncate(MAX_FINDINGS);
    findings
}

struct Case<'a> {
    summary: &'a Summary,
    /// Wall time summed over ranks.
    all_seconds: f64,
}

impl Case<'_> {
    fn costs(&self, seconds: f64, share: f64) -> bool {
        seconds >= share * self.all_seconds
    }

    /// Such as `Rank 2 (node07)` or `Ranks 4-7 (3 hosts)`. The ranks must be in order.
    fn subject(&self, ranks: &[u32]) -> String {
        let theirs =
            self.summary.by_rank.iter().filter(|row| ranks.binary_search(&row.rank).is_ok());
        let mut hosts: Vec<&str> = theirs.map(|row| row.host.as_str()).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let place =
            if let [host] = hosts[..] { host.to_owned() } else { format!("{} hosts", hosts.len()) };
        format!("R{} ({place})", &figures::ranks(ranks)[1..])
    }
}

fn finding(kind: &str, ranks: Vec<u32>, seconds: Option<f64>, message: String) -> Finding {
    Finding { kind: kind.into(), ranks, seconds, message }
}

fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", (part / whole * 100.0).abs().min(100.0))
}

fn region_name(path: &[impl AsRef<str>]) -> String {
    match path {
        [] => "code outside any region".into(),
        _ => path.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("/"),
    }
}
