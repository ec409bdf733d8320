//! The parts of the `stagelog` command that its tests and fuzzers call directly.

pub mod import;
