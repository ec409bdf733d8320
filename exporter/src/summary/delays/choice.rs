//! Which series of laps to judge, and whether ranks number its laps alike.

use stagelog_layer::snapshot::LapEnd;

use super::RankLaps;

/// How many laps all ranks have ended.
pub(super) fn common_laps(ranks: &[RankLaps], end: LapEnd) -> u64 {
    ranks.iter().map(|rank| rank.series(end).laps).min().unwrap_or(0)
}

/// The series worth trying; never none.
pub(super) fn in_order_of_merit(ranks: &[RankLaps]) -> Result<Vec<LapEnd>, String> {
    let (on_all, on_peers) =
        ranks.iter().fold((0.0, 0.0), |(a, p), r| (a + r.waits.0, p + r.waits.1));
    if on_all + on_peers == 0.0 {
        return Err(
            "no wait was recorded; mark the spans in which ranks wait for each other with \
                    stagelog.wait = \"all\" or \"peer\""
                .into(),
        );
    }
    let most = |end| ranks.iter().map(|rank| rank.series(end).laps).max().unwrap_or(0);
    let (waits, stages) = (most(LapEnd::Wait), most(LapEnd::Stage));
    // Stages are no fallback for waits that are misnumbered: those are a fault to hear about.
    match (waits > 1, stages > 1) {
        (true, true) if stages > waits && on_peers > on_all => {
            Ok(vec![LapEnd::Stage, LapEnd::Wait])
        }
        (true, _) => Ok(vec![LapEnd::Wait]),
        (false, true) => Ok(vec![LapEnd::Stage]),
        (false, false) => Err("the run has no repeated steps to compare; make each step an \
                               outermost stage, with no stage around it, or mark a wait in it with \
                               stagelog.wait = \"all\""
            .into()),
    }
}

/// Ranks that are still running, or were killed, may differ by the laps that they had yet to end.
pub(super) fn check_counts(ranks: &[RankLaps], end: LapEnd) -> Result<(), String> {
    let first = &ranks[0];
    if ranks.iter().all(|rank| rank.finished) {
        let ours = first.series(end);
        if let Some(other) = ranks.iter().find(|rank| rank.series(end).laps != ours.laps) {
            let (a, b, theirs) = (first.rank, other.rank, other.series(end).laps);
            return Err(misnumbered(
                end,
                format!("rank {a} ended {} and rank {b} ended {theirs}", ours.laps),
            ));
        }
        if let Some(other) =
            ranks.iter().find(|rank| rank.series(end).names_hash != ours.names_hash)
        {
            return Err(differ_in_names(end, first.rank, other.rank));
        }
    }
    match ranks.iter().find(|rank| rank.series(end).laps < 2) {
        Some(rank) => {
            Err(format!("rank {} has not ended two laps, and the first is start-up", rank.rank))
        }
        None => Ok(()),
    }
}

pub(super) fn differ_in_names(end: LapEnd, a: u32, b: u32) -> String {
    misnumbered(end, format!("those of ranks {a} and {b} differ in name or order"))
}

pub(super) fn misnumbered(end: LapEnd, evidence: String) -> String {
    match end {
        LapEnd::Wait => format!(
            "the waits on all ranks do not match from rank to rank ({evidence}), so blame could \
             fall on an innocent one; use stagelog.wait = \"all\" only where every rank takes part \
             and none leaves before all have come, and \"peer\" elsewhere"
        ),
        LapEnd::Stage => format!(
            "the outermost stages do not match from rank to rank ({evidence}), so blame could fall \
             on an innocent one; enter the same ones on every rank, or mark a wait that all ranks \
             pass in each step with stagelog.wait = \"all\""
        ),
    }
}
