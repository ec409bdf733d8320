//! `ascii_info_detail`: a Python program of assignments, which is parsed and never run.

use anyhow::Result;

use super::ranks::{Field, Figures, Ranks};
use crate::import::choice::Chooser;
use crate::import::limits;
use crate::import::table::{Line, Reader, Step, Table, is_figure, number};
use crate::import::wrapping::Prefix;

pub fn start(line: Line) -> Option<Box<dyn Reader>> {
    let first = pattern!(r#"^size = \d+$|LocalTimes\s+=\s+\{\}$|Stages\[".*"\]\[\d+\]\s+=\s+\{""#);
    let start = first.find(line.text)?.start();
    Some(Box::new(Python {
        table: Table::new("PETSc Python form", line.number),
        prefix: Prefix::shown(&line.text[..start]),
        ranks: Ranks::default(),
        has_heading: false,
        has_rows: false,
        is_cut: false,
    }))
}

struct Python {
    table: Table,
    prefix: Prefix,
    ranks: Ranks,
    has_heading: bool,
    has_rows: bool,
    is_cut: bool,
}

impl Reader for Python {
    fn feed(&mut self, line: Line, _: &mut Chooser) -> Result<Step> {
        let text = self.prefix.off(line.text).trim_start();
        let (target, value) = text.rsplit_once(" = ").unwrap_or((text, ""));
        let is_opening = target == "size" || target == "LocalTimes";
        self.has_heading |= target == "LocalTimes";
        if is_opening && self.has_rows {
            return Ok(Step::Over);
        } else if target == "size" {
            self.ranks.stated = limits::ranks(value);
        } else if let Some(rank) = target.strip_prefix("LocalTimes[").and_then(index) {
            self.ranks.set_wall_time(rank, number(value).filter(|_| line.is_whole))?;
        } else if !line.is_whole && !self.has_rows && !value.ends_with('}') {
            return Ok(Step::Last);
        } else if target.starts_with("Stages[") && value != "{}" {
            let row = row(target, value);
            self.is_cut = row.is_none() && !line.is_whole;
            let Some((stage, event, rank, figures)) = row else {
                return Ok(self.table.cannot_read(line));
            };
            self.ranks.add(stage, event, rank, figures)?;
            self.has_rows = true;
        } else if !(target.starts_with("Stages") || target.starts_with("Local")) {
            return Ok(self.table.pass_over(line));
        }
        Ok(self.table.took_row())
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        // Any program may print its size.
        self.table.is_excerpt = !self.has_rows && !self.has_heading;
        self.ranks.fill(&mut self.table, self.is_cut)?;
        tables.add(self.table);
        Ok(())
    }

    fn patience(&self) -> u64 {
        if self.has_rows { 1000 } else { 0 }
    }
}

fn index(text: &str) -> Option<u32> {
    text.strip_suffix(']')?.parse().ok()
}

/// Reads `Stages["stage"]["event"][rank]` and `{"time" : 1.5, ...}`. PETSc escapes nothing.
fn row<'a>(target: &'a str, value: &str) -> Option<(&'a str, &'a str, u32, Figures)> {
    let (names, rank) = target.strip_prefix("Stages[\"")?.rsplit_once("\"][")?;
    let (stage, event) = names.split_once("\"][\"")?;
    let mut figures = Figures::default();
    // The lists of an event's unknowns and errors come last.
    let entries = value.strip_prefix('{')?.strip_suffix('}')?.split(", \"dof\"").next()?;
    for entry in entries.split(',') {
        let (key, figure) = entry.split_once(':').filter(|(_, figure)| is_figure(figure))?;
        let field = match key.trim().trim_matches('"') {
            "count" => Field::Count,
            "time" => Field::Time,
            "syncTime" => Field::SyncTime,
            "numMessages" => Field::Messages,
            "messageLength" => Field::MessageLength,
            "numReductions" => Field::Reductions,
            "flop" | "flops" => Field::Flops,
            _ => continue,
        };
        figures[field as usize] = number(figure);
    }
    Some((stage, event, index(rank)?, figures))
}
