//! The report on a program with a known answer, under both launchers.

use serde_json::{Value, json};
use stagelog_tests::{Job, Mpi, number, stagelog, wait_for};

/// Sum, mean, minimum and maximum over ranks.
fn spread(figure: &Value) -> [f64; 4] {
    ["sum", "mean", "min", "max"].map(|name| number(&figure[name]))
}

#[test]
fn calls_flops_and_bytes_are_exact() {
    for mpi in Mpi::ALL {
        let report = Job::new(mpi, 4, "known").run().report();
        let state = [&report["ranks"], &report["finished"], &report["missing_ranks"]];
        assert_eq!(json!(state), json!([4, true, []]));

        for (stage, calls) in [("flow", 15.0), ("transport", 5.0)] {
            let solve = report.event(stage, "solve");
            assert_eq!(spread(&solve["calls"]), [4.0, 1.0, 1.0, 1.0].map(|n| n * calls));
            assert_eq!(spread(&solve["flops"]), [10e3, 2.5e3, 1e3, 4e3].map(|n| n * calls));
            assert_eq!(solve["flops"]["max_rank"], 3);
            assert_eq!(number(&solve["bytes"]["sum"]), 4.0 * 800.0 * calls);

            let wait = report.region(&[stage, "solve", "allreduce"]);
            assert_eq!((&wait["kind"], number(&wait["calls"]["max"])), (&json!("wait"), calls));
            assert_eq!(report.region(&[stage])["kind"], "stage");
        }
        assert_eq!(spread(&report.event("main", "output")["calls"]), [1.0, 0.25, 0.0, 1.0]);
    }
}

#[test]
fn self_times_add_up_to_the_wall_time_that_ranks_measured() {
    for mpi in Mpi::ALL {
        let job = Job::new(mpi, 3, "known").args(["--solve-ms", "10"]).run();
        let report = job.report();
        let wall = number(&report["seconds"]["sum"]);
        let selves: f64 = report.regions().map(|row| number(&row["self_seconds"]["sum"])).sum();
        assert!((selves / wall - 1.0).abs() < 1e-3, "{selves} s of {wall} s");

        // What a rank timed lies inside its run and around its stages.
        let seconds = |line: &str| line.split_once(' ').unwrap().1.parse::<f64>().unwrap();
        let timed: f64 = job.stdout.lines().map(seconds).sum();
        let stage = |name| number(&report.region(&[name])["seconds"]["sum"]);
        let staged = stage("flow") + stage("transport");
        assert!(staged < timed * 1.001 && timed < wall * 1.001, "{staged} {timed} {wall}");
        assert!(staged > 3.0 * 20.0 * 0.010, "the solves slept longer than {staged} s");
    }
}

#[test]
fn the_report_is_printed_once_and_to_standard_error() {
    for mpi in Mpi::ALL {
        let job = Job::new(mpi, 4, "known").run();
        assert_eq!(job.stdout.lines().count(), 4, "{}", job.stdout);
        let again = stagelog().arg("report").args(job.runs()).output().unwrap();
        let again = String::from_utf8(again.stdout).unwrap();
        for word in ["transport", "allreduce"] {
            assert!(again.contains(word), "{again}");
            let count = |text: &str| text.matches(word).count();
            assert_eq!(count(&job.stderr), count(&again), "{}", job.stderr);
        }
        assert!(job.stderr.lines().all(|line| line.chars().count() <= 100), "{}", job.stderr);
    }
}

#[test]
fn a_killed_run_reads_says_so_and_counts_the_open_stage() {
    for mpi in Mpi::ALL {
        let job = Job::new(mpi, 3, "known").args(["--hang"]).env("STAGELOG_INTERVAL", "100ms");
        let running = job.start();
        wait_for("every rank to be stuck for a while", || {
            let report = running.report()?;
            (number(&report.find_region(&["stuck"])?["seconds"]["min"]) > 0.2).then_some(())
        });
        running.kill();
        let killed = running.wait();
        assert!(!killed.status.success());

        let report = killed.report();
        assert_eq!(json!([report["finished"], report["missing_ranks"]]), json!([false, []]));
        let stuck = report.region(&["stuck"]);
        assert_eq!(spread(&stuck["calls"]), [3.0, 1.0, 1.0, 1.0]);
        assert!(number(&stuck["seconds"]["min"]) > 0.2);
        assert_eq!(number(&report.event("flow", "solve")["calls"]["sum"]), 45.0);

        let text = stagelog().arg("report").args(killed.runs()).output().unwrap().stdout;
        let text = String::from_utf8(text).unwrap();
        assert!(text.contains("not finish"), "{text}");
    }
}

#[test]
fn a_stage_name_that_no_rank_met_gets_a_note() {
    // Rank 0 alone calls `output`.
    let job = Job::new(Mpi::OpenMpi, 2, "known").env("STAGELOG_STAGES", "halo, Solve,output");
    let finished = job.run();
    let report = finished.report();
    let notes = report["notes"].as_array().unwrap().iter().filter_map(|note| note.as_str());
    let notes: Vec<_> = notes.filter(|note| note.contains("STAGELOG_STAGES")).collect();
    let expected = "STAGELOG_STAGES names `Solve`, which has matched no region.";
    assert!(matches!(notes[..], [only] if only.starts_with(expected)), "{notes:?}");
    assert!(finished.stderr.contains(expected), "{}", finished.stderr);
}
