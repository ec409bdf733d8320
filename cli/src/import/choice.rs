//! Keeps the table that is meant and a short history of the others, however many a file has.

use anyhow::{Result, bail};
use indexmap::IndexMap;
use stagelog::summary::{Event, LogReport, Origin, Summary, column};

use super::cactus;
use super::table::{LineList, Table, complete, longer_first};

const MAX_HISTORY: usize = 256;
const EVENTS_IN_HISTORY: usize = 20;

/// Which of a file's tables is meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Pick {
    Last,
    /// Counting from 1.
    Number(u64),
    /// The last that is of this iteration.
    Iteration(u64),
}

/// The table that was meant.
pub struct Choice {
    pub summary: Summary,
    /// The latest iteration that has a whole table in the file.
    pub last_whole_iteration: Option<u64>,
}

/// Every `stride`th report of one format.
#[derive(Default)]
struct History {
    reports: Vec<LogReport>,
    seen: u64,
    halvings: u32,
}

pub struct Chooser {
    pick: Pick,
    count: u64,
    /// The table that is meant so far is the last. Before it stand the latest of each other kind
    /// in the same output of Cactus, which prints several kinds for one run.
    kept: Vec<Table>,
    is_new_run: bool,
    histories: IndexMap<&'static str, History>,
    last_whole_iteration: Option<u64>,
    /// Where tables start that end before their first figure.
    empty: LineList,
    /// Whether a table after the last that was kept is lost.
    has_lost_a_later: bool,
    warnings: Vec<String>,
}

impl Chooser {
    pub fn new(pick: Pick) -> Self {
        Self {
            pick,
            count: 0,
            kept: Vec::new(),
            is_new_run: false,
            histories: IndexMap::new(),
            last_whole_iteration: None,
            empty: LineList::default(),
            has_lost_a_later: false,
            warnings: Vec::new(),
        }
    }

    /// Says that a table could not be read, so that one before it is not the run's last word.
    pub fn note_lost(&mut self) {
        self.has_lost_a_later = self.pick == Pick::Last;
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// Says that the tables to come are of another run than those before.
    pub fn start_run(&mut self) {
        self.is_new_run = true;
    }

    pub fn add(&mut self, mut table: Table) {
        if !table.has_figures() && table.fault.is_none() {
            match table.damaged.describe() {
                Some(lines) => table.fault = Some(format!("no row can be read: see {lines}")),
                None if table.is_excerpt => return,
                None => {
                    self.note_lost();
                    return self.empty.push(table.label.line);
                }
            }
            table.is_excerpt = true;
        }
        self.count += 1;
        table.label.number = self.count;
        if table.is_whole {
            self.last_whole_iteration = table.label.iteration.or(self.last_whole_iteration);
        }
        self.histories.entry(table.label.format).or_default().add(&table);
        let is_meant = match self.pick {
            Pick::Last => self.kept.last().is_none_or(|kept| standing(&table) >= standing(kept)),
            Pick::Number(number) => number == self.count,
            Pick::Iteration(iteration) => table.label.iteration == Some(iteration),
        };
        if is_meant {
            self.has_lost_a_later = false;
            let same_run = !std::mem::take(&mut self.is_new_run);
            let fits = |kept: &Table| cactus::go_together(kept.label.format, table.label.format);
            self.kept.retain(|kept| same_run && kept.fault.is_none() && fits(kept));
            self.kept.push(table);
        }
    }

    pub fn finish(mut self, lines: u64) -> Result<Choice> {
        let Some(last) = self.kept.last() else { bail!(self.why_none(lines)) };
        if let Some(fault) = &last.fault {
            bail!("{fault}");
        }
        let mut warnings: Vec<String> = self.which().into_iter().collect();
        warnings.extend(self.kept.iter().flat_map(flaws));
        let empty = self.empty.describe();
        warnings.extend(empty.map(|at| format!("A table is cut short before any figure: {at}.")));
        warnings.append(&mut self.warnings);
        let origin = Origin {
            tables: self.kept.iter().map(|table| table.label.clone()).collect(),
            tables_in_file: self.count,
            lists_all: self
                .kept
                .iter()
                .all(|t| t.is_whole && !t.is_excerpt && !t.is_selection && t.damaged.is_empty()),
            version: last.version.clone(),
            date: last.date.clone(),
            warnings,
            by_rank: Vec::new(),
            history: self.history(),
        };
        let mut summary = Summary { source: Some(origin), ..combined(self.kept) };
        summary.finished &= !self.has_lost_a_later;
        Ok(Choice { summary, last_whole_iteration: self.last_whole_iteration })
    }

    fn why_none(&self, lines: u64) -> String {
        match (self.pick, self.empty.describe()) {
            (Pick::Number(number), _) if self.count > 0 => {
                format!("there is no table {number}: --table takes 1 to {}", self.count)
            }
            (Pick::Iteration(iteration), _) if self.count > 0 => {
                format!("there is no report of iteration {iteration}, as other ranks have")
            }
            (_, Some(at)) => format!("the table is cut short before its first figure: {at}"),
            _ if lines == 0 => "it is empty, so it is no log".into(),
            _ => format!(
                "this is not a stagelog file, nor a log: there is no PETSc -log_view output or \
                 Cactus timer report from line 1 to its end at line {lines}"
            ),
        }
    }

    /// Says which tables were taken, if there was a choice.
    fn which(&self) -> Option<String> {
        let place =
            |table: &Table| format!("table {} (line {})", table.label.number, table.label.line);
        let places = self.kept.iter().map(place).collect::<Vec<_>>().join(" and ");
        let what = match (self.pick, self.kept.as_slice()) {
            (Pick::Last, [only]) if only.label.number == self.count => "the last, ",
            (Pick::Last, [_]) => "the last that has a heading, ",
            (Pick::Last, _) => "the last of each kind, ",
            _ => "",
        };
        let count = self.count;
        (count > 1).then(|| {
            format!("The file has {count} tables. This is {what}{places}; --table N picks another.")
        })
    }

    /// The reports of whichever kind in the summary was repeated most.
    fn history(&mut self) -> Vec<LogReport> {
        let seen = |table: &&Table| self.histories[table.label.format].seen;
        let Some(table) = self.kept.iter().max_by_key(seen).filter(|table| seen(table) > 1) else {
            return Vec::new();
        };
        let mut reports = std::mem::take(&mut self.histories[table.label.format].reports);
        if reports.last().is_some_and(|report| report.table.number < table.label.number) {
            reports.push(report_of(table));
        }
        reports
    }
}

/// A table gives way to a later one only if that is as surely a table.
fn standing(table: &Table) -> (bool, bool) {
    (!table.is_doubtful, !table.is_excerpt)
}

impl History {
    fn add(&mut self, table: &Table) {
        if self.seen.trailing_zeros() >= self.halvings {
            self.reports.push(report_of(table));
        }
        self.seen += 1;
        if self.reports.len() > MAX_HISTORY {
            self.reports = std::mem::take(&mut self.reports).into_iter().step_by(2).collect();
            self.halvings += 1;
        }
    }
}

fn report_of(table: &Table) -> LogReport {
    let mut longest: Vec<&Event> = table.summary.events.iter().collect();
    longest.sort_by(|a, b| longer_first(&a.measures, &b.measures));
    let mut events = IndexMap::<String, IndexMap<_, _>>::new();
    for event in longest.into_iter().take(EVENTS_IN_HISTORY) {
        let stage = events.entry(event.stage.clone()).or_default();
        stage.entry(event.name.clone()).or_insert(event.measures.seconds);
    }
    LogReport { table: table.label.clone(), seconds: table.summary.seconds, events }
}

fn flaws(table: &Table) -> impl Iterator<Item = String> {
    let start = table.label.line;
    let state = match (table.is_excerpt, table.is_whole) {
        (false, true) => None,
        (false, false) => Some("is cut short; this is what it has"),
        (true, true) => Some("is an excerpt with no heading"),
        (true, false) => Some("is an excerpt, cut short at both ends"),
    };
    let damaged = table.damaged.describe();
    let interruptions = table.interruptions.describe();
    [
        state.map(|state| format!("The table at line {start} {state}.")),
        damaged.map(|at| format!("Left out, as a row that is damaged or cut short: {at}.")),
        interruptions.map(|at| format!("Passed over, as other output within the table: {at}.")),
    ]
    .into_iter()
    .flatten()
    .chain(table.doubts.iter().cloned())
}

/// One summary of all the tables. Where they differ on the run as a whole, the later one holds.
fn combined(mut tables: Vec<Table>) -> Summary {
    let several = tables.len() > 1;
    let mut all = Summary { finished: true, ..Summary::default() };
    while let Some(Table { summary: mut part, label, is_whole, .. }) = tables.pop() {
        for event in part.events.iter_mut().filter(|_| several) {
            event.measures.columns.insert(column::TABLE, Some(label.number as f64));
        }
        all.finished &= is_whole;
        all.ranks = all.ranks.max(part.ranks);
        if all.seconds.mean_or_max().is_none() {
            all.seconds = part.seconds;
        }
        if all.split.wait.mean.is_none() {
            all.split = part.split;
        }
        if all.job.is_empty() {
            all.job = part.job;
        }
        // Only a schedule table has stages other than `main`, and only a tree has regions.
        if all.stages.len() < part.stages.len() {
            all.stages = part.stages;
        }
        all.regions.append(&mut part.regions);
        all.events.append(&mut part.events);
        all.missing_ranks.append(&mut part.missing_ranks);
        all.missing.append(&mut part.missing);
        all.notes.append(&mut part.notes);
        // What one kind of table lacks, another may have.
        all.unavailable.extend(part.unavailable.into_iter().filter(|_| !several));
    }
    complete(&mut all);
    all
}
