//! What only another tool's log has: where it is from, its further columns, and its history.

use super::counters::bytes;
use super::{Line, Page, cells, giga, table_of};
use crate::figures::{count, counted, time, value};
use crate::report::plain::paragraph;
use crate::report::table::Table;
use crate::summary::{LogReport, LogTable, Measures, Origin, Summary, column, counter, quotient};

const MAX_EVENTS: usize = 8;
const MAX_REPORTS: usize = 10;
const MAX_WARNINGS: usize = 8;
const UNKNOWN: &str = "?";

/// Which tables of which tool, and what barriers and syncs cost.
pub(super) fn overview(summary: &Summary) -> Vec<String> {
    let Some(origin) = &summary.source else { return Vec::new() };
    let table = |table: &LogTable| {
        let step = table.iteration.map(|iteration| format!(" of iteration {iteration}"));
        table.format.to_owned() + &step.unwrap_or_default()
    };
    let tables = origin.tables.iter().map(table).collect::<Vec<_>>().join(" and ");
    let source = [Some(tables), origin.version.clone(), origin.date.clone()];
    let source = source.into_iter().flatten().collect::<Vec<_>>().join("; ");
    [Some(format!("From: {source}")), waiting(summary)].into_iter().flatten().collect()
}

fn waiting(summary: &Summary) -> Option<String> {
    let wait = summary.split.wait;
    let mut line = format!("Barriers and syncs: {}", time(wait.mean?));
    let share = quotient(wait.mean, summary.seconds.mean);
    line.extend(share.map(|share| format!(" ({:.1}%)", share * 100.0)));
    if let (Some(min), Some(max), Some(rank)) = (wait.min, wait.max, wait.max_rank) {
        line += &format!(" on average, from {} to {} on rank {rank}", time(min), time(max));
    }
    Some(line)
}

pub(super) fn warnings(page: &Page) -> String {
    let warnings = page.summary.source.as_ref().map_or(&[][..], |origin| &origin.warnings);
    let list = page.sentences("NOTE: ", warnings, MAX_WARNINGS);
    if list.is_empty() { list } else { format!("\n{list}") }
}

pub(super) fn tables(page: &Page) -> Vec<Table> {
    let Some(origin) = &page.summary.source else { return Vec::new() };
    vec![messages(page), gpu(page), memory(page), ranks(page, origin), history(page, origin)]
}

pub(super) fn legend(page: &Page) -> String {
    let any = |of: fn(&Measures) -> f64| page.summary.events.iter().any(|e| of(&e.measures) > 0.0);
    let sentences = [
        (any(traffic), "Messages and their bytes are sums over ranks; reductions are per rank."),
        (any(gpu_use), "Copies to and from GPUs are per rank, and GPU rates are of all ranks."),
        (any(allocation), "Memory is summed over ranks; freed is the most within one call."),
    ];
    sentences.iter().filter(|s| s.0).map(|s| paragraph("", s.1)).collect()
}

/// The events for which `size` is largest, and a line on the rest.
fn largest<'a>(page: &Page<'a>, size: impl Fn(&Measures) -> f64) -> Vec<Line<'a>> {
    let mut events: Vec<_> =
        page.summary.events.iter().filter(|e| size(&e.measures) > 0.0).collect();
    events.sort_by(|a, b| size(&b.measures).total_cmp(&size(&a.measures)));
    let (shown, rest) = events.split_at(page.shown(events.len(), MAX_EVENTS));
    let name = |stage: &str, name: &String| match page.summary.stages.len() {
        1 => name.clone(),
        _ => format!("{stage}/{name}"),
    };
    let lines = shown.iter().map(|e| (0, name(&e.stage, &e.name), Some(&e.measures)));
    let more = (!rest.is_empty()).then(|| (0, format!("({} more; see --all)", rest.len()), None));
    lines.chain(more).collect()
}

fn per_rank(measures: &Measures, counter: &str) -> Option<f64> {
    measures.counters.get(counter)?.mean
}

fn traffic(measures: &Measures) -> f64 {
    let reductions = per_rank(measures, counter::REDUCTIONS);
    measures.count(counter::MESSAGES).unwrap_or(0.0) + reductions.unwrap_or(0.0)
}

/// Bytes copied, and before those any work there.
fn gpu_use(measures: &Measures) -> f64 {
    let copied = [counter::TO_GPU[1], counter::FROM_GPU[1]].map(|name| per_rank(measures, name));
    let work = measures.flops.max.filter(|_| measures.column(column::GPU_FLOP_PERCENT) > Some(0.0));
    copied.into_iter().chain([work]).flatten().sum()
}

fn allocation(measures: &Measures) -> f64 {
    column::MEMORY.iter().filter_map(|name| measures.column(name)).map(f64::abs).sum()
}

fn messages(page: &Page) -> Table {
    let lines = &largest(page, traffic);
    let mut table = table_of("Communication", lines);
    table.column("messages", cells(lines, |m| m.count(counter::MESSAGES).map(count)));
    table.column("bytes", cells(lines, |m| m.count(counter::MESSAGE_BYTES).map(bytes)));
    table.column("reductions", cells(lines, |m| per_rank(m, counter::REDUCTIONS).map(count)));
    table.column("in -log_sync", cells(lines, |m| per_rank(m, counter::SYNC_SECONDS).map(time)));
    table
}

fn gpu(page: &Page) -> Table {
    let lines = &largest(page, gpu_use);
    let mut table = table_of("GPU", lines);
    let rate = |m: &Measures| Some(giga(m.column(column::GPU_FLOP_RATE)).unwrap_or(UNKNOWN.into()));
    table.column("GPU Gflop/s", cells(lines, rate));
    table.column("% of flops", cells(lines, |m| m.column(column::GPU_FLOP_PERCENT).map(count)));
    for (heading, [copies, size]) in [("to GPU", counter::TO_GPU), ("from GPU", counter::FROM_GPU)]
    {
        table.column(heading, cells(lines, |m| per_rank(m, size).map(bytes)));
        table.column("copies", cells(lines, |m| per_rank(m, copies).map(count)));
    }
    table
}

fn memory(page: &Page) -> Table {
    let lines = &largest(page, allocation);
    let mut table = table_of("Memory", lines);
    for (heading, name) in
        ["kept", "freed", "peak grew", "resident grew"].iter().zip(column::MEMORY)
    {
        table.column(heading, cells(lines, |m| m.column(name).map(bytes)));
    }
    table
}

fn ranks(page: &Page, origin: &Origin) -> Table {
    let ranks = if page.all { &origin.by_rank[..] } else { &[] };
    let mut table = Table::new("Ranks", ranks.iter().map(|rank| (0, rank.rank.to_string())));
    table.column("time", ranks.iter().map(|rank| rank.seconds.map(time)));
    table.column("barriers and syncs", ranks.iter().map(|rank| rank.wait_seconds.map(time)));
    table
}

fn history(page: &Page, origin: &Origin) -> Table {
    let all = &origin.history;
    let room = page.shown(all.len(), MAX_REPORTS);
    let reports: Vec<&LogReport> =
        (0..room).map(|at| &all[at * (all.len() - 1) / (room - 1).max(1)]).collect();
    let title = format!("History ({} of {})", room, counted(all.len() as u64, "report"));
    let title = if room < all.len() { &title } else { "History" };
    let name = |report: &&LogReport| (0, format!("table {}", report.table.number));
    let mut table = Table::new(title, reports.iter().map(name));
    let mut column = |heading, cell: &dyn Fn(&LogReport) -> Option<String>| {
        table.column(heading, reports.iter().map(|report| cell(report)));
    };
    column("line", &|report| Some(report.table.line.to_string()));
    column("iteration", &|report| Some(report.table.iteration?.to_string()));
    column("simulation time", &|report| report.table.simulation_time.map(value));
    column("wall time", &|report| report.seconds.mean_or_max().map(time));
    column("longest timer", &|report| {
        let longest = report.events.values().flat_map(|named| named.values()).next();
        longest.filter(|_| report.seconds.mean_or_max().is_none())?.mean_or_max().map(time)
    });
    let pace = |pair: &[&LogReport]| {
        let steps = pair[1].table.iteration?.checked_sub(pair[0].table.iteration?)?;
        let seconds = pair[1].seconds.mean? - pair[0].seconds.mean?;
        quotient(Some(seconds), Some(steps as f64)).filter(|&pace| pace >= 0.0).map(time)
    };
    table.column("an iteration", [None].into_iter().chain(reports.windows(2).map(pace)).take(room));
    table
}
