//! The recorder behind stagelog. Programs depend on the `stagelog` crate instead.
//!
//! Fronts (`front`) turn spans into entries and exits, which each thread adds to a tree of its own
//! (`record`). Now and then an entry also reads [`counters`] and [`meters`] (`measure`) or is kept
//! for a trace (`keep`), and waits cut time into `laps`.
//! [`Recorder::snapshot`] sums the trees (`totals`) into a [`snapshot`].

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
pub mod snapshot;
mod stderr;
mod totals;

pub use front::{StageLayer, StageSubscriber};
pub use keep::next_traced;
pub use laps::{KEPT_LAPS, luck};
pub use record::attach::{apart, is_apart, is_muted, mute_forked_child, mute_this_thread};
pub use record::barrier::Barrier;
pub use record::names::Name;
pub use record::sites::Call;
pub use recorder::{Config, Recorder, bytes, flops, value};
pub use stderr::print_to_stderr;
