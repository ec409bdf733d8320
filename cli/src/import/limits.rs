//! Bounds on what is read, so that time and memory stay in proportion.

use anyhow::{Result, ensure};

/// The bytes of one line. `AllTimers.csv` has the longest, of about 250 bytes a timer.
pub const LINE: usize = 8 << 20;
/// A longer line is no row or heading of a table, other than in `AllTimers` and XML.
pub const ROW_LENGTH: usize = 4096;
/// The bytes of one XML document.
pub const DOCUMENT: usize = 64 << 20;
/// The distinct stages, events or timers of one table.
pub const ROWS: usize = 100_000;
/// The levels of a tree.
pub const DEPTH: usize = 128;
/// The ranks of a run.
pub const RANKS: u32 = 1 << 24;
/// Timers times ranks, in a run that has a file for each rank.
pub const CELLS: usize = 1 << 26;

/// Refuses to add to `count` rows if that is all that a table may have.
pub fn room_for_row(count: usize) -> Result<()> {
    ensure!(count < ROWS, "the table has over {ROWS} rows, which is the limit");
    Ok(())
}

/// Refuses a region that lies so many levels deep, if that is too deep.
pub fn check_depth(depth: usize) -> Result<()> {
    ensure!(depth <= DEPTH, "the nesting is over {DEPTH} levels deep, which is the limit");
    Ok(())
}

/// Refuses a name that would cost too much wherever it is repeated.
pub fn check_name(name: &str) -> Result<()> {
    ensure!(name.len() <= ROW_LENGTH, "a name is over {ROW_LENGTH} bytes long, which is the limit");
    Ok(())
}

/// A count of ranks, if it is one.
pub fn ranks(text: &str) -> Option<u32> {
    text.trim().parse().ok().filter(|ranks| (1..=RANKS).contains(ranks))
}
