//! PETSc-style stage and event logging for parallel programs.

pub mod export;
pub mod flat;
pub mod health;
pub mod identity;
pub mod neighbours;
pub mod run;
pub mod settings;
