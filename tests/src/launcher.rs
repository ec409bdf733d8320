//! The command lines of the two launchers.

use std::process::Command;

use crate::Host;
use crate::build::{clean_command, repository};
use crate::hosts::address;

/// An MPI family, with its launcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mpi {
    /// Open MPI and its `mpirun`.
    OpenMpi,
    /// MPICH and Hydra.
    Mpich,
}

impl Mpi {
    /// For tests that run under both.
    pub const ALL: [Self; 2] = [Self::OpenMpi, Self::Mpich];

    /// The suffix of its commands. The plain names follow Debian's alternatives.
    pub(crate) fn debian_name(self) -> &'static str {
        match self {
            Self::OpenMpi => "openmpi",
            Self::Mpich => "mpich",
        }
    }

    /// The launcher with its options. Ranks on other hosts get the `forwarded` variables.
    pub(crate) fn launcher(self, ranks: u32, hosts: &[Host], forwarded: &[&str]) -> Command {
        let mut command = clean_command(format!("mpiexec.{}", self.debian_name()));
        let ssh = repository().join("tests/ssh");
        let slot = |(index, host): (usize, &Host)| format!("{}:{}", address(index), host.ranks);
        let slots = hosts.iter().enumerate().map(slot).collect::<Vec<_>>().join(",");
        match self {
            Self::OpenMpi => {
                command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]);
                command.args(OPEN_MPI_PARAMETERS.iter().flat_map(|pair| ["--mca", pair.0, pair.1]));
                command.args(forwarded.iter().flat_map(|name| ["-x", name]));
                if !hosts.is_empty() {
                    command.args(["--host", &slots, "--mca", "plm_rsh_agent"]).arg(ssh);
                }
            }
            Self::Mpich => {
                // Over UCX's TCP, MPICH 4.0 often hangs in `MPI_Finalize`, in any program.
                command.args(["-localhost", "127.0.0.1"]).env("UCX_TLS", "self,sysv");
                if !hosts.is_empty() {
                    command.args(["-hosts", &slots, "-launcher", "ssh", "-launcher-exec"]).arg(ssh);
                }
            }
        }
        command.args(["-n", &ranks.to_string()]);
        command
    }
}

/// Stay on loopback, skip the search for fast networks, and share two cores politely.
const OPEN_MPI_PARAMETERS: [(&str, &str); 6] = [
    ("oob_tcp_if_include", "lo"),
    ("btl_tcp_if_include", "lo"),
    ("pml", "ob1"),
    ("btl", "self,vader,tcp"),
    ("plm_rsh_no_tree_spawn", "1"),
    ("mpi_yield_when_idle", "1"),
];
