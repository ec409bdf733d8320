//! The hot path, which fills the trees.
//!
//! Each thread owns a [`crate::tree::Tree`] that only it writes and that snapshots read without
//! stopping it. A [`thread::Thread`] is the private state with which it does so.

pub(crate) mod attach;
pub(crate) mod barrier;
pub(crate) mod keeper;
mod memo;
mod numbers;
mod shared;
pub(crate) mod sites;
pub(crate) mod slot;
mod slow;
pub(crate) mod thread;

pub(crate) use shared::Shared;
