//! Runs that end by a signal or an abort. With an interval of an hour, the last calls are there
//! only if the ending itself has written them.

use std::os::unix::process::ExitStatusExt;

use stagelog_tests::foreign::mpi;
use stagelog_tests::{Job, Mpi, wait_for};

use crate::stacks;

#[test]
fn an_abort_leaves_the_run_up_to_date() {
    stacks().iter().for_each(mpi::survives_abort);
}

#[test]
fn a_fatal_mpi_error_is_no_finish() {
    for (family, stack) in Mpi::ALL.into_iter().zip(stacks()) {
        let program = stack.build("late.c");
        let job = stack.job(2, &program.path()).args(["fail"]).profiled().start().wait();
        assert!(!job.status.success());
        let report = job.report();
        assert_eq!(report["by_rank"][0]["finished"], false);
        // Hydra kills the rank from inside the call.
        assert!(report.find_region(&["MPI_Send"]).is_some() || family == Mpi::Mpich);
    }
}

#[test]
fn sigterm_to_the_launcher_leaves_every_rank_up_to_date() {
    for stack in stacks() {
        let program = stack.build("late.c");
        for (ending, handled) in [("hang", 0), ("handle", 1)] {
            let job = stack.job(2, &program.path()).args([ending]).env("STAGELOG_INTERVAL", "1h");
            let running = job.profiled().start();
            wait_for("the ranks", || {
                (running.stdout().matches("waiting").count() == 2).then_some(())
            });
            running.signal(libc::SIGTERM);
            let job = running.wait();
            assert!(job.stdout.matches("handled").count() >= handled, "{}", job.stdout);
            let report = job.report();
            assert_eq!(report["finished"], false);
            assert_eq!(report.region(&["MPI_Allreduce"])["calls"]["max"], 40);
        }
    }
}

#[test]
fn sigterm_reaches_a_rust_programs_own_handler_after_the_run_is_saved() {
    for is_profiled in [false, true] {
        for handler in ["default", "earlier", "later", "chaining"] {
            let job = Job::serial("terminated").args([handler]).env("STAGELOG_INTERVAL", "1h");
            let job =
                if is_profiled { job.args(["hooked"]).profiled() } else { job }.start().wait();
            let report = job.report();
            assert_eq!(report.region(&["flow", "step"])["calls"]["sum"], 1000, "{handler}");
            assert_eq!(report["finished"], handler == "chaining");
            match handler {
                "default" => assert_eq!(job.status.signal(), Some(libc::SIGTERM)),
                "chaining" => assert_eq!(job.successfully().stdout, "asked to stop: true\n"),
                _ => assert_eq!(job.status.code(), Some(7)),
            }
        }
    }
}

#[test]
fn a_serial_program_has_a_run_while_it_lives_and_when_a_signal_ends_it() {
    let sleep = || Job::serial("/bin/sleep").args(["1000"]).profiled();
    let live = sleep().env("STAGELOG_INTERVAL", "50ms").start();
    assert_eq!(wait_for("a run", || live.report())["job"], "sleep");

    for signal in [libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGXCPU, libc::SIGHUP] {
        let script = format!("open F, '>f'; syswrite F, 'four'; kill {signal} => $$; sleep 1000");
        let job = Job::serial("/usr/bin/perl").args(["-e", &script]).profiled();
        // The tests themselves may run under `nohup`.
        let job = job.under(["env", "--default-signal"]).start().wait();
        assert_eq!(job.status.signal(), Some(signal));
        let report = job.report();
        assert!(report["finished"] == false && report.region(&["write"])["bytes"]["sum"] == 4);
    }
}

#[test]
fn a_signal_whose_handler_was_for_one_time_only_has_the_run_written_the_next_time() {
    for signal in [libc::SIGTERM, libc::SIGUSR1] {
        let script = format!(
            "use POSIX; sigaction {signal}, POSIX::SigAction->new(sub {{}}, POSIX::SigSet->new, SA_RESETHAND);
             kill {signal} => $$; open F, '>f'; syswrite F, 'four'; kill {signal} => $$; sleep 1000"
        );
        let job = Job::serial("/usr/bin/perl").args(["-e", &script]).profiled().start().wait();
        assert_eq!(job.status.signal(), Some(signal));
        assert_eq!(job.report().region(&["write"])["bytes"]["sum"], 4);
    }
}

#[test]
fn a_warning_that_the_program_handles_writes_nothing() {
    let script = "$SIG{USR1} = sub { print 'handled' }; kill USR1 => $$; print glob '*/*/rank*'";
    let job = Job::serial("/usr/bin/perl").args(["-e", script]).env("STAGELOG_INTERVAL", "1h");
    let job = job.profiled().run();
    assert_eq!((&*job.stdout, &job.report()["finished"]), ("handled", &true.into()));
}
