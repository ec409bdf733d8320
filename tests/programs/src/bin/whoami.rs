//! Prints the run, rank, size, host and local rank that stagelog finds, without MPI or a folder.

use stagelog::identity::{Identity, Launch};
use stagelog::settings::{SettingError, Settings};

fn main() -> Result<(), SettingError> {
    let Identity { run, rank, ranks, host, local_rank, .. } =
        Launch::detect(&Settings::from_env())?.identity;
    println!("{run} {rank}/{ranks} {host} {local_rank:?}");
    Ok(())
}
