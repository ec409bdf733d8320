//! The regions and the flat table of events, from a log that has nesting.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use stagelog::summary::{Event, Measures, Region, RegionKind, Spread, Stage, Summary, Thread};

use super::limits;
use super::table::{MAIN, Namer, lone, longer_first, percent_of};

pub const ROOT: usize = 0;

pub struct Node {
    pub name: Arc<str>,
    pub parent: usize,
    pub kind: RegionKind,
    pub measures: Measures,
    depth: usize,
    children: Vec<usize>,
}

/// Parents stand before their children.
pub struct Tree {
    pub nodes: Vec<Node>,
    namer: Namer,
}

impl Default for Tree {
    fn default() -> Self {
        let root = Node {
            name: "".into(),
            parent: ROOT,
            kind: RegionKind::Stage,
            measures: Measures::default(),
            depth: 0,
            children: Vec::new(),
        };
        Self { nodes: vec![root], namer: Namer::default() }
    }
}

impl Tree {
    /// Adds a region and gives its place.
    pub fn add(&mut self, parent: usize, name: &str, measures: Measures) -> Result<usize> {
        let (place, depth) = (self.nodes.len(), self.nodes[parent].depth + 1);
        limits::room_for_row(place)?;
        limits::check_name(name)?;
        limits::check_depth(depth)?;
        self.nodes[parent].children.push(place);
        let name = self.namer.unique(&parent.to_string(), name.trim()).into();
        let kind = RegionKind::Event;
        self.nodes.push(Node { name, parent, kind, measures, depth, children: Vec::new() });
        Ok(place)
    }

    /// The places of the regions around one, from the innermost; not the root.
    pub fn around(&self, place: usize) -> impl Iterator<Item = usize> {
        let parent = |&place: &usize| Some(self.nodes[place].parent);
        std::iter::successors(parent(&place), parent).take_while(|&place| place != ROOT)
    }

    /// Where a region has only one of its total and its self time, works out the other's mean.
    fn balance(&mut self) {
        for place in (0..self.nodes.len()).rev() {
            let children = &self.nodes[place].children;
            let is_leaf = children.is_empty();
            let times =
                children.iter().filter_map(|&child| self.nodes[child].measures.seconds.mean);
            let inside = times.fold(0.0, |sum, seconds| sum + seconds);
            let Measures { seconds, self_seconds, .. } = &mut self.nodes[place].measures;
            match (seconds.mean, self_seconds.mean) {
                (Some(_), None) if is_leaf => *self_seconds = *seconds,
                // Rounding, and timers that still run, can put children above their parent.
                (Some(total), None) => *self_seconds = lone(Some((total - inside).max(0.0))),
                (None, Some(own)) => *seconds = lone(Some(own + inside)),
                (None, None) if !is_leaf => {
                    (*seconds, *self_seconds) = (lone(Some(inside)), lone(Some(0.0)));
                }
                _ => {}
            }
        }
    }

    /// Gives the summary its wall time, regions and events, all in the stage `main`.
    pub fn fill(mut self, summary: &mut Summary) {
        if self.nodes.len() == 1 && self.nodes[ROOT].measures.self_seconds.mean.is_none() {
            return;
        }
        self.balance();
        summary.seconds = self.nodes[ROOT].measures.seconds;
        for node in &mut self.nodes {
            node.measures.percent = percent_of(node.measures.seconds.mean, summary.seconds.mean);
        }
        summary.stages =
            vec![Stage { name: MAIN.into(), measures: self.nodes[ROOT].measures.clone() }];
        summary.events = self.events(summary.seconds.mean);
        summary.regions = self.regions();
    }

    /// By name. In recursion only the outermost counts, but for self time.
    fn events(&self, wall: Option<f64>) -> Vec<Event> {
        let mut events: IndexMap<&str, Measures> = IndexMap::new();
        for (place, Node { name, measures, .. }) in self.nodes.iter().enumerate().skip(1) {
            let Some(all) = events.get_mut(&**name) else {
                events.insert(name, measures.clone());
                continue;
            };
            all.self_seconds = added(all.self_seconds, measures.self_seconds);
            if self.around(place).all(|outer| self.nodes[outer].name != *name) {
                all.calls = added(all.calls, measures.calls);
                all.seconds = added(all.seconds, measures.seconds);
                all.percent = percent_of(all.seconds.mean, wall);
                for (name, sum) in &mut all.counters {
                    *sum = added(*sum, measures.counters.get(name).copied().unwrap_or_default());
                }
                all.columns.clear();
            }
        }
        let event =
            |(name, measures): (&str, _)| Event { stage: MAIN.into(), name: name.into(), measures };
        events.into_iter().map(event).collect()
    }

    fn regions(mut self) -> Vec<Region> {
        let mut regions = Vec::new();
        let mut stack = vec![(ROOT, Vec::new())];
        while let Some((place, path)) = stack.pop() {
            let mut children = std::mem::take(&mut self.nodes[place].children);
            children
                .sort_by(|&a, &b| longer_first(&self.nodes[a].measures, &self.nodes[b].measures));
            let longer = |child: usize| [&path[..], &[self.nodes[child].name.clone()]].concat();
            stack.extend(children.into_iter().rev().map(|child| (child, longer(child))));
            let Node { kind, measures, .. } = &mut self.nodes[place];
            let measures = std::mem::take(measures);
            regions.push(Region { path, kind: *kind, thread: Thread::Main, measures });
        }
        regions
    }
}

/// Sums and means add up. Extremes do not, since they may be of different ranks.
pub fn added(a: Spread, b: Spread) -> Spread {
    let sum = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
    Spread { sum: sum(a.sum, b.sum), ..lone(sum(a.mean, b.mean)) }
}
