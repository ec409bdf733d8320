//! Cuts the main thread's time into laps, which are numbered alike on all ranks, and keeps a
//! sample of them. From that, a report can tell who made the others wait.

mod sample;
mod series;

pub(crate) use sample::Shelf;
pub use sample::{KEPT_LAPS, luck};
pub(crate) use series::Laps;
