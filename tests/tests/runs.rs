//! Two launches never merge, and one launch never splits.

use std::path::Path;

use serde_json::json;
use stagelog::run::Run;
use stagelog_tests::{Finished, Host, Job, Mpi, Report, number};

/// Checks that a run of `known` has all its ranks, and gives each rank's number of steps.
fn steps_of_whole_run(run: &Path, ranks: u32) -> f64 {
    let report = Report::read(run);
    let state = [&report["ranks"], &report["finished"], &report["missing_ranks"]];
    assert_eq!(json!(state), json!([ranks, true, []]));
    assert_eq!(report["run"].as_str(), run.file_name().unwrap().to_str());
    let calls = &report.region(&["flow"])["calls"];
    assert_eq!(calls["min"], calls["max"], "ranks of two launches were mixed");
    number(&calls["max"])
}

fn steps_of_each_run(job: &Finished, ranks: u32) -> Vec<f64> {
    let mut steps: Vec<_> = job.runs().iter().map(|run| steps_of_whole_run(run, ranks)).collect();
    steps.sort_by(f64::total_cmp);
    steps
}

/// Each rank's host, and its number among the ranks there.
fn places(run: &Path) -> Vec<String> {
    let run = Run::open(run).unwrap();
    let place = |rank| {
        let found = run.totals(rank).unwrap().header.identity;
        format!("{} {}/{}", found.host, found.local_rank.unwrap(), found.local_ranks.unwrap())
    };
    run.ranks_with_files().map(place).collect()
}

/// Pairs of launches into one folder, which take 2 and 3 steps. A blank name is no name.
fn pairs(job: impl Fn(Mpi) -> Job) -> impl Iterator<Item = [Job; 2]> {
    let cases = Mpi::ALL.into_iter().flat_map(|mpi| [(mpi, ""), (mpi, "mine")]);
    cases.map(move |(mpi, name)| {
        let job = job(mpi).env("STAGELOG_RUN", name);
        ["2", "3"].map(|steps| job.clone().args(["--steps", steps]))
    })
}

fn two_hosts(mpi: Mpi) -> Job {
    Job::on_hosts(mpi, [Host::new("ash", 2), Host::new("birch", 1)], "known")
}

#[test]
fn two_launches_in_a_row_are_two_runs() {
    for [first, second] in pairs(|mpi| Job::new(mpi, 3, "known")) {
        first.run();
        assert_eq!(steps_of_each_run(&second.run(), 3), [2.0, 3.0]);
    }
}

#[test]
fn two_launches_at_once_are_two_runs() {
    for pair in pairs(|mpi| Job::new(mpi, 3, "known")).chain(pairs(two_hosts)) {
        let running = pair.each_ref().map(Job::start);
        let [_, last] = running.map(|job| job.wait().successfully());
        assert_eq!(steps_of_each_run(&last, 3), [2.0, 3.0]);
    }
}

#[test]
fn hydra_launches_over_hosts_that_reuse_a_port_are_two_runs() {
    let job = two_hosts(Mpi::Mpich).env("MPIEXEC_PORT_RANGE", "29300:29400");
    job.run();
    assert_eq!(steps_of_each_run(&job.args(["--steps", "2"]).run(), 3), [2.0, 5.0]);
}

#[test]
fn a_second_launch_under_one_name_gets_a_suffix() {
    let job = Job::serial("serial").env("STAGELOG_RUN", "mine");
    job.run();
    let runs = job.run().runs();
    assert!(runs.len() == 2 && runs[0].ends_with("mine") && runs[1].ends_with("mine-2"));
}

#[test]
fn two_programs_in_one_launch_are_two_runs() {
    for mpi in Mpi::ALL {
        let job = Job::new(mpi, 3, "serial").in_script(r#""$@" && "$@""#).run();
        let missing = job.runs().into_iter().map(|run| Report::read(&run)["missing_ranks"].clone());
        assert_eq!(missing.collect::<Vec<_>>(), [json!([]), json!([])]);
    }
}

#[test]
fn one_launch_over_several_hosts_is_one_run() {
    for mpi in Mpi::ALL {
        let job = two_hosts(mpi).run();
        assert_eq!(steps_of_each_run(&job, 3), [5.0]);
        assert_eq!(places(&job.runs()[0]), ["ash 0/2", "ash 1/2", "birch 0/1"]);
    }
}

#[test]
fn each_communicator_is_a_run() {
    for mpi in Mpi::ALL {
        let hosts = [Host::new("ash", 3), Host::new("birch", 1)];
        let job = Job::on_hosts(mpi, hosts, "known").args(["--groups", "2"]).run();
        assert_eq!(steps_of_each_run(&job, 2), [5.0, 5.0]);
        let mut places: Vec<_> = job.runs().iter().map(|run| places(run)).collect();
        places.sort();
        assert_eq!(places, [["ash 0/1", "birch 0/1"], ["ash 0/2", "ash 1/2"]]);
    }
}

#[test]
fn a_bad_rank_is_an_error_that_names_the_setting() {
    let job = Job::serial("serial").env("STAGELOG_RANK", "4").env("STAGELOG_RANKS", "4");
    let failed = job.start().wait();
    assert!(!failed.status.success() && failed.stderr.contains("STAGELOG_RANK: expected"));
}
