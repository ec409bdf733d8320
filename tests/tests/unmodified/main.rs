//! `stagelog run` and the C API, on Debian's MPIs, PETSc and applications.

mod api;
mod applications;
mod command;
mod endings;
mod harmless;
mod hooks;

use stagelog_tests::Mpi;
use stagelog_tests::foreign::Stack;

fn stacks() -> [Stack; 2] {
    Mpi::ALL.map(Stack::debian)
}

fn warnings(stderr: &str) -> Vec<&str> {
    stderr.lines().filter_map(|line| line.strip_prefix("stagelog: warning: ")).collect()
}
