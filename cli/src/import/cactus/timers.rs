//! What the names of Cactus's timers tell.

use std::collections::HashSet;

use anyhow::Result;
use stagelog::summary::{Measures, RegionKind, Spread, Summary};

use crate::import::table::{MAIN, Table, lone, percent_of};
use crate::import::tree::Tree;

/// The counter for the clock `getrusage`.
pub const CPU_TIME: &str = "cpu-time";

/// Whether a timer or routine of this name is a barrier or a sync of ghost zones.
pub fn is_wait(name: &str) -> bool {
    pattern!(r"(?i-u:barrier)|(^|[^A-Za-z])(?i-u:sync)|[a-z]Sync").is_match(name)
}

/// Adds a timer. One of a scheduled routine, `[0197] MoL: MoL_Add in CCTK_EVOL`, is in its bin.
pub fn add(table: &mut Table, name: &str, measures: Measures) -> Result<()> {
    let bin = name.rsplit_once(" in ").filter(|_| name.starts_with('[') && name.contains(": "));
    let bin = bin.and_then(|(_, bin)| bin.split_whitespace().next());
    table.add_event(bin.unwrap_or(MAIN), name, measures)
}

pub fn spread(mean: Option<f64>, min: Option<f64>, max: Option<f64>, ranks: u32) -> Spread {
    let sum = mean.filter(|_| ranks > 0).map(|mean| mean * f64::from(ranks));
    Spread { sum, mean, min, max, max_rank: None }
}

/// Takes the wall time from the timer that runs throughout, if the list has it.
pub fn find_wall_time(summary: &mut Summary) {
    let named = |name| {
        summary.events.iter().find(|e| e.name == name && e.measures.seconds.mean > Some(0.0))
    };
    let total = named("CCTK total time").or_else(|| named("main"));
    summary.seconds = total.map(|total| total.measures.seconds).unwrap_or_default();
    let note = "One piece of work can stand under several names: its routine's `[NNNN]` timer, a \
                `CallFunction` timer, and a path from `main`.";
    summary.notes.push(note.into());
}

/// Gives a whole list of timers its percentages, and its time in barriers and syncs.
pub fn complete_list(summary: &mut Summary) {
    find_wall_time(summary);
    for event in &mut summary.events {
        event.measures.percent = percent_of(event.measures.seconds.mean, summary.seconds.mean);
    }
    // Only the paths from `main` say what lies within what, so only they can be added up.
    let outermost = summary.events.iter().filter(|event| {
        let (outer, name) = event.name.rsplit_once('/').unwrap_or_default();
        event.name.starts_with("main/") && is_wait(name) && !is_wait(outer)
    });
    summary.split.wait = sum(outermost.map(|event| &event.measures));
}

/// The time in barriers and syncs of a schedule, where a routine may repeat its time in each bin.
pub fn schedule_wait(summary: &Summary) -> Spread {
    let mut seen = HashSet::new();
    let waits = summary.events.iter().filter(|event| is_wait(&event.name));
    let distinct = waits.filter(|e| {
        seen.insert((&e.name, &e.measures.thorn, e.measures.seconds.mean.map(f64::to_bits)))
    });
    sum(distinct.map(|event| &event.measures))
}

/// Marks a tree's barriers and syncs, and fills the summary from it.
pub fn fill_from(mut tree: Tree, summary: &mut Summary) {
    for node in tree.nodes.iter_mut().filter(|node| is_wait(&node.name)) {
        node.kind = RegionKind::Wait;
    }
    let waits = |place: usize| tree.nodes[place].kind == RegionKind::Wait;
    let outermost = (0..tree.nodes.len()).filter(|&at| waits(at) && !tree.around(at).any(waits));
    summary.split.wait = sum(outermost.map(|place| &tree.nodes[place].measures));
    tree.fill(summary);
}

/// Unknown if there is no such timer, since Cactus need not time its syncs.
fn sum<'a>(timers: impl Iterator<Item = &'a Measures>) -> Spread {
    lone(timers.filter_map(|timer| timer.seconds.mean).reduce(|a, b| a + b))
}
