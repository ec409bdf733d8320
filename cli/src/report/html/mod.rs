//! The report as one page. It is whole without its script, which adds sorting, folding and zoom.
//!
//! Names reach the page only through `maud`, which escapes them, and never reach the script's text.

mod flame;
mod history;
mod map;
mod overview;
mod tables;
mod timeline;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
use stagelog::report::{Parts, TextOptions, fitted};
use stagelog::summary::{Summary, Thread};

use super::Subject;
use super::outline::{self, Node};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// A name's width in columns. With the limits on rows, it bounds the size of the page.
const NAME_WIDTH: usize = 80;
/// How many stages have a colour of their own.
const COLOURS: usize = 7;

/// An anchor, a title, a line of help, and the content if there is any.
type Section = (&'static str, &'static str, &'static str, Option<Markup>);

/// Only this very style and script may run, and nothing may be fetched or sent.
fn policy() -> String {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
         base-uri 'none'; form-action 'none'"
    )
}

fn name(text: &str) -> String {
    fitted(text, NAME_WIDTH)
}

/// A share from 0 to 1 as an SVG length.
fn length(share: f64) -> String {
    format!("{:.2}%", if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) * 100.0 })
}

/// A stage's place among the colours, the same in every picture.
fn colour(summary: &Summary, stage: &str) -> usize {
    summary.stages.iter().take(COLOURS).position(|known| known.name == stage).unwrap_or(COLOURS)
}

/// Which nodes are among the `room` heaviest. The parent of each is too.
fn heaviest(nodes: &[Node], room: usize, weight: impl Fn(&Node) -> f64) -> Vec<bool> {
    let mut weights: Vec<f64> = nodes.iter().map(weight).collect();
    for (index, node) in nodes.iter().enumerate().rev() {
        weights[node.parent] = weights[node.parent].max(weights[index]);
    }
    let mut order: Vec<usize> = (0..nodes.len()).collect();
    order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    let mut shown = vec![false; nodes.len()];
    order.into_iter().take(room).for_each(|index| shown[index] = true);
    shown
}

fn sections(subject: &Subject, parts: &Parts) -> Vec<Section> {
    let summary = &subject.source.summary;
    let [main, workers] = [Thread::Main, Thread::Workers].map(|side| outline::nodes(summary, side));
    let has_tree = summary.has_tree();
    let (measurements, legend) = parts.measurements();
    let sortable = "Click a heading to sort, and an arrow to fold. Times are means over ranks; max is the slowest rank.";
    vec![
        (
            "flame",
            "Flame graph",
            "Width is mean time on the main thread. Click a region to zoom in, and the top row to zoom out.",
            flame::graph(summary, &main),
        ),
        (
            "ranks",
            "Ranks",
            "Each rank's self time in the costliest regions, against the median rank's.",
            map::of_ranks(subject),
        ),
        (
            "delays",
            "Delays",
            "Waiting, charged to the rank and region that caused it.",
            tables::delays(summary, parts),
        ),
        (
            "stages",
            "Stages",
            "Each moment belongs to its innermost stage, so stages add up to the run.",
            timeline::stages(subject, parts),
        ),
        ("tree", "Tree", sortable, tables::tree(summary, &main, Thread::Main).filter(|_| has_tree)),
        (
            "workers",
            "Worker threads",
            "Times are summed over a rank's other threads, and percentages are of their busy time.",
            tables::tree(summary, &workers, Thread::Workers),
        ),
        (
            "events",
            "Events",
            "By stage and name. An event takes in the events inside it, so percentages can pass 100.",
            tables::events(summary),
        ),
        (
            "variation",
            "Variation",
            "From call to call, and among the threads of one rank.",
            tables::several(&parts.variation(), ""),
        ),
        ("counters", "Counters and energy", "", tables::several(&measurements, &legend)),
        ("notes", "Notes", "", overview::notes(parts)),
    ]
}

pub(super) fn page(subject: &Subject) -> String {
    let summary = &subject.source.summary;
    let parts = Parts::of(summary, &TextOptions::default());
    let mut sections = sections(subject, &parts);
    sections.retain(|section| section.3.is_some());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy());
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (name(&summary.run)) " · stagelog" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                nav {
                    a.brand href="#top" { "stagelog" }
                    @for (anchor, title, ..) in &sections { a href={ "#" (anchor) } { (title) } }
                }
                main {
                    (overview::top(subject, &parts))
                    @for (anchor, title, help, content) in sections {
                        section id=(anchor) {
                            h2 { (title) }
                            @if !help.is_empty() { p.help { (help) } }
                            (content.unwrap_or_default())
                        }
                    }
                    footer { "stagelog " (env!("CARGO_PKG_VERSION")) ". For every row and figure: " code { "stagelog report --format json" } }
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string() + "\n"
}
