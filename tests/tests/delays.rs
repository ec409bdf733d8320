//! Delays, findings and barriers under real MPI, on programs whose waiting has a known cause.

use serde_json::{Value, json};
use stagelog_tests::{Finished, Job, Mpi, Report, number, wait_for};

const ASSEMBLE: [&str; 2] = ["step", "assemble"];

fn uneven(mpi: Mpi, arguments: &str) -> Job {
    Job::new(mpi, 4, "uneven").args(arguments.split(' '))
}

/// The waiting that uneven time in `assemble` causes after the first step, by the program's clock.
fn true_waiting(finished: &Finished) -> f64 {
    let times = |line: &str| line.split(' ').skip(2).map(|time| time.parse().unwrap()).collect();
    let ranks: Vec<Vec<f64>> = finished.stdout.lines().map(times).collect();
    let in_step = |step: usize| {
        let slowest = ranks.iter().map(|rank| rank[step]).fold(0.0, f64::max);
        ranks.iter().map(|rank| slowest - rank[step]).sum::<f64>()
    };
    (0..ranks[0].len()).map(in_step).sum()
}

/// The delays in `assemble`, of one rank or of all.
fn charged(report: &Report, rank: Option<u32>) -> f64 {
    let delays = report["delays"].as_array().unwrap().iter();
    let wanted = |delay: &&Value| {
        delay["path"] == json!(ASSEMBLE) && rank.is_none_or(|rank| delay["rank"] == rank)
    };
    delays.filter(wanted).map(|delay| number(&delay["seconds"])).sum()
}

fn imbalances(report: &Report) -> Vec<&Value> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["kind"] == "imbalance")
        .collect()
}

fn why_not(report: &Report, what: &str) -> String {
    let gap = report["unavailable"].as_array().unwrap().iter().find(|gap| gap["what"] == what);
    gap.unwrap_or_else(|| panic!("no reason for {what}: {}", report["unavailable"]))["why"]
        .to_string()
}

#[track_caller]
fn assert_within_15_percent(charged: f64, truth: f64) {
    assert!((charged / truth - 1.0).abs() < 0.15, "charged {charged} s of {truth} s");
}

#[test]
fn a_steady_late_rank_is_named_with_its_region() {
    for mpi in Mpi::ALL {
        let finished = uneven(mpi, "steady --plain --late-ms 80").run().successfully();
        let report = finished.report();
        assert_within_15_percent(charged(&report, Some(2)), true_waiting(&finished));
        assert_eq!(imbalances(&report)[0]["ranks"], json!([2]));
        let words = finished.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            words.contains("Rank 2 (") && words.contains("ms a step in step/assemble, against"),
            "{words}"
        );
        assert!(number(&report["efficiency"]["load_balance"]) < 0.5);
        let calls = &report.region(&ASSEMBLE)["call_seconds"];
        assert!(
            number(&calls["median"]["max"]) > 0.08 && calls["slowest"]["max_rank"] == 2,
            "{calls}"
        );
    }
}

#[test]
fn the_late_region_is_found_among_many_longer_ones() {
    let finished =
        uneven(Mpi::OpenMpi, "steady --steps 5 --late-ms 90 --updates 24 --update-ms 100").run();
    let report = finished.report();
    let delay = &report["delays"][0];
    assert!(delay["rank"] == 2 && delay["path"] == json!(ASSEMBLE), "{}", report["delays"]);
}

#[test]
fn a_rotating_late_rank_gives_its_region_alone() {
    let finished = uneven(Mpi::OpenMpi, "rotating --late-ms 80").run().successfully();
    let report = finished.report();
    assert_within_15_percent(charged(&report, None), true_waiting(&finished));
    let finding = imbalances(&report)[0];
    assert!(
        finding["ranks"] == json!([]) && finding["message"].to_string().contains("step/assemble"),
        "{finding}"
    );
}

#[test]
fn one_stall_in_a_halo_exchange_is_charged_to_its_rank() {
    for mpi in Mpi::ALL {
        let finished = uneven(mpi, "stall --late-ms 2000").run().successfully();
        let report = finished.report();
        assert_eq!(report["waiting"]["lap_end"], "stage");
        assert_within_15_percent(charged(&report, Some(1)), 3.0 * 2.0);
        let finding = imbalances(&report)[0];
        assert!(
            finding["ranks"] == json!([1])
                && finding["message"].to_string().contains("stalled once"),
            "{finding}"
        );
    }
}

#[test]
fn a_balanced_run_blames_nobody() {
    // Long steps, since a loaded machine makes short ones truly uneven.
    let arguments = "balanced --steps 8 --usual-ms 150";
    let report = uneven(Mpi::OpenMpi, arguments).run().successfully().report();
    assert_eq!(report["waiting"]["laps"], 7);
    assert_eq!(imbalances(&report), Vec::<&Value>::new());
}

#[test]
fn misnumbered_laps_give_a_reason_instead_of_a_culprit() {
    let report = uneven(Mpi::OpenMpi, "misnumbered --steps 10").run().successfully().report();
    assert!(report["delays"] == json!([]) && imbalances(&report).is_empty());
    assert!(why_not(&report, "delays").contains("rank 0 ended 11 and rank 1 ended 10"));
}

#[test]
fn a_live_run_and_a_killed_one_name_the_late_rank() {
    let job = uneven(Mpi::Mpich, "steady --steps 100000").env("STAGELOG_INTERVAL", "200ms");
    let running = job.start();
    let names_it =
        |report: &Report| imbalances(report).first().is_some_and(|f| f["ranks"] == json!([2]));
    wait_for("rank 2 to be named", || {
        running.report().filter(|r| r["waiting"]["laps"].as_u64() > Some(30) && names_it(r))
    });
    running.kill();
    let report = running.wait().report();
    assert!(report["finished"] == false && names_it(&report), "{}", report["findings"]);
}

#[test]
fn each_barrier_is_a_row_and_takes_the_waiting() {
    for mpi in Mpi::ALL {
        let job = uneven(mpi, "stall --steps 6 --late-ms 600").env("STAGELOG_BARRIERS", "1");
        let report = job.run().successfully().report();
        let (before, after) =
            (report.region(&["barrier before step"]), report.region(&["barrier after step"]));
        assert!(
            before["calls"]["sum"] == 24 && after["calls"]["sum"] == 24 && after["kind"] == "wait"
        );
        assert_within_15_percent(charged(&report, Some(1)), 3.0 * 0.6);
    }
}

#[test]
fn barriers_give_up_and_the_program_goes_on() {
    for mpi in Mpi::ALL {
        for (pattern, reason) in
            [("astray", "did not come within 1.00 s"), ("renamed", "different barriers")]
        {
            let job = uneven(mpi, &format!("{pattern} --steps 6")).env("STAGELOG_BARRIERS", "1");
            let timeout = if pattern == "astray" { "1s" } else { "1m" };
            let finished = job.env("STAGELOG_BARRIER_TIMEOUT", timeout).run().successfully();
            assert_eq!(finished.stdout.lines().count(), 4, "{}", finished.stdout);
            assert_eq!(
                finished.stderr.matches("barriers are off").count(),
                1,
                "{}",
                finished.stderr
            );
            assert!(
                finished.report()["unavailable"].to_string().contains(reason),
                "{}",
                finished.stderr
            );
        }
    }
    let plain = uneven(Mpi::OpenMpi, "balanced --steps 2 --plain").env("STAGELOG_BARRIERS", "1");
    assert!(
        why_not(&plain.run().successfully().report(), "barriers").contains("Builder::communicator")
    );
}
