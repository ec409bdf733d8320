//! The tree of regions, with small rows folded and percentages that add up as printed.

use super::{Line, Page, SMALL_SHARE, cells, giga, table_of};
use crate::figures::{apportion, count, scaled, tenths, time};
use crate::summary::{Region, RegionKind, Thread};

/// A short report shows at most this many regions, and lines for the folded ones.
const MAX_REGIONS: usize = 40;

struct Node<'a> {
    region: &'a Region,
    children: Vec<usize>,
    /// Mean self seconds, here and below.
    seconds: f64,
    /// Regions here and below.
    size: usize,
    /// The most that one rank spent here or below. One slow rank in a thousand must not fold away.
    weight: f64,
    shown: bool,
}

fn own_seconds(region: &Region) -> f64 {
    region.measures.self_seconds.mean.unwrap_or(0.0)
}

fn nodes<'a>(regions: impl Iterator<Item = &'a Region>) -> Vec<Node<'a>> {
    let mut nodes: Vec<Node> = Vec::new();
    let mut above: Vec<usize> = Vec::new();
    for (index, region) in regions.enumerate() {
        above.truncate(region.path.len());
        if let Some(&parent) = above.last() {
            nodes[parent].children.push(index);
        }
        above.push(index);
        let (seconds, weight) = (own_seconds(region), region.measures.seconds.max.unwrap_or(0.0));
        nodes.push(Node { region, children: Vec::new(), seconds, size: 1, weight, shown: true });
    }
    for index in (0..nodes.len()).rev() {
        let (node, later) = nodes[index..].split_at_mut(1);
        let node = &mut node[0];
        for child in node.children.iter().map(|child| &later[child - index - 1]) {
            node.seconds += child.seconds;
            node.size += child.size;
            node.weight = node.weight.max(child.weight);
        }
        node.weight = node.weight.max(node.seconds);
    }
    nodes
}

fn fold_small(nodes: &mut [Node]) {
    let small = nodes[0].seconds * SMALL_SHARE;
    // The sort is stable, so a parent comes before a child that weighs as much.
    let mut heaviest: Vec<&mut Node> = nodes.iter_mut().collect();
    heaviest.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    for (place, node) in heaviest.into_iter().enumerate() {
        node.shown = place < MAX_REGIONS && node.weight >= small;
    }
}

/// A line's time with and without the regions inside: mean seconds, and tenths of a percent.
struct Times {
    total: (f64, u64),
    own: (f64, u64),
}

#[derive(Default)]
struct Rows<'a> {
    lines: Vec<Line<'a>>,
    times: Vec<Times>,
}

impl<'a> Rows<'a> {
    /// Adds a region that has `share` tenths of a percent, and shares those out below it.
    fn add(&mut self, nodes: &[Node<'a>], index: usize, share: u64) {
        let Node { region, children, seconds, .. } = &nodes[index];
        let (mut shown, mut folded): (Vec<usize>, Vec<usize>) =
            children.iter().partition(|&&child| nodes[child].shown);
        let folded_regions: usize = folded.iter().map(|&child| nodes[child].size).sum();
        if folded_regions == 1 {
            shown.append(&mut folded);
        }
        let folded_seconds: f64 = folded.iter().map(|&child| nodes[child].seconds).sum();
        let parts = [own_seconds(region), folded_seconds].into_iter();
        let parts = parts.chain(shown.iter().map(|&child| nodes[child].seconds));
        let whole = nodes[0].seconds.max(f64::MIN_POSITIVE);
        let shares = apportion(&parts.map(|s| s / whole * 1000.0).collect::<Vec<_>>(), share);

        let depth = region.path.len();
        // Workers' rows that only carry the path have no time of their own to show.
        let total = region.measures.seconds.mean.filter(|&mean| mean > 0.0).unwrap_or(*seconds);
        self.lines.push((depth, name(region), Some(&region.measures)));
        self.times.push(Times { total: (total, share), own: (own_seconds(region), shares[0]) });
        for (&child, &share) in shown.iter().zip(&shares[2..]) {
            self.add(nodes, child, share);
        }
        if !folded.is_empty() {
            let time = (folded_seconds, shares[1]);
            self.lines.push((depth + 1, format!("({folded_regions} more regions)"), None));
            self.times.push(Times { total: time, own: time });
        }
    }
}

fn name(region: &Region) -> String {
    match (region.path.last(), region.kind, region.thread) {
        (None, _, Thread::Main) => "(whole run)".into(),
        (None, _, Thread::Workers) => "(all busy time)".into(),
        (Some(name), RegionKind::Wait, _) => format!("{name} [wait]"),
        (Some(name), RegionKind::Io, _) => format!("{name} [I/O]"),
        (Some(name), ..) => name.to_string(),
    }
}

pub(super) fn table(page: &Page, thread: Thread) -> String {
    let mut nodes = nodes(page.summary.regions.iter().filter(|region| region.thread == thread));
    if nodes.is_empty() || (thread == Thread::Workers && nodes[0].seconds == 0.0) {
        return String::new();
    }
    if !page.all {
        fold_small(&mut nodes);
    }
    let mut rows = Rows::default();
    rows.add(&nodes, 0, 1000);
    let Rows { lines, times } = &rows;
    let mut table = table_of(if thread == Thread::Main { "Tree" } else { "Worker threads" }, lines);
    table.column("total %", times.iter().map(|times| Some(tenths(times.total.1))));
    table.column("self %", times.iter().map(|times| Some(tenths(times.own.1))));
    table.column("calls", cells(lines, |m| m.calls.mean.filter(|&calls| calls > 0.0).map(count)));
    table.column("self", times.iter().map(|times| Some(time(times.own.0))));
    let heading = if page.has_several_ranks() { "mean" } else { "total" };
    table.column(heading, times.iter().map(|times| Some(time(times.total.0))));
    page.add_slowest(&mut table, lines);
    if thread == Thread::Main {
        table.column("Gflop/s", cells(lines, |m| giga(m.flops_per_second)));
    } else {
        let flops = |sum: Option<f64>| sum.filter(|&sum| sum > 0.0).map(|sum| scaled(sum, ""));
        table.column("flops", cells(lines, |m| flops(m.flops.sum)));
    }
    table.render()
}
