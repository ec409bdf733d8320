//! The map of ranks by regions.

use maud::{Markup, html};
use stagelog::figures::{path_name, time};
use stagelog::report::fitted;
use stagelog::run::Rank;
use stagelog::summary::{Region, RegionKind, Summary, Thread};

use super::name;
use crate::report::Subject;
use crate::report::region::median;
use stagelog::flat::names;

const MAX_ROWS: usize = 20;
/// Columns stay wide enough to see; past this many ranks, each shows the oddest of several.
const MAX_COLUMNS: usize = 256;
const SMALL_SHARE: f64 = 0.001;
const MAX_TICKS: usize = 16;
/// The distances from the median at which the colour deepens, as shares of wall time.
const STEPS: [f64; 4] = [0.005, 0.02, 0.05, 0.15];

/// The regions in which some rank spent the most, in the order of the tree.
fn costliest(summary: &Summary) -> Vec<&Region> {
    let most = |region: &Region| region.measures.self_seconds.max.unwrap_or(0.0);
    let least = summary.seconds.mean.unwrap_or(0.0) * SMALL_SHARE;
    let worthy =
        |(_, region): &(usize, &Region)| region.thread == Thread::Main && most(region) > least;
    let mut regions: Vec<_> = summary.regions.iter().enumerate().filter(worthy).collect();
    // Where ranks differ comes before where they are all busy.
    let interest =
        |r: &Region| most(r) + 3.0 * (most(r) - r.measures.self_seconds.min.unwrap_or(0.0));
    regions.sort_by(|a, b| interest(b.1).total_cmp(&interest(a.1)));
    regions.truncate(MAX_ROWS);
    regions.sort_by_key(|region| region.0);
    regions.into_iter().map(|region| region.1).collect()
}

fn self_seconds(Rank { totals, .. }: &Rank, region: &Region) -> f64 {
    let path = || region.path.iter().rev().map(|name| &**name);
    let rows =
        totals.rows.iter().filter(|row| !row.workers && names(totals, row.region).eq(path()));
    rows.fold(0.0, |sum, row| sum + row.self_nanos as f64 / 1e9)
}

fn shade(distance: f64) -> String {
    match STEPS.iter().filter(|&&step| distance.abs() >= step).count() {
        0 => "m0".into(),
        depth => format!("{}{depth}", if distance > 0.0 { 'm' } else { 'l' }),
    }
}

fn label(region: &Region) -> Markup {
    let Some((last, outer)) = region.path.split_last() else {
        return html! { "(outside any region)" };
    };
    html! {
        @if !outer.is_empty() { span.help { bdi { (fitted(&outer.join("/"), 28)) } "/" } }
        bdi { (fitted(last, 28)) }
        @if region.kind == RegionKind::Wait { span.tag { "wait" } }
    }
}

pub fn of_ranks(subject: &Subject) -> Option<Markup> {
    let summary = &subject.source.summary;
    let run = subject.source.run.as_ref().filter(|_| summary.has_several_ranks())?;
    let (regions, wall) = (costliest(summary), summary.seconds.mean?);
    let figures = |rank: &Rank| regions.iter().map(|region| self_seconds(rank, region)).collect();
    let ranks: Vec<(u32, Vec<f64>)> = subject.selection.each(run, figures);
    let group = ranks.len().div_ceil(MAX_COLUMNS);
    if regions.is_empty() || group == 0 {
        return None;
    }
    let columns = ranks.len().div_ceil(group);
    let row = |row: usize| {
        let middle = median(ranks.iter().map(|rank| rank.1[row])).unwrap_or(0.0);
        let distance = |rank: &&(u32, Vec<f64>)| (rank.1[row] - middle).abs();
        let oddest = ranks
            .chunks(group)
            .filter_map(|g| g.iter().max_by(|a, b| distance(a).total_cmp(&distance(b))));
        html! {
            svg.cells.few[columns <= 64] viewBox={ "0 0 " (columns) " 1" } preserveAspectRatio="none" {
                @for (column, (rank, seconds)) in oddest.enumerate() {
                    rect class=(shade((seconds[row] - middle) / wall)) x=(column) width="1" height="1" {
                        title { "rank " (rank) ": " (time(seconds[row])) }
                    }
                }
            }
            span.figure { (time(middle)) }
        }
    };
    let ticks = ranks.iter().step_by(group).enumerate().step_by(columns.div_ceil(MAX_TICKS));
    Some(html! {
        div.map {
            span.help { "rank" }
            svg.ticks { @for (column, (rank, _)) in ticks {
                text x=(super::length((column as f64 + 0.5) / columns as f64)) y="14" { (rank) }
            } }
            span.help.figure { "median" }
            @for (index, region) in regions.iter().enumerate() {
                span.label title=(name(&path_name(&region.path))) { (label(region)) }
                (row(index))
            }
        }
        ul.key {
            li { "Less " @for class in ["l4", "l3", "l2", "l1", "m0", "m1", "m2", "m3", "m4"] { i class=(class) {} } " more" }
            li { "Steps at " (STEPS.map(|step| format!("{}%", step * 100.0)).join(", ")) " of the run." }
            @if group > 1 { li { "A column shows the one of " (group) " ranks that is furthest from the median." } }
        }
    })
}
