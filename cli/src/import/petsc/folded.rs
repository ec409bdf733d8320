//! `ascii_flamegraph`: lines of `a;b;c N`, where N is self time in microseconds.

use std::collections::HashMap;

use anyhow::Result;
use stagelog::summary::Measures;

use super::MAIN_STAGE;
use crate::import::choice::Chooser;
use crate::import::table::{Line, Reader, Step, Table, lone};
use crate::import::tree::{ROOT, Tree};
use crate::import::wrapping::Prefix;
use crate::import::{cactus, limits};

pub const FORMAT: &str = "PETSc flame graph";
/// So many lines that have no stack, or mostly repeat themselves, are a solver's chatter.
const MAX_DOUBTFUL_LINES: usize = 1000;
/// The last line at which stacks may start that do not name the main stage.
const LATEST_START: u64 = 2000;

/// Takes off line numbers, time stamps and `host rank: `, which no heading may be there to show.
fn without_stamps(text: &str) -> &str {
    let stamps = pattern!(
        r"^(\s*(\d+\t|\[?\d{4}-\d\d-\d\d[^ \t;]*\s|\[?([A-Z][a-z]{2}\s+\d+\s)?\d\d:\d\d:\d\d[^ \t;]*\s|[a-z][a-z.-]*\d[a-z0-9.-]*\s\d+:\s))*"
    );
    let text = Prefix::default().off(text);
    Prefix::default().off(&text[stamps.find(text).map_or(0, |stamps| stamps.end())..])
}

fn stack<'a>(text: &'a str, prefix: &Prefix) -> Option<(&'a str, i64)> {
    let (frames, micros) =
        text.rsplit_once([' ', '\t']).filter(|_| text.len() < 16 * limits::ROW_LENGTH)?;
    let micros = micros.parse().ok()?;
    let frames = without_stamps(prefix.off(frames)).trim_end();
    let is_name = frames.contains(char::is_alphabetic) && !frames.ends_with(['=', ':', ';', ',']);
    is_name.then_some((frames, micros))
}

/// Such a line is no proof of a flame graph, so the reader hands over nothing without more.
pub fn start(line: Line) -> Option<Box<dyn Reader>> {
    let may_start = line.number <= LATEST_START || line.text.contains(MAIN_STAGE);
    let (frames, _) = may_start.then(|| stack(line.text, &Prefix::default()))??;
    let shown = before_main_stage(frames).and_then(|_| Some(line.text.split_once(MAIN_STAGE)?.0));
    let prefix = shown.map(Prefix::shown).unwrap_or_default();
    let (frames, _) = stack(line.text, &prefix)?;
    Some(Box::new(Folded {
        table: Table::new(FORMAT, line.number),
        tree: Tree::default(),
        places: HashMap::new(),
        is_rooted: is_in_main_stage(frames),
        has_own_prefix: shown.is_some(),
        prefix,
        lines: 0,
        unended_line: None,
        has_stacks: false,
        has_nesting: false,
        has_foreign_lines: line.number > 1,
    }))
}

/// Any other prefix shows itself before the main stage. Mere words are part of a name.
fn before_main_stage(frames: &str) -> Option<&str> {
    let prefix = frames.split(';').next()?.strip_suffix(MAIN_STAGE)?;
    prefix.contains(|c: char| !c.is_alphabetic() && c != ' ').then_some(prefix)
}

fn is_in_main_stage(frames: &str) -> bool {
    frames.split(';').next() == Some(MAIN_STAGE)
}

struct Folded {
    table: Table,
    tree: Tree,
    places: HashMap<(usize, String), usize>,
    prefix: Prefix,
    has_own_prefix: bool,
    lines: usize,
    unended_line: Option<u64>,
    /// Whether every stack starts with the main stage, as it does in newer versions.
    is_rooted: bool,
    has_stacks: bool,
    /// Whether a stack lies within an earlier line's. PETSc writes a line for each caller.
    has_nesting: bool,
    has_foreign_lines: bool,
}

impl Reader for Folded {
    fn feed(&mut self, line: Line, _: &mut Chooser) -> Result<Step> {
        // Lines of other tables end in numbers too.
        if super::start(line).is_some() || cactus::is_news(line) {
            return Ok(Step::Over);
        }
        let Some((frames, micros)) =
            stack(line.text, &self.prefix).filter(|(frames, _)| self.admits(frames))
        else {
            self.has_foreign_lines = true;
            let is_piece = self.has_stacks && line.text.contains(';') && !line.text.contains("; ");
            return Ok(if is_piece {
                self.table.cannot_read(line)
            } else {
                self.table.pass_over(line)
            });
        };
        let is_another = match self.is_rooted {
            true => frames == MAIN_STAGE && self.has_stacks,
            false => {
                is_in_main_stage(frames) || before_main_stage(frames).is_some() || self.is_chatter()
            }
        };
        if is_another {
            return Ok(Step::Over);
        }
        if let Err(limit) = self.add(frames, micros) {
            self.table.refuse(line.number, &format!("cannot be read: {limit}"));
            return Ok(Step::Last);
        }
        self.unended_line = (!line.is_whole).then_some(line.number);
        Ok(self.table.took_row())
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        let is_credible = match self.is_rooted {
            true => self.has_stacks || !self.has_own_prefix,
            false => (self.has_nesting || self.is_flat_graph()) && !self.is_chatter(),
        };
        if !is_credible {
            return Ok(());
        }
        self.table.is_whole = self.table.damaged.describe().is_none();
        self.table.is_doubtful = !self.is_rooted;
        let first = self.table.label.line;
        self.table.doubts.extend((first > 1 && !self.is_rooted).then(|| {
            format!("A flame graph has no heading. This one is taken to start at line {first}.")
        }));
        self.table.doubts.extend(
            self.unended_line
                .map(|last| format!("The file ends within line {last}, which may be cut short.")),
        );
        self.tree.fill(&mut self.table.summary);
        let note = "A flame graph has one self time for each region, which PETSc takes from the \
                    slowest rank there. Totals here are sums of those, so they \
                    can pass any one rank's time. Stages are not marked, and appear as events.";
        self.table.summary.notes.push(note.into());
        self.table.lacks("ranks, calls, flops", "a flame graph does not hold them");
        tables.add(self.table);
        Ok(())
    }

    fn patience(&self) -> u64 {
        if self.has_stacks { 100 } else { 0 }
    }
}

impl Folded {
    fn is_chatter(&self) -> bool {
        self.lines > MAX_DOUBTFUL_LINES && (!self.has_stacks || self.places.len() < self.lines / 2)
    }

    /// Without nesting, only a file of nothing else, with one of PETSc's own events, is believed.
    fn is_flat_graph(&self) -> bool {
        let own = pattern!("^(Vec|Mat|KSP|PC|SNES|TS|DM|SF)[A-Z][A-Za-z]+$");
        let has_own = self.places.keys().any(|(_, name)| own.is_match(name));
        has_own && !self.has_foreign_lines && self.lines > 1 && self.places.len() >= self.lines
    }

    fn admits(&self, frames: &str) -> bool {
        !self.is_rooted || is_in_main_stage(frames)
    }

    fn add(&mut self, frames: &str, micros: i64) -> Result<()> {
        self.has_stacks |= frames.contains(';');
        self.lines += 1;
        let mut place = ROOT;
        for frame in frames.split(';').skip(self.is_rooted.into()) {
            let key = (place, frame.trim().to_owned());
            let known = self.places.get(&key).copied();
            self.has_nesting |= self.tree.nodes[place].measures.self_seconds.mean.is_some();
            place = match known {
                Some(known) => known,
                None => self.tree.add(place, frame, Measures::default())?,
            };
            self.places.insert(key, place);
        }
        // A self time is a difference, which rounding can make negative.
        let own = &mut self.tree.nodes[place].measures.self_seconds;
        *own = lone(Some(own.mean.unwrap_or(0.0) + micros.max(0) as f64 / 1e6));
        Ok(())
    }
}
