//! The harness of the end-to-end tests, which are in `tests/tests`.
//!
//! A [`Job`] runs a program from `tests/programs` or `examples` under a real launcher:
//!
//! ```no_run
//! use stagelog_tests::{Job, Mpi};
//!
//! for mpi in Mpi::ALL {
//!     let report = Job::new(mpi, 4, "known").env("STAGELOG_RUN", "a").run().report();
//!     assert_eq!(report.event("flow", "solve")["calls"]["sum"], 60.0);
//! }
//! ```

pub mod alertmanager;
pub mod awkward;
mod build;
pub mod dashboards;
pub mod foreign;
mod hosts;
mod job;
mod launcher;
pub mod metered;
pub mod mock;
pub mod otlp;
pub mod prometheus;
mod report;
mod running;
mod service;
pub mod simulated;
pub mod stored;
pub mod tls;

pub use build::{optimised, repository, stagelog};
pub use hosts::Host;
pub use job::Job;
pub use launcher::Mpi;
pub use report::{Report, number};
pub use running::{Finished, Running, wait_for};
pub use service::{Closed, free_ports, get};
