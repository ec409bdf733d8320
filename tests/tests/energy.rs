//! Joules from simulated meters: counted once, and given to the stage that drew them.

use serde_json::Value;
use stagelog_tests::metered::{METERS, assert_near, powercap};
use stagelog_tests::otlp::Rotel;
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::{Host, Job, Mpi, Report, number, wait_for};

/// Each meter wraps twice or more within `hot`. The pause lets the ranks count each other.
const TWO_STAGES: &str = "barrier sleep:300 barrier \
    stage:hot barrier draw:200:250 barrier end barrier \
    stage:cool barrier event:solve barrier draw:50:20 barrier end end barrier";
const SMALL_RANGE: u64 = 120;
const USUAL_RANGE: u64 = 262_143;

fn serial(steps: &str, sysfs: &tempfile::TempDir) -> Job {
    Job::serial("metered").args(steps.split_whitespace()).env("STAGELOG_SYSFS", sysfs.path())
}

#[track_caller]
fn assert_adds_up(energy: &Value, joules: f64) {
    assert_near(&energy["joules"], joules, 0.01);
    let stages: f64 = energy["stages"].as_object().unwrap().values().map(number).sum();
    assert_near(&energy["joules"], stages + number(&energy["unattributed_joules"]), 1e-6);
}

#[track_caller]
fn assert_two_stages(report: &Report, hosts: f64) {
    let (energy, meters) = (&report["energy"], hosts * METERS);
    assert_adds_up(energy, meters * 270.0);
    assert_near(&energy["stages"]["hot"], meters * 250.0, 0.01);
    assert_near(&energy["stages"]["cool"], meters * 20.0, 0.01);
    assert_near(&report.event("cool", "solve")["joules"], meters * 20.0, 0.01);
    assert_eq!(energy["partial"], false, "{energy}");
}

#[test]
fn one_rank_and_four_count_a_host_once() {
    for (mpi, ranks) in [(Mpi::OpenMpi, 1), (Mpi::OpenMpi, 4), (Mpi::Mpich, 4)] {
        let sysfs = powercap(SMALL_RANGE);
        let job = Job::new(mpi, ranks, "metered").args(TWO_STAGES.split(' '));
        assert_two_stages(&job.env("STAGELOG_SYSFS", sysfs.path()).run().report(), 1.0);
    }
}

#[test]
fn two_hosts_each_count_their_own_meters() {
    for mpi in Mpi::ALL {
        let trees = [powercap(SMALL_RANGE), powercap(USUAL_RANGE)];
        let hosts = [Host::new("north", 3), Host::new("south", 1)].into_iter().zip(&trees);
        let hosts = hosts.map(|(host, tree)| host.env("STAGELOG_SYSFS", tree.path()));
        let report =
            Job::on_hosts(mpi, hosts, "metered").args(TWO_STAGES.split(' ')).run().report();
        assert_two_stages(&report, 2.0);
        for host in report["energy"]["hosts"].as_array().unwrap() {
            assert_near(&host["joules"], METERS * 270.0, 0.01);
        }
    }
}

#[test]
fn metrics_and_spans_carry_the_same_joules() {
    let (sysfs, prometheus, rotel) = (powercap(USUAL_RANGE), Prometheus::start(), Rotel::start());
    let job = Job::new(Mpi::OpenMpi, 4, "metered").args(TWO_STAGES.split(' '));
    job.env("STAGELOG_SYSFS", sysfs.path())
        .env("STAGELOG_REMOTE_WRITE", prometheus.url())
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", rotel.url("http/protobuf"))
        .run();
    let by_stage = prometheus.by("stage", "sum by (stage) (stagelog_energy_joules_total)");
    let spans = rotel.spans(|spans| spans.iter().filter(|span| span.name == "cool").count() >= 4);
    for (stage, joules) in [("hot", 250.0), ("cool", 20.0)] {
        assert_near(&by_stage[stage].into(), METERS * joules, 0.01);
        let shares = spans.iter().filter(|span| span.name == stage).filter_map(|span| {
            span.attributes
                .get("joules")?
                .strip_prefix("Double(")?
                .strip_suffix(')')?
                .parse::<f64>()
                .ok()
        });
        assert_near(&shares.sum::<f64>().into(), METERS * joules, 0.01);
    }
}

/// Rank 0 starts alone. Rank 1 joins it and is killed; rank 2 joins it and outlives it.
#[test]
fn the_total_holds_when_ranks_start_late_die_or_end_early() {
    let sysfs = powercap(SMALL_RANGE);
    let job = serial("", &sysfs).env("STAGELOG_RUN", "staggered").env("STAGELOG_RANKS", "3");
    let job = job.env("STAGELOG_INTERVAL", "100ms");
    let start = |rank, steps: &str| {
        job.clone().env("STAGELOG_RANK", rank).args(steps.split_whitespace()).start()
    };
    let signalled = |name| wait_for(name, || job.folder().join(name).exists().then_some(()));

    let first = start(
        "0",
        "stage:alone draw:200:40 end signal:drew await:second sleep:500 \
        stage:pair draw:200:60 sleep:500 end signal:shared await:killed sleep:500 \
        stage:bereft draw:200:80 end signal:again await:third",
    );
    signalled("drew");
    let second = start("1", "stage:pair signal:second await:never");
    signalled("shared");
    drop(second);
    std::fs::write(job.folder().join("killed"), "").unwrap();
    signalled("again");
    let third = start("2", "signal:third await:ended sleep:500 stage:last draw:200:100 end");
    first.wait().successfully();
    std::fs::write(job.folder().join("ended"), "").unwrap();

    let report = third.wait().successfully().report();
    let energy = &report["energy"];
    assert_adds_up(energy, METERS * 280.0);
    for (stage, joules) in [("alone", 40.0), ("pair", 60.0), ("bereft", 80.0), ("last", 100.0)] {
        assert_near(&energy["stages"][stage], METERS * joules, 0.05);
    }
}

#[test]
fn a_meter_that_goes_backwards_is_marked_and_what_it_did_count_is_kept() {
    let sysfs = powercap(USUAL_RANGE);
    let steps = "stage:before draw:200:30 end reset-meters sleep:5 stage:after draw:200:10 end";
    let report = serial(steps, &sysfs).run().report();
    let energy = &report["energy"];
    assert_adds_up(energy, METERS * 40.0);
    assert_near(&energy["stages"]["after"], METERS * 10.0, 0.01);
    assert_eq!(energy["partial"], true);
    assert_eq!(energy["hosts"][0]["meters"][0]["incomplete"], "it went backwards");
}

#[test]
fn a_stage_after_the_meters_vanish_has_its_time_and_no_joules() {
    let sysfs = powercap(USUAL_RANGE);
    let steps = "stage:before draw:200:30 end sleep:5 remove-meters stage:after sleep:50 end";
    let finished = serial(steps, &sysfs).run();
    let report = finished.report();
    let energy = &report["energy"];
    assert_adds_up(energy, METERS * 30.0);
    assert_eq!((&energy["partial"], &energy["stages"]["after"]), (&true.into(), &Value::Null));
    assert!(number(&energy["stages"]["before"]) > 0.99 * METERS * 30.0, "{energy}");
    assert!(number(&report.region(&["after"])["seconds"]["sum"]) > 0.049);
    assert!(finished.stderr.contains("vanished"), "{}", finished.stderr);
}

#[test]
fn with_no_meter_energy_is_absent_and_a_job_says_why_once() {
    let sysfs = tempfile::tempdir().unwrap();
    let job = Job::new(Mpi::OpenMpi, 4, "metered").args(["stage:flow", "barrier", "end"]);
    let finished = job.env("STAGELOG_SYSFS", sysfs.path()).run();
    let report = finished.report();
    let mut gaps = report["unavailable"].as_array().unwrap().iter();
    // A machine with an NVIDIA board has a meter outside sysfs.
    let gap = gaps.find(|gap| gap["what"] == "energy" || gap["what"] == "CPU energy").unwrap();
    assert!(report["energy"].is_null() || gap["what"] == "CPU energy");
    assert_eq!(finished.stderr.matches("intel_rapl_msr").count(), 1, "{}", finished.stderr);
}

#[test]
fn a_stage_that_was_always_short_gets_the_joules_of_its_first_long_call() {
    let sysfs = powercap(USUAL_RANGE);
    let steps = "empty-stages:hot:500 stage:hot draw:200:200 end \
                 empty-stages:cold:500 stage:cold draw:20:20 end sleep:300";
    let report = serial(steps, &sysfs).run().report();
    for (stage, joules) in [("hot", 200.0), ("cold", 20.0)] {
        let share = number(&report["energy"]["stages"][stage]) / (METERS * joules);
        assert!((share - 1.0).abs() < 0.1, "{}", report["energy"]);
    }
}
