//! Real MPI jobs with known answers, exported to real backends.

use stagelog_tests::mock::{Answer, Mock};
use stagelog_tests::otlp::{Rotel, ranks_in, whole_traces};
use stagelog_tests::prometheus::{Gateway, Prometheus};
use stagelog_tests::{Closed, Job, Mpi, free_ports, number};

/// Checks the totals of `known` on three ranks.
fn assert_known_totals(server: &Prometheus, run: &str, steps: f64) {
    let last = |metric: &str, labels: &str| {
        format!("last_over_time(stagelog_{metric}{{run={run:?},job=\"known\",{labels}}}[1h])")
    };
    server.wait_for(&format!("sum({}) == 3", last("finished", "")));
    let sum_by = |label, metric, labels| {
        server.by(label, &format!("sum by ({label}) ({})", last(metric, labels)))
    };
    let solves = sum_by("stage", "calls_total", r#"event="solve""#);
    assert_eq!((solves["flow"], solves["transport"]), (9.0 * steps, 3.0 * steps));
    assert_eq!(sum_by("stage", "calls_total", r#"event="""#)["flow"], 3.0 * steps);
    let flops: Vec<_> = sum_by("rank", "flops_total", "").into_values().collect();
    assert_eq!(flops, [4000.0 * steps, 8000.0 * steps, 12000.0 * steps]);
    let waits: Vec<_> = sum_by("event", "wait_seconds_total", "").into_keys().collect();
    assert_eq!(waits, ["allreduce", "halo"]);
}

#[test]
fn a_run_shorter_than_an_interval_is_exact_by_remote_write_and_through_the_gateway() {
    let (written, gateway) = (Prometheus::start(), Gateway::start());
    let scraped = Prometheus::scraping([gateway.port()]);
    let proxy = Mock::start(|_| Answer::status(502));
    let reports = Mpi::ALL.map(|mpi| {
        let job = Job::new(mpi, 3, "known").env("STAGELOG_INTERVAL", "1h");
        let job = job.env("STAGELOG_REMOTE_WRITE", written.url()).env("http_proxy", proxy.url());
        let finished = job.env("STAGELOG_PUSHGATEWAY", gateway.url()).run();
        assert!(!finished.stderr.contains("warning"), "{}", finished.stderr);
        finished.report()
    });
    for report in reports {
        let run = report["run"].as_str().unwrap();
        assert_known_totals(&written, run, 5.0);
        assert_known_totals(&scraped, run, 5.0);
        let flops = format!(r#"stagelog_flops_total{{run={run:?},rank="0",stage="flow"}}"#);
        let history = written.histories(&flops).remove(0);
        assert_eq!((history[0], history[history.len() - 1]), (0.0, 15000.0));
        let seconds = format!(r#"sum(stagelog_self_seconds_total{{run={run:?},thread="main"}})"#);
        assert!((written.value(&seconds) / number(&report["seconds"]["sum"]) - 1.0).abs() < 1e-3);
    }
}

#[test]
fn scraping_each_rank_gives_the_final_totals() {
    std::thread::scope(|scope| {
        for mpi in Mpi::ALL {
            scope.spawn(move || {
                let (job, port) = (Job::new(mpi, 3, "known"), free_ports(3));
                let server = Prometheus::scraping(port..port + 3);
                server.wait_for("count(up) == 3");
                let job = job.args(["--steps=10", "--solve-ms=75"]).env("STAGELOG_RUN", "scraped");
                job.env("STAGELOG_LISTEN", port.to_string()).run();
                assert_known_totals(&server, "scraped", 10.0);
            });
        }
    });
}

#[test]
fn each_traced_stage_call_is_one_trace_with_every_rank() {
    for (mpi, protocol) in Mpi::ALL.iter().flat_map(|&it| [(it, "http/protobuf"), (it, "grpc")]) {
        let rotel = Rotel::start();
        let job = Job::new(mpi, 3, "known").env("STAGELOG_INTERVAL", "100ms");
        let job = job.env("OTEL_EXPORTER_OTLP_ENDPOINT", rotel.url(protocol));
        // The HTTP/2 library has spans of its own, which are not the program's.
        let job = job.env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol).env("STAGELOG_LEVEL", "trace");
        let finished = job.args(["--solve-ms=10"]).run();
        let report = finished.report();
        let regions = report["regions"].as_array().unwrap();
        assert!(regions.iter().all(|region| region["thread"] == "main"), "{}", finished.stderr);

        let spans = rotel.spans(|spans| spans.len() > 5 * 3 * (7 + 4));
        let traces = whole_traces(&spans);
        let shapes = |name| {
            let named = traces.iter().filter(|trace| trace[0].name == name);
            named.map(|trace| (ranks_in(trace), trace.len())).collect::<Vec<_>>()
        };
        assert_eq!(shapes("flow"), [(3, 21); 5]);
        assert_eq!(shapes("transport"), [(3, 12); 5]);
        assert_eq!((shapes("output"), traces.len()), (vec![(1, 1)], 11));
        let mut steps = spans.iter().filter_map(|span| span.attributes.get("step"));
        assert!(steps.any(|step| step == "Int(4)"));
    }
}

#[test]
fn stages_that_rank_0_never_enters_get_their_roots_at_the_end() {
    let rotel = Rotel::start();
    let job = Job::new(Mpi::OpenMpi, 3, "known")
        .in_script(r#"[ "$OMPI_COMM_WORLD_RANK" = 0 ] && export STAGELOG_LEVEL=off; exec "$@""#);
    job.env("OTEL_EXPORTER_OTLP_ENDPOINT", rotel.url("http/protobuf")).run();
    let spans = rotel.spans(|spans| spans.len() >= 5 * (2 * (7 + 4) + 2));
    assert_eq!(whole_traces(&spans).iter().map(|it| ranks_in(it)).collect::<Vec<_>>(), [3; 10]);
}

#[test]
fn a_backend_that_is_down_costs_one_warning_and_nothing_on_disk() {
    let closed = Closed::port();
    for mpi in Mpi::ALL {
        for name in ["STAGELOG_REMOTE_WRITE", "STAGELOG_PUSHGATEWAY", "OTEL_EXPORTER_OTLP_ENDPOINT"]
        {
            let url = closed.url().replace("//", "//me:sesame@");
            let finished = Job::new(mpi, 3, "known").env(name, url).run();
            assert_eq!(finished.stderr.matches("warning").count(), 1, "{}", finished.stderr);
            assert!(!finished.stderr.contains("sesame"));
            let report = finished.report();
            assert_eq!(report["finished"], true);
            assert_eq!(number(&report.event("flow", "solve")["flops"]["sum"]), 90_000.0);
            for file in finished.runs()[0].read_dir().unwrap() {
                let bytes = std::fs::read(file.unwrap().path()).unwrap_or_default();
                assert!(!String::from_utf8_lossy(&bytes).contains("sesame"));
            }
        }
    }
}
