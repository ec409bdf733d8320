//! The text table of `-log_view` and `-log_summary`, whole or in part.

use anyhow::Result;
use indexmap::IndexMap;
use stagelog::summary::{Measures, Spread, counter};

use super::row::{self, Layout, Unread};
use super::{job, stage_name};
use crate::import::choice::Chooser;
use crate::import::limits;
use crate::import::table::{Line, MAIN, Namer, Reader, Step, Table, is_rule, number};
use crate::import::wrapping::Prefix;

const FORMAT: &str = "PETSc text table";
/// How many lines of talk may stand between the rows of an excerpt.
const EXCERPT_PATIENCE: u64 = 50;

/// The parts of a table, in their order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Part {
    Nothing,
    Banner,
    RunLine,
    Totals,
    Stages,
    Columns,
    Events,
}

/// The part that this line heads, and where its words start.
fn heading(text: &str) -> Option<(Part, usize)> {
    let any = pattern!(concat!(
        r"(PETSc\s+Performance\s+Summary:\s*(-+)?$)",
        r"|(\snamed\s.*\swith\s+\d+\s+process)",
        r"|(Time\s+\(sec\):\s+\d\.\d{3}e[+-]\d\d\s+\d)",
        r"|(Summary\s+of\s+Stages:)",
        r"|(Event\s+Count\s+Time\s+\(sec\))",
        r"|(---\s+Event\s+Stage\s+\d+:)",
    ));
    let parts =
        [Part::Banner, Part::RunLine, Part::Totals, Part::Stages, Part::Columns, Part::Events];
    let start = any.find(text)?.start();
    let found = any.captures_at(text, start)?;
    let group = [1, 3, 4, 5, 6, 7].iter().position(|&group| found.get(group).is_some())?;
    Some((parts[group], start))
}

pub fn start(line: Line) -> Option<Box<dyn Reader>> {
    let first = heading(line.text).map(|(part, _)| part);
    let first = first.or_else(|| row::starts_like_one(line.text).then_some(Part::Events))?;
    let mut table = Table::new(FORMAT, line.number);
    table.is_excerpt = first >= Part::Columns;
    Some(Box::new(Text {
        table,
        part: Part::Nothing,
        prefix: Prefix::default(),
        layout: None,
        stages: IndexMap::new(),
        namer: Namer::default(),
        stage: None,
        has_stageless_rows: false,
        begun_row: None,
    }))
}

struct Text {
    table: Table,
    part: Part,
    prefix: Prefix,
    layout: Option<Layout>,
    /// The names by PETSc's numbers, since two stages may have one name.
    stages: IndexMap<String, String>,
    namer: Namer,
    stage: Option<String>,
    has_stageless_rows: bool,
    /// The line and text of a row that mail may have wrapped.
    begun_row: Option<(u64, String)>,
}

impl Reader for Text {
    fn feed(&mut self, line: Line, _: &mut Chooser) -> Result<Step> {
        if line.text.len() > limits::ROW_LENGTH {
            return Ok(self.foreign(line));
        }
        if let Some((part, start)) = heading(line.text) {
            return self.enter(part, line, start);
        }
        let text = self.prefix.off(line.text);
        if pattern!(r"^\s*(Object\s+Type\s+Creations|Memory\s+usage\s+is\s+given)").is_match(text) {
            self.table.is_whole = true;
            return Ok(Step::Last);
        }
        if self.part < Part::Events && row::starts_like_one(text) {
            self.part = Part::Events;
        }
        match self.part {
            Part::Events => self.among_events(Line { text, ..line }),
            Part::Stages => self.among_stages(Line { text, ..line }),
            _ => Ok(self.among_headings(text)),
        }
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        self.drop_begun_row();
        let mut table = self.table;
        // One line of chatter can look like a run line.
        table.is_excerpt |= !table.has_figures() && self.part == Part::RunLine;
        let why = "the text table does not hold them. -log_view :F.xml:ascii_xml has nesting, and \
                   :F.csv:ascii_csv has each rank";
        table.lacks("nesting, self time, mean time of events, slowest rank", why);
        let summary = &mut table.summary;
        if summary.events.iter().any(|event| event.measures.seconds.max.is_none()) {
            let note = "Times printed as nan or n/a are unknown, not zero: GPU kernels run \
                        asynchronously, and PETSc times them only under -log_view_gpu_time.";
            summary.notes.push(note.into());
        }
        if self.has_stageless_rows {
            summary
                .notes
                .push("Rows that no stage's heading precedes are listed under main.".into());
        }
        if summary.events.is_empty() {
            summary.notes.push("The log has no rows of events.".into());
            table.is_selection = true;
        }
        tables.add(table);
        Ok(())
    }

    fn patience(&self) -> u64 {
        match self.part {
            _ if self.table.is_whole || self.table.is_excerpt => EXCERPT_PATIENCE,
            Part::RunLine => EXCERPT_PATIENCE,
            _ => 10_000,
        }
    }
}

impl Text {
    fn enter(&mut self, part: Part, line: Line, start: usize) -> Result<Step> {
        if part <= self.part && part != Part::Events {
            return Ok(Step::Over);
        }
        self.part = part;
        let (before, text) = line.text.split_at(start);
        if part >= Part::Totals {
            self.prefix = Prefix::shown(before);
        }
        match part {
            Part::RunLine => self.read_run_line(self.prefix.off(line.text)),
            Part::Totals => self.read_wall_time(text),
            Part::Columns => self.read_columns(text),
            Part::Events => self.read_stage_heading(text)?,
            _ => {}
        }
        Ok(Step::Taken)
    }

    fn read_run_line(&mut self, text: &str) {
        let shape = pattern!(r"^(.*?)\s+on\s+a\s.*\swith\s+(\d+)\s+process");
        if let Some((_, [program, ranks])) = shape.captures(text).map(|found| found.extract()) {
            self.table.summary.job = job(program);
            self.table.summary.ranks = limits::ranks(ranks).unwrap_or(0);
        }
        let date =
            pattern!(r"[A-Z][a-z]{2}\s+[A-Z][a-z]{2}\s+\d+\s+\d+:\d+:\d+\s+\d{4}$").find(text);
        self.table.date = date.map(|date| squeezed(date.as_str()));
    }

    fn read_wall_time(&mut self, text: &str) {
        let shape = pattern!(r"(\d\.\d+e[+-]\d\d)\s*(\d+\.\d+)\s+(\d\.\d+e[+-]\d\d)");
        if let Some(found) = shape.captures(text) {
            let [max, ratio, mean] = found.extract().1.map(number);
            let ranks = self.table.summary.ranks;
            let Spread { min, .. } = row::extremes(max, ratio, ranks);
            self.table.summary.seconds = Spread { min, max, ..row::of_mean(mean, ranks) };
        }
    }

    /// Mail may wrap the header, so each of its lines has a say.
    fn read_columns(&mut self, text: &str) {
        let layout = self.layout.get_or_insert_default();
        layout.memory |= text.contains("Malloc");
        layout.gpu |= text.contains("CpuToGpu");
    }

    fn among_headings(&mut self, text: &str) -> Step {
        if self.part == Part::Columns {
            self.read_columns(text);
        } else if let Some(found) =
            pattern!(r"Using\s+(?i-u:PETSc)\s+((Release|Development).*)").captures(text)
        {
            self.table.version = Some(format!("PETSc {}", squeezed(&found[1])));
        }
        Step::Foreign
    }

    fn named(&mut self, number: &str, name: &str) -> Result<String> {
        limits::room_for_row(self.stages.len())?;
        let unique = || self.namer.unique("", stage_name(name));
        Ok(self.stages.entry(number.into()).or_insert_with(unique).clone())
    }

    fn read_stage_heading(&mut self, text: &str) -> Result<()> {
        self.drop_begun_row();
        let (heading, name) = text.split_once(':').unwrap_or_default();
        self.stage = Some(self.named(heading.split_whitespace().last().unwrap_or_default(), name)?);
        Ok(())
    }

    fn among_stages(&mut self, line: Line) -> Result<Step> {
        let shape = pattern!(r"^\s*(\d+):(.*):\s*(\d\.\d{4}e[+-]\d\d|-?nan)\s*(\S+)%(.*)$");
        let Some(found) = shape.captures(line.text) else {
            let is_piece = pattern!(r"^\s*\d+:.*:\s*\d").is_match(line.text);
            return Ok(if is_piece { self.table.cannot_read(line) } else { Step::Foreign });
        };
        let [index, name, seconds, percent, rest] = found.extract().1;
        let ranks = self.table.summary.ranks;
        let mut amounts = pattern!(r"\d\.\d+e[+-]\d\d").find_iter(rest).map(|f| number(f.as_str()));
        let mut next = || amounts.next().flatten();
        // The flops are headed `Avg` and are the sum. Old versions get the length wrong.
        let (flops, messages, _length, reductions) = (next(), next(), next(), next());
        let mut measures = Measures {
            seconds: row::of_mean(number(seconds), ranks),
            percent: number(percent),
            flops: row::of_sum(flops, ranks),
            ..Measures::default()
        };
        measures.counters.insert(counter::MESSAGES.into(), row::of_sum(messages, ranks));
        measures.counters.insert(counter::REDUCTIONS.into(), row::of_mean(reductions, ranks));
        if self.stages.contains_key(index) {
            return Ok(self.table.cannot_read(line));
        }
        let name = self.named(index, name)?;
        self.table.add_stage(&name, measures).map(|()| Step::Taken)
    }

    fn among_events(&mut self, line: Line) -> Result<Step> {
        if line.text.trim().is_empty() {
            return Ok(Step::Taken);
        }
        if is_rule(line.text, '-') {
            self.table.is_whole = true;
            return Ok(Step::Taken);
        }
        let is_only_figures =
            pattern!(r"^[-+.e0-9 \t/na]*(Multiple\s+stages)?[-+.e0-9 \t/na]*$").is_match(line.text);
        let (number, text) = match self.begun_row.take_if(|_| is_only_figures) {
            Some((number, begun)) => (number, format!("{begun} {}", line.text.trim_start())),
            None => (line.number, line.text.into()),
        };
        self.drop_begun_row();
        // In a table that was still being written, the last figure may lack digits.
        let is_cut = !line.is_whole && !self.table.is_excerpt;
        match row::read(&text, self.layout, self.table.summary.ranks) {
            Ok(_) if is_cut => self.table.damaged.push(number),
            Ok((name, measures)) => {
                self.table.is_whole = false;
                self.has_stageless_rows |= self.stage.is_none();
                self.table.add_event(self.stage.as_deref().unwrap_or(MAIN), name, measures)?;
                return Ok(self.table.took_row());
            }
            Err(Unread::Ambiguous(ways)) => {
                let why = format!("can be read two ways: {ways}. Put a space between the columns");
                self.table.refuse(number, &why);
            }
            Err(Unread::Incomplete) if text.len() > limits::ROW_LENGTH => {
                self.table.damaged.push(number)
            }
            Err(Unread::Incomplete)
                if row::is_piece_of_one(&text) || row::starts_like_one(&text) =>
            {
                self.begun_row = Some((number, text));
            }
            Err(Unread::Incomplete) => return Ok(self.foreign(line)),
        }
        Ok(Step::Taken)
    }

    fn foreign(&mut self, line: Line) -> Step {
        if self.part == Part::Events { self.table.pass_over(line) } else { Step::Foreign }
    }

    fn drop_begun_row(&mut self) {
        if let Some((number, _)) = self.begun_row.take() {
            self.table.damaged.push(number);
        }
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
