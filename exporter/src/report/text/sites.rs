//! The places in the program whose MPI calls took longest.

use super::Page;
use super::counters::bytes;
use crate::figures::{count, time};
use crate::report::table::Table;
use crate::summary::{CallSite, Traffic};

const MAX_SITES: usize = 8;

/// The table, and a line for the sites that it leaves out.
pub(super) fn table(page: &Page) -> (Table, String) {
    let all = &page.summary.call_sites;
    let (shown, rest) = all.split_at(page.shown(all.len(), MAX_SITES));
    let name = |site: &CallSite| (0, format!("{} in {}", site.name, site.site));
    let mut table = Table::new("MPI call sites", shown.iter().map(name));
    let mut column = |heading, cell: fn(&Traffic) -> Option<String>| {
        table.column(heading, shown.iter().map(|site| cell(&site.traffic)));
    };
    column("calls", |traffic| traffic.calls.mean.map(count));
    column(if page.has_several_ranks() { "mean" } else { "time" }, |traffic| {
        Some(format!("{}{}", if traffic.sampled { "~" } else { "" }, time(traffic.seconds.mean?)))
    });
    if page.has_several_ranks() {
        column("max", |traffic| traffic.seconds.max.map(time));
    }
    column("messages", |traffic| traffic.messages.mean.filter(|&mean| mean > 0.0).map(count));
    column("bytes", |traffic| traffic.bytes.mean.filter(|&mean| mean > 0.0).map(bytes));
    let more = (!rest.is_empty()).then(|| format!("({} more call sites)\n", rest.len()));
    (table, more.unwrap_or_default())
}
