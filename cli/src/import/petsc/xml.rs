//! `ascii_xml`: a tree whose times are percentages of `totaltime`.

use std::collections::HashMap;

use anyhow::Result;
use quick_xml::events::BytesStart;
use stagelog::summary::{Measures, Spread};

use super::job;
use super::row::{extremes, of_mean};
use crate::import::choice::Chooser;
use crate::import::limits;
use crate::import::table::{Line, Reader, Step, Table, is_figure, number};
use crate::import::tree::{ROOT, Tree};
use crate::import::xml::{Document, Visitor};

pub const FORMAT: &str = "PETSc nested XML";
/// An event's rates, each a mean over ranks: the element, our name and the unit.
const RATES: [(&str, &str, f64); 3] = [
    ("mflops", "mean_flops_per_second", 1e6),
    ("mbps", "mean_message_bytes_per_second", 1_048_576.0),
    ("nreductsps", "mean_reductions_per_second", 1.0),
];
const CALLS_PER_PARENT: &str = "calls_per_parent_call";
/// How often PETSc may have counted the main stage, which it does again for each view of the log.
const MAX_ROOT_CALLS: u32 = 16;

pub fn start(line: Line) -> Option<Box<dyn Reader>> {
    let start = pattern!("<petscroot>").find(line.text)?.start();
    let table = Table::new(FORMAT, line.number);
    Some(Box::new(Xml { table, document: Document::new(line, start) }))
}

struct Xml {
    table: Table,
    document: Document,
}

impl Reader for Xml {
    fn feed(&mut self, line: Line, _: &mut Chooser) -> Result<Step> {
        if line.number > self.table.label.line && line.text.contains("<petscroot>") {
            return Ok(Step::Over);
        }
        if !line.text.contains('<') {
            return Ok(self.table.pass_over(line));
        }
        let end = line.text.find("</petscroot>");
        self.document.push(Line { text: &line.text[..end.unwrap_or(line.text.len())], ..line })?;
        self.document.follow_depth(line, "<event>", "</event>")?;
        self.table.is_whole = end.is_some();
        self.table.took_row();
        Ok(if self.table.is_whole { Step::Last } else { Step::Taken })
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        let mut log = Log::default();
        self.document.walk(&mut log, &mut self.table)?;
        log.fill(&mut self.table);
        tables.add(self.table);
        Ok(())
    }
}

/// An event whose element is open.
#[derive(Default)]
struct Open {
    name: String,
    /// By the element around the figure, and the figure's own.
    figures: HashMap<(String, String), f64>,
    /// Its place in the tree, once its own figures are all read.
    place: Option<usize>,
}

#[derive(Default)]
struct Log {
    elements: Vec<String>,
    events: Vec<Open>,
    run: Open,
    words: HashMap<String, String>,
    tree: Tree,
    /// For each region, its calls for each call of its parent, if the ranks agree on that.
    even_calls: HashMap<usize, f64>,
}

impl Open {
    fn figure(&self, around: &str, name: &str) -> Option<f64> {
        self.figures.get(&(around.into(), name.into())).copied()
    }

    fn mean(&self, around: &str) -> Option<f64> {
        self.figure(around, "value").or(self.figure(around, "avgvalue"))
    }
}

impl Log {
    fn ranks(&self) -> u32 {
        self.words.get("nprocesses").and_then(|ranks| limits::ranks(ranks)).unwrap_or(0)
    }

    /// The second list, of self times, repeats what the tree has.
    fn is_in_tree(&self) -> bool {
        self.elements.iter().take(4).any(|element| element == "timertree")
    }

    fn seconds(&self, event: &Open) -> Spread {
        let total = self.run.figure("timertree", "totaltime");
        let seconds = |percent: Option<f64>| Some(percent? * total? / 100.0);
        // PETSc leaves out the extremes when they are within 2% of each other.
        let even = of_mean(seconds(event.mean("time")), self.ranks());
        Spread {
            min: seconds(event.figure("time", "minvalue")).or(even.min),
            max: seconds(event.figure("time", "maxvalue")).or(even.max),
            max_rank: event.figure("time", "maxloc").map(|rank| rank as u32),
            ..even
        }
    }

    /// Puts the innermost open event into the tree, if it is not there yet.
    fn settle(&mut self, is_leaf: bool) -> Result<()> {
        let Some((event, outer)) = self.events.split_last().filter(|(e, _)| e.place.is_none())
        else {
            return Ok(());
        };
        let parent = outer.last().and_then(|parent| parent.place).unwrap_or(ROOT);
        let seconds = self.seconds(event);
        if is_leaf && event.name == "self" {
            self.tree.nodes[parent].measures.self_seconds = seconds;
            return Ok(());
        }
        // PETSc leaves out one call for each of the parent's.
        let is_uneven = event.figure("ncalls", "avgvalue").is_some();
        let calls = event.mean("ncalls").unwrap_or(1.0);
        let mut measures = Measures { seconds, ..Measures::default() };
        measures.columns.insert(CALLS_PER_PARENT, Some(calls));
        let rate = |(element, name, unit)| Some((name, Some(event.mean(element)? * unit)));
        measures.columns.extend(RATES.into_iter().filter_map::<(_, Option<f64>), _>(rate));
        let place = self.tree.add(parent, &event.name, measures)?;
        self.even_calls.extend((!is_uneven).then_some((place, calls)));
        self.events.last_mut().into_iter().for_each(|event| event.place = Some(place));
        Ok(())
    }

    /// Multiplies out the calls. The main stage's is the least that makes those below it whole.
    fn count_calls(&mut self) {
        let is_top = |place: usize| self.tree.nodes[place].parent == ROOT;
        let top: Vec<f64> = self.even_calls.iter().filter(|c| is_top(*c.0)).map(|c| *c.1).collect();
        let makes_whole = |root: &f64| {
            top.iter().all(|c| (c * root - (c * root).round()).abs() < 1e-3 * c * root)
        };
        let root = (1..=MAX_ROOT_CALLS).map(f64::from).find(makes_whole).unwrap_or(1.0);
        let ranks = self.ranks();
        for place in 1..self.tree.nodes.len() {
            let parent = self.tree.nodes[place].parent;
            let outer = if parent == ROOT {
                Some(root)
            } else {
                self.tree.nodes[parent].measures.calls.mean
            };
            let calls =
                outer.zip(self.even_calls.get(&place)).map(|(outer, each)| (outer * each).round());
            self.tree.nodes[place].measures.calls = of_mean(calls, ranks);
        }
    }

    fn fill(mut self, table: &mut Table) {
        let ranks = self.ranks();
        let wall = |name| self.run.figure("time", name);
        let Spread { min, max, .. } = extremes(wall("max"), wall("ratio"), ranks);
        let max_rank = wall("maxrank").map(|rank| rank as u32);
        let seconds = Spread { min, max, max_rank, ..of_mean(wall("average"), ranks) };
        self.tree.nodes[ROOT].measures.seconds = seconds;
        self.count_calls();
        table.summary.seconds = seconds;
        table.summary.ranks = ranks;
        table.summary.job = self.words.get("executable").map(|path| job(path)).unwrap_or_default();
        table.version = self.words.remove("petscrelease");
        table.date = self.words.remove("date");
        self.tree.fill(&mut table.summary);
        let note = "The XML does not mark stages, so they appear as events. `other` stands for \
                    events under PETSc's threshold. Where ranks are within 2% of each other, and \
                    for an event with several callers, only the mean is known.";
        table.summary.notes.push(note.into());
    }
}

impl Visitor for Log {
    fn is_verbatim(&self, element: &str) -> bool {
        [
            "name",
            "executable",
            "nprocesses",
            "date",
            "petscrelease",
            "architecture",
            "user",
            "hostname",
        ]
        .contains(&element)
    }

    fn open(&mut self, element: &BytesStart) -> Result<()> {
        let name = element.name().0;
        // An event takes two elements, and a few more stand around the tree.
        limits::check_depth(self.elements.len().saturating_sub(8) / 2)?;
        if name == "event" && self.is_in_tree() {
            self.settle(false)?;
            self.events.push(Open::default());
        }
        self.elements.push(name.into());
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<bool> {
        let [.., around, name] = self.elements.as_slice() else { return Ok(true) };
        let event = self.events.last_mut();
        if around == "runspecification" {
            self.words.insert(name.clone(), text.trim().into());
        } else if name == "name" {
            event.into_iter().for_each(|event| event.name = text.trim().into());
        } else if self.elements.iter().take(4).all(|element| element != "selftimertable") {
            let figures = &mut event.unwrap_or(&mut self.run).figures;
            figures.extend(number(text).map(|figure| ((around.clone(), name.clone()), figure)));
            return Ok(is_figure(text));
        }
        Ok(true)
    }

    fn close(&mut self, element: &str) -> Result<()> {
        if element == "event" && self.is_in_tree() {
            self.settle(true)?;
            self.events.pop();
        }
        self.elements.pop();
        Ok(())
    }
}
