//! The dashboards' queries, against real servers that real and made-up runs have fed.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use stagelog_tests::dashboards::{Dashboard, names, now};
use stagelog_tests::metered::powercap;
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::stored::StoredRank;
use stagelog_tests::{Job, Mpi, Report, number, stagelog};

const RUN: &str = "it's \"a\" {run} $x & `y`";
/// These need a processor's counters, which a virtual machine lacks. The made-up run has them.
const HARDWARE: [&str; 4] = ["IPC", "IPC by stage", "Memory traffic", "Memory traffic by stage"];
const DAY: f64 = 86_400.0;

/// Runs `known` on three ranks, while the test plays a meter.
fn run_known(server: &Prometheus, name: &str, steps: &str) -> Report {
    let (sysfs, over) = (powercap(1 << 30), AtomicBool::new(false));
    let job = Job::new(Mpi::OpenMpi, 3, "known").args(["--steps", steps, "--solve-ms=20"]);
    let job = job.env("STAGELOG_RUN", name).env("STAGELOG_INTERVAL", "200ms");
    let job = job.env("STAGELOG_REMOTE_WRITE", server.url()).env("STAGELOG_SYSFS", sysfs.path());
    let zone = sysfs.path().join("class/powercap/intel-rapl:0");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for tick in (1..36_000).take_while(|_| !over.load(Relaxed)) {
                fs::write(zone.join("new"), format!("{}\n", tick * 500_000u64)).unwrap();
                fs::rename(zone.join("new"), zone.join("energy_uj")).unwrap();
                std::thread::sleep(Duration::from_millis(5));
            }
        });
        // The meter has wrapped by the time that the ranks start.
        stagelog_tests::wait_for("the meter", || {
            (fs::read_to_string(zone.join("energy_uj")).unwrap().len() < 13).then_some(())
        });
        let finished = job.start().wait();
        over.store(true, Relaxed);
        finished.successfully().report()
    })
}

#[track_caller]
fn assert_agrees(shown: f64, reported: f64) {
    assert!((shown - reported).abs() <= 1e-6 * reported.abs(), "{shown} is not {reported}");
}

#[test]
fn every_panel_has_data_from_a_real_run_and_the_main_ones_agree_with_the_report() {
    let (server, start) = (Prometheus::shipped(None), now());
    let (base, report) = (run_known(&server, "base", "3"), run_known(&server, RUN, "25"));
    let (chosen, end) = ([("run", RUN), ("base", "base"), ("rank", "1")], now() + 1.0);
    for name in names() {
        let mut empty = Vec::new();
        let dashboard = Dashboard::open(&server, &name, start..end, &chosen);
        empty.extend(dashboard.empty_panels().into_iter().filter(|it| !HARDWARE.contains(it)));
        assert_eq!(empty, [""; 0], "in {name}");
    }
    let run = Dashboard::open(&server, "run", start..end, &chosen);
    assert_eq!(run.options["run"].len(), 2);
    assert_eq!(run.exemplars(run.panel("Step time")).len(), 2 * 25);

    // Totals hold at any time after the run, even with the run outside the time range.
    for range in [start..end, end + 30.0 * DAY..end + 31.0 * DAY] {
        let open = |name| Dashboard::open(&server, name, range.clone(), &chosen);
        assert_totals(&open("run"), &report);
        let counters = open("counters");
        let flops = 25.0 * 4.0 * 6000.0 / number(&report["seconds"]["mean"]);
        assert_agrees(counters.figures("Flop rate", 0, &[])[""], flops);
        // The report scales the ranks' shares to the meter's advance.
        let joules = counters.figures("Joules by stage", 0, &["stage"])["flow"];
        assert!((joules / number(&report["energy"]["stages"]["flow"]) - 1.0).abs() < 0.25);
        let compare = open("compare");
        assert_agrees(
            compare.figures("Wall time: base", 0, &[])[""],
            number(&base["seconds"]["mean"]),
        );
        for activity in ["compute", "wait"] {
            let [before, after] = [&base, &report].map(|it| number(&it["split"][activity]["mean"]));
            let change = compare.figures("Compute, wait and I/O", 2, &["activity"])[activity];
            assert_agrees(change, after / before - 1.0);
        }
    }
}

fn assert_totals(run: &Dashboard, report: &Report) {
    let wall = number(&report["seconds"]["mean"]);
    assert_eq!([run.figures("Ranks", 0, &[])[""], run.figures("Finished", 0, &[])[""]], [3.0; 2]);
    assert_agrees(run.figures("Wall time", 0, &[])[""], wall);
    let waiting = number(&report["split"]["wait"]["mean"]);
    assert_agrees(run.figures("Efficiency", 0, &[])[""], 1.0 - waiting / wall);
    let stages = run.figures("Time by stage", 0, &["stage"]);
    assert_agrees(stages.values().sum(), wall);
    let events = run.figures("Top events by self time", 0, &["stage", "event"]);
    for stage in ["flow", "transport"] {
        assert_agrees(stages[stage], number(&report.region(&[stage])["seconds"]["mean"]));
        let solve = &report.region(&[stage, "solve"])["self_seconds"]["mean"];
        assert_agrees(events[&format!("{stage} / solve")], number(solve));
    }
}

#[test]
fn every_panel_has_data_from_a_thinned_run_that_was_pushed_a_week_later() {
    let folder = tempfile::tempdir().unwrap();
    let start = SystemTime::now() - Duration::from_secs_f64(9.0 * DAY);
    for rank in 0..2 {
        StoredRank::new(&folder.path().join("old"), rank, 40_000, 9, start).run(1400, true);
    }
    let start = start.duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
    for server in [Prometheus::shipped(None), Prometheus::victoria_metrics()] {
        let mut push = stagelog();
        push.arg("push").arg(folder.path()).env("HOME", folder.path());
        assert!(push.env("STAGELOG_REMOTE_WRITE", server.url()).output().unwrap().status.success());
        server.wait_for("sum(last_over_time(stagelog_finished[30d])) == 2");
        for name in names() {
            // VictoriaMetrics makes what it has taken searchable only some seconds later.
            stagelog_tests::wait_for(&format!("data in every panel of {name}"), || {
                let dashboard = Dashboard::open(&server, &name, start..start + 2.0 * DAY, &[]);
                dashboard.empty_panels().is_empty().then_some(())
            });
        }
        // An hour of it has under twenty reports, and still no gap.
        let run = Dashboard::open(&server, "run", start + DAY..start + DAY + 3600.0, &[]);
        let spacing: f64 = run.options["spacing"][0].parse().unwrap();
        let steps = &run.answers(run.panel("Step time"))[0][0]["values"];
        let steps = steps.as_array().unwrap();
        assert!(
            spacing > 200.0 && steps.len() as f64 > 3600.0 / spacing - 1.0,
            "{spacing} {steps:?}"
        );
        steps.iter().for_each(|it| assert_agrees(it[1].as_str().unwrap().parse().unwrap(), 40.0));
    }
}

#[test]
fn runs_are_told_apart_as_finished_running_and_lost() {
    let (folder, server) = (tempfile::tempdir().unwrap(), Prometheus::shipped(None));
    for (name, hours_ago, finished) in [("done", 5, true), ("going", 0, false), ("dead", 5, false)]
    {
        let start = SystemTime::now() - Duration::from_secs(3600 * hours_ago + 30);
        for rank in 0..2 {
            let path = folder.path().join(name);
            StoredRank::new(&path, rank, 2, 8, start).run(3, finished || rank == 0);
        }
        let mut push = stagelog();
        push.arg("push").arg(folder.path().join(name)).env("HOME", folder.path());
        assert!(push.env("STAGELOG_REMOTE_WRITE", server.url()).output().unwrap().status.success());
    }
    let end = server.value(r#"max(stagelog_last_report_timestamp_seconds{run="going"})"#) + 1.0;
    let runs = Dashboard::open(&server, "runs", end - DAY..end, &[]);
    let states = runs.figures("Runs", 1, &["run"]);
    assert_eq!([states["done"], states["going"], states["dead"]], [0.0, 1.0, 2.0]);
    assert_eq!(runs.figures("Lost", 0, &[])[""], 1.0);
}
