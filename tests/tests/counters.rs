//! Counters by stage, on programs whose counts are known.

use serde_json::Value;
use stagelog_tests::metered::assert_near;
use stagelog_tests::otlp::Rotel;
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::{Job, Mpi, Report, number};

const STAGES: &str = "stage:fill touch:10000 write:5000 end stage:idle sleep:300 end";

fn serial(steps: &str) -> Job {
    Job::serial("metered").args(steps.split(' '))
}

fn count<'a>(report: &'a Report, path: &[&str], counter: &str) -> &'a Value {
    &report.region(path)["counters"][counter]["sum"]
}

/// Rank `r` touches `r + 1` times the pages. Snapshots are written all through `idle`.
#[test]
fn a_stage_shows_its_own_faults_and_its_neighbour_none_of_them() {
    for mpi in Mpi::ALL {
        let job = Job::new(mpi, 4, "metered").args(STAGES.split(' '));
        let report = job.env("STAGELOG_INTERVAL", "20ms").run().report();
        let faults = &report.region(&["fill"])["counters"]["page-faults"];
        assert_near(&faults["sum"], 100_000.0, 0.02);
        assert_near(&faults["min"], 10_000.0, 0.02);
        assert_eq!(faults["max_rank"], 3);
        assert_eq!(count(&report, &["fill"], "written-bytes"), 20_000);

        let idle = |counter| number(count(&report, &["idle"], counter));
        assert!(idle("page-faults") < 100.0, "{}", idle("page-faults"));
        assert!(
            (4.0..20.0).contains(&idle("voluntary-switches")),
            "{}",
            idle("voluntary-switches")
        );
        assert!(idle("cpu-time") < number(count(&report, &["fill"], "cpu-time")) / 10.0);
        assert_eq!([idle("read-bytes"), idle("written-bytes")], [0.0; 2]);

        let peak = |stage| number(&report.region(&[stage])["peak_bytes"]["max"]);
        assert!(peak("fill") - peak("idle") > 0.9 * 40_000.0 * 4096.0);
    }
}

#[test]
fn a_stage_takes_in_every_thread_and_an_event_only_its_own() {
    let steps = "stage:pool event:launch touch-on-a-thread:10000 end end \
        stage:tasks touch-in-a-workers-event:20000 end";
    let report = serial(steps).run().report();
    assert_near(count(&report, &["pool"], "page-faults"), 10_000.0, 0.02);
    assert!(number(count(&report, &["pool", "launch"], "page-faults")) < 100.0);
    let mut stages = report["stages"].as_array().unwrap().iter();
    let tasks = stages.find(|stage| stage["name"] == "tasks").unwrap();
    assert_near(&tasks["counters"]["page-faults"]["sum"], 20_000.0, 0.02);
    assert_near(&report.event("tasks", "part")["counters"]["page-faults"]["sum"], 20_000.0, 0.02);
    let roots = report["regions"].as_array().unwrap().iter().filter(|row| row["path"][0].is_null());
    let all: f64 = roots.map(|root| number(&root["counters"]["page-faults"]["sum"])).sum();
    assert_near(&all.into(), 30_000.0, 0.02);
}

#[test]
fn short_stages_are_sampled_scaled_and_marked() {
    let report = serial("short-stages:20000:4 stage:long touch:10000 end").run().report();
    let is_estimate = |stage| {
        report.region(&[stage])["estimated"].as_array().unwrap().contains(&"page-faults".into())
    };
    assert_near(count(&report, &["short"], "page-faults"), 80_000.0, 0.1);
    assert_eq!([is_estimate("short"), is_estimate("long")], [true, false]);
}

#[test]
fn metrics_and_spans_carry_the_same_counts() {
    let (prometheus, rotel) = (Prometheus::start(), Rotel::start());
    serial("stage:fill touch:10000 event:more touch:5000 end end")
        .env("STAGELOG_REMOTE_WRITE", prometheus.url())
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", rotel.url("http/protobuf"))
        .run();
    let faults = r#"sum(stagelog_counter_total{counter="page-faults", stage="fill"})"#;
    assert_near(&prometheus.value(faults).into(), 15_000.0, 0.02);
    let spans = rotel.spans(|spans| spans.len() >= 2);
    for (name, pages) in [("fill", 15_000.0), ("more", 5000.0)] {
        let span = spans.iter().find(|span| span.name == name).unwrap();
        let faults = span.attributes["counter.page-faults"]
            .trim_matches(|letter: char| !letter.is_numeric());
        assert_near(&faults.parse().unwrap(), pages, 0.02);
    }
}

#[test]
fn ipc_is_the_ratio_of_sums_or_absent_with_a_reason() {
    let report = Job::new(Mpi::OpenMpi, 4, "metered").args(STAGES.split(' ')).run().report();
    let ipc = &report.region(&["fill"])["ipc"];
    match ["instructions", "cycles"].map(|counter| count(&report, &["fill"], counter).as_f64()) {
        [Some(instructions), Some(cycles)] => assert_near(ipc, instructions / cycles, 1e-6),
        _ => assert!(ipc.is_null() && report["unavailable"].to_string().contains("cycles")),
    }
}

#[test]
fn chosen_counters_replace_the_default_ones_and_a_wrong_name_stops_the_start() {
    let with = |names| serial(STAGES).env("STAGELOG_COUNTERS", names);
    let report = with(" Minor-Faults , papi_tot_ins").run().report();
    assert_near(count(&report, &["fill"], "minor-faults"), 10_000.0, 0.02);
    assert!(count(&report, &["fill"], "page-faults").is_null());
    let is_counted =
        count(&report, &["fill"], "PAPI_TOT_INS").as_f64().is_some_and(|sum| sum > 0.0);
    assert_ne!(is_counted, report["unavailable"].to_string().contains("PAPI_TOT_INS"));

    assert!(count(&with("off").run().report(), &["fill"], "cpu-time").is_null());

    let refused = with("page-falts").start().wait();
    assert!(!refused.status.success());
    let expected = "STAGELOG_COUNTERS: unknown counter \"page-falts\"; the nearest is page-faults";
    assert!(refused.stderr.contains(expected), "{}", refused.stderr);
}
