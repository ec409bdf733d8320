//! `ascii_csv`. Rows are ragged and commas in names are not quoted, unless a spreadsheet saved it.

use std::collections::HashSet;

use anyhow::Result;

use super::ranks::{Field, Figures, Ranks, SUMMARY};
use crate::import::choice::Chooser;
use crate::import::limits;
use crate::import::table::{Line, Reader, Step, Table, is_figure, number};
use crate::import::wrapping::Prefix;

/// An event that logs its error has eight counts of unknowns and eight errors after its figures.
const ERROR_COLUMNS: usize = 16;

pub fn start(line: Line) -> Option<Box<dyn Reader>> {
    let header =
        pattern!(r#"(?i-u)"?Stage\s+Name"?\s*([,;\t|])\s*"?Event\s+Name"?\s*[,;\t|]\s*"?Rank"#);
    let found = header.captures(line.text)?;
    let delimiter = found[1].as_bytes()[0];
    Some(Box::new(Csv {
        table: Table::new("PETSc CSV", line.number),
        prefix: Prefix::shown(&line.text[..found.get_match().start()]),
        parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
        has_decimal_commas: delimiter != b',',
        columns: Vec::new(),
        stages: HashSet::new(),
        ranks: Ranks::default(),
        is_cut: false,
    }))
}

struct Csv {
    table: Table,
    prefix: Prefix,
    parser: csv_core::Reader,
    has_decimal_commas: bool,
    /// From the rank on.
    columns: Vec<Option<Field>>,
    stages: HashSet<String>,
    ranks: Ranks,
    is_cut: bool,
}

impl Reader for Csv {
    fn feed(&mut self, line: Line, _: &mut Chooser) -> Result<Step> {
        if line.text.len() > limits::ROW_LENGTH {
            return Ok(self.table.pass_over(line));
        }
        let (text, ends) = self.split(self.prefix.off(line.text));
        let starts = [0].into_iter().chain(ends.iter().copied());
        let mut cells: Vec<&str> = starts.zip(&ends).filter_map(|(a, &b)| text.get(a..b)).collect();
        cells.truncate(
            cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |at| at + 1),
        );
        if self.columns.is_empty() {
            self.read_header(&cells);
            return Ok(Step::Taken);
        }
        match cells[..] {
            [] => Ok(Step::Taken),
            [first, ..] if first.trim().eq_ignore_ascii_case("Stage Name") => Ok(Step::Over),
            _ => self.read_row(&cells, line),
        }
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        self.ranks.fill(&mut self.table, self.is_cut)?;
        tables.add(self.table);
        Ok(())
    }
}

impl Csv {
    /// The cells' text without quotes, and where each ends.
    fn split(&mut self, text: &str) -> (String, Vec<usize>) {
        let (mut bytes, mut ends) = (vec![0; text.len() + 1], vec![0; text.len() + 2]);
        self.parser.reset();
        let (_, _, length, cells) = self.parser.read_record(text.as_bytes(), &mut bytes, &mut ends);
        let (.., last) = self.parser.read_record(&[], &mut bytes[length..], &mut ends[cells..]);
        bytes.truncate(length);
        ends.truncate(cells + last);
        (String::from_utf8(bytes).unwrap_or_default(), ends)
    }

    fn read_header(&mut self, cells: &[&str]) {
        let names = cells.iter().skip(3).map(|cell| cell.trim().to_ascii_lowercase());
        let field = |name: String| match &*name {
            "count" => Some(Field::Count),
            "time" => Some(Field::Time),
            "num messages" => Some(Field::Messages),
            "message length" => Some(Field::MessageLength),
            "num reductions" => Some(Field::Reductions),
            "flop" => Some(Field::Flops),
            _ => None,
        };
        let figures = names.take_while(|name| name != "dof0" && !is_figure(name)).map(field);
        self.columns = [None].into_iter().chain(figures).collect();
        self.ranks.stated = cells.last().and_then(|last| limits::ranks(last));
    }

    fn figure(&self, cell: &str) -> Option<Option<f64>> {
        if self.has_decimal_commas && cell.contains(',') {
            return number(&cell.replace(',', ".")).map(Some);
        }
        number(cell).map(Some).or_else(|| is_figure(cell).then_some(None))
    }

    fn read_row(&mut self, cells: &[&str], line: Line) -> Result<Step> {
        let numbers = cells.iter().skip(2).rev().map_while(|cell| self.figure(cell));
        let numbers: Vec<Option<f64>> = numbers.collect();
        let with_errors = self.columns.len() + ERROR_COLUMNS;
        let width = if numbers.len() >= with_errors { with_errors } else { self.columns.len() };
        let first = cells.len().saturating_sub(width);
        let rank = cells.get(first).and_then(|cell| cell.trim().parse().ok());
        let Some(rank) = rank.filter(|_| numbers.len() >= width) else {
            let is_piece = self.stages.contains(cells[0].trim()) || numbers.len() >= 3;
            self.is_cut = !line.is_whole && cells.len() < self.columns.len() + 2;
            let is_piece = is_piece || self.is_cut;
            return Ok(if is_piece {
                self.table.cannot_read(line)
            } else {
                self.table.pass_over(line)
            });
        };
        // The file ends within this row, perhaps within its last figure.
        if !line.is_whole && self.ranks.expects_more_after(rank) {
            self.is_cut = true;
            return Ok(self.table.cannot_read(line));
        }
        let mut figures = Figures::default();
        for (field, figure) in self.columns.iter().zip(numbers[..width].iter().rev()) {
            field.iter().for_each(|&field| figures[field as usize] = *figure);
        }
        match self.names(&cells[..first]) {
            Some((stage, event)) => self.ranks.add(&stage, &event, rank, figures)?,
            None => self.table.refuse(
                line.number,
                "can be read two ways: a comma may be in the stage's name or in the event's. Put \
                 that name in quotes",
            ),
        }
        Ok(self.table.took_row())
    }

    /// Tells the stage from the event. A stage's own row comes first, and so gives its name.
    fn names(&mut self, cells: &[&str]) -> Option<(String, String)> {
        let split = |at: usize| {
            let name = |cells: &[&str]| cells.join(",").trim().to_owned();
            (name(&cells[..at]), name(&cells[at..]))
        };
        if cells.len() == 2 || cells.last().is_some_and(|last| last.trim() == SUMMARY) {
            let (stage, event) = split(cells.len() - 1);
            self.stages.insert(stage.clone());
            return Some((stage, event));
        }
        let mut readings =
            (1..cells.len()).map(split).filter(|(stage, _)| self.stages.contains(stage));
        readings.next().filter(|_| readings.next().is_none())
    }
}
