//! The stacks of one flame graph: which of them belong to it, and their tree.
//!
//! A graph has no heading or end, and without `Main Stage` any line that ends in a number could be
//! one of its outermost events.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use indexmap::IndexMap;
use stagelog::summary::Measures;

use crate::import::limits;
use crate::import::table::{LineList, Table, lone};
use crate::import::tree::{ROOT, Tree};

pub const FORMAT: &str = "PETSc flame graph";

pub struct Stack {
    pub line: u64,
    pub micros: i64,
    /// The other lines between this one and the stack before.
    pub passed: LineList,
}

#[derive(Default)]
pub struct Graph {
    /// By their frames, in the file's order.
    stacks: IndexMap<String, Stack>,
    /// Whether every stack starts with the main stage, as it does in newer versions.
    pub is_rooted: bool,
    /// Whether any stack has more than one frame.
    pub has_callers: bool,
    pub is_among_other_output: bool,
    pub damaged: LineList,
    pub unended_line: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Belongs,
    /// It touches the graph's start or end, and reads like a sentence.
    Doubtful,
    /// Other output lies between it and the graph, or it lies among one event's stacks.
    Apart,
}

impl Graph {
    pub fn new(is_rooted: bool, is_among_other_output: bool) -> Self {
        Self { is_rooted, is_among_other_output, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.stacks.len()
    }

    pub fn add(&mut self, frames: &str, stack: Stack) {
        self.has_callers |= frames.contains(';');
        self.stacks.insert(frames.into(), stack);
    }

    /// PETSc writes each stack once, so `frames` that come again are of the next graph. That one
    /// began after the latest other output, if any lies between the two.
    pub fn split_if_repeated(&mut self, frames: &str, follows_output: bool) -> Option<Self> {
        let later = self.stacks.get_index_of(frames)? + 1;
        let after_output = self.stacks[later..].values().rposition(|it| !it.passed.is_empty());
        let start = after_output.filter(|_| !follows_output).map_or(self.len(), |at| later + at);
        let mut next = Self::new(self.is_rooted, self.is_among_other_output);
        self.stacks.drain(start..).for_each(|(frames, stack)| next.add(&frames, stack));
        Some(next)
    }

    /// Whether a stack lies within another line's. PETSc writes a line for most callers.
    pub fn has_nesting(&self) -> bool {
        let is_within = |frames: &String| {
            let mut callers = frames.match_indices(';').take(limits::DEPTH);
            callers.any(|(end, _)| self.stacks.contains_key(&frames[..end]))
        };
        self.stacks.keys().any(is_within)
    }

    /// Without nesting, only a file of nothing else, with one of PETSc's own events, is believed.
    pub fn is_flat_graph(&self) -> bool {
        let has_own = self.stacks.keys().flat_map(|frames| frames.split(';')).any(is_petscs_own);
        has_own && !self.is_among_other_output && self.len() > 1
    }

    fn standings(&self) -> Vec<Standing> {
        let callers: HashSet<_> =
            self.stacks.keys().filter_map(|frames| Some(frames.split_once(';')?.0)).collect();
        let is_sure = |(frames, _): &(&String, _)| {
            self.is_rooted
                || frames.contains(';')
                || callers.contains(frames.as_str())
                || is_petscs_own(frames)
        };
        let stacks = Vec::from_iter(&self.stacks);
        let unbroken = stacks.chunk_by(|_, (_, next)| next.passed.is_empty());
        let standings = unbroken.flat_map(|lines| {
            let sure = lines.iter().position(is_sure).zip(lines.iter().rposition(is_sure));
            // PETSc writes depth first, so nothing comes between a caller and its callees.
            let interrupts = move |at: usize| {
                let [before, after] = [at - 1, at + 1].map(|at| outermost(lines[at].0));
                before == after && !is_sure(&lines[at])
            };
            lines.iter().enumerate().map(move |(at, (frames, _))| match sure {
                None => Standing::Apart,
                Some((first, last)) if first < at && at < last && interrupts(at) => Standing::Apart,
                Some((first, last)) if (first..=last).contains(&at) => Standing::Belongs,
                Some(_) if frames.contains(' ') => Standing::Doubtful,
                Some(_) => Standing::Belongs,
            })
        });
        standings.collect()
    }

    pub fn into_table(self) -> Table {
        let standings = self.standings();
        let mut table = Table::new(FORMAT, 0);
        let (mut tree, mut places) = (Tree::default(), HashMap::new());
        let [mut passed, mut left_out, mut doubted]: [LineList; 3] = Default::default();
        let mut lines: Option<(u64, u64)> = None;
        for (count, ((frames, stack), standing)) in
            self.stacks.into_iter().zip(standings).enumerate()
        {
            if let Err(limit) = limits::room_for_row(count) {
                table.refuse(stack.line, &format!("cannot be read: {limit}"));
            }
            passed.append(stack.passed);
            match standing {
                Standing::Belongs => {}
                Standing::Doubtful if !self.is_among_other_output => doubted.push(stack.line),
                Standing::Doubtful | Standing::Apart => {
                    left_out.push(stack.line);
                    continue;
                }
            }
            let before = std::mem::take(&mut passed);
            table.interruptions.append(lines.map(|_| before).unwrap_or_default());
            lines = Some((lines.map_or(stack.line, |(first, _)| first), stack.line));
            let frames = frames.split(';').skip(self.is_rooted.into());
            if let Err(limit) = add_to(&mut tree, &mut places, frames, stack.micros) {
                table.refuse(stack.line, &format!("cannot be read: {limit}"));
                break;
            }
        }
        let (first, last) = lines.unwrap_or_default();
        let has_loose_ends = !self.is_rooted && (first > 1 || self.is_among_other_output);
        let like_output = "a name and a number with no caller, which may be other output";
        let doubts = [
            has_loose_ends.then(|| {
                format!(
                    "A flame graph has no heading. This one is taken to be lines {first} to {last}."
                )
            }),
            left_out.describe().map(|at| format!("Left out, as {like_output}: {at}.")),
            doubted.describe().map(|at| format!("Counted, though only {like_output}: {at}.")),
            self.unended_line.map(|at| format!("The file ends within line {at}.")),
        ];
        table.doubts.extend(doubts.into_iter().flatten());
        table.label.line = first;
        table.is_whole = self.damaged.is_empty() && self.unended_line.is_none();
        (table.damaged, table.is_doubtful) = (self.damaged, !self.is_rooted);
        tree.fill(&mut table.summary);
        let note = "A flame graph has one self time for each region, which PETSc takes from the \
                    slowest rank there. Totals here are sums of those, so they \
                    can pass any one rank's time. Stages are not marked, and appear as events.";
        table.summary.notes.push(note.into());
        table.lacks("ranks, calls, flops", "a flame graph does not hold them");
        table
    }
}

fn outermost(frames: &str) -> &str {
    frames.split_once(';').map_or(frames, |(outermost, _)| outermost)
}

fn is_petscs_own(name: &str) -> bool {
    pattern!("^(Vec|Mat|KSP|PC|SNES|TS|DM|SF)[A-Z][A-Za-z]+$").is_match(name.trim())
}

fn add_to<'a>(
    tree: &mut Tree,
    places: &mut HashMap<(usize, String), usize>,
    frames: impl Iterator<Item = &'a str>,
    micros: i64,
) -> Result<()> {
    let mut place = ROOT;
    for frame in frames {
        let key = (place, frame.trim().to_owned());
        place = match places.get(&key) {
            Some(&known) => known,
            None => tree.add(place, frame, Measures::default())?,
        };
        places.insert(key, place);
    }
    // A self time is a difference, which rounding can make negative.
    let own = &mut tree.nodes[place].measures.self_seconds;
    *own = lone(Some(own.mean.unwrap_or(0.0) + micros.max(0) as f64 / 1e6));
    Ok(())
}
