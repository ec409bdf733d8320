//! Merges the ranks' flat tables into one of stages and one of events.

use indexmap::Equivalent;

use super::ledger::{Account, Contributor, Ledger, Whole};
use super::{Event, Measures, Stage};
use crate::flat::{Amounts, FlatRow};

/// Finds a key of stage and event without copying the names.
#[derive(Hash)]
struct Names<'a>(&'a str, &'a str);

impl Equivalent<(String, String)> for Names<'_> {
    fn equivalent(&self, (stage, event): &(String, String)) -> bool {
        // An empty `String` points to no page, which makes some `memcmp`s very slow.
        self.0 == stage && self.1.len() == event.len() && (event.is_empty() || self.1 == event)
    }
}

#[derive(Default)]
pub(super) struct Tables {
    /// The second name is empty.
    stages: Ledger<(String, String)>,
    events: Ledger<(String, String)>,
}

fn place(ledger: &mut Ledger<(String, String)>, stage: &str, event: &str) -> usize {
    ledger.place(&Names(stage, event), || (stage.to_owned(), event.to_owned()))
}

impl Tables {
    pub fn add(&mut self, from: &Contributor, rows: &[FlatRow]) {
        for row in rows {
            self.add_to_stage(row);
            if let Some(event) = row.event {
                self.add_to_event(row, event);
            }
        }
        self.stages.settle(from);
        self.events.settle(from);
    }

    fn add_to_stage(&mut self, row: &FlatRow) {
        let place = place(&mut self.stages, row.stage, "");
        let part = self.stages.part(place);
        if row.workers {
            part.amounts.add(&Amounts { nanos: 0, ..row.own.clone() });
            part.worker_nanos += row.own.nanos as f64;
        } else {
            part.amounts.add(&row.own);
            part.main_nanos += row.own.nanos as f64;
            part.wait_nanos += row.wait_nanos as f64;
        }
        if row.event.is_none() {
            part.calls += row.calls as f64;
            part.self_nanos += if row.workers { 0.0 } else { row.own.nanos as f64 };
            part.shares_estimated |= row.shares_estimated;
            part.peak_bytes = part.peak_bytes.max(row.peak_bytes);
        }
        // Estimates on the main thread only divide up what was read for their stage.
        if row.event.is_none() || row.workers {
            part.estimated |= row.estimated;
        }
    }

    fn add_to_event(&mut self, row: &FlatRow, event: &str) {
        let place = place(&mut self.events, row.stage, event);
        let part = self.events.part(place);
        part.calls += row.calls as f64;
        part.amounts.add(&row.inclusive);
        part.is_transfer |= row.own.has_transfers();
        part.self_nanos += row.own.nanos as f64;
        let side = if row.workers { &mut part.worker_nanos } else { &mut part.main_nanos };
        *side += row.inclusive.nanos as f64;
        part.estimated |= row.estimated;
        part.shares_estimated |= row.shares_estimated;
    }

    pub fn stages(&self, whole: &Whole) -> Vec<Stage> {
        let stage = |((name, _), account, measures): (&(String, _), &Account, _)| {
            let wait_seconds = Some(account.wait_nanos.seconds_over(whole.ranks));
            Stage { name: name.clone(), measures: Measures { wait_seconds, ..measures } }
        };
        longest_first(&self.stages, whole).into_iter().map(stage).collect()
    }

    pub fn events(&self, whole: &Whole) -> Vec<Event> {
        let event = |((stage, name), _, measures): (&(String, String), _, _)| Event {
            stage: stage.clone(),
            name: name.clone(),
            measures,
        };
        longest_first(&self.events, whole).into_iter().map(event).collect()
    }
}

fn longest_first<'a, K: Ord>(
    ledger: &'a Ledger<K>,
    whole: &Whole,
) -> Vec<(&'a K, &'a Account, Measures)> {
    let row = |(key, account): (&'a K, &'a Account)| {
        let worker_seconds = Some(account.worker_nanos.seconds_over(whole.ranks));
        (key, account, Measures { worker_seconds, ..account.measures(whole) })
    };
    let mut rows: Vec<_> = ledger.accounts.iter().map(row).collect();
    let time = |measures: &Measures| measures.seconds.sum.unwrap_or(0.0);
    rows.sort_by(|a, b| time(&b.2).total_cmp(&time(&a.2)).then(a.0.cmp(b.0)));
    rows
}
