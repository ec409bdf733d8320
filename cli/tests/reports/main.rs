//! The commands that read runs, as a user runs them, on stored runs with known figures.

mod diff;
mod formats;
mod live;
mod logs;
mod names;
mod packs;
mod paths;
mod released;
#[expect(dead_code, reason = "the library's tests use the rest")]
#[path = "../../../exporter/tests/reports/runs.rs"]
mod runs;
mod support;
mod views;
