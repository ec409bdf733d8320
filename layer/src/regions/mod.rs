//! The paths that any thread of the rank has entered.

mod names;
mod node;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rustc_hash::FxHashMap;

pub use self::names::Name;
pub(crate) use self::names::{Names, Source};
pub(crate) use self::node::Node;
use crate::limits;
use crate::snapshot::{self, Kind};

/// An index into [`Regions`], and into a snapshot's regions.
pub(crate) type RegionId = u32;

pub(crate) const ROOT: RegionId = 0;
/// Stands where a span has no parent.
pub(crate) const NO_REGION: RegionId = RegionId::MAX;

#[derive(Clone)]
pub(crate) struct Region {
    pub parent: RegionId,
    pub name: Name,
    /// The innermost stage, which a stage is itself.
    stage: RegionId,
    /// Set where a call starts a trace: the count of such calls by that name, on all threads.
    pub outermost_calls: Option<Arc<AtomicU64>>,
    /// Whether its time is waiting: it is a wait, or lies in one and is no I/O.
    pub is_waiting: bool,
    depth: usize,
}

pub(crate) struct Regions {
    all: Vec<Region>,
    children: FxHashMap<(RegionId, Name), RegionId>,
    outermost_calls: FxHashMap<Name, Arc<AtomicU64>>,
}

impl Regions {
    pub fn new() -> Self {
        let root = Region {
            parent: ROOT,
            name: Name::ROOT,
            stage: ROOT,
            outermost_calls: None,
            is_waiting: false,
            depth: 0,
        };
        Self { all: vec![root], children: Default::default(), outermost_calls: Default::default() }
    }

    /// A span of another recorder can name a region that this one lacks; that is the root.
    pub fn get(&self, id: RegionId) -> &Region {
        self.all.get(id as usize).unwrap_or(&self.all[0])
    }

    pub fn contains(&self, id: RegionId) -> bool {
        (id as usize) < self.all.len()
    }

    /// The region of `name` under `parent`. Past the limits it is `other`, or `parent` itself.
    pub fn child(&mut self, parent: RegionId, name: Name) -> RegionId {
        if let Some(&child) = self.children.get(&(parent, name)) {
            return child;
        }
        let above = self.get(parent);
        let reserved = if name.kind() == Kind::Stage { 0 } else { limits::REGIONS_FOR_STAGES };
        if above.depth < limits::DEPTH && self.all.len() + reserved < limits::REGIONS {
            return self.add(parent, name);
        }
        let other = Name::OTHER.with_kind(name.kind());
        if let Some(&child) = self.children.get(&(parent, other)).filter(|_| above.name != name) {
            return child;
        }
        // Recursion past a limit keeps its name, and nothing nests without end.
        let absorbs = above.name == name
            || above.name == other
            || above.depth > limits::DEPTH
            || (parent != ROOT && self.all.len() >= 2 * limits::REGIONS);
        if absorbs { parent } else { self.add(parent, other) }
    }

    fn add(&mut self, parent: RegionId, name: Name) -> RegionId {
        let id = self.all.len() as RegionId;
        let above = self.get(parent);
        let depth = above.depth + 1;
        let is_waiting = name.kind().is_wait() || above.is_waiting && name.kind() != Kind::Io;
        let (stage, outermost) = match name.kind() {
            Kind::Stage => (id, above.stage == ROOT),
            _ => (above.stage, parent == ROOT),
        };
        let outermost_calls =
            outermost.then(|| self.outermost_calls.entry(name).or_default().clone());
        self.all.push(Region { parent, name, stage, outermost_calls, is_waiting, depth });
        self.children.insert((parent, name), id);
        id
    }

    pub fn describe(&self, names: &Names) -> Vec<snapshot::Region> {
        let describe = |region: &Region| snapshot::Region {
            parent: region.parent,
            name: names.text(region.name).to_string(),
            kind: region.name.kind().into(),
        };
        self.all.iter().map(describe).collect()
    }
}
