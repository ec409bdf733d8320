//! One build of the library under conda-forge's MPIs and PETSc. `make test-matrix` runs this.

use stagelog_tests::foreign::{Program, Stack, mpi, petsc, source};
use stagelog_tests::{Mpi, repository};

macro_rules! on_each_mpi {
    ($($name:ident: $family:expr),+) => {$(
        mod $name {
            use super::*;

            fn stack() -> Stack {
                Stack::conda($family, stringify!($name))
            }

            #[test]
            fn calls_have_their_messages_and_bytes() {
                mpi::counts_traffic(&stack(), &stack().build("traffic.c"));
            }

            #[test]
            fn the_late_rank_is_named_across_hosts() {
                mpi::names_the_late_rank_across_hosts(&stack());
            }

            /// The other bindings' modules are for conda-forge's own compiler.
            #[test]
            fn fortran_is_seen() {
                mpi::sees_fortran(&stack(), "MPIF_H");
            }

            #[test]
            fn mpi4py_is_seen() {
                mpi::sees_python(&stack());
            }

            #[test]
            fn an_abort_leaves_the_run_up_to_date() {
                mpi::survives_abort(&stack());
            }
        }
    )+};
}

on_each_mpi!(mpich3: Mpi::Mpich, mpich5: Mpi::Mpich, openmpi5: Mpi::OpenMpi);

#[test]
fn the_standard_abi_is_served() {
    let stack = Stack::conda(Mpi::Mpich, "mpich5");
    let program = Program::build(stack.compiler("mpicc_abi").arg(source("traffic.c")));
    mpi::counts_traffic(&stack, &program);
}

#[test]
fn the_installed_command_agrees_with_both_petscs_own_logs() {
    let installed = repository().join(".tools/installed/bin/stagelog");
    for stack in [Stack::debian(Mpi::OpenMpi), Stack::conda(Mpi::Mpich, "petsc")] {
        petsc::agrees_on_tutorials(&stack, Some(&installed));
    }
}

#[test]
fn petscs_stages_are_ours() {
    petsc::splits_solves_by_stage(&Stack::conda(Mpi::Mpich, "petsc"));
}
