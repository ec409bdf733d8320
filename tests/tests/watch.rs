//! `stagelog report --watch` on real jobs.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use stagelog_tests::{Job, Mpi, stagelog, wait_for};

#[test]
fn it_shows_where_a_hung_job_is_and_ends_once_the_job_is_killed() {
    let job = Job::new(Mpi::OpenMpi, 3, "known").args(["--hang"]).env("STAGELOG_INTERVAL", "200ms");
    let running = job.start();
    wait_for("the run", || running.report());
    let mut command = stagelog();
    command.args(["report", "--watch"]).current_dir(job.folder()).stdout(Stdio::piped());
    let mut watch = command.spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    for phrase in
        ["did not finish yet (running", "ranks 0-2: in stuck, open for", "No region has ended for"]
    {
        assert!(lines.any(|line| line.contains(phrase)), "no {phrase:?}");
    }
    running.kill();
    running.wait();
    // The job may have written once more before it was killed.
    let notice = lines.filter(|line| line.starts_with("UNFINISHED: the run")).last().unwrap();
    assert!(notice.contains("did not finish (killed"), "{notice}");
    assert!(watch.wait().unwrap().success());
}

#[test]
fn it_ends_with_the_final_report() {
    let job = Job::new(Mpi::OpenMpi, 2, "known")
        .args(["--solve-ms", "50"])
        .env("STAGELOG_INTERVAL", "100ms");
    let running = job.start();
    wait_for("the run", || running.report());
    let report = |options: &[&str]| {
        let output = stagelog().arg("report").args(options).current_dir(job.folder()).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let watched = report(&["--watch"]);
    running.wait().successfully();
    let last = report(&[]);
    assert!(last.contains("transport") && watched.ends_with(&last), "{watched}");
}
