//! TimerReport's `AllTimers` files. A legend names the timers, and is printed again when they change.

use anyhow::Result;
use stagelog::summary::Spread;

use super::timers;
use super::top::leading;
use crate::import::choice::Chooser;
use crate::import::limits;
use crate::import::table::{Line, Reader, Step, Table, is_figure, lone, number, timed};
use crate::import::wrapping::Prefix;

const FORMAT: &str = "Cactus AllTimers";

/// How a file sets out its figures.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `AllTimers.NNNNNN.txt`: a line for each report, with one rank's time for each timer.
    OneRank,
    /// `AllTimers.txt`, `.csv` and `.tsv`: the same, with an average, a minimum and a maximum.
    Triples,
    /// `AllTimersReadable.txt`: a line for each report and timer.
    Readable,
    /// `AllTimers.itNNNNNNNNNN.txt`: one report, with a line for each timer.
    OneReport,
}

fn delimited_header(text: &str) -> Option<regex::Captures<'_>> {
    let header = pattern!(r#"(?i-u)"?iteration"?([,;\t ])\s*"?simulation time"?[,;\t ]"#);
    header.is_match(text).then(|| header.captures(text))?
}

pub fn start(line: Line) -> Option<Box<dyn Reader>> {
    let legend = pattern!(r"#\s+(Column\s+1\s+iteration|Iteration:\s+\d+)$").find(line.text);
    let start = legend.or_else(|| Some(delimited_header(line.text)?.get_match()))?.start();
    Some(Box::new(AllTimers {
        prefix: Prefix::shown(&line.text[..start]),
        form: Form::OneRank,
        delimiter: None,
        names: Vec::new(),
        unused_legend: None,
        timers_before: 0,
        table: Table::new(FORMAT, line.number),
    }))
}

struct AllTimers {
    prefix: Prefix,
    form: Form,
    /// Of a CSV or TSV file.
    delimiter: Option<char>,
    names: Vec<String>,
    /// The line of a legend that no report has followed yet.
    unused_legend: Option<u64>,
    /// How many timers the last report had.
    timers_before: usize,
    /// The report in the making.
    table: Table,
}

impl Reader for AllTimers {
    fn feed(&mut self, line: Line, tables: &mut Chooser) -> Result<Step> {
        let text = self.prefix.off(line.text).trim_start();
        if let Some(comment) =
            text.strip_prefix('#').filter(|rest| !rest.starts_with(char::is_alphabetic))
        {
            let known = self.names.len();
            self.read_comment(comment.trim(), tables)?;
            if self.names.len() != known {
                self.unused_legend.get_or_insert(line.number);
            }
        } else if let Some(header) = delimited_header(text) {
            self.read_header(&header, text)?;
            self.unused_legend = Some(line.number).filter(|_| !self.names.is_empty());
        } else if text.contains(|c: char| c.is_alphanumeric()) {
            let line = Line { text, ..line };
            return match self.form {
                Form::OneRank | Form::Triples => self.read_report(line, tables),
                Form::Readable | Form::OneReport => self.read_timer(line, tables),
            };
        }
        Ok(Step::Taken)
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        // Other files of Cactus have a first column of iterations too.
        if self.table.has_figures() {
            // Nothing marks the end of such a report, but a run's timers only grow in number.
            self.table.is_whole &= self.table.summary.events.len() >= self.timers_before;
            self.end_report(tables);
        } else if let Some(lines) = self.table.damaged.describe() {
            tables.note_lost();
            tables.warn(format!("Left out, as a report that is damaged or cut short: {lines}."));
        } else if let Some(line) = self.unused_legend {
            tables.add(Table::new(FORMAT, line));
        }
        Ok(())
    }

    fn patience(&self) -> u64 {
        100
    }
}

impl AllTimers {
    fn read_comment(&mut self, comment: &str, tables: &mut Chooser) -> Result<()> {
        if let Some(iteration) = comment.strip_prefix("Iteration:") {
            self.end_report(tables);
            self.form = Form::OneReport;
            self.table.label.iteration = iteration.trim().parse().ok();
        } else if let Some(time) = comment.strip_prefix("Simulation time:") {
            self.table.label.simulation_time = number(time);
        }
        let column = comment.strip_prefix("Column").map(str::trim_start).unwrap_or_default();
        let (place, name) = column.split_once([' ', '\t']).unwrap_or((column, ""));
        match (place, name.trim()) {
            ("1", _) => {
                self.names.clear();
                (self.form, self.delimiter) = (Form::OneRank, None);
            }
            ("3n", _) => self.form = Form::Triples,
            ("3", "timer number") => self.form = Form::Readable,
            (place, name) if place.parse() == Ok(3 + self.names.len() * self.width()) => {
                limits::room_for_row(self.names.len())?;
                self.names.push(name.into());
            }
            _ => {}
        }
        Ok(())
    }

    /// Old versions nest quotes without escaping them, so this is no CSV; but each timer has three
    /// cells that end in known words.
    fn read_header(&mut self, header: &regex::Captures, text: &str) -> Result<()> {
        (self.form, self.delimiter) = (Form::Triples, header[1].chars().next());
        self.names.clear();
        let cells = &text[header.get_match().end()..];
        for triple in pattern!(r#"\s\((?i-u:maximum)\)"?[,;\t]?"#).split(cells) {
            if let Some(end) = pattern!(r"\s\((?i-u:average)\)").find(triple) {
                limits::room_for_row(self.names.len())?;
                self.names
                    .push(triple[..end.start()].trim().trim_matches('"').replace("\"\"", "\""));
            }
        }
        Ok(())
    }

    /// The figures of one timer in a report's line.
    fn width(&self) -> usize {
        if self.form == Form::Triples { 3 } else { 1 }
    }

    fn read_report(&mut self, line: Line, tables: &mut Chooser) -> Result<Step> {
        // A spreadsheet that parts cells otherwise may write decimal commas.
        let text = if self.delimiter == Some(',') {
            line.text.into()
        } else {
            line.text.replace(',', ".")
        };
        let cells = text.split([' ', '\t', self.delimiter.unwrap_or(' ')]);
        let cells: Vec<&str> =
            cells.map(|cell| cell.trim_matches('"')).filter(|c| !c.is_empty()).collect();
        let expected = 2 + self.names.len() * self.width();
        let starts_like_one = cells.iter().take(2).filter(|cell| is_figure(cell)).count() == 2;
        if !starts_like_one && 2 * cells.iter().filter(|it| is_figure(it)).count() <= cells.len() {
            return Ok(self.table.pass_over(line));
        }
        // Without its line break, the last figure may lack digits.
        let is_cut = !line.is_whole && cells.len() <= expected;
        let cells = &cells[..cells.len() - usize::from(is_cut)];
        let fits = if is_cut { cells.len() >= 2 + self.width() } else { cells.len() == expected };
        let is_report = fits && !self.names.is_empty() && cells.iter().all(|cell| is_figure(cell));
        let Some(iteration) = is_report.then(|| number(cells[0])).flatten() else {
            return Ok(self.table.cannot_read(line));
        };
        self.table.doubts.extend(is_cut.then(|| {
            format!("Line {} has no line break, so the timer at its end is left out.", line.number)
        }));
        self.table.took_row();
        self.table.label.line = line.number;
        (self.table.label.iteration, self.table.label.simulation_time) =
            (Some(iteration as u64), number(cells[1]));
        for (name, figures) in self.names.iter().zip(cells[2..].chunks_exact(self.width())) {
            let seconds = match figures {
                [mean, min, max] => spread([mean, min, max].map(|figure| number(figure))),
                _ => lone(measured(number(figures[0]))),
            };
            timers::add(&mut self.table, name, timed(seconds))?;
        }
        self.table.is_whole = !is_cut;
        self.end_report(tables);
        Ok(Step::Taken)
    }

    fn read_timer(&mut self, line: Line, tables: &mut Chooser) -> Result<Step> {
        let timer = if self.form == Form::Readable {
            leading(line.text).map(|([iteration, time, _, mean, min, max], name)| {
                let iteration = iteration.map(|iteration| iteration as u64);
                if iteration != self.table.label.iteration {
                    self.end_report(tables);
                    self.table.label.line = line.number;
                }
                (self.table.label.iteration, self.table.label.simulation_time) = (iteration, time);
                (name, [mean, min, max])
            })
        } else {
            match line.text.rsplitn(4, ' ').collect::<Vec<_>>()[..] {
                [max, min, mean, name] if [mean, min, max].into_iter().all(is_figure) => {
                    Some((name, [mean, min, max].map(number)))
                }
                _ => None,
            }
        };
        let is_piece = || line.text.split_whitespace().filter(|word| is_figure(word)).count() > 1;
        if timer.is_none() && line.is_whole && !is_piece() {
            return Ok(self.table.pass_over(line));
        }
        self.table.is_whole = line.is_whole;
        let Some((name, figures)) = timer.filter(|_| line.is_whole) else {
            return Ok(self.table.cannot_read(line));
        };
        timers::add(&mut self.table, name, timed(spread(figures)))?;
        Ok(self.table.took_row())
    }

    fn end_report(&mut self, tables: &mut Chooser) {
        if self.table.has_figures() {
            (self.unused_legend, self.timers_before) = (None, self.table.summary.events.len());
            let next = Table::new(FORMAT, self.table.label.line);
            let mut table = std::mem::replace(&mut self.table, next);
            timers::complete_list(&mut table.summary);
            table.lacks(
                "number of ranks, calls, self time, slowest rank",
                "AllTimers does not hold them",
            );
            tables.add(table);
        }
    }
}

/// TimerReport writes -1 for a timer that lacks the clock.
fn measured(seconds: Option<f64>) -> Option<f64> {
    seconds.filter(|&seconds| seconds >= 0.0)
}

fn spread(figures: [Option<f64>; 3]) -> Spread {
    let [mean, min, max] = figures.map(measured);
    timers::spread(mean, min, max, 0)
}
