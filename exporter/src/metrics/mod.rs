//! Turns a rank's snapshots into series that never fall, sum rightly and keep to a budget.
//!
//! Nothing here reads a clock or the network, so stored snapshots give the frames of a live run.

mod account;
mod budget;
pub mod catalogue;
mod exemplars;
pub mod ids;
mod series;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use stagelog_layer::snapshot::Snapshot;

use self::account::{Account, COLUMNS, INCLUSIVE_TIME, Place, SELF_TIME, STAGE_TIME};
pub use self::budget::DEFAULT_SERIES;
use self::budget::{Budget, Claim};
pub use self::exemplars::Exemplar;
pub use self::series::{Frame, RankLabels, Series};
use self::series::{Table, label};
pub(crate) use self::stored::{StoredFrame, StoredSeries};
use crate::flat::{self, FlatRow};
use crate::health::{Health, Trouble};

/// An event with this part of an interval may draw on the reserve.
const HOT_SHARE: f64 = 0.05;

/// One rank's running account of what it has published.
pub struct Ledger {
    ranks: u32,
    interval: Duration,
    budget: Budget,
    table: Table,
    accounts: Vec<Account>,
    account_of: HashMap<(bool, String, Option<String>), usize>,
    counters: Vec<Arc<str>>,
    last_unix_millis: Option<i64>,
    last_wall_nanos: u64,
    /// When a region had last ended as of the last snapshot, and how long ago that was then.
    pause: (u64, u64),
}

impl Ledger {
    /// `run_series` is the budget of all ranks together, such as [`DEFAULT_SERIES`].
    pub fn new(ranks: u32, interval: Duration, run_series: usize) -> Self {
        Self {
            ranks,
            interval,
            budget: Budget::new(run_series, ranks),
            table: Table::default(),
            accounts: Vec::new(),
            account_of: HashMap::new(),
            counters: Vec::new(),
            last_unix_millis: None,
            last_wall_nanos: 0,
            pause: (0, 0),
        }
    }

    /// The series as of `snapshot`, which must be well formed and no older than the last one.
    pub fn frame(&mut self, snapshot: &Snapshot, health: &Health, finished: bool) -> Frame {
        let rows = flat::table(snapshot, &flat::figures(snapshot));
        self.read(&rows, &snapshot.counter_names);
        let sides = 1 + usize::from(rows.iter().any(|row| row.workers));
        self.budget.advance(snapshot.wall_nanos, finished, sides * (self.columns() - 2) + 1);

        let costliest = self.costliest_first();
        self.admit_stages(&costliest, &rows);
        let unlisted_values = self.publish_values(snapshot);
        self.admit_events(&costliest, snapshot.wall_nanos.saturating_sub(self.last_wall_nanos));
        for column in 0..self.columns() {
            self.hand_out(column, &costliest);
        }
        self.publish_progress(snapshot, finished);
        self.publish_pace(snapshot);
        self.publish_activity(&rows);
        self.publish_health(snapshot, health, unlisted_values);

        self.last_wall_nanos = snapshot.wall_nanos;
        let millis = |nanos: u64| (nanos / 1_000_000) as i64;
        let previous_unix_millis = self.last_unix_millis.unwrap_or(millis(start(snapshot)) - 1);
        let unix_millis = millis(snapshot.unix_nanos).max(previous_unix_millis + 1);
        self.last_unix_millis = Some(unix_millis);
        Frame {
            unix_millis,
            previous_unix_millis,
            finished,
            series: self.table.series.clone(),
            values: self.table.values(),
        }
    }

    fn columns(&self) -> usize {
        COLUMNS.len() + self.counters.len()
    }

    fn series(&self, place: &Place, column: usize) -> Series {
        match column.checked_sub(COLUMNS.len()) {
            None => place.series(COLUMNS[column], None),
            Some(at) => place.series(catalogue::COUNTER, Some(self.counters[at].clone())),
        }
    }

    fn read(&mut self, rows: &[FlatRow], counter_names: &[String]) {
        let counter_columns: Vec<_> =
            counter_names.iter().map(|name| self.counter_column(label(name))).collect();
        let columns = self.columns();
        for account in &mut self.accounts {
            account.new = false;
            account.cells.resize(columns, Default::default());
        }
        let mut stage_nanos: HashMap<&str, f64> = HashMap::new();
        for row in rows.iter().filter(|row| !row.workers) {
            *stage_nanos.entry(row.stage).or_default() += row.own.nanos as f64;
        }
        for row in rows {
            let key = (row.workers, row.stage.to_owned(), row.event.map(str::to_owned));
            let at = *self.account_of.entry(key).or_insert_with(|| {
                let place = Place::of(row);
                let sibling = self.accounts.iter().rfind(|it| it.place.shares_stage_with(&place));
                let stage = sibling.map_or(self.accounts.len(), |it| it.stage);
                self.accounts.push(Account { place, stage, cells: vec![], new: true });
                self.accounts.len() - 1
            });
            self.accounts[at].read(row, &counter_columns, columns);
            if !row.workers && row.event.is_none() {
                self.accounts[at].cells[STAGE_TIME].measured = stage_nanos.get(row.stage).copied();
            }
        }
    }

    fn counter_column(&mut self, name: Arc<str>) -> usize {
        let known = self.counters.iter().position(|counter| *counter == name);
        let at = known.unwrap_or(self.counters.len());
        self.counters.extend(known.is_none().then_some(name));
        COLUMNS.len() + at
    }

    /// Stages by their whole time, then events by their self time in the last interval.
    fn costliest_first(&self) -> Vec<usize> {
        let rank = |&at: &usize| {
            let Account { place, cells, .. } = &self.accounts[at];
            let column = if place.event().is_some() { SELF_TIME } else { INCLUSIVE_TIME };
            (place.event().is_some(), std::cmp::Reverse(cells[column].owed() as u64))
        };
        let mut order: Vec<_> = (0..self.accounts.len()).collect();
        order.sort_by_cached_key(rank);
        order
    }

    /// Gives an account series for its unlisted columns up to `last`, all of them or none.
    fn admit(&mut self, at: usize, last: usize, claim: Claim) {
        let wanted: Vec<_> = self.accounts[at].unlisted().filter(|&it| it <= last).collect();
        if self.budget.grant(claim, wanted.len()) {
            for column in wanted {
                let series = self.table.open(self.series(&self.accounts[at].place, column));
                self.accounts[at].cells[column].series = Some(series as u32);
            }
        }
    }

    /// The place of a series that is there already, or that the budget grants.
    fn claim(&mut self, series: Series, claim: Claim) -> Option<usize> {
        let known = self.table.find(&series);
        known.or_else(|| self.budget.grant(claim, 1).then(|| self.table.open(series)))
    }

    fn admit_stages(&mut self, costliest: &[usize], rows: &[FlatRow]) {
        let stages = costliest.partition_point(|&at| self.accounts[at].place.event().is_none());
        for &at in &costliest[..stages] {
            self.admit(at, INCLUSIVE_TIME, Claim::Stage);
        }
        // Column by column, so that every stage has its joules before any has its page faults.
        for column in INCLUSIVE_TIME + 1..self.columns() {
            let mut asked = vec![false; self.accounts.len()];
            for &at in &costliest[..if self.budget.wide { costliest.len() } else { stages }] {
                self.admit_detail(at, column, &mut asked);
            }
        }
        for row in rows.iter().filter(|row| row.event.is_none()) {
            let series = Place::of(row).series(catalogue::PEAK_MEMORY, None);
            if let Some(peak) = row.peak_bytes
                && self.claim(series.clone(), Claim::StageDetail).is_some()
            {
                self.table.raise(series, peak as f64);
            }
        }
    }

    /// In a wide run, an event's further figures go to the `other` of its stage, which is `asked`
    /// for once.
    fn admit_detail(&mut self, at: usize, column: usize, asked: &mut [bool]) {
        let account = &self.accounts[at];
        if !account.cells[column].is_unlisted() {
            return;
        }
        if account.place.event().is_none() {
            if account.is_listed() {
                self.admit(at, column, Claim::StageDetail);
            }
        } else if !std::mem::replace(&mut asked[account.stage], true) {
            self.claim(self.series(&account.place.other_event(), column), Claim::StageDetail);
        }
    }

    fn admit_events(&mut self, costliest: &[usize], interval_nanos: u64) {
        let last = if self.budget.wide { SELF_TIME } else { usize::MAX };
        for &at in costliest {
            let account = &self.accounts[at];
            let hot = account.cells[SELF_TIME].owed() > HOT_SHARE * interval_nanos as f64;
            let claim = match account.place.event() {
                None => continue,
                Some(_) if account.new && self.budget.finished => Claim::NewEvent,
                Some(_) if hot => Claim::HotEvent,
                Some(_) if account.new || account.is_listed() => Claim::NewEvent,
                Some(_) => Claim::WaitingEvent,
            };
            self.admit(at, last, claim);
            // The last of the reserve is for new events alone, hot or not.
            if hot && self.accounts[at].new {
                self.admit(at, last, Claim::NewEvent);
            }
        }
    }

    /// Shares the growth of a column's total among the rows that grew. An estimate that falls
    /// thus holds the others back, and neither a series nor the sum overshoots or falls.
    fn hand_out(&mut self, column: usize, costliest: &[usize]) {
        let owed = || self.accounts.iter().map(|account| account.cells[column].owed());
        let grown: f64 = owed().map(|owed| owed.max(0.0)).sum();
        let fallen: f64 = owed().map(|owed| (-owed).max(0.0)).sum();
        let sums = column != INCLUSIVE_TIME;
        let scale = if sums && fallen > 0.0 { (1.0 - fallen / grown).max(0.0) } else { 1.0 };
        let mut overflows = vec![None; self.accounts.len()];
        for &at in costliest {
            let stage = self.accounts[at].stage;
            let cell = &mut self.accounts[at].cells[column];
            let growth = cell.owed().max(0.0) * scale;
            cell.credited += growth;
            let series = match cell.series {
                Some(series) => series as usize,
                None if sums && growth > 0.0 => {
                    *overflows[stage].get_or_insert_with(|| self.overflow(at, column))
                }
                None => continue,
            };
            self.table.add(series, growth);
        }
    }

    /// The `other` of an account's stage if there is room for it, else that of all stages.
    fn overflow(&mut self, at: usize, column: usize) -> usize {
        let place = self.accounts[at].place.other_event();
        let detail = self.budget.wide && column > INCLUSIVE_TIME;
        let claim = if detail { Claim::StageDetail } else { Claim::Spill };
        self.claim(self.series(&place, column), claim)
            .unwrap_or_else(|| self.table.open(self.series(&place.other_stage(), column)))
    }

    /// Gives the number of values that did not fit.
    fn publish_values(&mut self, snapshot: &Snapshot) -> usize {
        let mut unlisted = 0;
        for value in &snapshot.values {
            let series = Series::named(catalogue::VALUE, &value.name);
            match self.claim(series.clone(), Claim::Value) {
                Some(_) => self.table.set(series, value.value),
                None => unlisted += 1,
            }
        }
        unlisted
    }

    fn publish_progress(&mut self, snapshot: &Snapshot, finished: bool) {
        let mut set = |metric, amount| self.table.set(Series::of_rank(metric), amount);
        set(catalogue::RANKS, self.ranks.into());
        set(catalogue::FINISHED, u8::from(finished).into());
        set(catalogue::INTERVAL, self.interval.as_nanos() as f64);
        set(catalogue::START, start(snapshot) as f64 / 1e9);
        set(catalogue::LAST_REPORT, snapshot.unix_nanos as f64 / 1e9);
        if let Some(peak) = snapshot.rows.iter().filter_map(|row| row.peak_bytes).max() {
            set(catalogue::RANK_PEAK_MEMORY, peak as f64);
        }
        if snapshot.last_end_unix_nanos > 0 {
            set(catalogue::LAST_REGION_END, snapshot.last_end_unix_nanos as f64 / 1e9);
        }
    }

    /// What tells a hang from a program that is slow by nature, or in its one long stage.
    fn publish_pace(&mut self, snapshot: &Snapshot) {
        let last_end = snapshot.last_end_unix_nanos.max(start(snapshot));
        let now = (last_end, snapshot.unix_nanos.saturating_sub(last_end));
        let (end_before, pause_before) = std::mem::replace(&mut self.pause, now);
        // The time of an end is converted anew for each snapshot, and may move a little.
        let over = if last_end > end_before + pause_before / 2 { pause_before } else { 0 };
        self.table.raise(Series::of_rank(catalogue::LONGEST_PAUSE), over as f64);

        let is_open = |region| snapshot.open.iter().any(|open| open.region == region);
        let mut rows = snapshot.rows.iter().filter(|row| !row.workers && row.calls > 1);
        let repeating = rows.any(|row| is_open(row.region));
        self.table.set(Series::of_rank(catalogue::REPEATING), u8::from(repeating).into());
    }

    fn publish_activity(&mut self, rows: &[FlatRow]) {
        let sum = |nanos: fn(&FlatRow) -> u64| -> f64 {
            rows.iter().filter(|row| !row.workers).map(|row| nanos(row) as f64).sum()
        };
        let (wait, io) = (sum(|row| row.wait_nanos), sum(|row| row.io_nanos));
        let compute = sum(|row| row.own.nanos) - wait - io;
        for (activity, nanos) in [("compute", compute), ("wait", wait), ("io", io)] {
            self.table.raise(Series::named(catalogue::ACTIVITY_SECONDS, activity), nanos);
        }
    }

    fn publish_health(&mut self, snapshot: &Snapshot, health: &Health, values: usize) {
        let troubles = &health.troubles();
        self.table.raise(Series::of_rank(catalogue::OWN_CPU), health.cpu_nanos() as f64);
        let unlisted = values + self.accounts.iter().filter(|it| !it.is_listed()).count();
        self.table.set(Series::of_rank(catalogue::UNLISTED), unlisted as f64);
        let lost: f64 = troubles.iter().map(|trouble| trouble.lost_spans as f64).sum();
        let losses = snapshot.losses;
        self.table.raise(Series::of_rank(catalogue::DROPPED_SPANS), losses.spans as f64 + lost);
        if losses.values > 0 {
            self.table.raise(Series::of_rank(catalogue::DROPPED_VALUES), losses.values as f64);
        }
        for Trouble { output, failures, .. } in troubles {
            self.table.raise(Series::named(catalogue::EXPORT_FAILURES, output), *failures as f64);
        }
    }
}

fn start(snapshot: &Snapshot) -> u64 {
    snapshot.unix_nanos.saturating_sub(snapshot.wall_nanos)
}
