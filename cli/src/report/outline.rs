//! A summary's tree with times that nest exactly, for flame graphs and folded stacks.

use stagelog::summary::{Measures, RegionKind, Summary, Thread};

use super::flat;

/// One region. Times are mean seconds.
pub struct Node<'a> {
    pub name: &'a str,
    pub kind: RegionKind,
    pub depth: usize,
    /// The root names itself.
    pub parent: usize,
    pub measures: Option<&'a Measures>,
    /// With no region open inside.
    pub own: f64,
    /// `own`, here and below.
    pub total: f64,
}

/// One side's regions depth first, from the root. Without a tree, it is the stages and those of
/// their events whose self time is known, since the others overlap in ways that nobody knows.
pub fn nodes(summary: &Summary, thread: Thread) -> Vec<Node<'_>> {
    let mut outline = Outline::default();
    let mut regions = summary.regions.iter().filter(|region| region.thread == thread).peekable();
    let root = regions.next_if(|region| region.path.is_empty());
    outline.push("", RegionKind::Stage, 0, root.map(|root| &root.measures));
    for region in regions {
        let name = region.path.last().map_or("", |name| name);
        outline.push(name, region.kind, region.path.len().max(1), Some(&region.measures));
    }
    if outline.nodes.len() == 1 && root.is_none() && thread == Thread::Main {
        for line in flat::lines(summary) {
            match line.event {
                None => outline.push(line.stage, RegionKind::Stage, 1, line.measures),
                Some(_) if line.measures.is_none_or(|m| m.self_seconds.mean.is_none()) => {}
                Some(event) => outline.push(event, RegionKind::Event, 2, line.measures),
            }
        }
    }
    outline.add_up()
}

#[derive(Default)]
struct Outline<'a> {
    nodes: Vec<Node<'a>>,
    above: Vec<usize>,
}

impl<'a> Outline<'a> {
    fn push(
        &mut self,
        name: &'a str,
        kind: RegionKind,
        depth: usize,
        measures: Option<&'a Measures>,
    ) {
        self.above.truncate(depth);
        let (depth, parent) = (self.above.len(), self.above.last().copied().unwrap_or(0));
        self.above.push(self.nodes.len());
        self.nodes.push(Node { name, kind, depth, parent, measures, own: 0.0, total: 0.0 });
    }

    fn add_up(mut self) -> Vec<Node<'a>> {
        for index in (0..self.nodes.len()).rev() {
            let node = &mut self.nodes[index];
            let left = |m: &Measures| Some(m.seconds.mean.or(m.seconds.max)? - node.total);
            let own = node.measures.and_then(|m| m.self_seconds.mean.or(left(m)));
            node.own = own.unwrap_or(0.0).max(0.0);
            node.total += node.own;
            let (parent, total) = (node.parent, node.total);
            if index > 0 {
                self.nodes[parent].total += total;
            }
        }
        self.nodes
    }
}
