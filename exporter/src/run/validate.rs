//! Checks on what a file holds, so that later code may index without looking.
//!
//! The limits lie well above the recorder's, which may then rise without a new format.

use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use stagelog_layer::snapshot::{LapSample, Row, Snapshot, Trace};

use super::format::{FileError, Header};

const MAX_RANKS: u32 = 1 << 24;
const MAX_REGIONS: usize = 1 << 15;
const MAX_DEPTH: u16 = 256;
const MAX_NAME_BYTES: usize = 1024;
const MAX_COUNTERS: usize = 64;
const MAX_LAPS: usize = 4096;
const MAX_CPUS: usize = 1 << 14;
const MAX_METERS: usize = 1024;
const MAX_FIELDS: usize = 1 << 17;
/// More work than any machine does, and little enough that sums stay finite.
const MAX_AMOUNT: f64 = 1e100;

fn require(holds: bool, otherwise: &'static str) -> Result<(), FileError> {
    if holds { Ok(()) } else { Err(FileError::Damaged(otherwise)) }
}

/// Counts the fields first, since two bytes on disk can stand for a hundred in memory.
pub(super) fn decode<M: Message + Default>(payload: &[u8]) -> Result<M, FileError> {
    let malformed = |_| FileError::Damaged("a section does not decode");
    let (mut rest, mut fields) = (payload, 0);
    while payload.len() > 2 * MAX_FIELDS && !rest.is_empty() {
        let (tag, wire_type) = decode_key(&mut rest).map_err(malformed)?;
        skip_field(wire_type, tag, &mut rest, DecodeContext::default()).map_err(malformed)?;
        fields += 1;
        require(fields <= MAX_FIELDS, "a section has too many entries")?;
    }
    M::decode(payload).map_err(malformed)
}

pub(super) fn header(header: &Header) -> Result<(), FileError> {
    require(header.identity.ranks <= MAX_RANKS, "it claims too many ranks")?;
    require(header.identity.rank < header.identity.ranks, "its rank is out of range")
}

pub(super) fn totals(snapshot: &Snapshot) -> Result<(), FileError> {
    let regions = &snapshot.regions;
    require((1..=MAX_REGIONS).contains(&regions.len()), "it has no regions, or too many")?;
    let mut depths = vec![0];
    for region in &regions[1..] {
        let above = depths.get(region.parent as usize);
        let depth = above.ok_or(FileError::Damaged("a region comes before its parent"))? + 1;
        require(depth <= MAX_DEPTH, "its regions nest too deeply")?;
        depths.push(depth);
    }
    require(snapshot.counter_names.len() <= MAX_COUNTERS, "it has too many counters")?;
    let mut names = regions.iter().map(|region| &region.name).chain(&snapshot.counter_names);
    require(names.all(|name| name.len() <= MAX_NAME_BYTES), "a name is too long")?;
    let plain = snapshot.laps.iter().all(|laps| is_time(laps.threshold_seconds));
    require(snapshot.laps.len() <= 8 && plain, "its laps are out of range")?;
    let cpus = snapshot.placement.as_ref().map_or(0, |at| at.cpus.len().max(at.numa_nodes.len()));
    require(cpus <= MAX_CPUS, "it has too many CPUs")?;
    figures(snapshot, snapshot)
}

/// Checks a snapshot whose names are those of `totals`.
pub(super) fn figures(snapshot: &Snapshot, totals: &Snapshot) -> Result<(), FileError> {
    let mut seen = vec![[false; 2]; totals.regions.len()];
    for row in &snapshot.rows {
        let sides = seen.get_mut(row.region as usize);
        let sides = sides.ok_or(FileError::Damaged("a row has no region"))?;
        let repeated = std::mem::replace(&mut sides[usize::from(row.workers)], true);
        require(!repeated, "a region has two rows")?;
        require(row.counters.len() <= totals.counter_names.len(), "a counter has no name")?;
        require(amounts(row).all(is_amount), "a figure is out of range")?;
    }
    require(snapshot.meters.len() <= MAX_METERS, "it has too many meters")?;
    require(snapshot.meters.iter().all(|m| is_amount(m.advance)), "a meter is out of range")?;
    require(snapshot.open.len() <= MAX_REGIONS, "too many regions are open")?;
    let known = |region: u32| (region as usize) < seen.len();
    require(snapshot.sites.iter().all(|site| known(site.region)), "a call site has no region")?;
    require(snapshot.open.iter().all(|open| known(open.region)), "an open region is unknown")
}

fn amounts(row: &Row) -> impl Iterator<Item = f64> {
    let measured = row.counters.iter().copied().filter(|count| !count.is_nan());
    let times = row.call_times.iter().flat_map(|t| [t.median, t.p95, t.slowest, t.slowest_at]);
    measured
        .chain(times.map(f64::from))
        .chain([row.self_flops, row.self_bytes])
        .chain(row.joules)
        .chain(row.memory_bytes)
        .chain(row.shared_seconds)
}

/// A difference of floats may fall just below zero, which is no reason to lose a rank.
fn is_amount(figure: f64) -> bool {
    figure.abs() <= MAX_AMOUNT
}

/// Up to thirty years, so that sums over all ranks and laps fit a small float.
fn is_time(seconds: f64) -> bool {
    seconds.is_sign_positive() && seconds <= 1e9
}

pub(super) fn lap_sample(sample: &LapSample) -> Result<(), FileError> {
    let (laps, times) =
        (sample.numbers.len(), [&sample.lengths, &sample.works, &sample.waits_before]);
    let parts: usize = sample.part_counts.iter().map(|&count| usize::from(count)).sum();
    let mut lengths =
        times.iter().map(|list| list.len()).chain([sample.marks.len(), sample.part_counts.len()]);
    let fit = lengths.all(|length| length == laps) && sample.parts.len() == 4 * parts;
    require(laps <= MAX_LAPS && fit, "its lists of laps do not fit each other")?;
    require(sample.numbers.is_sorted_by(|a, b| a < b), "its laps are out of order")?;
    require(
        times.iter().all(|list| list.iter().all(|&time| is_time(time.into()))),
        "a lap is out of range",
    )
}

pub(super) fn trace(trace: &Trace, totals: &Snapshot) -> Result<(), FileError> {
    require(!trace.spans.is_empty(), "a trace has no spans")?;
    trace.spans.iter().enumerate().try_for_each(|(index, span)| {
        require((span.parent as usize) < index.max(1), "a span comes before its parent")?;
        require((span.region as usize) < totals.regions.len(), "a span has no region")?;
        require(span.counters.len() <= totals.counter_names.len(), "a counter has no name")
    })
}
