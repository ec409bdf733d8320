//! Earlier snapshots, encoded once and thinned evenly as the run goes on.

use stagelog_layer::snapshot::Snapshot;

use super::format;

/// More points than a chart has room for are not worth their space.
const MAX_POINTS: usize = 1024;

/// Every `2^halvings`-th snapshot, from the first.
#[derive(Default)]
pub(super) struct History {
    sections: Vec<Vec<u8>>,
    bytes: usize,
    offered: u64,
    halvings: u32,
}

impl History {
    pub fn offer(&mut self, snapshot: &Snapshot) {
        self.offer_section(|| format::section(format::HISTORY, &without_names(snapshot)));
    }

    pub fn offer_section(&mut self, section: impl FnOnce() -> Vec<u8>) {
        if self.offered.trailing_zeros() >= self.halvings {
            let section = section();
            self.bytes += section.len();
            self.sections.push(section);
        }
        self.offered += 1;
    }

    pub fn shrink_to(&mut self, budget: usize) {
        while (self.bytes > budget || self.sections.len() > MAX_POINTS) && self.sections.len() > 1 {
            self.sections = self.sections.drain(..).step_by(2).collect();
            self.bytes = self.sections.iter().map(Vec::len).sum();
            self.halvings += 1;
        }
        if self.bytes > budget {
            self.sections.clear();
            self.bytes = 0;
        }
    }

    pub fn sections(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.sections.iter()
    }
}

/// Leaves out what the totals repeat.
fn without_names(snapshot: &Snapshot) -> Snapshot {
    Snapshot {
        regions: Vec::new(),
        counter_names: Vec::new(),
        unavailable: Vec::new(),
        laps: Vec::new(),
        placement: None,
        sites: Vec::new(),
        unmatched_stages: Vec::new(),
        rows: snapshot.rows.clone(),
        values: snapshot.values.clone(),
        meters: snapshot.meters.clone(),
        open: snapshot.open.clone(),
        ..*snapshot
    }
}

/// Undoes [`without_names`]. Regions that came later are listed too, without rows.
pub(super) fn with_names(point: &Snapshot, totals: &Snapshot) -> Snapshot {
    Snapshot {
        regions: totals.regions.clone(),
        counter_names: totals.counter_names.clone(),
        ..point.clone()
    }
}
