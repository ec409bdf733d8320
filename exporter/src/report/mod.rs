//! A [`Summary`](crate::summary::Summary) as text for people and as JSON for scripts.

mod plain;
mod table;
mod text;

pub use plain::{WIDTH, escaped, fitted, inert_json, paragraph};
pub use table::Table;
pub use text::{Parts, TextOptions, overview, text};

/// A summary, which `docs/formats.md` describes, or other figures as JSON. It ends with a line break.
pub fn json(figures: &impl serde::Serialize) -> String {
    plain::inert_json(serde_json::to_string_pretty(figures).expect("all keys are text")) + "\n"
}
