//! The run directory: one file a rank, written as the program goes and read for reports.
//!
//! `docs/run-format.md` describes the files.

mod deflated;
mod directory;
mod format;
mod frames;
mod history;
#[cfg(feature = "pack")]
mod pack;
mod reader;
mod traces;
mod validate;
mod writer;

pub use crate::identity::rank_file_name;
pub use directory::{OpenError, Run, wait_for_ranks};
pub use format::{FileError, Header, MAGIC};
#[cfg(feature = "pack")]
pub use pack::Packer;
pub use reader::{Details, History, Rank};
pub use writer::Writer;

fn rank_of_file_name(name: &str) -> Option<u32> {
    let rank = name.strip_prefix("rank-")?.strip_suffix(".stagelog")?.parse().ok()?;
    (rank_file_name(rank) == name).then_some(rank)
}
