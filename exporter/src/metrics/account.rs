//! What has been published of each row of the flat table.

use std::sync::Arc;

use stagelog_layer::snapshot::OTHER;

use super::series::{FirstValues, Series, label};
use crate::flat::FlatRow;
use crate::metrics::catalogue::{self, Metric};

/// The columns of an account. The performance counters follow these.
pub const COLUMNS: [&Metric; 10] = [
    catalogue::CALLS,
    catalogue::SELF_SECONDS,
    catalogue::STAGE_SECONDS,
    catalogue::SECONDS,
    catalogue::WAIT_SECONDS,
    catalogue::IO_SECONDS,
    catalogue::FLOPS,
    catalogue::BYTES,
    catalogue::ENERGY,
    catalogue::MEMORY_TRAFFIC,
];
pub const CALLS: usize = 0;
pub const SELF_TIME: usize = 1;
/// Only the main thread's stages have it.
pub const STAGE_TIME: usize = 2;
/// The one column that does not sum.
pub const INCLUSIVE_TIME: usize = 3;

/// The labels of a row: thread, stage and event.
pub struct Place(FirstValues);

impl Place {
    pub fn of(row: &FlatRow) -> Self {
        let thread = if row.workers { "workers" } else { "main" };
        Self(Arc::new([Some(thread.into()), Some(label(row.stage)), row.event.map(label)]))
    }

    pub fn event(&self) -> Option<&str> {
        self.0[2].as_deref()
    }

    pub fn shares_stage_with(&self, other: &Self) -> bool {
        self.0[..2] == other.0[..2]
    }

    /// Where the events of this stage go that do not fit.
    pub fn other_event(&self) -> Self {
        Self(Arc::new([self.0[0].clone(), self.0[1].clone(), Some(OTHER.into())]))
    }

    /// Where everything goes that fits nowhere else.
    pub fn other_stage(&self) -> Self {
        Self(Arc::new([self.0[0].clone(), Some(OTHER.into()), Some(OTHER.into())]))
    }

    pub fn series(&self, metric: &'static Metric, counter: Option<Arc<str>>) -> Series {
        Series::sharing(metric, self.0.clone(), counter)
    }
}

/// One figure of one row.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    /// In the latest snapshot that measured it.
    pub measured: Option<f64>,
    /// How much of it has gone to some series.
    pub credited: f64,
    /// Its own series, once it has one.
    pub series: Option<u32>,
}

impl Cell {
    pub fn is_unlisted(&self) -> bool {
        self.measured.is_some() && self.series.is_none()
    }

    /// Negative where an estimate has fallen below what was published.
    pub fn owed(&self) -> f64 {
        self.measured.map_or(0.0, |measured| measured - self.credited)
    }
}

pub struct Account {
    pub place: Place,
    /// Accounts of one thread and stage have one number, below the count of accounts.
    pub stage: usize,
    pub cells: Vec<Cell>,
    /// Whether the latest snapshot is the first to have it.
    pub new: bool,
}

impl Account {
    /// Takes in a row. `counter_columns` has the column of each of the snapshot's counters.
    pub fn read(&mut self, row: &FlatRow, counter_columns: &[usize], columns: usize) {
        // Work that nobody counted is absent, not zero.
        let counted = |amount: f64| (amount > 0.0).then_some(amount);
        let fixed: [_; COLUMNS.len()] = [
            Some(row.calls as f64),
            Some(row.own.nanos as f64),
            None,
            Some(row.inclusive.nanos as f64),
            counted(row.wait_nanos as f64),
            counted(row.io_nanos as f64),
            counted(row.own.flops),
            counted(row.own.bytes),
            row.own.joules,
            row.own.memory_bytes,
        ];
        let counters = counter_columns.iter().zip(&row.own.counters);
        let counters = counters.map(|(&column, &count)| (column, Some(count)));
        self.cells.reserve_exact(columns - self.cells.len());
        self.cells.resize(columns, Cell::default());
        for (column, amount) in fixed.into_iter().enumerate().chain(counters) {
            let cell = &mut self.cells[column];
            cell.measured = amount.filter(|amount| amount.is_finite()).or(cell.measured);
        }
    }

    /// The columns that have a figure and no series of their own.
    pub fn unlisted(&self) -> impl Iterator<Item = usize> {
        self.cells.iter().enumerate().filter(|(_, cell)| cell.is_unlisted()).map(|(at, _)| at)
    }

    pub fn is_listed(&self) -> bool {
        self.cells[CALLS].series.is_some()
    }
}
