//! The page's tables.

use maud::{Markup, html};
use stagelog::figures::{count, number, path_name, scaled, time};
use stagelog::report::{Parts, Table};
use stagelog::summary::{Measures, RegionKind, Summary, Thread, quotient};

use super::{heaviest, length, name};
use crate::report::outline::Node;

const MAX_REGIONS: usize = 600;
const MAX_EVENTS: usize = 300;
const MAX_DELAYS: usize = 8;
/// The style sheet has a class for each indent up to this.
const MAX_INDENT: usize = 12;

type Figure = fn(&Measures) -> Option<f64>;
type Show = fn(f64) -> String;

/// Heading, figure and form; and whether it takes several ranks to mean anything.
const COLUMNS: [(&str, Figure, Show, bool); 11] = [
    ("calls", |m| m.calls.mean.or(m.calls.max).filter(|&calls| calls > 0.0), count, false),
    ("self", |m| m.self_seconds.mean, time, false),
    ("time", |m| m.seconds.mean, time, false),
    ("max", |m| m.seconds.max, time, true),
    ("on rank", |m| m.seconds.max_rank.map(f64::from), count, true),
    ("max/mean", |m| quotient(m.seconds.max, m.seconds.mean), number, true),
    ("median call", |m| m.call_seconds?.median.mean, time, false),
    ("slowest call", |m| m.call_seconds?.slowest.max, time, false),
    ("Gflop/s", |m| Some(m.flops_per_second? / 1e9), number, false),
    ("GB/s", |m| Some(m.bytes_per_second? / 1e9), number, false),
    ("energy", |m| m.joules, |joules| scaled(joules, "J"), false),
];

/// A row of a sortable table.
struct Line<'a> {
    depth: usize,
    label: Markup,
    kind: RegionKind,
    /// Of the run, from 0 to 1.
    share: Option<f64>,
    measures: Option<&'a Measures>,
}

fn kind_class(kind: RegionKind) -> &'static str {
    match kind {
        RegionKind::Wait => "wait",
        RegionKind::Io => "io",
        RegionKind::Stage | RegionKind::Event => "compute",
    }
}

fn bar(share: Option<f64>, class: &str) -> Markup {
    html! {
        @if let Some(share) = share {
            td data-v=(format!("{share:.3e}")) {
                svg.bar { rect class=(class) width=(length(share)) height="100%" {} }
                span.share { (format!("{:.1}", share * 100.0)) }
            }
        } @else { td {} }
    }
}

fn sortable(summary: &Summary, title: &str, lines: &[Line], left_out: usize) -> Markup {
    let has = |figure: Figure| lines.iter().any(|line| line.measures.and_then(figure).is_some());
    let columns: Vec<_> =
        COLUMNS.iter().filter(|c| has(c.1) && (!c.3 || summary.has_several_ranks())).collect();
    let headings = [title, "%"].into_iter().chain(columns.iter().map(|column| column.0));
    html! {
        div.scroll { table.sortable {
            thead { tr { @for heading in headings { th scope="col" { button type="button" { (heading) } } } } }
            tbody { @for line in lines {
                tr data-depth=(line.depth) {
                    th class={ "d" (line.depth.min(MAX_INDENT)) } { (line.label) }
                    (bar(line.share, kind_class(line.kind)))
                    @for (heading, figure, show, _) in &columns {
                        @if let Some((measures, figure)) = line.measures.zip(line.measures.and_then(figure)) {
                            td data-v=(format!("{figure:.4e}")) {
                                @if *heading == "energy" && measures.is_estimate("joules") { "~" }
                                (show(figure))
                            }
                        } @else if summary.source.is_some() && matches!(*heading, "time" | "max") {
                            td title="unknown" { "?" }
                        } @else { td {} }
                    }
                }
            } }
        } }
        @if left_out > 0 { p.help { (left_out) " smaller rows are left out." } }
    }
}

pub fn tree(summary: &Summary, nodes: &[Node], thread: Thread) -> Option<Markup> {
    let whole = Some(nodes[0].total).filter(|_| nodes.len() > 1);
    whole?;
    // One slow rank in a thousand must not be left out.
    let weight =
        |node: &Node| node.measures.and_then(|m| m.seconds.max).unwrap_or(0.0).max(node.total);
    let room = if thread == Thread::Main { MAX_REGIONS } else { MAX_REGIONS / 3 };
    let label = |node: &Node| match (node.depth, node.kind) {
        (0, _) => {
            html! { bdi { @if thread == Thread::Main { "(whole run)" } @else { "(all busy time)" } } }
        }
        (_, RegionKind::Stage) => html! { bdi.stage { (name(node.name)) } },
        (_, RegionKind::Event) => html! { bdi { (name(node.name)) } },
        (_, RegionKind::Wait) => html! { bdi { (name(node.name)) } span.tag { "wait" } },
        (_, RegionKind::Io) => html! { bdi { (name(node.name)) } span.tag { "I/O" } },
    };
    let shown = nodes.iter().zip(heaviest(nodes, room, weight)).filter(|(_, shown)| *shown);
    let lines: Vec<Line> = shown
        .map(|(node, _)| {
            let share = quotient(Some(node.total), whole);
            Line {
                depth: node.depth,
                label: label(node),
                kind: node.kind,
                share,
                measures: node.measures,
            }
        })
        .collect();
    Some(sortable(summary, "Region", &lines, nodes.len() - lines.len()))
}

pub fn events(summary: &Summary) -> Option<Markup> {
    let lines: Vec<Line> = (summary.events.iter().take(MAX_EVENTS))
        .map(|event| Line {
            depth: 0,
            label: html! { bdi { (name(&event.name)) } span.help { " in " bdi { (name(&event.stage)) } } },
            kind: RegionKind::Event,
            share: event.measures.percent.map(|percent| percent / 100.0),
            measures: Some(&event.measures),
        })
        .collect();
    (!lines.is_empty())
        .then(|| sortable(summary, "Event", &lines, summary.events.len() - lines.len()))
}

/// One of the text report's tables.
pub fn plain(table: &Table) -> Option<Markup> {
    let mut rows = table.rows();
    let (_, title, headings) = rows.next()?;
    Some(html! {
        div.scroll { table {
            thead { tr { th scope="col" { (title) } @for heading in headings { th scope="col" { (heading) } } } }
            tbody { @for (depth, label, cells) in rows {
                tr {
                    th class={ "d" (depth.min(MAX_INDENT)) } { bdi { (name(label)) } }
                    @for cell in cells { td { (cell) } }
                }
            } }
        } }
    })
}

pub fn several(tables: &[Table], legend: &str) -> Option<Markup> {
    let tables: Vec<Markup> = tables.iter().filter_map(plain).collect();
    let legend = legend.trim();
    (!tables.is_empty()).then(|| html! { @for table in tables { (table) } @if !legend.is_empty() { p.help { (legend) } } })
}

pub fn delays(summary: &Summary, parts: &Parts) -> Option<Markup> {
    let largest = summary.delays.first().map_or(0.0, |delay| delay.seconds);
    let shown =
        summary.delays.iter().take(MAX_DELAYS).filter(|delay| delay.seconds >= largest / 20.0);
    let mut table =
        Table::new("The largest delays", shown.clone().map(|delay| (0, path_name(&delay.path))));
    table.column("late rank", shown.clone().map(|delay| Some(delay.rank.to_string())));
    let host = |rank| Some(summary.by_rank.iter().find(|totals| totals.rank == rank)?.host.clone());
    table.column("host", shown.clone().map(|delay| host(delay.rank)));
    table.column("all others waited", shown.map(|delay| Some(time(delay.seconds))));
    several(&[parts.delays()?, table], "")
}
