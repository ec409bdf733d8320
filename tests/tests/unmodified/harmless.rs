//! Programs start and end as they do without stagelog, and still get their runs.

use std::fs;
use std::process::Command;

use stagelog_tests::foreign::{Program, Stack, source};
use stagelog_tests::{Host, Job, Mpi};

use crate::{stacks, warnings};

fn leaving() -> Program {
    Program::build(Command::new("cc").arg("-pthread").arg(source("leaving.c")))
}

fn two_hosts() -> [Host; 2] {
    [Host::new("near", 1), Host::new("far", 1)]
}

fn assert_recorded(job: &Job, ranks: u32) {
    let finished = job.run();
    assert_eq!(warnings(&finished.stderr), [""; 0]);
    assert_eq!(finished.report().region(&["MPI_Allreduce"])["calls"]["sum"], 40 * ranks);
    fs::remove_dir_all(&finished.runs()[0]).unwrap();
}

#[test]
fn ranks_are_found_where_open_mpi_looks() {
    let stack = Stack::debian(Mpi::OpenMpi);
    let program = stack.build("late.c");
    // The last word, the program's whole path, gives way to the name.
    let rename = ["perl", "-e", "$ARGV[-1] = $ENV{NAME}; exec @ARGV", "--"];
    for (name, file) in [("here", "here"), ("./Re=100/a", "Re=100/a"), ("b", "Re=100/b")] {
        let jobs = [
            stack.job_on(two_hosts(), &program.path()).profiled(),
            stack.job(2, &program.path()).profiled_inside(),
        ];
        for job in jobs {
            let folder = job.folder().join("Re=100");
            fs::create_dir(&folder).unwrap();
            fs::copy(program.path(), job.folder().join(file)).unwrap();
            let job = job.launcher_option("--path").launcher_option(folder.to_str().unwrap());
            assert_recorded(&job.env("NAME", name).under(rename), 2);
        }
    }
}

#[test]
fn the_loaders_error_outlasts_the_first_call_of_a_hook() {
    for stack in stacks() {
        let build = |options: &[&str]| {
            Program::build(stack.compiler("mpicc").arg(source("loader_errors.c")).args(options))
        };
        let library = build(&["-shared", "-fPIC", "-DLIBRARY"]);
        let program = build(&["-Wl,--no-as-needed", &library.path()]);
        let job = || stack.job(1, &program.path());
        let (plain, profiled) = (job().run(), job().profiled().run());
        assert_eq!(plain.stdout.matches("./absent.so: cannot open").count(), 4);
        assert_eq!(profiled.stdout, plain.stdout);
        assert_eq!(profiled.report().region(&["MPI_Allreduce"])["calls"]["sum"], 1);
    }
}

#[test]
fn a_library_whose_functions_the_hooks_have_found_may_be_closed_and_opened_again() {
    let mock = source("unknown_mpi.c");
    let shared = |options: &[&str]| {
        Program::build(Command::new("cc").args(["-shared", "-fPIC"]).arg(&mock).args(options))
    };
    // The older kind of hash table, which some linkers still make.
    let mpi = shared(&["-Wl,--hash-style=sysv"]);
    let plug_in = shared(&["-DPROGRAM", "-Dmain=plug_in", &mpi.path()]);
    let host = Program::build(Command::new("cc").arg("-DHOST").arg(&mock).arg("-ldl"));
    let job = Job::serial(&host.path()).args([plug_in.path()]).profiled();
    assert_eq!(job.run().stdout, "0\n0\n");
}

#[test]
fn pthread_exit_and_quick_exit_finish_the_run() {
    let program = leaving();
    for (ending, stdout) in [("thread", "worker\ngoodbye\n"), ("quick", "")] {
        let job = Job::serial(&program.path()).args([ending]).profiled().run();
        assert_eq!(job.stdout, stdout);
        assert_eq!(job.report()["finished"], true);
        assert_eq!(job.report()["job"], "program");
    }
}

#[test]
fn a_report_or_warning_that_nobody_reads_raises_no_signal() {
    let program = leaving();
    let unread = "pipe R, W; close R; open STDERR, '>&W'; $SIG{PIPE} = 'DEFAULT'; exec @ARGV";
    let job = || Job::serial(&program.path());
    let reporting = job().profiled().under(["perl", "-e", unread, "--"]).run();
    assert_eq!(reporting.report()["finished"], true);
    let warning = job().in_script("\"$@\"; true").profiled().under(["perl", "-e", unread, "--"]);
    assert_eq!(warning.start().wait().status.code(), Some(0));
}

#[test]
fn ignored_and_blocked_signals_pass_through() {
    let program = leaving();
    let job = || Job::serial(&program.path()).args(["signals"]).profiled();
    assert_eq!(job().run().stdout, "0 0\n");
    let changed = ["env", "--ignore-signal=PIPE", "--block-signal=USR1"];
    assert_eq!(job().under(changed).run().stdout, "1 1\n");
}

#[test]
fn address_sanitizer_builds_run() {
    let stack = Stack::debian(Mpi::OpenMpi);
    let sanitized = |mut compiler: Command, name| {
        Program::build(compiler.arg("-fsanitize=address").arg(source(name)))
    };
    let serial = sanitized(Command::new("cc"), "leaving.c");
    assert_eq!(Job::serial(&serial.path()).profiled().run().report()["finished"], true);
    // Open MPI itself leaks.
    let ranks = sanitized(stack.compiler("mpicc"), "late.c");
    let job = stack.job_on(two_hosts(), &ranks.path()).launcher_option("-x");
    assert_recorded(&job.launcher_option("ASAN_OPTIONS=detect_leaks=0").profiled(), 2);
}

#[test]
fn the_users_own_preload_keeps_the_run() {
    for (family, stack) in Mpi::ALL.into_iter().zip(stacks()) {
        let program = stack.build("late.c");
        let script = "export LD_PRELOAD=libm.so.6; exec \"$@\"";
        assert_recorded(&stack.job(2, &program.path()).in_script(script).profiled(), 2);
        if family == Mpi::Mpich {
            let flags = ["-shared", "-nostdlib", "-xc", "/dev/null"];
            let library = Program::build(Command::new("cc").args(flags));
            let job = stack.job_on(two_hosts(), &program.path()).launcher_option("-genv");
            let job = job.launcher_option("LD_PRELOAD").launcher_option(&library.path());
            assert_recorded(&job.profiled(), 2);
        }
    }
}

#[test]
fn a_serial_program_under_timeout_has_a_run_which_hides_no_later_warning() {
    let program = leaving();
    let job = Job::serial(&program.path());
    let timed = job.clone().under(["timeout", "600"]).profiled().run();
    assert_eq!((&timed.report()["job"], warnings(&timed.stderr)), (&"program".into(), vec![]));
    let stderr = job.in_script("\"$@\"; true").profiled().run().stderr;
    assert!(stderr.contains("nothing was recorded"), "{stderr}");
}

#[test]
fn one_rank_waits_for_no_other_and_an_abort_points_to_the_run() {
    let stack = Stack::debian(Mpi::OpenMpi);
    let program = stack.build("late.c");
    let job = || stack.job(1, &program.path()).profiled();
    let stderr = job().run().stderr;
    assert!(
        stderr.contains("% in MPI or other waits") && !stderr.contains("other ranks"),
        "{stderr}"
    );
    let stderr = job().args(["abort"]).start().wait().stderr;
    assert!(stderr.contains("MPI_Abort; for the run so far: stagelog report /"), "{stderr}");
    let stderr = job().args(["poll"]).run().stderr;
    assert!(stderr.contains("Polls such as MPI_Test"), "{stderr}");
}
