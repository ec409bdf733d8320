//! A real program, with every backend failing in every way. It keeps its output and status, ends in
//! time, and its report says what is missing.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread::{scope, sleep};
use std::time::Duration;

use serde_json::{Value, json};
use stagelog_tests::awkward::{assert_ended_in_time, assert_steps, awkward, warnings};
use stagelog_tests::mock::{Answer, Mock};
use stagelog_tests::otlp::{PROTOCOLS, Rotel, partial_success};
use stagelog_tests::prometheus::{Gateway, Prometheus};
use stagelog_tests::{Closed, Finished, Job, Mpi, free_ports, get, number, wait_for};

/// The program's 20 steps, and one event.
const SPANS: u64 = 21;

/// The output's name in reports, its setting, and its OTLP protocol.
#[derive(Clone, Copy, Debug)]
struct Backend(&'static str, &'static str, &'static str);

const WRITE: Backend = Backend("remote write", "STAGELOG_REMOTE_WRITE", "");
const GATEWAY: Backend = Backend("Pushgateway", "STAGELOG_PUSHGATEWAY", "");
const ALL: [Backend; 5] =
    [WRITE, GATEWAY, otlp(PROTOCOLS[0]), otlp(PROTOCOLS[1]), otlp(PROTOCOLS[2])];

const fn otlp(protocol: &'static str) -> Backend {
    Backend("OTLP", "OTEL_EXPORTER_OTLP_ENDPOINT", protocol)
}

impl Backend {
    fn job(self, case: &str, url: &str) -> Job {
        let job = awkward(&format!("{case} --status 3")).env(self.1, url);
        job.env("OTEL_EXPORTER_OTLP_PROTOCOL", self.2)
    }

    /// Runs the program, and gives the one trouble that its report has.
    #[track_caller]
    fn trouble(self, url: &str, cause: &str) -> Value {
        let finished = unharmed(self.job("behaves", url).start().wait());
        let trouble = only_trouble(&finished, self.0);
        assert!(trouble["first_error"].as_str().unwrap().contains(cause), "{self:?}: {trouble}");
        trouble
    }

    #[track_caller]
    fn assert_loses_everything(self, url: &str, cause: &str) {
        let lost = if self.2.is_empty() { 0 } else { SPANS };
        assert_eq!(self.trouble(url, cause)["lost_spans"], lost, "{self:?}, {cause}");
    }
}

#[track_caller]
fn unharmed(finished: Finished) -> Finished {
    let (status, stdout) = (finished.status.code(), finished.stdout.as_str());
    assert_eq!((status, stdout), (Some(3), "done\n"), "{}", finished.stderr);
    assert_ended_in_time(&finished);
    assert_steps(&finished.report(), 20);
    finished
}

/// It must be one warning, a line of the printed report, and an entry of the stored one.
#[track_caller]
fn only_trouble(finished: &Finished, output: &str) -> Value {
    let is_told = finished.stderr.contains(&format!("- {output} failed"));
    assert!(is_told && warnings(finished).len() == 1, "{}", finished.stderr);
    let troubles = &finished.report()["troubles"];
    assert!(troubles[0]["output"] == output && troubles[1].is_null(), "{troubles}");
    troubles[0].clone()
}

/// They mostly wait, so they run at once.
fn for_each_backend(check: impl Fn(Backend) + Sync) {
    let check = &check;
    scope(|scope| ALL.map(|backend| drop(scope.spawn(move || check(backend)))));
}

#[test]
fn each_error_status_is_reported_after_bounded_retries() {
    for_each_backend(|backend| {
        for status in [400, 401, 413, 429, 500, 503] {
            let server = Mock::start(move |_| Answer::status(status));
            backend.assert_loses_everything(&server.url(), &status.to_string());
            let most = if status == 413 { 6 * SPANS as usize } else { 30 };
            assert!(server.seen().len() < most, "{backend:?}, {status}: {}", server.seen().len());
        }
    });
}

#[test]
fn each_grpc_error_is_reported() {
    let codes: [(&[_], _); 5] = [
        (&[("grpc-status", "3")], "InvalidArgument"),
        (&[("grpc-status", "16")], "Unauthenticated"),
        (&[("grpc-status", "8")], "ResourceExhausted"),
        (&[("grpc-status", "13")], "Internal"),
        (&[("grpc-status", "14")], "Unavailable"),
    ];
    for (headers, cause) in codes {
        let server = Mock::start(move |_| Answer::Reply(200, headers, Vec::new()));
        otlp("grpc").assert_loses_everything(&server.url(), cause);
    }
}

#[test]
fn a_partial_success_is_reported() {
    for protocol in PROTOCOLS {
        let server = Mock::start(move |_| partial_success(protocol, 2, "too old"));
        let lost = &otlp(protocol).trouble(&server.url(), "too old")["lost_spans"];
        assert_eq!(*lost, 2 * server.seen().len());
    }
}

#[test]
fn a_backend_that_refuses_connections_is_reported() {
    for_each_backend(|backend| backend.assert_loses_everything(&Closed::port().url(), "refused"));
}

#[test]
fn a_backend_that_never_answers_is_reported() {
    let server = Mock::start(|_| Answer::Silence);
    for_each_backend(|backend| backend.assert_loses_everything(&server.url(), "when the program"));
}

#[test]
fn a_pause_that_outlasts_the_exit_is_not_waited_for() {
    let server = Mock::start(|_| Answer::Reply(429, &[("retry-after", "60")], Vec::new()));
    for_each_backend(|backend| backend.assert_loses_everything(&server.url(), "429"));
}

#[test]
fn a_server_that_hangs_up_or_speaks_another_protocol_is_reported() {
    for reply in ["", "SSH-2.0-OpenSSH_9.2\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                drop((stream.read(&mut [0; 4096]), stream.write_all(reply.as_bytes())));
            }
        });
        for_each_backend(|backend| backend.assert_loses_everything(&url, &url));
    }
}

/// A real server for each backend.
struct Servers(Prometheus, Gateway, Rotel);

impl Servers {
    fn start() -> Self {
        Self(Prometheus::start(), Gateway::start(), Rotel::start())
    }

    fn url(&self, backend: Backend) -> String {
        match backend.0 {
            "remote write" => self.0.url(),
            "Pushgateway" => self.1.url(),
            _ => self.2.url(backend.2),
        }
    }

    /// The backend's server must have all of the run that is named for its protocol.
    fn assert_whole(&self, backend: Backend) {
        let run = format!("Str(by-{})", backend.2.replace('/', "-"));
        match backend.0 {
            "remote write" => assert_eq!(self.0.value("sum(stagelog_flops_total)"), 200.0),
            "Pushgateway" => {
                let page = get(self.1.port(), "/metrics").unwrap();
                let mut flops = page.lines().filter(|line| line.starts_with("stagelog_flops"));
                assert!(flops.any(|line| line.ends_with(" 200")), "{page}");
            }
            _ => drop(self.2.spans(|spans| {
                spans.iter().filter(|span| span.attributes["run"] == run).count() as u64 == SPANS
            })),
        }
    }
}

fn named_job(backend: Backend, case: &str, url: &str) -> Job {
    backend.job(case, url).env("STAGELOG_RUN", format!("by-{}", backend.2.replace('/', "-")))
}

#[test]
fn a_slow_backend_gets_everything_or_is_reported() {
    let servers = Servers::start();
    for_each_backend(|backend| {
        let url = servers.url(backend);
        let slow = Mock::start(move |_| Answer::Forward(url.clone(), Duration::from_millis(700)));
        let finished = unharmed(named_job(backend, "behaves", &slow.url()).start().wait());
        match warnings(&finished)[..] {
            [] => servers.assert_whole(backend),
            _ => drop(only_trouble(&finished, backend.0)),
        }
    });
}

#[test]
fn a_backend_that_restarts_gets_everything() {
    let servers = Servers::start();
    for_each_backend(|backend| {
        let port = Closed::port();
        let job = named_job(backend, "pauses", &port.url());
        let running = job.start();
        wait_for("a snapshot", || running.report()?.find_region(&["open"]).map(drop));
        let url = servers.url(backend);
        let restarted = Mock::on(port, None, move |request| match request.number {
            0 => Answer::status(503),
            _ => Answer::forward(&url),
        });
        wait_for("a retry", || restarted.seen().get(1).map(drop));
        std::fs::write(job.folder().join("go-on"), "").unwrap();
        unharmed(running.wait());
        servers.assert_whole(backend);
    });
}

#[test]
fn a_stalled_disk_and_silent_backends_share_one_deadline() {
    let server = Mock::start(|_| Answer::Silence);
    let job = otlp("grpc").job("disk-stalled", &server.url()).env("STAGELOG_INTERVAL", "100ms");
    let finished = job.env(WRITE.1, server.url()).env(GATEWAY.1, server.url()).start().wait();
    assert_eq!((finished.status.code(), warnings(&finished).len()), (Some(3), 4));
    assert_ended_in_time(&finished);
}

#[test]
fn a_taken_scrape_port_is_reported_for_its_rank_alone() {
    let port = free_ports(2);
    let _taken = TcpListener::bind(("127.0.0.1", port + 1)).unwrap();
    let scraper = Prometheus::scraping([port]);
    scraper.wait_for("up");
    let job = Job::new(Mpi::OpenMpi, 2, "known").env("STAGELOG_LISTEN", port.to_string());
    let troubles = &job.args(["--steps=10", "--solve-ms=75"]).run().report()["troubles"];
    assert_eq!(troubles[0]["ranks"], json!([1]), "{troubles}");
    let cause = format!("cannot listen on 127.0.0.1:{}", port + 1);
    assert!(troubles[0]["first_error"].as_str().unwrap().starts_with(&cause), "{troubles}");
    scraper.wait_for(r#"last_over_time(stagelog_finished{rank="0"}[1h]) == 1"#);
}

#[test]
fn scrape_clients_that_stall_or_send_junk_do_not_hold_up_the_exit() {
    let port = free_ports(1);
    let job = awkward("pauses --status 3").env("STAGELOG_LISTEN", port.to_string());
    let running = job.start();
    let connect = || wait_for("the endpoint", || TcpStream::connect(("127.0.0.1", port)).ok());
    let long_header = [b"GET / HTTP/1.1\r\nX: ", &[b'x'; 100_000][..]].concat();
    let requests: [&[u8]; 7] = [
        b"",
        b"GET /metr",
        b"GET /metrics HTTP/1.1\r\n\r\n",
        b"GET / HTTP/1.1\r\nX-Prometheus-Scrape-Timeout-Seconds: -1e999\r\n\r\n",
        b"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n",
        b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03",
        &long_header,
    ];
    let mut clients: Vec<_> = (0..40).map(|_| connect()).collect();
    for (client, request) in clients.iter_mut().zip(requests.iter().cycle()) {
        let _ = client.write_all(request);
    }
    wait_for("a scrape", || get(port, "/metrics").filter(|page| page.contains(r#"stage="step""#)));
    std::fs::write(job.folder().join("go-on"), "").unwrap();
    assert_eq!(warnings(&unharmed(running.wait())), [""; 0]);
}

#[test]
fn a_run_that_nobody_scrapes_says_so() {
    let job = awkward("behaves --status 3").env("STAGELOG_LISTEN", free_ports(1).to_string());
    let trouble = only_trouble(&unharmed(job.start().wait()), "scrape endpoint");
    assert!(trouble["first_error"].as_str().unwrap().contains("nobody scraped"), "{trouble}");
}

#[test]
fn timestamps_rise_when_the_clock_is_stepped_and_the_run_ends_just_after_a_snapshot() {
    let server = Prometheus::start();
    let job = Job::serial("stepped").env("STAGELOG_INTERVAL", "200ms");
    let finished = job.env(WRITE.1, server.url()).run();
    // Prometheus refuses a sample that is no later than the one before, which would be a warning.
    assert_eq!((finished.stdout.as_str(), warnings(&finished)), ("-1\n", vec![]));
    sleep(Duration::from_millis(5));
    let history = server.histories("stagelog_flops_total").remove(0);
    assert!(history.is_sorted() && history.len() >= 4, "{history:?}");
    assert_eq!((history[0], server.value("sum(stagelog_flops_total)")), (0.0, 300.0));
    let report = finished.report();
    let length = number(&report["updated"]) - number(&report["started"]);
    assert!((0.0..600.0).contains(&length) && report["finished"] == true, "{length}");
}
