//! Findings, delays, and how calls and threads vary.

use super::Page;
use crate::figures::{count, number, path_name, time};
use crate::report::plain::paragraph;
use crate::report::table::Table;
use crate::summary::{Delay, Region, Thread};

const MAX_DELAYS: usize = 6;
const MAX_ALL_DELAYS: usize = 100;
/// Of all ranks' time.
const SMALL_DELAY: f64 = 0.005;
const MAX_VARIED: usize = 6;

pub(super) fn findings(page: &Page) -> String {
    let numbered = (1..).zip(&page.summary.findings);
    let list: String =
        numbered.map(|(number, f)| paragraph(&format!("  {number}. "), &f.message)).collect();
    if list.is_empty() { list } else { format!("\nFindings\n{list}") }
}

/// By region, each with the rank that is most to blame for it.
pub(super) fn delays(page: &Page) -> Option<Table> {
    let (summary, waiting) = (page.summary, page.summary.waiting.as_ref()?);
    let all_seconds = summary.seconds.sum.filter(|&seconds| seconds > 0.0)?;
    let (room, least) =
        if page.all { (MAX_ALL_DELAYS, 0.0) } else { (MAX_DELAYS, SMALL_DELAY * all_seconds) };
    let shown: Vec<_> =
        waiting.by_region.iter().take(room).take_while(|row| row.seconds > least).collect();
    shown.first()?;
    let worst = |path: &[String]| summary.delays.iter().find(|delay| delay.path == path);
    let mut rows: Vec<(String, f64, Option<&Delay>)> =
        shown.iter().map(|row| (path_name(&row.path), row.seconds, worst(&row.path))).collect();
    let all_waiting = summary.split.wait.sum?;
    let rest = &waiting.by_region[shown.len()..];
    let others = [
        (format!("({} smaller)", rest.len()), rest.iter().map(|row| row.seconds).sum()),
        ("(start-up)".into(), waiting.start_up_seconds),
        ("(the network, or ranks taking turns)".into(), waiting.unexplained_seconds),
        ("(after the last lap)".into(), all_waiting - waiting.seconds - waiting.start_up_seconds),
    ];
    rows.extend(
        others
            .into_iter()
            .filter(|row| row.1 > SMALL_DELAY / 10.0 * all_seconds)
            .map(|(name, seconds)| (name, seconds, None)),
    );

    let ranks = summary.by_rank.len() as f64;
    let mut table = Table::new("Waiting was caused in", rows.iter().map(|row| (0, row.0.clone())));
    table.column(
        "% of run",
        rows.iter().map(|row| Some(format!("{:.1}", row.1 / all_seconds * 100.0))),
    );
    table.column("mean wait", rows.iter().map(|row| Some(time(row.1 / ranks))));
    table.column("most by rank", rows.iter().map(|row| Some(row.2?.rank.to_string())));
    table.column(
        "its share",
        rows.iter().map(|row| Some(format!("{:.0}%", row.2?.seconds / row.1 * 100.0))),
    );
    Some(table)
}

/// A short report has the regions whose slow calls cost the most beside their usual ones.
pub(super) fn calls(page: &Page) -> Table {
    let wall = page.summary.seconds.mean.unwrap_or(0.0);
    let repeats =
        |region: &&Region| region.thread == Thread::Main && region.measures.calls.max > Some(1.0);
    let mut rows: Vec<_> = (page.summary.regions.iter().filter(repeats))
        .filter_map(|region| Some((region, region.measures.call_seconds?)))
        .collect();
    if !page.all {
        rows.retain(|(region, _)| {
            region.path.len() == 1 && region.measures.seconds.mean > Some(0.05 * wall)
        });
        rows.truncate(MAX_VARIED);
    }
    let mut table =
        Table::new("One call", rows.iter().map(|(region, _)| (0, path_name(&region.path))));
    table.column("median", rows.iter().map(|(_, calls)| calls.median.mean.map(time)));
    table.column("95% under", rows.iter().map(|(_, calls)| calls.p95.mean.map(time)));
    table.column("slowest", rows.iter().map(|(_, calls)| calls.slowest.max.map(time)));
    table.column("began at", rows.iter().map(|(_, calls)| Some(time(calls.slowest_at))));
    if page.has_several_ranks() {
        table.column(
            "on rank",
            rows.iter().map(|(_, calls)| Some(calls.slowest.max_rank?.to_string())),
        );
    }
    table
}

pub(super) fn threads(page: &Page) -> Table {
    let shared = page.summary.regions.iter().filter(|region| !region.path.is_empty());
    let mut rows: Vec<_> =
        shared.filter_map(|region| Some((region, region.measures.threads?))).collect();
    rows.retain(|(_, threads)| threads.count.max > Some(1.0));
    rows.sort_by(|a, b| {
        b.1.busiest_seconds.mean.unwrap_or(0.0).total_cmp(&a.1.busiest_seconds.mean.unwrap_or(0.0))
    });
    rows.truncate(page.shown(rows.len(), MAX_VARIED));
    let mut table = Table::new(
        "Threads of a rank",
        rows.iter().map(|(region, _)| (0, path_name(&region.path))),
    );
    table.column("threads", rows.iter().map(|(_, t)| t.count.mean.map(count)));
    table.column("mean", rows.iter().map(|(_, t)| t.mean_seconds.mean.map(time)));
    table.column("busiest", rows.iter().map(|(_, t)| t.busiest_seconds.mean.map(time)));
    table.column(
        "ratio",
        rows.iter().map(|(_, t)| Some(number(t.busiest_seconds.mean? / t.mean_seconds.mean?))),
    );
    table
}
