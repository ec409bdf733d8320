//! `libstagelog.so`: the C and Fortran API, and hooks into MPI, file I/O and PETSc.
//!
//! It links to none of them. Each hook finds the function that it stands for at run time (`real`),
//! and records through the process's one recorder (`sink`). In a process that makes no MPI, PETSc
//! or stagelog call, such as a launcher or a shell, every hook only forwards (`life`).

#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

#[macro_use]
mod entry;

mod api;
mod exec;
mod exports;
mod io;
mod leaks;
mod life;
mod mpi;
mod objects;
mod petsc;
mod real;
mod signals;
mod sink;
mod start;
mod symbols;
mod ticket;
mod unloaded;

/// Runs stagelog's part of a call, which neither unwinds into the program nor changes its `errno`.
#[inline(always)]
fn keeping_errno<R: Default>(work: impl FnOnce() -> R) -> R {
    let errno = errno::errno();
    let result = stagelog::table::shielded(work);
    errno::set_errno(errno);
    result
}
