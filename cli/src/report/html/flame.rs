//! The flame graph, with the root at the top.

use maud::{Markup, html};
use stagelog::figures::time;
use stagelog::snapshot::MAIN_STAGE;
use stagelog::summary::{RegionKind, Summary};

use super::{colour, heaviest, length, name};
use crate::report::outline::Node;

const MAX_FRAMES: usize = 600;
const ROW_PIXELS: usize = 24;
/// A narrower frame has no room for a word.
const LABELLED_SHARE: f64 = 0.025;

pub fn graph(summary: &Summary, nodes: &[Node]) -> Option<Markup> {
    let whole = Some(nodes[0].total).filter(|&whole| whole > 0.0 && nodes.len() > 1)?;
    let shown = heaviest(nodes, MAX_FRAMES, |node| node.total);
    // For each node, where its next child starts, and its stage's colour.
    let mut places: Vec<(f64, usize)> = Vec::with_capacity(nodes.len());
    let mut frames = Vec::new();
    let mut rows = 1;
    for (node, shown) in nodes.iter().zip(shown) {
        let (start, around) =
            places.get(node.parent).copied().unwrap_or((0.0, colour(summary, MAIN_STAGE)));
        let is_stage = node.kind == RegionKind::Stage && node.depth > 0;
        let hue = if is_stage { colour(summary, node.name) } else { around };
        if node.depth > 0 {
            places[node.parent].0 += node.total;
        }
        places.push((start, hue));
        if shown && node.total > 0.0 {
            rows = rows.max(node.depth + 1);
            frames.push(frame(node, start / whole, node.total / whole, hue));
        }
    }
    Some(html! {
        svg.flame height=(rows * ROW_PIXELS) { @for frame in frames { (frame) } }
        ul.key { li { i.wait {} "Waiting for other ranks" } li { i.io {} "File I/O" } li { "Other regions have their stage's colour." } }
    })
}

fn frame(node: &Node, start: f64, share: f64, hue: usize) -> Markup {
    let class = match node.kind {
        _ if node.depth == 0 => "root".into(),
        RegionKind::Wait => "wait".into(),
        RegionKind::Io => "io".into(),
        RegionKind::Stage => format!("c{hue}"),
        RegionKind::Event => format!("c{hue} inner"),
    };
    let label = if node.depth == 0 { "(whole run)".into() } else { name(node.name) };
    html! {
        svg.narrow[share < LABELLED_SHARE] x=(length(start)) y=(node.depth * ROW_PIXELS) width=(length(share)) height=(ROW_PIXELS - 1)
            data-start=(format!("{start:.7}")) data-share=(format!("{share:.7}")) tabindex=[(share >= LABELLED_SHARE).then_some(0)] {
            title { (label) "\n" (time(node.total)) (format!(" ({:.1}%), self ", share * 100.0)) (time(node.own)) }
            rect class=(class) width="100%" height="100%" {}
            text x="6" y="16" { (label) }
        }
    }
}
