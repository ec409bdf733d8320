//! TimerReport's "Top timers": the longest timers, over all ranks or, in old versions, of one.

use anyhow::Result;
use stagelog::summary::Measures;

use super::{Run, timers};
use crate::import::choice::Chooser;
use crate::import::table::{Line, Reader, Step, Table, is_figure, is_rule, lone, number, timed};
use crate::import::wrapping::Prefix;

pub const FORMAT: &str = "Cactus Top timers";

fn header(text: &str) -> Option<regex::Match<'_>> {
    pattern!(r"%\s+Time/s\s+(Min/s\s+Max/s\s+)?Timer").find(text)
}

pub fn start(line: Line, run: &Run) -> Option<Box<dyn Reader>> {
    let header = header(line.text)?;
    Some(Box::new(Top {
        table: run.table(FORMAT, line),
        prefix: Prefix::shown(line.text[..header.start()].trim_end()),
        has_spread: header.as_str().contains("Min/s"),
    }))
}

struct Top {
    table: Table,
    prefix: Prefix,
    has_spread: bool,
}

/// The first `N` words, if they are figures, and the rest of the line.
pub fn leading<const N: usize>(mut text: &str) -> Option<([Option<f64>; N], &str)> {
    let mut figures = [None; N];
    for figure in &mut figures {
        let word;
        (word, text) =
            text.trim_start().split_once([' ', '\t']).filter(|split| is_figure(split.0))?;
        *figure = number(word);
    }
    Some((figures, text.trim()))
}

impl Reader for Top {
    fn feed(&mut self, line: Line, _: &mut Chooser) -> Result<Step> {
        if header(line.text).is_some() {
            return Ok(self.table.at_header());
        }
        let text = self.prefix.off(line.text);
        if is_rule(text, '=') || text.trim().is_empty() {
            self.table.is_whole = self.table.has_figures() && !text.trim().is_empty();
            return Ok(if self.table.is_whole { Step::Last } else { Step::Taken });
        }
        let row = if self.has_spread {
            let ranks = self.table.summary.ranks;
            leading(text).map(|([share, mean, min, max], name)| {
                (share, timers::spread(mean, min, max, ranks), name)
            })
        } else {
            leading(text).map(|([share, seconds], name)| (share, lone(seconds), name))
        };
        let is_named = |name: &str| {
            line.is_whole && !name.starts_with('|') && name.contains(char::is_alphabetic)
        };
        let Some((percent, seconds, name)) = row.filter(|row| is_named(row.2)) else {
            let is_piece = pattern!(r"^\s*\d+\.\d(\s|$)").is_match(text);
            return Ok(if is_piece {
                self.table.cannot_read(line)
            } else {
                self.table.pass_over(line)
            });
        };
        timers::add(&mut self.table, name, Measures { percent, ..timed(seconds) })?;
        Ok(self.table.took_row())
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        let summary = &mut self.table.summary;
        timers::find_wall_time(summary);
        if let Some(first) = summary.events.first() {
            summary.notes.push(format!(
                "Top timers lists only the longest, and its percentages are of the first, {}.",
                first.name
            ));
        }
        self.table.lacks("calls, self time, slowest rank", "Top timers does not hold them");
        self.table.is_selection = true;
        tables.add(self.table);
        Ok(())
    }

    fn patience(&self) -> u64 {
        100
    }
}
