//! PETSc-style stage and event logging for parallel programs.

pub mod export;
pub mod flat;
pub mod health;
pub mod identity;
pub mod neighbours;
pub mod report;
pub mod run;
pub mod settings;
pub mod summary;
