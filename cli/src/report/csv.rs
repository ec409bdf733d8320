//! The JSON report's rows as one table, whose columns bear the JSON's names.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};
use stagelog::report::escaped;
use stagelog::summary::{Missing, Summary};

/// The columns that every summary's table starts with, whether any row fills them or not.
const FIRST: [&str; 10] = [
    "table",
    "stage",
    "name",
    "path",
    "kind",
    "thread",
    "rank",
    "percent",
    "calls.sum",
    "seconds.mean",
];

pub fn summary(summary: &Summary) -> anyhow::Result<String> {
    let mut sheet = Sheet { columns: FIRST.map(String::from).into(), rows: Vec::new() };
    let run = json!({
        "name": summary.run,
        "ranks": Some(summary.ranks).filter(|&ranks| ranks > 0),
        "finished": summary.finished,
        "seconds": summary.seconds,
        "efficiency": summary.efficiency,
        "joules": summary.energy.as_ref().map(|energy| energy.joules),
    });
    sheet.add("run", [run])?;
    sheet.add("stages", &summary.stages)?;
    sheet.add("regions", &summary.regions)?;
    sheet.add("events", &summary.events)?;
    sheet.add("delays", &summary.delays)?;
    sheet.add("findings", &summary.findings)?;
    sheet.add("by_rank", &summary.by_rank)?;
    sheet.add("values", &summary.values)?;
    sheet.add("missing", summary.missing.iter().map(missing))?;
    sheet.add("unavailable", &summary.unavailable)?;
    sheet.finish()
}

/// One file can claim millions of ranks, and a `Value` for each would take gigabytes.
fn missing(Missing { ranks, why }: &Missing) -> Value {
    let ranks: String = ranks.iter().map(|rank| format!(" {rank}")).collect();
    json!({"ranks": ranks.trim_start(), "why": why})
}

/// One region's figures, with a row for each rank.
pub fn ranks(rows: &[impl Serialize]) -> anyhow::Result<String> {
    let mut sheet =
        Sheet { columns: ["table", "rank", "host"].map(String::from).into(), rows: vec![] };
    sheet.add("by_rank", rows)?;
    sheet.finish()
}

struct Sheet {
    columns: IndexSet<String>,
    /// Cells by the place of their column.
    rows: Vec<IndexMap<usize, String>>,
}

impl Sheet {
    fn add(
        &mut self,
        table: &str,
        rows: impl IntoIterator<Item = impl Serialize>,
    ) -> anyhow::Result<()> {
        for row in rows {
            let mut cells = IndexMap::from([(0, table.to_owned())]);
            self.flatten("", &serde_json::to_value(row)?, &mut cells);
            self.rows.push(cells);
        }
        Ok(())
    }

    fn flatten(&mut self, column: &str, value: &Value, cells: &mut IndexMap<usize, String>) {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let cell = match value {
            Value::Null => return,
            Value::Array(items) if items.is_empty() => return,
            Value::Object(fields) => {
                let dot = if column.is_empty() { "" } else { "." };
                return fields.iter().for_each(|(name, field)| {
                    self.flatten(&format!("{column}{dot}{name}"), field, cells);
                });
            }
            Value::Array(items) => {
                let separator = if column == "path" { "/" } else { " " };
                inert(&items.iter().map(plain).collect::<Vec<_>>().join(separator))
            }
            Value::String(text) => inert(text),
            figure => figure.to_string(),
        };
        let place = self.columns.get_index_of(column);
        cells.insert(place.unwrap_or_else(|| self.columns.insert_full(column.into()).0), cell);
    }

    fn finish(self) -> anyhow::Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(self.columns.iter().map(|column| inert(column)))?;
        for row in &self.rows {
            let cell = |column| row.get(&column).map_or("", String::as_str);
            writer.write_record((0..self.columns.len()).map(cell))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}

/// Text that no spreadsheet runs as a formula, even one that splits cells at `;`.
fn inert(text: &str) -> String {
    let guarded = |piece: &str| {
        let first = piece.chars().find(|&letter| letter != '"' && !letter.is_whitespace());
        let is_formula = first.is_some_and(|first| "=+-@＝＋－＠".contains(first));
        format!("{}{piece}", if is_formula { "'" } else { "" })
    };
    escaped(text).split_inclusive(';').map(guarded).collect()
}
