//! `stagelog doctor`, as a user reads it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use stagelog_tests::metered::powercap;
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::{Closed, Job, Mpi};

fn doctor() -> Job {
    Job::serial("stagelog").args(["doctor"])
}

/// The text with its wrapping and padding taken out, once it is known to fit a terminal.
fn words(text: &str) -> String {
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    assert!(!text.contains('\x1b'), "{text:?}");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    let words = words(text);
    phrases.iter().for_each(|phrase| assert!(words.contains(phrase), "no {phrase:?} in\n{text}"));
}

#[test]
fn it_lists_what_can_be_measured_explains_the_rest_and_leaves_nothing() {
    let sysfs = tempfile::tempdir().unwrap();
    let job = doctor().env("STAGELOG_SYSFS", sysfs.path());
    let phrases = [
        "rank 0 of 1",
        "cpu-time, page-faults",
        "energy why: this machine shows no energy meter",
        "absent memory-traffic why:",
    ];
    assert_says(&job.run().stdout, &phrases);
    assert_eq!(job.folder().read_dir().unwrap().count(), 0);
}

#[test]
fn a_folder_that_takes_files_but_no_bytes_fails() {
    let limited = doctor().under(["sh", "-c", "trap '' XFSZ; ulimit -f 4; exec \"$@\"", "sh"]);
    assert_says(&limited.run().stdout, &["Run directory failed", "file too large"]);
}

#[test]
fn it_shows_the_power_of_meters_that_move_and_names_those_that_do_not() {
    let sysfs = powercap(262_143);
    let still = doctor().env("STAGELOG_SYSFS", sysfs.path());
    assert_says(&still.run().stdout, &["faulty package-0/dram why: it has never advanced"]);

    let load = Job::serial("metered")
        .args(["signal:on", "draw:100:100000"])
        .env("STAGELOG_SYSFS", sysfs.path());
    let _running = load.start();
    stagelog_tests::wait_for("the load", || load.folder().join("on").exists().then_some(()));
    let text = words(&still.run().stdout);
    let watts = text.split_once("ok package-1 ").expect(&text).1.split_once(" W").unwrap().0;
    assert!((1.0..110.0).contains(&watts.parse::<f64>().unwrap()), "{text}");
}

#[test]
fn a_meter_for_root_alone_gets_the_least_remedy() {
    let sysfs = powercap(262_143);
    for zone in sysfs.path().join("class/powercap").read_dir().unwrap() {
        fs::set_permissions(
            zone.unwrap().path().join("energy_uj"),
            PermissionsExt::from_mode(0o000),
        )
        .unwrap();
    }
    // Another user may not reach the checkout, so the command is run from the tree.
    fs::set_permissions(sysfs.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let copy = sysfs.path().join("stagelog");
    assert!(
        Command::new("cp")
            .arg(Mpi::OpenMpi.program("stagelog"))
            .arg(&copy)
            .status()
            .unwrap()
            .success()
    );
    let mut command = Command::new(copy);
    command.arg("doctor").env_clear().env("STAGELOG_SYSFS", sysfs.path()).current_dir("/");
    // SAFETY: the call takes no arguments.
    if unsafe { libc::geteuid() } == 0 {
        command.uid(65534).gid(65534);
    }
    let text = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let phrases = [
        "only root may read the meter",
        "`chmod g+r`",
        "context-switches",
        "failed stagelog-runs why: permission denied",
    ];
    assert_says(&text, &phrases);
}

#[test]
fn it_tries_each_backend_and_shows_no_password() {
    let (prometheus, closed) = (Prometheus::start(), Closed::port());
    let job = doctor().env("STAGELOG_REMOTE_WRITE", prometheus.url());
    let text =
        job.env("STAGELOG_PUSHGATEWAY", closed.url().replace("//", "//me:secret@")).run().stdout;
    assert_says(&text, &["ok remote write", "failed Pushgateway", "refused"]);
    assert!(!text.contains("secret"), "{text}");
}

#[test]
fn every_bad_setting_is_shown_and_the_status_says_so() {
    let job = doctor().env("STAGELOG_COUNTERS", "cylces").env("STAGELOG_INTERVAL", "\x1b[2Jsoon");
    let job = job.env("STAGELOG_LIBRARY", "/etc/passwd");
    let finished = job.env("STAGELOG_REMOTE_WRITE", "ftp://127.0.0.1").start().wait();
    assert_eq!(finished.status.code(), Some(1));
    let phrases = [
        "the nearest is cycles",
        "bad STAGELOG_INTERVAL",
        "bad STAGELOG_REMOTE_WRITE",
        "it is no shared library",
        "page-faults",
    ];
    assert_says(&finished.stdout, &phrases);
}

#[test]
fn under_a_launcher_one_rank_gives_the_notes_and_each_its_place() {
    for (mpi, launcher) in [(Mpi::OpenMpi, "launcher Open MPI"), (Mpi::Mpich, "Hydra")] {
        let text = Job::new(mpi, 3, "stagelog").args(["doctor"]).run().stdout;
        assert_says(&text, &[launcher, "rank 0 of 3", "rank 1 of 3", "rank 2 of 3"]);
        assert_eq!(text.matches("Backends").count(), 1, "{text}");
    }
}
