//! A [`Summary`] as text for people and as JSON for scripts.

mod figures;
mod plain;
mod table;
mod text;

pub use plain::paragraph;
pub use text::{TextOptions, text};

use crate::summary::Summary;

/// The JSON report, which `docs/report.md` describes. It ends with a line break.
pub fn json(summary: &Summary) -> String {
    serde_json::to_string_pretty(summary).expect("a summary's keys are all text") + "\n"
}
