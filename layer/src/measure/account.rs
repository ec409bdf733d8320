//! The counts of one node: those read, and estimates for the calls in between.

use super::rhythm::Rhythm;
use super::shares::Metered;
use crate::counters::Column;

/// How much of a region's life: its entries, and its ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Extent {
    pub entries: u64,
    pub ticks: u64,
}

impl Extent {
    pub fn since(self, earlier: Extent) -> Extent {
        Extent {
            entries: self.entries.saturating_sub(earlier.entries),
            ticks: self.ticks.saturating_sub(earlier.ticks),
        }
    }

    /// Cycles grow with a call's length; a page fault does not recur because a call was preempted.
    fn weight(self, column: &Column) -> f64 {
        match column.scales_with_time {
            _ if self.entries == 0 => 0.0,
            true => self.ticks as f64,
            false => self.entries as f64,
        }
    }
}

/// A node's figures up to a snapshot.
#[derive(Clone, Default)]
pub(crate) struct Measured {
    /// NaN where a counter could not be read.
    pub counts: Vec<f64>,
    /// A bit for each count that is an estimate.
    pub estimated: u64,
    pub metered: Metered,
    pub peak_bytes: Option<u64>,
}

impl Measured {
    /// Adds all but what was metered.
    pub fn add(&mut self, other: &Measured) {
        self.add_counts(&other.counts);
        self.estimated |= other.estimated;
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
    }

    /// A count that any reading lacks is unknown, rather than too low.
    pub fn add_counts(&mut self, counts: &[f64]) {
        self.counts.resize(self.counts.len().max(counts.len()), 0.0);
        self.counts.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
    }
}

#[derive(Default)]
pub(super) struct Account {
    pub measured: Measured,
    /// The part of the node's life that `measured` covers.
    pub covered: Extent,
    /// The part of `covered` that is estimated.
    skipped: Extent,
    /// Counts for each tick or entry, for the calls since the last reading.
    rates: Vec<f64>,
    /// When it was last read.
    pub read_at: u64,
    pub rhythm: Rhythm,
}

impl Account {
    /// Adds a long call. It stands for no other, since every long call is read.
    pub fn add_long(&mut self, columns: &[Column], counts: &[f64], skipped: Extent) {
        if skipped.entries > 0 {
            self.measured = self.with_unread(columns, skipped);
        }
        self.measured.add_counts(counts);
    }

    /// Adds a short call of `ticks` that was read, and lets it stand for those `skipped` before it.
    pub fn add_short(&mut self, columns: &[Column], counts: &[f64], ticks: u64, skipped: Extent) {
        self.measured.add_counts(counts);
        self.rates.resize(columns.len(), 0.0);
        let call = Extent { entries: 1, ticks: ticks.max(1) };
        for (index, column) in columns.iter().enumerate() {
            let rate = counts[index] / call.weight(column);
            let (before, weight) = (self.skipped.weight(column), skipped.weight(column));
            self.measured.counts[index] += rate * weight;
            // Until calls are skipped the latest is the best guess, the first being cold.
            self.rates[index] = match before + weight {
                0.0 => rate,
                total => (self.rates[index] * before + rate * weight) / total,
            };
        }
        if skipped.entries > 0 {
            self.skipped.entries += skipped.entries;
            self.skipped.ticks += skipped.ticks;
            self.measured.estimated = all_bits(columns);
        }
    }

    /// The figures, with an estimate for `unread` calls.
    pub fn with_unread(&self, columns: &[Column], unread: Extent) -> Measured {
        let mut measured = self.measured.clone();
        if unread.entries > 0 {
            for ((count, rate), column) in measured.counts.iter_mut().zip(&self.rates).zip(columns)
            {
                *count += rate * unread.weight(column);
            }
            measured.estimated = all_bits(columns);
        }
        measured
    }
}

fn all_bits(columns: &[Column]) -> u64 {
    (1 << columns.len()) - 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn columns() -> Vec<Column> {
        let column = |name: &str, scales_with_time| Column { name: name.into(), scales_with_time };
        vec![column("cycles", true), column("page-faults", false)]
    }

    #[test]
    fn calls_that_were_all_read_are_exact() {
        let mut account = Account::default();
        account.add_short(&columns(), &[300.0, 7.0], 100, Extent::default());
        account.add_short(&columns(), &[100.0, 1.0], 50, Extent::default());
        let measured = account.with_unread(&columns(), Extent { entries: 0, ticks: 3 });
        assert_eq!((measured.counts, measured.estimated), (vec![400.0, 8.0], 0));
    }

    #[test]
    fn a_cold_first_call_is_not_scaled_up() {
        let mut account = Account::default();
        account.add_short(&columns(), &[9000.0, 500.0], 1000, Extent::default());
        account.add_short(&columns(), &[200.0, 2.0], 100, Extent { entries: 9, ticks: 1800 });
        let measured = account.with_unread(&columns(), Extent { entries: 10, ticks: 1000 });
        assert_eq!(measured.counts, [9000.0 + 200.0 + 3600.0 + 2000.0, 500.0 + 20.0 + 20.0]);
        assert_eq!(measured.estimated, 0b11);
    }
}
