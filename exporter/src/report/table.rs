//! Lays out a table so that it fits the page and no two columns touch.

use unicode_width::UnicodeWidthStr;

use super::plain::{WIDTH, fitted};

const GAP: usize = 2;
/// Columns of figures that would leave names less than this move to a table of their own.
const MIN_NAME_WIDTH: usize = 24;
const MAX_CELL_WIDTH: usize = 40;
/// Deeper rows show their depth as a number.
const MAX_INDENTS: usize = 8;

/// A column of names, and columns of figures to its right.
pub struct Table {
    /// Each with its depth; the title comes first.
    names: Vec<(usize, String)>,
    /// Each with its heading first, and all cells of one width.
    columns: Vec<Vec<String>>,
}

impl Table {
    /// A table with a row for each name, which is indented by its depth.
    pub fn new(title: &str, names: impl IntoIterator<Item = (usize, String)>) -> Self {
        Self { names: [(0, title.into())].into_iter().chain(names).collect(), columns: Vec::new() }
    }

    /// Adds a column with a cell for each name, unless all of them are empty.
    pub fn column(&mut self, heading: &str, cells: impl IntoIterator<Item = Option<String>>) {
        let cells = [Some(heading.into())].into_iter().chain(cells);
        let fit = |cell: Option<String>| fitted(&cell.unwrap_or_default(), MAX_CELL_WIDTH);
        let cells: Vec<String> = cells.map(fit).collect();
        if cells[1..].iter().any(|cell| !cell.is_empty()) {
            let width = GAP + cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
            self.columns.push(cells.iter().map(|c| " ".repeat(width - c.width()) + c).collect());
        }
    }

    /// For other layouts: each row's depth, name and cells, the headings first; none without figures.
    pub fn rows(&self) -> impl Iterator<Item = (usize, &str, Vec<&str>)> {
        let names = self.names.iter().enumerate().filter(|_| !self.columns.is_empty());
        names.map(|(row, (depth, name))| {
            (*depth, name.as_str(), self.columns.iter().map(|column| column[row].trim()).collect())
        })
    }

    /// The table after a blank line; nothing if it has no figures.
    pub fn render(&self) -> String {
        let mut text = String::new();
        let mut rest = self.columns.as_slice();
        while !rest.is_empty() {
            let mut room = WIDTH;
            let fits = |column: &&Vec<String>| {
                let left = room.saturating_sub(column[0].width());
                (left >= MIN_NAME_WIDTH).then(|| room = left).is_some()
            };
            let (columns, later) = rest.split_at(rest.iter().take_while(fits).count());
            text += &self.render_part(columns, room);
            rest = later;
        }
        text
    }

    fn render_part(&self, columns: &[Vec<String>], room: usize) -> String {
        let label = |(depth, name): &(usize, String)| {
            let mut indent = "  ".repeat(*depth.min(&MAX_INDENTS));
            if *depth > MAX_INDENTS {
                indent += &format!("{depth}: ");
            }
            let name = fitted(name, room - indent.len());
            indent + &name
        };
        let labels: Vec<String> = self.names.iter().map(label).collect();
        let width = labels.iter().map(|label| label.width()).fold(MIN_NAME_WIDTH, usize::max);
        let mut text = String::from("\n");
        let is_blank = |row: usize| columns.iter().all(|column| column[row].trim().is_empty());
        let has_rows_inside =
            |row: usize| self.names.get(row + 1).is_some_and(|next| next.0 > self.names[row].0);
        let is_continued = columns.len() < self.columns.len();
        for (row, label) in labels.iter().enumerate() {
            if is_continued && is_blank(row) && !has_rows_inside(row) {
                continue;
            }
            let mut line = label.clone() + &" ".repeat(width - label.width());
            line.extend(columns.iter().map(|column| column[row].as_str()));
            text += line.trim_end();
            text.push('\n');
            if row == 0 {
                text += &("-".repeat(line.width()) + "\n");
            }
        }
        text
    }
}
