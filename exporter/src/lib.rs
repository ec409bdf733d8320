//! PETSc-style stage and event logging for parallel programs.
//!
//! `tracing` spans become a tree of stages and events with exact calls and times. Each rank keeps
//! its totals in a run directory and can push metrics and traces; rank 0 prints a report at exit.
//!
//! ```no_run
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let _log = stagelog::init()?; // reports when dropped
//!     for step in 0..100 {
//!         let _flow = tracing::info_span!("flow", stagelog.stage = true, step).entered();
//!         solve();
//!     }
//!     Ok(())
//! }
//!
//! #[tracing::instrument]
//! fn solve() {
//!     stagelog::flops(2_000_000);
//!     let _sum = tracing::info_span!("allreduce", stagelog.wait = "all").entered();
//! }
//! ```
//!
//! | span field | meaning |
//! |---|---|
//! | `stagelog.stage = true` | A phase of the program. Every other span is an event. |
//! | `stagelog.name = "…"` | A name known only at run time. |
//! | `stagelog.flops`, `stagelog.bytes` | The call's work, counted by hand. |
//! | `stagelog.wait = "all"` | A wait that no rank leaves before all have arrived. |
//! | `stagelog.wait = "peer"` | Any other wait on ranks. |
//!
//! The modules serve the `stagelog` command and the preloaded library; programs need none of them.

pub mod barrier;
mod builder;
mod error;
pub mod export;
pub mod figures;
pub mod flat;
pub mod health;
pub mod identity;
pub mod metrics;
pub mod neighbours;
pub mod options;
pub mod report;
pub mod run;
mod session;
pub mod settings;
pub mod summary;
pub mod wrapper;

pub use builder::Builder;
pub use error::Error;
pub use session::{Log, table};
pub use stagelog_layer::{StageLayer, StageSubscriber, bytes, flops, snapshot, value};

/// Starts recording, as the program's `tracing` subscriber, with the environment's settings.
///
/// It also prints WARN and ERROR messages to standard error. A program with a subscriber of its own
/// calls [`layer`] instead. A second call joins the first, and its guard does nothing.
///
/// # Errors
///
/// If a setting is bad, or another global subscriber is installed.
pub fn init() -> Result<Log, Error> {
    Builder::new().init()
}

/// Starts recording, as a layer beside `fmt`, filters or any other.
///
/// ```no_run
/// use tracing_subscriber::prelude::*;
///
/// let (layer, _log) = stagelog::layer()?;
/// tracing_subscriber::registry().with(layer).init();
/// # Ok::<(), stagelog::Error>(())
/// ```
///
/// # Errors
///
/// If a setting is bad.
pub fn layer<S>() -> Result<(StageLayer<S>, Log), Error> {
    Builder::new().layer()
}
