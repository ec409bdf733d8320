//! The recorder behind stagelog.

pub mod counters;
pub mod meters;
pub mod snapshot;
