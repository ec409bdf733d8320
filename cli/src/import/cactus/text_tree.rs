//! Carpet's timer tree as text: a mean time and an imbalance for each timer, indented by `| |_`.

use anyhow::Result;
use stagelog::summary::Measures;

use super::{Run, timers};
use crate::import::choice::Chooser;
use crate::import::table::{Line, Reader, Step, Table, is_figure, is_rule, number, timed};
use crate::import::tree::{ROOT, Tree};
use crate::import::wrapping::Prefix;

pub const FORMAT: &str = "Carpet timer tree";

fn header(text: &str) -> Option<regex::Match<'_>> {
    pattern!(r"(Time\s+Time\s+Imblnc|Percent\s+t/secs)\s+Timer").find(text)
}

pub fn start(line: Line, run: &Run) -> Option<Box<dyn Reader>> {
    let header = header(line.text)?;
    Some(Box::new(TextTree {
        table: run.table(FORMAT, line),
        prefix: Prefix::shown(&line.text[..header.start()]),
        clocks: line.text[header.end()..].split_whitespace().count(),
        tree: Tree::default(),
        open: vec![ROOT],
    }))
}

struct TextTree {
    table: Table,
    prefix: Prefix,
    /// How many of rank 0's own readings follow each name.
    clocks: usize,
    tree: Tree,
    /// The latest timer and those around it.
    open: Vec<usize>,
}

impl Reader for TextTree {
    fn feed(&mut self, line: Line, _: &mut Chooser) -> Result<Step> {
        if header(line.text).is_some() {
            return Ok(self.table.at_header());
        }
        let text = self.prefix.off(line.text).trim();
        if is_rule(text, '-') || text.is_empty() || text.starts_with("percent") {
            self.table.is_whole = self.open.len() > 1 && !text.is_empty();
            return Ok(if self.table.is_whole { Step::Last } else { Step::Taken });
        }
        let shape = pattern!(r"^[-0-9.naif]+%\s+(\S+)\s+(?:(\S+)%\s+)?((?:\|[ _]\s*)*)(.+)$");
        let Some(found) =
            shape.captures(text).filter(|found| line.is_whole && is_figure(&found[1]))
        else {
            let is_piece = text.contains("|_") || pattern!(r"^[0-9.]+%").is_match(text);
            return Ok(if is_piece {
                self.table.cannot_read(line)
            } else {
                self.table.pass_over(line)
            });
        };
        let (mean, depth) = (number(&found[1]), found[3].matches('|').count());
        let (Some(&parent), imbalance) = (self.open.get(depth), found.get(2)) else {
            return Ok(self.table.cannot_read(line));
        };
        if &found[4] == "untimed" && depth > 0 {
            self.tree.nodes[parent].measures.columns.insert("untimed_seconds", mean);
        } else if let Some(name) = self.without_readings(&found[4]) {
            let measures =
                self.measures(mean, imbalance.and_then(|percent| number(percent.as_str())));
            self.open.truncate(depth + 1);
            self.open.push(self.tree.add(parent, name, measures)?);
        } else {
            self.open.truncate(depth + 1);
            return Ok(self.table.cannot_read(line));
        }
        Ok(self.table.took_row())
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        timers::fill_from(self.tree, &mut self.table.summary);
        let note = "Carpet's tree leaves out timers under its threshold, so self time takes them \
                    in. A maximum is worked out from the rounded mean and imbalance.";
        self.table.summary.notes.push(note.into());
        self.table.lacks("calls, minimum, slowest rank", "the text tree does not hold them");
        self.table.is_selection = true;
        tables.add(self.table);
        Ok(())
    }

    fn patience(&self) -> u64 {
        100
    }
}

impl TextTree {
    fn without_readings<'a>(&self, mut text: &'a str) -> Option<&'a str> {
        for _ in 0..self.clocks {
            text = text.rsplit_once([' ', '\t']).filter(|split| is_figure(split.1))?.0.trim_end();
        }
        Some(text)
    }

    /// The imbalance is 100 (1 - mean / maximum).
    fn measures(&self, mean: Option<f64>, imbalance: Option<f64>) -> Measures {
        let max = mean.zip(imbalance).map(|(mean, percent)| mean / (1.0 - percent / 100.0));
        let max = max.filter(|max| max.is_finite());
        let mut measures = timed(timers::spread(mean, None, max, self.table.summary.ranks));
        measures.columns.insert("imbalance_percent", imbalance);
        measures
    }
}
