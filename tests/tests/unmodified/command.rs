//! `stagelog run` itself: where it goes, what it passes through, and what it says.

use std::fs;
use std::process::Command;

use stagelog_tests::foreign::{Program, Stack, mpi, output, source};
use stagelog_tests::{Job, Mpi};

use crate::{stacks, warnings};

fn has_no_run(job: &Job) -> bool {
    !job.folder().join("stagelog-runs").exists()
}

#[test]
fn it_works_inside_the_launcher() {
    for stack in stacks() {
        let program = stack.build("late.c");
        let job = stack.job(3, &program.path()).profiled_inside().run();
        assert_eq!(warnings(&job.stderr), [""; 0]);
        mpi::assert_blames_rank_1(&job.report());
    }
}

#[test]
fn launchers_scripts_and_children_stay_out_of_the_run() {
    for stack in stacks() {
        let program = stack.build("late.c");
        let ranks = stack.job(2, &program.path()).args(["child"]).in_script("ls >&2; \"$@\"; true");
        let in_perl = ranks.clone().under(["perl", "-e", "exit system @ARGV", "--"]).profiled();
        for job in [in_perl, ranks.profiled_inside()] {
            let finished = job.run();
            assert_eq!((&*finished.stdout, warnings(&finished.stderr)), ("child\nchild\n", vec![]));
            let report = finished.report();
            assert!(
                report["job"] == "program" && report["ranks"] == 2 && report["finished"] == true
            );
            assert!(report.find_region(&["write"]).is_none());
            fs::remove_dir_all(&finished.runs()[0]).unwrap();
        }
    }
}

#[test]
fn streams_and_the_exit_status_pass_through() {
    let script = "printf 'in\\0put' | \"$@\" 2>err; echo \" $?\"; head -n 1 err";
    let job = Job::serial("/usr/bin/perl").args(["-e", "print <STDIN>; warn qq(own\\n); exit 42"]);
    let job = job.profiled_inside().in_script(script).run();
    assert_eq!(job.stdout, "in\0put 42\nown\n");
}

#[test]
fn it_says_why_nothing_was_recorded() {
    let fixed = Program::build(Command::new("cc").arg("-static").arg(source("files.c")));
    let cases = [
        (Job::serial(&fixed.path()), "statically linked"),
        (Job::new(Mpi::Mpich, 1, &fixed.path()), "statically linked"),
        (Job::new(Mpi::OpenMpi, 2, "/bin/true"), "nothing was recorded"),
        (Job::serial("/bin/true").in_script("\"$@\"; true"), "nothing was recorded"),
    ];
    for (job, why) in cases {
        let stderr = job.clone().profiled().start().wait().stderr;
        assert!(matches!(warnings(&stderr)[..], [only] if only.contains(why)), "{stderr}");
        assert!(has_no_run(&job));
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_the_only_warning() {
    let read_only = "mkdir stagelog-runs; mount -t tmpfs -o ro none stagelog-runs; exec \"$@\"";
    let stack = Stack::debian(Mpi::Mpich);
    let program = stack.build("late.c");
    let job = stack.job(1, &program.path()).profiled().under(["sh", "-ec", read_only, "sh"]);
    let stderr = job.under(["unshare", "--mount", "--map-root-user"]).run().stderr;
    assert!(matches!(warnings(&stderr)[..], [only] if only.contains("Read-only")), "{stderr}");
}

#[test]
fn a_bad_setting_or_command_is_an_error_before_anything_runs() {
    let touch = || Job::serial("/usr/bin/touch").args(["ran"]).profiled();
    let missing = Job::serial("/bin/true").under(["no-such-command"]).profiled();
    let cases = [
        (touch().env("STAGELOG_INTERVAL", "soon"), 1, "STAGELOG_INTERVAL"),
        (touch().env("STAGELOG_LIBRARY", "/no/such.so"), 1, "STAGELOG_LIBRARY"),
        (missing, 127, "no-such-command"),
    ];
    for (job, status, cause) in cases {
        let finished = job.start().wait();
        assert_eq!(finished.status.code(), Some(status));
        assert!(finished.stderr.contains(cause), "{}", finished.stderr);
        assert!(!job.folder().join("ran").exists());
    }
}

#[test]
fn the_command_carries_a_library_that_links_no_mpi() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("stagelog");
    output(Command::new("cp").arg(Mpi::OpenMpi.program("stagelog")).arg(&copy));
    let stack = Stack::debian(Mpi::OpenMpi);
    let program = stack.build("late.c");
    // The user's own library stays, and a home that `LD_PRELOAD` cannot name is passed over.
    let script = "echo $LD_PRELOAD; ldd ${LD_PRELOAD##*:} >libraries; exec \"$@\"";
    let job = stack.job(1, &program.path()).in_script(script).launcher_option("-x");
    let job = job.launcher_option("LD_PRELOAD=libm.so.6").under([copy, "run".into()]);
    let cache = format!("XDG_CACHE_HOME={}/a b", folder.path().display());
    let finished = job.clone().under(["env", &cache]).run();
    assert!(finished.stdout.starts_with("libm.so.6:/"), "{}", finished.stdout);
    assert_eq!(finished.report().region(&["MPI_Allreduce"])["calls"]["sum"], 40);
    let libraries = fs::read_to_string(job.folder().join("libraries")).unwrap();
    assert!(libraries.contains("libc.so") && !libraries.contains("libmpi"), "{libraries}");
}
