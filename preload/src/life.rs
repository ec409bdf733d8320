//! The one process that `stagelog run` starts itself, and how any process ends.
//!
//! Every descendant loads this library, and stays out of the run until it calls MPI, PETSc or
//! stagelog. That first process differs. It may be a serial program, so it records in memory, and
//! becomes a run unless a rank or a launcher under it has taken the command's ticket.

use std::collections::BTreeSet;
use std::ffi::{CString, c_int};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use stagelog::identity::Launch;
use stagelog::options::{self, Options};
use stagelog::settings::Settings;
use stagelog::table::{self, shielded};
use stagelog::wrapper;

use crate::real::Real;
use crate::{mpi, sink, start, ticket};

/// Programs that start ranks, by their names up to any dot.
const LAUNCHERS: [&str; 16] = [
    "mpirun",
    "mpiexec",
    "orterun",
    "prterun",
    "prun",
    "prted",
    "srun",
    "salloc",
    "sbatch",
    "aprun",
    "jsrun",
    "flux",
    "ibrun",
    "oshrun",
    "orted",
    "hydra_pmi_proxy",
];
/// Programs that only run others. Some enter namespaces, which needs a process of one thread.
const WRAPPERS: [&str; 24] = [
    "sh",
    "bash",
    "dash",
    "zsh",
    "ksh",
    "ksh93",
    "mksh",
    "csh",
    "tcsh",
    "fish",
    "busybox",
    "env",
    "time",
    "timeout",
    "nice",
    "nohup",
    "numactl",
    "taskset",
    "make",
    "xargs",
    "unshare",
    "nsenter",
    "apptainer",
    "singularity",
];
/// Wrappers that run one command as their child, which then counts as the first process.
const PARENTS: [&str; 2] = ["time", "timeout"];

static FIRST: OnceLock<First> = OnceLock::new();

/// What the command's first process needs at its end, when the environment may be gone.
struct First {
    pid: u32,
    started: SystemTime,
    /// Where a run should appear, if this process is the one to say that none has.
    folder: Option<PathBuf>,
    /// What was in that folder at the start.
    earlier: BTreeSet<PathBuf>,
}

#[used]
#[unsafe(link_section = ".init_array")]
static AS_THE_LIBRARY_LOADS: extern "C" fn() = {
    extern "C" fn load() {
        crate::keeping_errno(on_load);
    }
    load
};

static EXIT: Real = Real::new(c"_exit");

unsafe extern "C" {
    fn at_quick_exit(handler: extern "C" fn()) -> c_int;
}

fn on_load() {
    crate::leaks::on_load();
    // Signal handlers and forked children call these, and must not be the ones to look them up.
    crate::io::find_functions();
    crate::unloaded::on_load();
    crate::signals::find_functions();
    EXIT.find_early();
    crate::exec::on_load();
    restore_carried_settings();
    // SAFETY: the function stays loaded and does not unwind. It runs after the program's own.
    unsafe { at_quick_exit(on_quick_exit) };

    if !ticket::find() {
        return;
    }
    let program = std::env::current_exe().unwrap_or_default();
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    let is_launcher = program.split('.').next().is_some_and(|name| LAUNCHERS.contains(&name));
    if is_launcher {
        ticket::take();
    }
    let (pid, parent) = (std::process::id(), std::os::unix::process::parent_id());
    let child_of = |parent| format!("child-of-{parent}");
    let first = std::env::var(wrapper::FIRST_PID).unwrap_or_default();
    if first == pid.to_string() || first == child_of(parent) {
        let is_parent = PARENTS.contains(&&*program);
        let first = if is_parent { child_of(pid) } else { pid.to_string() };
        // SAFETY: a preloaded library starts before the program has any thread.
        unsafe { std::env::set_var(wrapper::FIRST_PID, first) };
        lead(is_launcher, WRAPPERS.contains(&&*program), is_parent);
    }
}

/// Open MPI passes only variables with its own prefix to other hosts.
fn restore_carried_settings() {
    for (name, value) in std::env::vars_os() {
        let name = name.to_str().and_then(|name| name.strip_prefix(wrapper::CARRIED));
        if let Some(name) =
            name.filter(|&name| !name.is_empty() && std::env::var_os(name).is_none())
        {
            // SAFETY: a preloaded library starts before the program has any thread.
            unsafe { std::env::set_var(name, value) };
        }
    }
}

fn lead(is_launcher: bool, is_wrapper: bool, is_parent: bool) {
    let settings = Settings::from_env();
    let Ok(launch) = Launch::detect(&settings).or_else(|_| Launch::from_parts(&settings, 0, 1))
    else {
        return;
    };
    let explains = launch.identity.rank == 0 && settings.text(wrapper::EXPLAINED).is_none();
    let folder = options::folder(&settings).filter(|_| explains && !is_parent);
    let started = SystemTime::now();
    let earlier = folder.iter().flat_map(|folder| runs_in(folder)).collect();
    FIRST.get_or_init(|| First { pid: std::process::id(), started, folder, earlier });
    // SAFETY: the function stays loaded and does not unwind. It runs after the recorder's own.
    unsafe { libc::atexit(sign_off) };
    if let Ok(options) = Options::from_settings(&settings, &launch.identity)
        && !(is_launcher || is_wrapper)
        && sink::is_own()
    {
        table::listen(start::on_start);
        table::stand_by(options.interval, claim);
    }
}

/// A process with children may be a script that is about to launch ranks, so it waits to the end.
fn claim(ending: bool) -> bool {
    (ending || !(has_children() || mpi::is_starting())) && ticket::take()
}

fn has_children() -> bool {
    let any_state = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeros are a valid record. With these flags the call neither waits nor reaps.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), any_state) == 0 }
}

extern "C" fn sign_off() {
    let Some(first) = FIRST.get().filter(|first| first.pid == std::process::id()) else { return };
    ticket::take();
    shielded(|| {
        let is_empty = |folder: &&PathBuf| !runs_in(folder).any(|run| first.is_new(&run));
        // A rank that could not write there has said so.
        let folder = first.folder.as_ref().filter(|folder| !sink::is_rank() && is_writable(folder));
        if let Some(folder) = folder.filter(is_empty) {
            stagelog::health::warn(format_args!(
                "nothing was recorded in {}. Unless a rank has said why, no process of the command \
                 reached MPI, PETSc or stagelog in a shared library. A static MPI cannot be hooked, \
                 a script must not unset LD_PRELOAD, nor `srun --export` leave it out, and a serial \
                 program needs `stagelog run --` right before it, inside any script or launcher.",
                folder.display()
            ));
        }
    });
}

/// Judged by the innermost part of the path that exists.
fn is_writable(folder: &Path) -> bool {
    let existing = folder.ancestors().find(|part| part.exists()).unwrap_or(Path::new("."));
    let path = CString::new(existing.as_os_str().as_encoded_bytes()).unwrap_or_default();
    // SAFETY: the path is a C string.
    unsafe { libc::access(path.as_ptr(), libc::W_OK) == 0 }
}

fn runs_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|run| run.path())
}

impl First {
    /// By name first, since clocks of file servers differ from the host's.
    fn is_new(&self, run: &Path) -> bool {
        let written = || run.metadata()?.modified();
        !self.earlier.contains(run) || written().is_ok_and(|written| written >= self.started)
    }
}

extern "C" fn on_quick_exit() {
    end_run(true);
}

fn end_run(is_normal: bool) {
    let in_handler = sink::is_recording() && !(sink::get().records_here)();
    if sink::is_recording() {
        let sink = sink::get();
        if is_normal && !mpi::is_inside() { (sink.finish)() } else { (sink.abandon)() }
    }
    if !in_handler {
        sign_off();
    }
}

/// Runs no exit handler, so the run ends here. MPI libraries abort this way, and so do handlers.
#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    end_run(status == 0);
    // SAFETY: it is the C library's function of this type.
    unsafe { std::mem::transmute::<usize, extern "C" fn(c_int) -> !>(EXIT.require())(status) }
}

#[unsafe(export_name = "_Exit")]
extern "C" fn exit_at_once(status: c_int) -> ! {
    _exit(status)
}
