//! Prints the program's warnings and errors, which would vanish with no other subscriber.

use std::fmt::{Debug, Write as _};

use tracing_core::Event;
use tracing_core::field::Field;

use crate::record::attach;

pub(super) fn print(event: &Event<'_>) {
    // The exporters' libraries warn too, and each failure has its one warning already.
    if attach::is_own_thread() {
        return;
    }
    let mut text = format!("{} {}:", event.metadata().level(), event.metadata().target());
    event.record(&mut |field: &Field, value: &dyn Debug| {
        // Only the program's own `Debug` can fail, and what it wrote is kept.
        let _ = match field.name() {
            "message" => write!(text, " {value:?}"),
            name => write!(text, " {name}={value:?}"),
        };
    });
    let mut line = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}");
    line.push('\n');
    crate::print_to_stderr(&line);
}
