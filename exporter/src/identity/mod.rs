//! Which rank of which run this process is.
//!
//! Ranks agree on their run without talking. `launchers` reads what the launcher told each of them,
//! [`Launch`] makes a name and a key of that, and `directory` gives each launch its own directory.

#[cfg(feature = "mpi")]
mod communicator;
mod directory;
mod hydra;
mod launch;
mod launchers;
#[cfg(test)]
mod tests;

use prost::Message;

pub use directory::run_name;
pub use launch::{Launch, MAX_RANKS};

/// One rank of one run. Run files store it as it is.
#[derive(Clone, PartialEq, Message)]
pub struct Identity {
    /// The run's name, the same on all its ranks. With a run directory, it is that one's name.
    #[prost(string, tag = "1")]
    pub run: String,
    /// A hash that the ranks of one launch share, and that tells launches of one name apart.
    #[prost(fixed64, tag = "2")]
    pub launch: u64,
    /// `OTEL_SERVICE_NAME`, else the program's file name.
    #[prost(string, tag = "3")]
    pub job: String,
    /// From 0.
    #[prost(uint32, tag = "4")]
    pub rank: u32,
    /// How many ranks the run has.
    #[prost(uint32, tag = "5")]
    pub ranks: u32,
    /// The host's name.
    #[prost(string, tag = "6")]
    pub host: String,
    /// The rank's number on its host, if the launcher says.
    #[prost(uint32, optional, tag = "7")]
    pub local_rank: Option<u32>,
    /// How many ranks share the host, if the launcher says.
    #[prost(uint32, optional, tag = "8")]
    pub local_ranks: Option<u32>,
    /// Where rank and size came from, such as `Open MPI`.
    #[prost(string, tag = "9")]
    pub launcher: String,
    /// The process's id.
    #[prost(uint32, tag = "10")]
    pub pid: u32,
}

/// The name of a rank's file in its run directory.
pub fn rank_file_name(rank: u32) -> String {
    format!("rank-{rank:05}.stagelog")
}
