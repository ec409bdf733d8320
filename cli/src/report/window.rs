//! One rank's figures over a stretch of time: the difference of two snapshots.

use std::collections::HashMap;

use stagelog::run::{FileError, History, Rank};
use stagelog::snapshot::{Meter, Placement, Row, Snapshot};

/// Nanoseconds into a rank's run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub from: u64,
    pub to: u64,
}

impl Window {
    /// The figures between the snapshots around this window, and the window that those make.
    pub fn cut(self, history: History) -> Result<(Rank, Window), FileError> {
        let times = history.nanos();
        let (first, last) = self.around(&times, history.rank.header.interval_nanos);
        let before = first.map(|first| history.snapshot(first)).transpose()?.unwrap_or_default();
        let totals = difference(&before, history.snapshot(last)?);
        let covered = Window { from: before.wall_nanos, to: times[last] };
        let mut rank = Rank { totals, ..history.rank };
        // An old snapshot must not pass for the last write of a rank that then died.
        rank.header.finished |= last + 1 < times.len();
        Ok((rank, covered))
    }

    /// The places in `times` of the snapshots around it; `None` stands for the start.
    pub fn around(self, times: &[u64], interval: u64) -> (Option<usize>, usize) {
        // The snapshot that is due at 10 s comes a little later.
        let slack = (interval / 4).min((self.to - self.from) / 4);
        let end = times.len() - 1;
        let last = times.partition_point(|&time| time < self.to - slack).min(end);
        let earlier = &times[..last + usize::from(self.from >= times[end])];
        let first = earlier.iter().rposition(|&time| time <= self.from.saturating_add(slack));
        (first.filter(|_| self.from > 0), last)
    }
}

/// What does not add up over time, such as a peak, is left out.
fn difference(before: &Snapshot, after: Snapshot) -> Snapshot {
    let earlier: HashMap<_, _> = before.rows.iter().map(|r| ((r.region, r.workers), r)).collect();
    let nothing = &Row::default();
    let row = |row: &Row| {
        row_difference(earlier.get(&(row.region, row.workers)).unwrap_or(&nothing), row)
    };
    let active = |row: &Row| row.region == 0 || row.calls > 0 || row.nanos > 0;
    let meter = |meter: &Meter| {
        let same = |old: &&Meter| (&old.name, old.quantity) == (&meter.name, meter.quantity);
        let passed = before.meters.iter().find(same).map_or(0.0, |old| old.advance);
        let first = meter.first.map(|first| first + passed);
        Meter { advance: (meter.advance - passed).max(0.0), first, ..meter.clone() }
    };
    Snapshot {
        unix_nanos: after.unix_nanos,
        wall_nanos: after.wall_nanos.saturating_sub(before.wall_nanos),
        rows: after.rows.iter().map(row).filter(active).collect(),
        meters: after.meters.iter().map(meter).collect(),
        regions: after.regions,
        counter_names: after.counter_names,
        values: after.values,
        unavailable: after.unavailable,
        open: after.open,
        placement: after.placement.map(|place| Placement { queued_nanos: None, ..place }),
        last_end_unix_nanos: after.last_end_unix_nanos,
        ..Snapshot::default()
    }
}

fn row_difference(before: &Row, after: &Row) -> Row {
    // An estimate can fall as the sample grows. What was not measured stays NaN.
    let gain = |before: f64, after: f64| if after < before { 0.0 } else { after - before };
    let had_run = before.nanos > 0;
    let counter = |(column, &count): (usize, &f64)| {
        let unread = if had_run { f64::NAN } else { 0.0 };
        gain(before.counters.get(column).copied().unwrap_or(unread), count)
    };
    let share = |before: Option<f64>, after: Option<f64>| Some(gain(before.unwrap_or(0.0), after?));
    Row {
        region: after.region,
        workers: after.workers,
        calls: after.calls.saturating_sub(before.calls),
        nanos: after.nanos.saturating_sub(before.nanos),
        self_nanos: after.self_nanos.saturating_sub(before.self_nanos),
        self_flops: gain(before.self_flops, after.self_flops),
        self_bytes: gain(before.self_bytes, after.self_bytes),
        counters: after.counters.iter().enumerate().map(counter).collect(),
        estimated: before.estimated | after.estimated,
        joules: share(before.joules, after.joules),
        shared_seconds: share(before.shared_seconds, after.shared_seconds),
        memory_bytes: share(before.memory_bytes, after.memory_bytes),
        shares_estimated: before.shares_estimated | after.shares_estimated,
        ..Row::default()
    }
}
