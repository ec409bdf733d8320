//! The region tree, and the hot path that fills it.
//!
//! Each thread owns a [`tree::Tree`] that only it writes and that snapshots read without stopping
//! it. A [`thread::Thread`] is the private state with which it does so.

pub(crate) mod attach;
pub(crate) mod barrier;
mod memo;
pub(crate) mod names;
pub(crate) mod regions;
pub(crate) mod sites;
mod slow;
pub(crate) mod thread;
pub(crate) mod tree;
