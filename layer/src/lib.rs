//! The recorder behind stagelog. Programs depend on the `stagelog` crate instead.
//!
//! Each module imports only those before it: `lockless` words make the nodes of `regions`. Waits
//! cut their time into `laps`, and now and then an entry reads [`counters`] and [`meters`]
//! (`measure`). Each thread has a `tree` of nodes, and some calls are kept for traces (`keep`).
//! `record` is the hot path that fills all of these, `front` turns spans into its entries and exits,
//! and `totals` sums the trees into a [`snapshot`]. A [`Recorder`] is the handle on the whole.

mod clock;
pub mod counters;
mod floats;
mod front;
mod keep;
mod laps;
pub mod limits;
mod lockless;
mod measure;
pub mod meters;
mod placement;
mod record;
mod recorder;
mod regions;
pub mod snapshot;
mod stderr;
mod totals;
mod tree;

pub use front::{StageLayer, StageSubscriber};
pub use keep::next_traced;
pub use laps::{KEPT_LAPS, luck};
pub use record::attach::{apart, is_apart, is_muted, mute_forked_child, mute_this_thread};
pub use record::barrier::Barrier;
pub use record::sites::Call;
pub use recorder::{Config, Recorder, bytes, flops, value};
pub use regions::Name;
pub use stderr::print_to_stderr;
