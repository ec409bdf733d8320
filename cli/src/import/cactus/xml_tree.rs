//! Carpet's `timertree.N.xml`, which is of one rank.

use anyhow::Result;
use quick_xml::XmlVersion;
use quick_xml::events::BytesStart;
use stagelog::summary::Measures;

use super::timers::{self, CPU_TIME};
use crate::import::choice::Chooser;
use crate::import::table::{Line, Reader, Step, Table, is_figure, lone, number};
use crate::import::tree::{ROOT, Tree};
use crate::import::xml::{Document, Visitor};

pub fn start(line: Line) -> Option<Box<dyn Reader>> {
    let start = pattern!(r"<timer\s+name\s*=").find(line.text)?.start();
    let table = Table::new("Carpet XML timer tree", line.number);
    Some(Box::new(XmlTree { table, document: Document::new(line, start) }))
}

struct XmlTree {
    table: Table,
    document: Document,
}

impl Reader for XmlTree {
    fn feed(&mut self, line: Line, _: &mut Chooser) -> Result<Step> {
        self.document.push(line)?;
        self.table.is_whole = self.document.follow_depth(line, "<timer ", "</timer>")? == 0;
        Ok(if self.table.is_whole { Step::Last } else { Step::Taken })
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        let mut timers = Timers::default();
        self.document.walk(&mut timers, &mut self.table)?;
        timers::fill_from(timers.tree, &mut self.table.summary);
        self.table.lacks("calls", "a timer tree does not hold them");
        tables.add(self.table);
        Ok(())
    }
}

#[derive(Default)]
struct Timers {
    tree: Tree,
    /// The innermost open timer.
    place: usize,
    /// The clock of the open `value`.
    clock: Option<String>,
}

fn attribute(element: &BytesStart, name: &str) -> String {
    let Ok(Some(found)) = element.try_get_attribute(name) else { return String::new() };
    found.normalized_value(XmlVersion::Implicit1_0).unwrap_or(found.value.clone()).into_owned()
}

impl Visitor for Timers {
    fn open(&mut self, element: &BytesStart) -> Result<()> {
        if element.name().0 == "timer" {
            self.place =
                self.tree.add(self.place, &attribute(element, "name"), Measures::default())?;
        } else {
            self.clock = Some(attribute(element, "clock"));
        }
        Ok(())
    }

    /// A timer's own text is its first clock's reading, which need not be the wall clock.
    fn text(&mut self, text: &str) -> Result<bool> {
        let measures = &mut self.tree.nodes[self.place].measures;
        match self.clock.as_deref() {
            _ if self.place == ROOT || !is_figure(text) => return Ok(self.place == ROOT),
            None | Some("gettimeofday") => measures.seconds = lone(number(text)),
            Some("getrusage") => _ = measures.counters.insert(CPU_TIME.into(), lone(number(text))),
            Some(_) => {}
        }
        Ok(true)
    }

    fn close(&mut self, element: &str) -> Result<()> {
        if element == "timer" {
            self.place = self.tree.nodes[self.place].parent;
        }
        self.clock = None;
        Ok(())
    }
}
