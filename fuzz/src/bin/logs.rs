//! Reads any bytes as a log, and prints what was read. `fuzz/run` seeds it with one format at a time.

#![no_main]

use stagelog::report::{self, TextOptions};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Printing is far slower than reading, so only some inputs pay for it.
    let Ok(summary) = stagelog_cli::import::stream(bytes, "fuzzed", None) else { return };
    if bytes.len().is_multiple_of(16) {
        assert!(report::json(&summary).starts_with('{'));
        assert!(report::text(&summary, &TextOptions::default()).ends_with('\n'));
    }
});
