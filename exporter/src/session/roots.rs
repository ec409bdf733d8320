//! Roots for the traces of stage calls that other ranks made and rank 0 did not.
//!
//! Their spans name rank 0's as their parent, and a master that only hands out work has none.

use std::collections::BTreeMap;

use stagelog_layer::next_traced;
use stagelog_layer::snapshot::{Kind, Region, Snapshot, Span, Trace};

use crate::run::Run;

/// The roots, and `own` with the regions that they name.
pub(super) fn missing(run: &Run, own: &Snapshot) -> Option<(Snapshot, Vec<Trace>)> {
    let made = outermost_calls(own);
    let mut most: BTreeMap<String, (u64, u32)> = BTreeMap::new();
    for (rank, totals) in
        run.ranks_with_files().filter_map(|rank| Some((rank, run.totals(rank).ok()?)))
    {
        for (name, calls) in outermost_calls(&totals.totals) {
            if calls > made.get(name).copied().unwrap_or(0) {
                let most = most.entry(name.to_owned()).or_default();
                *most = (calls, rank).max(*most);
            }
        }
    }

    let mut snapshot = own.clone();
    let mut traces = Vec::new();
    for (name, (calls, rank)) in most {
        let Ok(theirs) = run.details(rank) else { continue };
        let region = snapshot.regions.len() as u32;
        let named = |span: &&Span| theirs.rank.totals.regions[span.region as usize].name == name;
        for call in traced_calls(made.get(name.as_str()).map_or(1, |calls| calls + 1), calls) {
            let stored = theirs.traces.iter().filter(|trace| trace.shared && trace.call == call);
            // A call that was thinned out of the file lay somewhere in the run.
            let (start_unix_nanos, nanos) =
                (stored.filter_map(|trace| trace.spans.first()).find(named))
                    .map_or((own.unix_nanos - own.wall_nanos, own.wall_nanos), |span| {
                        (span.start_unix_nanos, span.nanos)
                    });
            let root = Span { region, start_unix_nanos, nanos, ..Span::default() };
            traces.push(Trace { shared: true, call, spans: vec![root] });
        }
        snapshot.regions.push(Region { parent: 0, name, kind: Kind::Stage.into() });
    }
    (!traces.is_empty()).then_some((snapshot, traces))
}

/// The calls of each stage that lies in no other, by name.
fn outermost_calls(snapshot: &Snapshot) -> BTreeMap<&str, u64> {
    let mut in_stage = vec![false; snapshot.regions.len()];
    for (index, region) in snapshot.regions.iter().enumerate().skip(1) {
        let parent = region.parent as usize;
        in_stage[index] =
            in_stage[parent] || parent > 0 && snapshot.regions[parent].kind() == Kind::Stage;
    }
    let mut calls = BTreeMap::new();
    for row in snapshot.rows.iter().filter(|row| row.region > 0 && !in_stage[row.region as usize]) {
        let region = &snapshot.regions[row.region as usize];
        if region.kind() == Kind::Stage {
            let sum: &mut u64 = calls.entry(region.name.as_str()).or_default();
            *sum = sum.saturating_add(row.calls);
        }
    }
    calls
}

fn traced_calls(first: u64, last: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(next_traced(first)), |call| call.checked_add(1).map(next_traced))
        .take_while(move |&call| call <= last)
}
