//! Made-up ranks, through all three ways, into a real Prometheus.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::time::Instant;

use stagelog::metrics::catalogue;
use stagelog_layer::snapshot::Value;
use stagelog_tests::prometheus::{Gateway, Prometheus};
use stagelog_tests::simulated::{FLOPS, PATIENT, Rank, identity, probe, settings};
use stagelog_tests::{free_ports, get, repository, wait_for};

const ODD_RUN: &str = "a/b \"c\" ü?#";
const ODD_EVENTS: [&str; 4] = ["other", "", "say \"hi\"\\n\n{x}", "温度"];

#[test]
fn all_three_ways_give_the_same_exact_totals_and_labels() {
    let (gateway, port) = (Gateway::start(), free_ports(2));
    let servers = [
        Prometheus::start(),
        Prometheus::scraping([gateway.port()]),
        Prometheus::scraping([port, port + 1]),
    ];
    let settings = settings(&[
        ("STAGELOG_REMOTE_WRITE", &servers[0].url()),
        ("STAGELOG_PUSHGATEWAY", &gateway.url()),
        ("STAGELOG_LISTEN", &port.to_string()),
    ]);
    let ranks = [0, 1].map(|rank| Rank::start(identity(ODD_RUN, rank, 2), &settings));
    let many: Vec<_> = (0..300).map(|number| format!("event {number}")).collect();
    servers[2].wait_for("count(stagelog_finished) == 2");
    for mut rank in ranks {
        (0..3).for_each(|_| rank.step(&ODD_EVENTS));
        rank.step(&many);
        let values = [("nan", f64::from_bits(0x7ff0_0000_0000_0002)), ("inf", f64::INFINITY)];
        rank.snapshot.values =
            values.map(|(name, value)| Value { name: name.into(), value }).into();
        rank.finish_cleanly();
    }
    for server in &servers {
        // Prometheus marks a target's series stale once it stops answering.
        let last = |metric: &str| format!("last_over_time(stagelog_{metric}[1h])");
        server.wait_for(&format!("sum({}) == 2", last("finished")));
        let flops = server.by("event", &format!("sum by (event) ({})", last("flops_total")));
        assert_eq!(flops.len(), 304);
        for event in ["other", "(unnamed)", ODD_EVENTS[2], ODD_EVENTS[3]] {
            assert_eq!(flops[event], 6.0 * FLOPS);
        }
        let own = server.query(&last(r#"calls_total{stage="flow",event="",rank="1"}"#));
        assert_eq!(own[0]["value"][1], "4");
        for (label, value) in
            [("job", "sim"), ("run", ODD_RUN), ("host", "ash"), ("thread", "main")]
        {
            assert_eq!(own[0]["metric"][label], value);
        }
        let values = server.by("name", &last("value"));
        assert!(values["nan"].is_nan() && values["inf"] == f64::INFINITY);
    }
}

#[test]
fn counters_start_at_zero_and_an_instant_query_sees_the_end() {
    let server = Prometheus::start();
    let mut rank = Rank::alone(&[("STAGELOG_REMOTE_WRITE", &server.url())]);
    rank.step(&["early"]);
    rank.report();
    server.wait_for(r#"stagelog_calls_total{event="early"} == 1"#);
    rank.step(&["early", "late"]);
    rank.finish_cleanly();
    assert_eq!(server.histories(r#"stagelog_calls_total{event="early"}"#), [[0.0, 1.0, 2.0]]);
    assert_eq!(server.histories(r#"stagelog_calls_total{event="late"}"#), [[0.0, 1.0]]);
    assert_eq!(server.value("sum(stagelog_flops_total)"), 3.0 * FLOPS);
    assert_eq!(server.value("stagelog_finished"), 1.0);
}

#[test]
fn idle_and_junk_clients_do_not_lock_out_a_scraper() {
    let port = free_ports(1);
    let mut rank = Rank::alone(&[("STAGELOG_LISTEN", &port.to_string())]);
    wait_for("the endpoint", || get(port, "/metrics"));
    let connect = || TcpStream::connect(("127.0.0.1", port)).unwrap();
    let mut idle: Vec<_> = (0..50).map(|_| connect()).collect();
    let _ = idle[49].write_all(b"GET /metr");
    let _ = connect().write_all(&[0xff; 100_000]);
    rank.step(&["solve"]);
    rank.report();
    assert!(get(port, "/metrics").unwrap().contains(r#"event="solve"} 1000"#));
    assert_eq!(get(port, "/nothing").unwrap(), "Try GET /metrics\n");
    rank.finish_cleanly();
}

#[test]
fn exit_does_not_wait_for_a_scrape_that_is_not_due() {
    let port = free_ports(1);
    let rank = Rank::alone(&[("STAGELOG_LISTEN", &format!("localhost:{port}"))]);
    let mut scraper = wait_for("the endpoint", || TcpStream::connect(("localhost", port)).ok());
    scraper
        .write_all(b"GET / HTTP/1.0\r\nX-Prometheus-Scrape-Timeout-Seconds: 900\r\n\r\n")
        .unwrap();
    scraper.peek(&mut [0]).unwrap();
    let start = Instant::now();
    let troubles = rank.finish(PATIENT);
    assert!(start.elapsed() < PATIENT / 2);
    assert!(troubles[0].first_error.contains("lacks its final totals"), "{troubles:?}");
}

#[test]
fn a_taken_port_is_one_failure() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let troubles = Rank::alone(&[("STAGELOG_LISTEN", &address.port().to_string())]).finish(PATIENT);
    assert_eq!((troubles.len(), troubles[0].failures), (1, 1));
    assert!(troubles[0].first_error.starts_with(&format!("cannot listen on {address}")));
}

#[test]
fn probes_leave_nothing_behind_and_find_a_wrong_path() {
    let (server, gateway) = (Prometheus::start(), Gateway::start());
    let probe = |path: &str| {
        probe(&settings(&[
            ("STAGELOG_REMOTE_WRITE", &(server.url() + path)),
            ("STAGELOG_PUSHGATEWAY", &(gateway.url() + path)),
        ]))
    };
    let expected = [
        (format!("remote write {}/api/v1/write", server.url()), Ok(())),
        (format!("Pushgateway {}", gateway.url()), Ok(())),
    ];
    assert_eq!(probe("/"), expected);
    assert!(probe("/wrong").iter().all(|(_, it)| it.as_ref().is_err_and(|it| it.contains("40"))));
    assert!(server.query(r#"{__name__=~".+"}"#).is_empty());
    assert!(!get(gateway.port(), "/metrics").unwrap().contains("probe"));
}

#[test]
fn the_manual_has_the_current_catalogue() {
    let path = repository().join("docs/metrics.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (before, table) = page.split_at(page.find("| metric |").unwrap());
    let after = table.find("\n\n").map_or("", |end| &table[end + 1..]);
    let current = format!("{before}{}{after}", catalogue::markdown());
    assert_current("docs/metrics.md", &current);
}

#[test]
fn the_dashboards_have_the_current_catalogue() {
    assert_current("dashboards/catalogue.json", &catalogue::json());
}

fn assert_current(file: &str, current: &str) {
    let path = repository().join(file);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, current).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), current, "run `make dashboards`");
}
