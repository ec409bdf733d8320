//! The tables of counters: what the processor counted, what the system did, and the user's own.

use indexmap::IndexSet;

use super::stages::{intensity, with_events};
use super::{Line, Page, cells, giga, log, marked, table_of};
use crate::figures::{count, number, scaled, time};
use crate::report::table::Table;
use crate::summary::Measures;

type Show = fn(f64) -> String;
type Figure = fn(&Measures) -> Option<f64>;

/// The system's counters: name, heading and form.
const SYSTEM: [(&str, &str, Show); 7] = [
    ("cpu-time", "CPU time", time),
    ("page-faults", "faults", whole),
    ("context-switches", "switches", whole),
    ("forced-switches", "forced", whole),
    ("cpu-migrations", "migrations", whole),
    ("read-bytes", "read", bytes),
    ("written-bytes", "written", bytes),
];

/// Counters that a short report gives through others, if it has the figure named beside them.
const IMPLIED: [(&str, Figure); 8] = [
    ("cycles", |m| m.ipc),
    ("instructions", |m| m.ipc),
    ("cache-references", |m| m.cache_miss_rate),
    ("cache-misses", |m| m.cache_miss_rate),
    ("branch-instructions", |m| m.branch_miss_rate),
    ("branch-misses", |m| m.branch_miss_rate),
    (Measures::HARDWARE_FLOPS, |m| m.hardware_flops_per_second),
    ("voluntary-switches", |m| m.count("context-switches").and(m.count("forced-switches"))),
];

fn whole(figure: f64) -> String {
    count(figure.round())
}

pub(super) fn bytes(figure: f64) -> String {
    scaled(figure.round(), "B")
}

fn counter(measures: &Measures, name: &str, show: Show) -> Option<String> {
    marked(measures, name, measures.count(name).map(show))
}

pub(super) fn tables(page: &Page) -> String {
    let (tables, legend) = tables_and_legend(page);
    let text: String = tables.iter().map(Table::render).collect();
    if text.is_empty() { text } else { text + &legend }
}

pub(super) fn tables_and_legend(page: &Page) -> (Vec<Table>, String) {
    if page.summary.source.is_some() {
        let legend = Some(log::legend(page)).filter(|legend| !legend.is_empty());
        return (log::tables(page), legend.map(|legend| format!("\n{legend}")).unwrap_or_default());
    }
    let measured =
        |m: &Measures| !m.counters.is_empty() || m.peak_bytes.is_some() || m.memory_bytes.is_some();
    let lines = with_events(page, measured);
    (vec![processor(&lines), system(&lines), others(page, &lines)], legend(page, &lines))
}

fn legend(page: &Page, lines: &[Line]) -> String {
    let estimates = lines.iter().filter_map(|line| line.2).any(|m| !m.estimated.is_empty());
    let sentences = [
        (page.has_several_ranks(), "Counts are sums over ranks."),
        (lines.iter().any(|line| line.0 > 0), "An event takes in the events inside it."),
        (estimates, "~ marks an estimate."),
    ];
    let apt: Vec<&str> = sentences.iter().filter(|s| s.0).map(|s| s.1).collect();
    if apt.is_empty() { String::new() } else { format!("\n{}\n", apt.join(" ")) }
}

fn processor(lines: &[Line]) -> Table {
    const FLOPS: &str = Measures::HARDWARE_FLOPS;
    let percent = |rate: Option<f64>| rate.map(|rate| format!("{}%", number(rate * 100.0)));
    let mut table = table_of("Hardware counters", lines);
    table.column("IPC", cells(lines, |m| marked(m, "ipc", m.ipc.map(number))));
    let cache = |m: &Measures| marked(m, "cache_miss_rate", percent(m.cache_miss_rate));
    table.column("cache misses", cells(lines, cache));
    let branch = |m: &Measures| marked(m, "branch_miss_rate", percent(m.branch_miss_rate));
    table.column("branch misses", cells(lines, branch));
    table.column("Gflop/s", cells(lines, |m| marked(m, FLOPS, giga(m.hardware_flops_per_second))));
    let by_hand = |m: &Measures| giga(m.hardware_flops_per_second.and(m.flops_per_second));
    table.column("by hand", cells(lines, by_hand));
    let traffic = |m: &Measures| marked(m, "memory_bytes", giga(m.memory_bytes_per_second));
    table.column("GB/s", cells(lines, traffic));
    let by_hand = |m: &Measures| {
        giga(
            m.memory_bytes_per_second
                .and(m.bytes_per_second)
                .filter(|_| m.work_bytes() > Some(0.0)),
        )
    };
    table.column("by hand", cells(lines, by_hand));
    let per_byte = |m: &Measures| {
        let source = if m.is_estimate(FLOPS) { FLOPS } else { "memory_bytes" };
        marked(m, source, intensity(m.count(FLOPS), m.memory_bytes))
    };
    table.column("flop/B", cells(lines, per_byte));
    table
}

fn system(lines: &[Line]) -> Table {
    let mut table = table_of("System counters", lines);
    for (name, heading, show) in SYSTEM {
        table.column(heading, cells(lines, |m| counter(m, name, show)));
    }
    table.column("peak memory", cells(lines, |m| m.peak_bytes?.max.map(bytes)));
    table
}

fn others(page: &Page, lines: &[Line]) -> Table {
    let all = || lines.iter().filter_map(|line| line.2);
    let mut names: IndexSet<&str> = all().flat_map(|m| m.counters.keys()).map(|n| &**n).collect();
    names.retain(|name| SYSTEM.iter().all(|(system, ..)| system != name));
    for (name, figure) in IMPLIED {
        if !page.all && all().any(|measures| figure(measures).is_some()) {
            names.shift_remove(name);
        }
    }
    let mut table = table_of("Other counters", lines);
    for name in names {
        table.column(name, cells(lines, |m| counter(m, name, count)));
    }
    table
}
