//! One rank's tree as a flat table keyed by stage and event, for reports and metrics alike.

use std::collections::HashMap;

use stagelog_layer::snapshot::{Kind, MAIN_STAGE, Row, Snapshot};

/// Figures that add up over regions. A counter that was not measured is NaN.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amounts {
    /// Time.
    pub nanos: u64,
    /// Hand-counted flops.
    pub flops: f64,
    /// Hand-counted bytes.
    pub bytes: f64,
    /// In the order of [`Snapshot::counter_names`].
    pub counters: Vec<f64>,
    /// The rank's share of its host's energy.
    pub joules: Option<f64>,
    /// The rank's share of its host's memory traffic.
    pub memory_bytes: Option<f64>,
}

impl Amounts {
    /// Adds `other`, in which what was not measured adds nothing.
    pub fn add(&mut self, other: &Amounts) {
        self.nanos = self.nanos.saturating_add(other.nanos);
        self.flops += other.flops;
        self.bytes += other.bytes;
        self.counters.resize(self.counters.len().max(other.counters.len()), f64::NAN);
        for (sum, &count) in self.counters.iter_mut().zip(&other.counters) {
            if !count.is_nan() {
                *sum = if sum.is_nan() { count } else { *sum + count };
            }
        }
        let either = |a: Option<f64>, b: Option<f64>| a.zip(b).map(|(a, b)| a + b).or(a).or(b);
        self.joules = either(self.joules, other.joules);
        self.memory_bytes = either(self.memory_bytes, other.memory_bytes);
    }
}

/// One row of the snapshot, with its amounts both ways.
#[derive(Clone, Debug)]
pub struct Figures<'a> {
    /// The row as recorded.
    pub row: &'a Row,
    /// Regions inside included.
    pub inclusive: Amounts,
    /// Regions inside left out: over all rows these count nothing twice.
    pub own: Amounts,
}

/// The totals of one stage (no event), or of one event in one stage, on one side.
#[derive(Clone, Debug, Default)]
pub struct FlatRow<'a> {
    /// False for the main thread.
    pub workers: bool,
    /// The innermost stage.
    pub stage: &'a str,
    /// `None` in a stage's own row.
    pub event: Option<&'a str>,
    /// Calls; in recursion, only the outermost.
    pub calls: u64,
    /// Regions inside included; in recursion, only the outermost call.
    pub inclusive: Amounts,
    /// Regions inside left out: over all rows these count nothing twice.
    pub own: Amounts,
    /// The part of `own.nanos` that lies in a wait.
    pub wait_nanos: u64,
    /// The part of `own.nanos` that lies in file input or output.
    pub io_nanos: u64,
    /// The union of the regions' [`Row::estimated`].
    pub estimated: u64,
    /// The union of the regions' [`Row::shares_estimated`].
    pub shares_estimated: bool,
    /// The largest of the regions' [`Row::peak_bytes`].
    pub peak_bytes: Option<u64>,
}

/// Every row's amounts, in the order of [`Snapshot::rows`]. The snapshot must be well formed:
/// parents before children, and indices in range.
pub fn figures(snapshot: &Snapshot) -> Vec<Figures<'_>> {
    let slot = |region: u32, workers: bool| region as usize * 2 + usize::from(workers);
    let mut row_at = vec![None; snapshot.regions.len() * 2];
    for (index, row) in snapshot.rows.iter().enumerate() {
        row_at[slot(row.region, row.workers)] = Some(index);
    }
    let parent_row = |row: &Row| {
        ancestors(snapshot, row.region).find_map(|region| row_at[slot(region, row.workers)])
    };
    let mut all: Vec<Figures> = snapshot.rows.iter().map(as_recorded).collect();
    let children_first: Vec<usize> = row_at.iter().rev().flatten().copied().collect();

    let mut below = vec![Amounts::default(); all.len()];
    for &index in &children_first {
        let Figures { row, inclusive, own } = &mut all[index];
        let children = std::mem::take(&mut below[index]);
        inclusive.flops += children.flops;
        inclusive.bytes += children.bytes;
        // Estimates of children can exceed what was read for their parent.
        let rest = |whole: f64, part: f64| if part > whole { 0.0 } else { whole - part };
        let mut passed_up = inclusive.clone();
        passed_up.counters.resize(children.counters.len().max(own.counters.len()), f64::NAN);
        for (column, &part) in children.counters.iter().enumerate().filter(|(_, c)| !c.is_nan()) {
            passed_up.counters[column] = passed_up.counters[column].max(part);
            if let Some(whole) = own.counters.get_mut(column) {
                *whole = rest(*whole, part);
            }
        }
        own.joules = own.joules.map(|whole| rest(whole, children.joules.unwrap_or(0.0)));
        own.memory_bytes =
            own.memory_bytes.map(|whole| rest(whole, children.memory_bytes.unwrap_or(0.0)));
        if let Some(parent) = parent_row(row) {
            below[parent].add(&passed_up);
        }
    }
    all
}

fn as_recorded(row: &Row) -> Figures<'_> {
    let own = Amounts {
        nanos: row.self_nanos,
        flops: row.self_flops,
        bytes: row.self_bytes,
        counters: row.counters.clone(),
        joules: row.joules,
        memory_bytes: row.memory_bytes,
    };
    Figures { row, inclusive: Amounts { nanos: row.nanos, ..own.clone() }, own }
}

/// The regions above `region`, nearest first, the root last.
fn ancestors(snapshot: &Snapshot, region: u32) -> impl Iterator<Item = u32> {
    let parent = |&region: &u32| (region != 0).then(|| snapshot.regions[region as usize].parent);
    std::iter::successors(parent(&region), parent)
}

/// Where one region falls in the flat table.
struct Place<'a> {
    key: (&'a str, Option<&'a str>),
    recursive: bool,
    /// The kind of the nearest wait or I/O region at or above it, else `Event`.
    activity: Kind,
}

fn places(snapshot: &Snapshot) -> Vec<Place<'_>> {
    let mut places =
        vec![Place { key: (MAIN_STAGE, None), recursive: false, activity: Kind::Event }];
    for (index, region) in snapshot.regions.iter().enumerate().skip(1) {
        let parent = &places[region.parent as usize];
        let (key, activity) = match region.kind() {
            Kind::Stage => ((region.name.as_str(), None), parent.activity),
            Kind::Event => ((parent.key.0, Some(region.name.as_str())), parent.activity),
            kind => ((parent.key.0, Some(region.name.as_str())), kind),
        };
        let recursive = ancestors(snapshot, index as u32).any(|up| places[up as usize].key == key);
        places.push(Place { key, recursive, activity });
    }
    places
}

/// The flat table, in the order in which its keys first occur in `figures`.
pub fn table<'a>(snapshot: &'a Snapshot, figures: &[Figures<'_>]) -> Vec<FlatRow<'a>> {
    let places = places(snapshot);
    let mut rows: Vec<FlatRow> = Vec::new();
    let mut index = HashMap::new();
    for Figures { row, inclusive, own } in figures {
        let Place { key: (stage, event), recursive, activity } = places[row.region as usize];
        let at = *index.entry((row.workers, stage, event)).or_insert_with(|| {
            rows.push(FlatRow { workers: row.workers, stage, event, ..FlatRow::default() });
            rows.len() - 1
        });
        let flat = &mut rows[at];
        if !recursive {
            flat.calls = flat.calls.saturating_add(row.calls);
            flat.inclusive.add(inclusive);
        }
        flat.own.add(own);
        match activity {
            Kind::Io => flat.io_nanos = flat.io_nanos.saturating_add(own.nanos),
            kind if kind.is_wait() => flat.wait_nanos = flat.wait_nanos.saturating_add(own.nanos),
            _ => {}
        }
        flat.estimated |= row.estimated;
        flat.shares_estimated |= row.shares_estimated;
        flat.peak_bytes = flat.peak_bytes.max(row.peak_bytes);
    }
    rows
}
