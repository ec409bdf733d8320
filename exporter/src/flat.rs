//! One rank's tree as a flat table keyed by stage and event, for reports and metrics alike.

use std::collections::HashMap;

use stagelog_layer::snapshot::{Kind, MAIN_STAGE, Region, Row, Snapshot};

/// Figures that add up over regions. A counter that was not measured is NaN.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amounts {
    /// Time.
    pub nanos: u64,
    /// Hand-counted flops.
    pub flops: f64,
    /// Bytes of every kind.
    pub bytes: f64,
    /// The parts of `bytes` that were counted in stages and events, in waits, and in file I/O.
    pub bytes_by_kind: [f64; 3],
    /// In the order of [`Snapshot::counter_names`].
    pub counters: Vec<f64>,
    /// The rank's share of its host's energy.
    pub joules: Option<f64>,
    /// The rank's share of its host's memory traffic.
    pub memory_bytes: Option<f64>,
    /// The rank's share of its host's time.
    pub shared_seconds: Option<f64>,
}

impl Amounts {
    /// Adds `other`, in which what was not measured adds nothing.
    pub fn add(&mut self, other: &Amounts) {
        self.nanos = self.nanos.saturating_add(other.nanos);
        self.add_work(other);
        self.counters.resize(self.counters.len().max(other.counters.len()), f64::NAN);
        for (sum, &count) in self.counters.iter_mut().zip(&other.counters) {
            if !count.is_nan() {
                *sum = if sum.is_nan() { count } else { *sum + count };
            }
        }
        let either = |a: Option<f64>, b: Option<f64>| a.zip(b).map(|(a, b)| a + b).or(a).or(b);
        self.joules = either(self.joules, other.joules);
        self.memory_bytes = either(self.memory_bytes, other.memory_bytes);
        self.shared_seconds = either(self.shared_seconds, other.shared_seconds);
    }

    fn add_work(&mut self, other: &Amounts) {
        self.flops += other.flops;
        self.bytes += other.bytes;
        self.bytes_by_kind.iter_mut().zip(other.bytes_by_kind).for_each(|(sum, part)| *sum += part);
    }

    /// Whether any of the bytes went to other ranks or to files.
    pub fn has_transfers(&self) -> bool {
        self.bytes_by_kind[1..] != [0.0; 2]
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
    /// The union of the regions' [`Row::estimated`], and in a stage's row of the stages just inside.
    pub estimated: u64,
    /// The union of the regions' [`Row::shares_estimated`], likewise.
    pub shares_estimated: bool,
    /// The largest of the regions' [`Row::peak_bytes`].
    pub peak_bytes: Option<u64>,
}

/// Every row's amounts, in the order of [`Snapshot::rows`]. The snapshot must be well formed:
/// parents before children, and indices in range.
///
/// Estimates that together exceed what was read for the region around them are scaled down to it.
pub fn figures(snapshot: &Snapshot) -> Vec<Figures<'_>> {
    let nesting = nesting(snapshot);
    let mut all: Vec<Figures> =
        snapshot.rows.iter().map(|row| as_recorded(snapshot, row)).collect();
    for &(index, parent) in nesting.iter().rev() {
        if let Some(Ok([parent, row])) = parent.map(|parent| all.get_disjoint_mut([parent, index]))
        {
            parent.inclusive.add_work(&row.inclusive);
        }
    }
    let mut column = Vec::with_capacity(all.len());
    for counter in 0..snapshot.counter_names.len() {
        let estimated = |row: &Row| row.estimated.checked_shr(counter as u32).unwrap_or(0) & 1 == 1;
        fit_column(&mut all, &nesting, &mut column, |a| a.counters.get_mut(counter), estimated);
    }
    let estimated = |row: &Row| row.shares_estimated;
    fit_column(&mut all, &nesting, &mut column, |a| a.joules.as_mut(), estimated);
    fit_column(&mut all, &nesting, &mut column, |a| a.memory_bytes.as_mut(), estimated);
    fit_column(&mut all, &nesting, &mut column, |a| a.shared_seconds.as_mut(), estimated);
    all
}

/// Each row's index with that of the nearest row above it on its side, parents first.
fn nesting(snapshot: &Snapshot) -> Vec<(usize, Option<usize>)> {
    let row_at = rows_by_region(snapshot.rows.iter(), snapshot);
    let parent = |row: &Row| {
        ancestors(snapshot, row.region).find_map(|up| row_at[up][usize::from(row.workers)])
    };
    row_at.iter().flatten().flatten().map(|&at| (at, parent(&snapshot.rows[at]))).collect()
}

/// For each region, the position of its row on the main thread and on the workers.
fn rows_by_region<'a>(
    rows: impl Iterator<Item = &'a Row>,
    snapshot: &Snapshot,
) -> Vec<[Option<usize>; 2]> {
    let mut row_at = vec![[None; 2]; snapshot.regions.len()];
    for (index, row) in rows.enumerate() {
        row_at[row.region as usize][usize::from(row.workers)] = Some(index);
    }
    row_at
}

/// One measured figure of one row, on its way to agreeing with the rows around it.
#[derive(Clone, Copy, Default)]
struct Claim {
    /// What was read exactly, here or inside.
    firm: f64,
    /// What estimates add to that.
    loose: f64,
    firm_inside: f64,
    loose_inside: f64,
    /// The part of `loose_inside` that fits.
    granted: f64,
}

/// Makes one figure add up: no row is less than the rows inside it, and `own` is the difference.
fn fit_column(
    all: &mut [Figures<'_>],
    nesting: &[(usize, Option<usize>)],
    claims: &mut Vec<Claim>,
    figure: impl Fn(&mut Amounts) -> Option<&mut f64>,
    estimated: impl Fn(&Row) -> bool,
) {
    claims.clear();
    claims.resize(all.len(), Claim::default());
    for &(index, parent) in nesting.iter().rev() {
        let claim = &mut claims[index];
        let row = all[index].row;
        let (firm, loose) = match figure(&mut all[index].inclusive).filter(|f| !f.is_nan()) {
            None => (claim.firm_inside, claim.loose_inside),
            Some(read) if estimated(row) => (claim.firm_inside, *read - claim.firm_inside),
            Some(read) => (read.max(claim.firm_inside), 0.0),
        };
        (claim.firm, claim.loose) = (firm, loose.max(0.0));
        if let Some(parent) = parent {
            claims[parent].firm_inside += firm;
            claims[parent].loose_inside += loose.max(0.0);
        }
    }
    for &(index, parent) in nesting {
        let granted = parent.map_or(1.0, |parent| claims[parent].granted);
        let claim = &mut claims[index];
        let whole = claim.firm + claim.loose * granted;
        let room = whole - claim.firm_inside;
        claim.granted = if claim.loose_inside > room { room / claim.loose_inside } else { 1.0 };
        let Figures { inclusive, own, .. } = &mut all[index];
        if let Some((inclusive, own)) = figure(inclusive).filter(|f| !f.is_nan()).zip(figure(own)) {
            (*inclusive, *own) = (whole, (room - claim.loose_inside).max(0.0));
        }
    }
}

fn as_recorded<'a>(snapshot: &Snapshot, row: &'a Row) -> Figures<'a> {
    let bytes_by_kind = match snapshot.regions[row.region as usize].kind() {
        Kind::Stage | Kind::Event => [row.self_bytes, 0.0, 0.0],
        Kind::WaitAll | Kind::WaitPeer => [0.0, row.self_bytes, 0.0],
        Kind::Io => [0.0, 0.0, row.self_bytes],
    };
    let own = Amounts {
        nanos: row.self_nanos,
        flops: row.self_flops,
        bytes: row.self_bytes,
        bytes_by_kind,
        counters: row.counters.clone(),
        joules: row.joules,
        memory_bytes: row.memory_bytes,
        shared_seconds: row.shared_seconds,
    };
    Figures { row, inclusive: Amounts { nanos: row.nanos, ..own.clone() }, own }
}

/// A region and those around it, each with its index, the innermost first. The root is left out.
pub fn lineage(snapshot: &Snapshot, region: u32) -> impl Iterator<Item = (u32, &Region)> {
    let at = |index: u32| (index != 0).then(|| (index, &snapshot.regions[index as usize]));
    std::iter::successors(at(region), move |(_, region)| at(region.parent))
}

/// The names in a region's [`lineage`].
pub fn names(snapshot: &Snapshot, region: u32) -> impl Iterator<Item = &str> {
    lineage(snapshot, region).map(|(_, region)| &*region.name)
}

/// The regions above `region`, nearest first, the root last.
fn ancestors(snapshot: &Snapshot, region: u32) -> impl Iterator<Item = usize> {
    lineage(snapshot, region).map(|(_, region)| region.parent as usize)
}

type Key<'a> = (&'a str, Option<&'a str>);

/// Where one region falls in the flat table.
#[derive(Clone, Copy)]
struct Place<'a> {
    key: Key<'a>,
    /// Regions with one key have one number, below the count of regions.
    number: usize,
    /// The kind of the nearest wait or I/O region at or above it, else `Event`.
    activity: Kind,
}

fn places(snapshot: &Snapshot) -> Vec<Place<'_>> {
    let root = Place { key: (MAIN_STAGE, None), number: 0, activity: Kind::Event };
    let mut places = vec![root];
    let mut numbers = HashMap::with_capacity(snapshot.regions.len());
    numbers.insert(root.key, 0);
    for (index, region) in snapshot.regions.iter().enumerate().skip(1) {
        let parent = &places[region.parent as usize];
        let (key, activity) = match region.kind() {
            Kind::Stage => ((region.name.as_str(), None), parent.activity),
            Kind::Event => ((parent.key.0, Some(region.name.as_str())), parent.activity),
            kind => ((parent.key.0, Some(region.name.as_str())), kind),
        };
        places.push(Place { key, number: *numbers.entry(key).or_insert(index), activity });
    }
    places
}

/// The flat table, in the order in which its keys first occur in `figures`.
pub fn table<'a>(snapshot: &'a Snapshot, figures: &[Figures<'_>]) -> Vec<FlatRow<'a>> {
    let places = places(snapshot);
    let row_at = rows_by_region(figures.iter().map(|figures| figures.row), snapshot);
    let mut rows: Vec<FlatRow> = Vec::with_capacity(figures.len());
    let mut index = vec![[None; 2]; places.len()];
    for Figures { row, inclusive, own } in figures {
        let Place { key: (stage, event), number, activity } = places[row.region as usize];
        let side = usize::from(row.workers);
        let at = *index[number][side].get_or_insert_with(|| {
            rows.push(FlatRow { workers: row.workers, stage, event, ..FlatRow::default() });
            rows.len() - 1
        });
        let flat = &mut rows[at];
        let mut outer = ancestors(snapshot, row.region)
            .filter(|&up| places[up].number == number)
            .filter_map(|up| Some(figures[row_at[up][side]?].row))
            .peekable();
        let nested = outer.peek().is_some();
        // A worker's row that only carries the path is no outer call, yet holds the work inside.
        if !outer.any(|outer| outer.calls > 0 || outer.nanos > 0) {
            flat.calls = flat.calls.saturating_add(row.calls);
            if nested {
                let (flops, bytes, bytes_by_kind) = Default::default();
                flat.inclusive.add(&Amounts { flops, bytes, bytes_by_kind, ..inclusive.clone() });
            } else {
                flat.inclusive.add(inclusive);
            }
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
    // What is left of a stage after taking out an estimate is an estimate too.
    for Figures { row, .. } in figures {
        let is_stage = |&region: &usize| places[region].key.1.is_none();
        let inner = Some(row.region as usize).filter(is_stage);
        let outer = inner.and_then(|_| ancestors(snapshot, row.region).find(is_stage));
        if let Some(at) = outer.and_then(|up| index[places[up].number][usize::from(row.workers)]) {
            rows[at].estimated |= row.estimated;
            rows[at].shares_estimated |= row.shares_estimated;
        }
    }
    rows
}
