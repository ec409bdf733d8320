//! The recorder through both `tracing` fronts, on programs with known answers.

mod laps;
mod limits;
mod random;
mod readings;
mod sites;
mod support;
mod threads;
mod traces;
mod tree;
