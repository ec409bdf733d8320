//! Merges the ranks' trees by path, whatever order each was made in.

use std::sync::Arc;

use indexmap::{Equivalent, IndexSet};
use stagelog_layer::snapshot::{self, Kind, OTHER, Snapshot};

use super::ledger::{Contributor, Ledger, Whole};
use super::{Measures, Region, RegionKind, Thread};
use crate::flat::Figures;

/// How many paths all ranks may have together, before new names fold into `other`.
pub(super) const MAX_PATHS: usize = 1 << 15;

/// A parent's place, a kind and a name.
#[derive(PartialEq, Eq, Hash)]
struct Node<Name>(usize, RegionKind, Name);

impl Equivalent<Node<Arc<str>>> for Node<&str> {
    fn equivalent(&self, other: &Node<Arc<str>>) -> bool {
        (self.0, self.1, self.2) == (other.0, other.1, &other.2)
    }
}

pub(super) struct Tree {
    /// The root first, and parents before children.
    nodes: IndexSet<Node<Arc<str>>>,
    ledger: Ledger<(usize, Thread)>,
    pub overflowed: bool,
}

impl Default for Tree {
    fn default() -> Self {
        let root = Node(usize::MAX, RegionKind::Stage, "".into());
        Self { nodes: [root].into(), ledger: Ledger::default(), overflowed: false }
    }
}

impl Tree {
    /// The place of each of a rank's regions. Those that find no room are renamed to `other`.
    pub fn admit(&mut self, snapshot: &mut Snapshot) -> Vec<usize> {
        let mut places = vec![0];
        for region in snapshot.regions.iter_mut().skip(1) {
            places.push(self.place(places[region.parent as usize], region));
        }
        places
    }

    fn place(&mut self, parent: usize, region: &mut snapshot::Region) -> usize {
        let kind = match region.kind() {
            Kind::Stage => RegionKind::Stage,
            Kind::Event => RegionKind::Event,
            Kind::WaitAll | Kind::WaitPeer => RegionKind::Wait,
            Kind::Io => RegionKind::Io,
        };
        if let Some(place) = self.nodes.get_index_of(&Node(parent, kind, region.name.as_str())) {
            return place;
        }
        if self.nodes.len() >= MAX_PATHS {
            region.name = OTHER.into();
            self.overflowed = true;
        }
        self.nodes.insert_full(Node(parent, kind, region.name.as_str().into())).0
    }

    pub fn add(
        &mut self,
        from: &Contributor,
        regions: &[snapshot::Region],
        places: &[usize],
        figures: &[Figures],
    ) {
        let mut on_main = vec![None; places.len()];
        for Figures { row, .. } in figures.iter().filter(|figures| !figures.row.workers) {
            on_main[row.region as usize] = Some(*row);
        }
        // On workers, a region that was open elsewhere has the time of those under it.
        let mut busy = vec![0u64; places.len()];
        for Figures { row, .. } in figures.iter().filter(|figures| figures.row.workers) {
            busy[row.region as usize] = row.self_nanos;
        }
        for (region, parent) in
            regions.iter().map(|region| region.parent as usize).enumerate().skip(1).rev()
        {
            busy[parent] = busy[parent].saturating_add(busy[region]);
        }
        for Figures { row, inclusive, own } in figures {
            let thread = if row.workers { Thread::Workers } else { Thread::Main };
            let key = (places[row.region as usize], thread);
            let place = self.ledger.place(&key, || key);
            self.ledger.accounts[place].variation.add(from.rank, row, on_main[row.region as usize]);
            let part = self.ledger.part(place);
            part.calls += row.calls as f64;
            part.amounts.add(inclusive);
            part.is_transfer |= own.has_transfers();
            let under =
                if row.workers { busy[row.region as usize].saturating_sub(row.nanos) } else { 0 };
            part.amounts.nanos = part.amounts.nanos.saturating_add(under);
            part.self_nanos += row.self_nanos as f64;
            part.main_nanos += if row.workers { 0.0 } else { row.nanos as f64 };
            part.estimated |= row.estimated;
            part.shares_estimated |= row.shares_estimated;
            part.peak_bytes = part.peak_bytes.max(row.peak_bytes);
        }
        self.ledger.settle(from);
    }

    pub fn places(&self) -> usize {
        self.nodes.len()
    }

    pub fn path(&self, place: usize) -> Vec<String> {
        let upwards =
            std::iter::successors(Some(place), |&place| Some(self.nodes.get_index(place)?.0));
        let names =
            upwards.take_while(|&place| place > 0).map(|place| self.nodes[place].2.to_string());
        names.collect::<Vec<_>>().into_iter().rev().collect()
    }

    /// One side's regions, depth first. Every region's parent is listed, with zeros if need be.
    pub fn regions(&self, thread: Thread, whole: &Whole) -> Vec<Region> {
        let measures = |place| Some(self.ledger.accounts.get(&(place, thread))?.measures(whole));
        let mut all: Vec<Option<Measures>> = (0..self.nodes.len()).map(measures).collect();
        let own = |measures: &Option<Measures>| measures.as_ref()?.self_seconds.sum;
        let mut weights: Vec<f64> = all.iter().map(|m| own(m).unwrap_or(0.0)).collect();
        let mut children = vec![Vec::new(); all.len()];
        for (place, &Node(parent, ..)) in self.nodes.iter().enumerate().skip(1).rev() {
            if all[place].is_some() {
                all[parent].get_or_insert_with(|| whole.zeros());
                weights[parent] += weights[place];
                children[parent].push(place);
            }
        }
        let mut regions = Vec::new();
        let mut stack = vec![(0, Vec::new())];
        while let Some((place, path)) = stack.pop() {
            let Some(mut measures) = all[place].take() else { continue };
            let label = |place: usize| (&self.nodes[place].2, self.nodes[place].1);
            children[place]
                .sort_by(|&a, &b| weights[a].total_cmp(&weights[b]).then(label(b).cmp(&label(a))));
            let longer = |child: usize| [&path[..], &[label(child).0.clone()]].concat();
            stack.extend(children[place].iter().map(|&child| (child, longer(child))));
            measures.percent = measures.percent.filter(|_| thread == Thread::Main);
            regions.push(Region { path, kind: self.nodes[place].1, thread, measures });
        }
        regions
    }
}
