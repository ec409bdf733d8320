//! Run files, the summary and its reports, on snapshots with known answers.

mod counters;
mod delays;
mod energy;
mod files;
mod findings;
mod flat;
mod runs;
mod summary;
mod text;
mod thinning;
