//! The recorder behind stagelog.

pub mod snapshot;
