//! Damaged runs, for the fuzzer and for seeded tests.
//!
//! A [`Case`] holds a run's messages without checksums or compression. Damage is done to those, and
//! they are sealed afterwards, so that it reaches the decoders and the summary.

mod case;
mod mutate;
mod sample;
mod wire;

use std::path::Path;

use stagelog::report::{self, TextOptions};
use stagelog::run::Run;
use stagelog::snapshot::LapEnd;
use stagelog::summary::Summary;

pub use self::case::Case;
pub use self::sample::sample;

/// Reads every part of the run at `path`, and reports on it. Gives nothing if it does not open.
pub fn read_everything(path: &Path) -> Option<Summary> {
    let run = Run::open(path).ok()?;
    // Any of these may fail, and none may panic.
    for rank in run.ranks_with_files() {
        drop((run.abridged(rank), run.bytes(rank)));
        drop([LapEnd::Wait, LapEnd::Stage].map(|end| run.lap_sample(rank, end)));
        run.details(rank).iter().flat_map(|details| details.history()).for_each(drop);
        if let Ok(history) = run.history(rank) {
            (0..history.nanos().len()).for_each(|index| drop(history.snapshot(index)));
        }
    }
    drop(stagelog::export::push::openmetrics(&run, &mut std::io::sink()));

    let summary = Summary::of(&run);
    // JSON has two lines for each missing rank, which at the limit is half a gigabyte.
    assert!(summary.missing_ranks.len() > 1 << 16 || report::json(&summary).starts_with('{'));
    for all in [false, true] {
        let text = report::text(&summary, &TextOptions { all });
        assert!(!text.contains(|letter: char| letter.is_control() && letter != '\n'), "{text:?}");
    }
    Some(summary)
}
