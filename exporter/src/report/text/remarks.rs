//! The rest of the report: values, ranks, and what went wrong or was not measured.

use super::counters::bytes;
use super::{Page, energy};
use crate::figures::{self, counted, time, value};
use crate::report::table::Table;
use crate::summary::{Placement, Summary, Trouble, Unavailable, Value};

const MAX_VALUES: usize = 10;
const MAX_NOTES: usize = 8;

pub(super) fn values(page: &Page) -> String {
    let (table, left_out) = table_of_values(page);
    let more = (left_out > 0).then(|| format!("({left_out} more values)\n"));
    table.render() + &more.unwrap_or_default()
}

/// With the number of values that it leaves out.
pub(super) fn table_of_values(page: &Page) -> (Table, usize) {
    let all = &page.summary.values;
    let (shown, rest) = all.split_at(page.shown(all.len(), MAX_VALUES));
    let names = shown.iter().map(|value| (0, value.name.clone()));
    let mut table = Table::new("Latest values", names);
    let uneven = shown.iter().any(|value| value.latest.min != value.latest.max);
    let mean = |v: &Value| v.latest.mean.map_or("not finite".into(), value);
    table.column(if uneven { "mean" } else { "value" }, shown.iter().map(|v| Some(mean(v))));
    if uneven {
        table.column("min", shown.iter().map(|v| v.latest.min.map(value)));
        table.column("max", shown.iter().map(|v| v.latest.max.map(value)));
        table.column("on rank", shown.iter().map(|v| Some(v.latest.max_rank?.to_string())));
    }
    (table, rest.len())
}

pub(super) fn ranks(page: &Page) -> String {
    if !page.all || !page.has_several_ranks() {
        return String::new();
    }
    let ranks = &page.summary.by_rank;
    let spent = |seconds: f64| (seconds > 0.0).then(|| time(seconds));
    let mut table =
        Table::new("Ranks", ranks.iter().map(|r| (0, format!("{} on {}", r.rank, r.host))));
    table.column("time", ranks.iter().map(|rank| Some(time(rank.seconds))));
    table.column("waiting", ranks.iter().map(|rank| spent(rank.wait_seconds)));
    table.column("file I/O", ranks.iter().map(|rank| spent(rank.io_seconds)));
    let placed = |cell: fn(&Placement) -> Option<String>| {
        ranks.iter().map(move |r| cell(r.placement.as_ref()?))
    };
    table.column("CPUs", placed(|placement| Some(figures::ranges(&placement.cpus))));
    table.column("NUMA", placed(|placement| Some(figures::ranges(&placement.numa_nodes))));
    table.column("no CPU", placed(|placement| placement.queued_seconds.map(time)));
    table.column("peak memory", ranks.iter().map(|rank| Some(bytes(rank.peak_bytes? as f64))));
    table.column("energy", ranks.iter().map(|rank| energy::joules(rank.joules)));
    table.column("power", ranks.iter().map(|rank| energy::watts(rank.watts)));
    table.render()
}

pub(super) fn notes(page: &Page) -> String {
    let section = |(title, sentences): (&str, Vec<String>)| {
        let list = page.sentences("  - ", &sentences, MAX_NOTES);
        (!list.is_empty()).then(|| format!("\n{title}\n{list}"))
    };
    lists_of_notes(page.summary).into_iter().filter_map(section).collect()
}

pub(super) fn lists_of_notes(summary: &Summary) -> [(&'static str, Vec<String>); 2] {
    let mut notes: Vec<String> = summary.values.iter().filter_map(not_finite).collect();
    notes.extend(summary.troubles.iter().map(trouble));
    notes.extend(losses(summary));
    notes.extend(summary.energy.iter().flat_map(energy::gaps));
    if summary.memory_traffic.as_ref().is_some_and(|traffic| traffic.partial) {
        notes.push("Memory traffic is partial: a host has no meter, or an incomplete one.".into());
    }
    notes.extend(summary.notes.iter().cloned());
    let gaps: Vec<String> = summary.unavailable.iter().map(unavailable).collect();
    [("Notes", notes), ("Not measured", gaps)]
}

fn not_finite(value: &Value) -> Option<String> {
    let ranks = Some(&value.not_finite_ranks).filter(|ranks| !ranks.is_empty())?;
    Some(format!("The value {} is not finite on {}.", value.name, figures::ranks(ranks)))
}

fn trouble(trouble: &Trouble) -> String {
    let Trouble { output, first_error, ranks, failures, lost_spans } = trouble;
    let lost = (*lost_spans > 0).then(|| format!(" and missed {}", counted(*lost_spans, "span")));
    let (times, ranks) = (counted(*failures, "time"), figures::ranks(ranks));
    format!("{output} failed {times}{} on {ranks}: {first_error}", lost.unwrap_or_default())
}

fn losses(summary: &Summary) -> impl Iterator<Item = String> {
    let losses = &summary.losses;
    let spans = (losses.spans > 0).then(|| {
        format!("Traces lack {} that found the queue full.", counted(losses.spans, "span"))
    });
    let values = (losses.values > 0).then(|| {
        format!("Values have too many names: {} left out.", counted(losses.values, "report"))
    });
    let cut = (!losses.cut_short_ranks.is_empty()).then(|| {
        let ranks = figures::ranks(&losses.cut_short_ranks);
        format!("The file is cut short for {ranks}: totals are whole, history and traces are not.")
    });
    [spans, values, cut].into_iter().flatten()
}

fn unavailable(gap: &Unavailable) -> String {
    let ranks = gap.ranks.as_ref().map(|ranks| format!(" on {}", figures::ranks(ranks)));
    format!("{}{}: {}", gap.what, ranks.unwrap_or_default(), gap.why)
}
