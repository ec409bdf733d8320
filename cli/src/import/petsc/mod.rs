//! The forms of PETSc's `-log_view`.

mod csv;
pub mod folded;
mod graph;
mod python;
mod ranks;
mod row;
mod text;
mod xml;

use stagelog::summary::Summary;

use super::limits;
use super::table::{Line, MAIN, Reader};

const MAIN_STAGE: &str = "Main Stage";

/// The reader of a table that starts at this line. A flame graph has no sure start: see [`folded`].
pub fn start(line: Line) -> Option<Box<dyn Reader>> {
    let short = (line.text.len() <= limits::ROW_LENGTH).then_some(line);
    let by_rows =
        |line| csv::start(line).or_else(|| python::start(line)).or_else(|| text::start(line));
    xml::start(line).or_else(|| short.and_then(by_rows))
}

/// False for the forms in which a stage looks like an event.
pub fn marks_stages(summary: &Summary) -> bool {
    let mut tables = summary.source.iter().flat_map(|log| &log.tables);
    !tables.any(|table| [xml::FORMAT, graph::FORMAT].contains(&table.format))
}

/// True for a flame graph, whose times are sums over regions of the slowest rank in each.
pub fn sums_maxima(summary: &Summary) -> bool {
    summary.source.iter().flat_map(|log| &log.tables).any(|table| table.format == graph::FORMAT)
}

fn stage_name(name: &str) -> &str {
    if name.trim() == MAIN_STAGE { MAIN } else { name.trim() }
}

/// The program's name, from its path. PETSc has a phrase for not knowing it.
fn job(program: &str) -> String {
    let name = program.trim().rsplit('/').next().filter(|name| *name != "Unknown Name");
    name.unwrap_or_default().into()
}
