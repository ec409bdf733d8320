//! What the reader of each format is given, and what it makes.

use std::collections::HashMap;

use anyhow::Result;
pub use stagelog::snapshot::MAIN_STAGE as MAIN;
use stagelog::summary::{
    Event, LogTable, Measures, Region, RegionKind, Spread, Stage, Summary, Thread, Unavailable,
};

use super::choice::Chooser;
use super::limits;

/// A line of plain text, which may still have a prefix.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: u64,
    pub text: &'a str,
    /// False if the file ends within it, so that its last figure may lack digits.
    pub is_whole: bool,
}

/// What a reader made of a line.
pub enum Step {
    /// It is part of the table.
    Taken,
    /// It is the table's last.
    Last,
    /// It is not part of the table, which may go on after it.
    Foreign,
    /// The table ended before it.
    Over,
}

/// Reads one table, from its first line on.
pub trait Reader {
    /// Only a limit is an error here: a fault in one table must not cost the others.
    fn feed(&mut self, line: Line, tables: &mut Chooser) -> Result<Step>;

    /// Hands over what there is, whether the table has ended or not.
    fn finish(self: Box<Self>, tables: &mut Chooser) -> Result<()>;

    /// How many foreign lines in a row may interrupt the table.
    fn patience(&self) -> u64 {
        10_000
    }
}

/// The numbers of some lines; only the first few are kept.
#[derive(Clone, Default)]
pub struct LineList {
    first: Vec<u64>,
    count: u64,
}

impl LineList {
    const KEPT: usize = 10;

    pub fn push(&mut self, number: u64) {
        self.count += 1;
        if self.first.len() < Self::KEPT {
            self.first.push(number);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn append(&mut self, later: Self) {
        self.count += later.count;
        self.first.extend(later.first);
        self.first.truncate(Self::KEPT);
    }

    /// Such as `line 7` or `lines 7, 9`; nothing if there are none.
    pub fn describe(&self) -> Option<String> {
        let numbers: Vec<String> = self.first.iter().map(u64::to_string).collect();
        let more = self.count - self.first.len() as u64;
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        let plural = if self.count > 1 { "s" } else { "" };
        (self.count > 0).then(|| format!("line{plural} {}{more}", numbers.join(", ")))
    }
}

/// One table of a log.
pub struct Table {
    pub label: LogTable,
    pub summary: Summary,
    pub version: Option<String>,
    pub date: Option<String>,
    /// Whether its end was seen.
    pub is_whole: bool,
    /// Whether it lacks a heading. Such a table is meant only if the file has no other kind.
    pub is_excerpt: bool,
    /// Whether it may be chatter that only looks like a table. Any other is meant before it.
    pub is_doubtful: bool,
    /// Whether its writer left out rows on purpose.
    pub is_selection: bool,
    /// Why it cannot be reported.
    pub fault: Option<String>,
    /// What else its reader should be warned of.
    pub doubts: Vec<String>,
    /// Lines that look like rows and cannot be read.
    pub damaged: LineList,
    /// Other lines that have rows before and after them.
    pub interruptions: LineList,
    since_last_row: LineList,
    has_header: bool,
}

impl Table {
    pub fn new(format: &'static str, line: u64) -> Self {
        Self {
            label: LogTable { format, number: 0, line, iteration: None, simulation_time: None },
            summary: Summary::default(),
            version: None,
            date: None,
            is_whole: false,
            is_excerpt: false,
            is_doubtful: false,
            is_selection: false,
            fault: None,
            doubts: Vec::new(),
            damaged: LineList::default(),
            interruptions: LineList::default(),
            since_last_row: LineList::default(),
            has_header: false,
        }
    }

    /// The first header is this table's, and a second is the next one's.
    pub fn at_header(&mut self) -> Step {
        if std::mem::replace(&mut self.has_header, true) { Step::Over } else { Step::Taken }
    }

    /// Notes a line that is no row. It is reported if a row follows.
    pub fn pass_over(&mut self, line: Line) -> Step {
        self.since_last_row.push(line.number);
        Step::Foreign
    }

    pub fn took_row(&mut self) -> Step {
        self.interruptions.append(std::mem::take(&mut self.since_last_row));
        Step::Taken
    }

    pub fn cannot_read(&mut self, line: Line) -> Step {
        self.damaged.push(line.number);
        Step::Taken
    }

    pub fn refuse(&mut self, line: u64, why: &str) {
        self.fault.get_or_insert_with(|| format!("line {line} {why}"));
    }

    pub fn add_stage(&mut self, name: &str, measures: Measures) -> Result<()> {
        limits::room_for_row(self.summary.stages.len())?;
        self.summary.stages.push(Stage { name: name.into(), measures });
        Ok(())
    }

    pub fn add_event(&mut self, stage: &str, name: &str, measures: Measures) -> Result<()> {
        limits::room_for_row(self.summary.events.len())?;
        limits::check_name(name)?;
        self.summary.events.push(Event { stage: stage.into(), name: name.into(), measures });
        Ok(())
    }

    /// Says what this format does not hold.
    pub fn lacks(&mut self, what: &str, why: &str) {
        let gap = Unavailable { what: what.into(), why: why.into(), ranks: None };
        self.summary.unavailable.push(gap);
    }

    pub fn has_figures(&self) -> bool {
        let Summary { seconds, stages, events, .. } = &self.summary;
        seconds.mean_or_max().is_some() || !stages.is_empty() || !events.is_empty()
    }
}

/// A finite number.
pub fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whether the text is a figure, known or not.
pub fn is_figure(text: &str) -> bool {
    text.trim().parse::<f64>().is_ok() || text.trim() == "n/a"
}

/// Whether the line is only a rule of this letter.
pub fn is_rule(text: &str, letter: char) -> bool {
    text.trim().len() >= 10 && text.trim().chars().all(|other| other == letter)
}

/// A figure that a log gives without a spread.
pub fn lone(figure: Option<f64>) -> Spread {
    Spread { mean: figure, ..Spread::default() }
}

pub fn timed(seconds: Spread) -> Measures {
    Measures { seconds, ..Measures::default() }
}

/// Gives a name that has come before a number, as in `solve (2)`, so that no two rows merge.
#[derive(Default)]
pub struct Namer(HashMap<(String, String), u32>);

impl Namer {
    pub fn unique(&mut self, within: &str, name: &str) -> String {
        let mut unique = name.to_owned();
        loop {
            let uses = self.0.entry((within.into(), unique.clone())).or_default();
            *uses += 1;
            if *uses == 1 {
                return unique;
            }
            unique = format!("{unique} ({uses})");
        }
    }
}

/// Completes what a reader made: distinct names, a stage for each event, and a root.
pub fn complete(summary: &mut Summary) {
    let mut namer = Namer::default();
    for event in &mut summary.events {
        event.name = namer.unique(&event.stage, &event.name);
    }
    let mut stages: indexmap::IndexSet<&str> = summary.stages.iter().map(|s| &*s.name).collect();
    let listed = stages.len();
    stages.extend(summary.events.iter().map(|event| &*event.stage));
    let unlisted = |name: &&str| Stage { name: (*name).into(), measures: Measures::default() };
    let unlisted: Vec<Stage> = stages[listed..].iter().map(unlisted).collect();
    summary.stages.extend(unlisted);
    if summary.regions.is_empty() {
        summary.regions = regions_of_stages(summary);
    }
}

/// A flat table tells only that its stages lie within the run.
fn regions_of_stages(summary: &Summary) -> Vec<Region> {
    let region =
        |path, measures| Region { path, kind: RegionKind::Stage, thread: Thread::Main, measures };
    let percent = summary.seconds.mean.map(|_| 100.0);
    let root = region(Vec::new(), Measures { percent, ..timed(summary.seconds) });
    let mut stages: Vec<&Stage> = summary.stages.iter().filter(|s| s.name != MAIN).collect();
    stages.sort_by(|a, b| longer_first(&a.measures, &b.measures));
    let stages = stages.iter().map(|s| region(vec![s.name.as_str().into()], s.measures.clone()));
    [root].into_iter().chain(stages).collect()
}

/// Orders rows by their time, and those whose time is unknown by their percentage, after them.
pub fn longer_first(a: &Measures, b: &Measures) -> std::cmp::Ordering {
    let time = |measures: &Measures| measures.seconds.mean_or_max().unwrap_or(-1.0);
    let share = |measures: &Measures| measures.percent.unwrap_or(0.0);
    time(b).total_cmp(&time(a)).then(share(b).total_cmp(&share(a)))
}

pub fn percent_of(seconds: Option<f64>, wall: Option<f64>) -> Option<f64> {
    Some(100.0 * seconds? / wall?).filter(|percent| percent.is_finite())
}
