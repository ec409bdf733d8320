//! The text report: the state of the run, then time, counters and energy, then what is missing.

mod analysis;
mod counters;
mod energy;
mod heading;
mod log;
mod parts;
mod progress;
mod remarks;
mod sites;
mod stages;
mod tree;

pub use heading::overview;
pub use parts::Parts;

use super::plain::paragraph;
use super::table::Table;
use crate::figures;
use crate::summary::{Measures, Summary, Thread};

/// Rows fold if no rank spent this share of the time in them.
const SMALL_SHARE: f64 = 0.01;

/// How much the text report shows.
#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    /// Shows every row, however small, and a table of the ranks.
    pub all: bool,
}

/// The report for people: plain text, at most 100 columns wide, ending with a line break.
pub fn text(summary: &Summary, options: &TextOptions) -> String {
    let page = Page { summary, all: options.all };
    let mut text = heading::heading(&page) + &analysis::findings(&page);
    if summary.regions.iter().all(|region| region.path.is_empty()) {
        text += &heading::no_spans(&page);
    } else {
        text.extend(stages::table(&page).as_ref().map(Table::render));
        text += &tree::table(&page, Thread::Main);
        text += &tree::table(&page, Thread::Workers);
        text += &legend(&page);
        let tables = analysis::delays(&page).into_iter();
        text.extend(
            tables.chain([analysis::calls(&page), analysis::threads(&page)]).map(|t| t.render()),
        );
    }
    let (sites, more_sites) = sites::table(&page);
    text += &(sites.render() + &more_sites);
    text += &remarks::values(&page);
    text += &counters::tables(&page);
    text.extend(energy::tables(&page).iter().map(Table::render));
    text += &remarks::ranks(&page);
    text + &remarks::notes(&page)
}

fn legend(page: &Page) -> String {
    let lines = if page.has_several_ranks() {
        [
            "Percentages, calls and times are means over ranks; self leaves out the regions inside.",
            "max is the slowest rank alone: where ranks are uneven it is more than the % suggests.",
        ]
    } else {
        [
            "Percentages are of wall time. A stage's row leaves out the stages inside it.",
            "In the tree, total takes in the regions inside and self leaves them out.",
        ]
    };
    lines.iter().fold("\n".into(), |text, line| text + &paragraph("", line))
}

/// What every part of the report draws on.
struct Page<'a> {
    summary: &'a Summary,
    all: bool,
}

/// A row of a table: its depth, its name, and its figures unless it stands for several rows.
type Line<'a> = (usize, String, Option<&'a Measures>);

fn table_of(title: &str, lines: &[Line]) -> Table {
    Table::new(title, lines.iter().map(|(depth, name, _)| (*depth, name.clone())))
}

fn cells<'a>(
    lines: &'a [Line],
    cell: impl Fn(&Measures) -> Option<String> + 'a,
) -> impl Iterator<Item = Option<String>> {
    lines.iter().map(move |line| cell(line.2?))
}

/// Marks a cell that rests on an estimate of the counter or field `source`.
fn marked(measures: &Measures, source: &str, cell: Option<String>) -> Option<String> {
    cell.map(|cell| if measures.is_estimate(source) { format!("~{cell}") } else { cell })
}

fn giga(rate: Option<f64>) -> Option<String> {
    rate.map(|rate| figures::number(rate / 1e9))
}

impl Page<'_> {
    fn has_several_ranks(&self) -> bool {
        self.summary.has_several_ranks()
    }

    /// How many of `rows` rows to show, where a short report has room for `room`.
    fn shown(&self, rows: usize, room: usize) -> usize {
        if self.all || rows <= room + 1 { rows } else { room }
    }

    /// The sentences that there is room for, and how many are left out.
    fn sentences(&self, lead: &str, sentences: &[String], room: usize) -> String {
        let (shown, rest) = sentences.split_at(self.shown(sentences.len(), room));
        let more = (!rest.is_empty()).then(|| format!("({} more; see --all)", rest.len()));
        shown.iter().chain(&more).map(|sentence| paragraph(lead, sentence)).collect()
    }

    /// Adds the columns that tell the slowest rank, if there is more than one.
    fn add_slowest(&self, table: &mut Table, lines: &[Line]) {
        if self.has_several_ranks() {
            let spent = |m: &Measures| Some(m.seconds).filter(|s| s.max > Some(0.0));
            table.column("max", cells(lines, |m| spent(m)?.max.map(figures::time)));
            table.column("on rank", cells(lines, |m| Some(spent(m)?.max_rank?.to_string())));
        }
    }
}
