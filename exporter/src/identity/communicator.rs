//! Identity from an MPI communicator.

use mpi::traits::{Communicator, Root};

use super::launch::{Launch, fresh_number};
use super::launchers::{Key, Launcher};
use crate::settings::{SettingError, Settings};

impl Launch {
    /// Makes the ranks of `communicator` a run of their own, whatever launched them.
    ///
    /// This is collective. It gives an error only after its last MPI call, so a bad setting on one
    /// rank leaves no other waiting here.
    pub fn from_communicator(
        settings: &Settings,
        communicator: &impl Communicator,
    ) -> Result<Self, SettingError> {
        let mut key = fresh_number();
        communicator.process_at_rank(0).broadcast_into(&mut key);
        let host = communicator.split_shared(communicator.rank());
        let launcher = Launcher {
            name: "communicator",
            local_rank: Some(host.rank().unsigned_abs()),
            local_ranks: Some(host.size().unsigned_abs()),
            key: Key { text: key.to_string(), repeats: false },
            prefix: "mpi",
            ..Launcher::default()
        };
        let (rank, ranks) = (communicator.rank(), communicator.size());
        Self::new(settings, Some(launcher), rank.unsigned_abs(), ranks.unsigned_abs())
    }
}
