//! Backends that are down, slow or unwilling.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use stagelog::health::Trouble;
use stagelog_tests::mock::{Answer, Mock};
use stagelog_tests::otlp::{PROTOCOLS, Rotel, partial_success, ranks_in, whole_traces};
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::simulated::{FLOPS, PATIENT, Rank, identity, settings};
use stagelog_tests::{Closed, wait_for};

const OTLP: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_PROTOCOL";
const WRITE: &str = "STAGELOG_REMOTE_WRITE";
const GATEWAY: &str = "STAGELOG_PUSHGATEWAY";

fn events(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("event {number}")).collect()
}

/// Runs one step of three spans.
fn run(settings: &[(&str, &str)], patience: Duration) -> Vec<Trouble> {
    let mut rank = Rank::alone(settings);
    rank.step(&events(2));
    rank.finish(patience)
}

fn losses(troubles: &[Trouble]) -> Vec<(&str, u64)> {
    troubles.iter().map(|trouble| (trouble.output.as_str(), trouble.lost_spans)).collect()
}

#[test]
fn backends_that_refuse_connections_do_not_use_up_the_deadline() {
    let closed = Closed::port();
    let url = closed.url().replace("//", "//me:secret@");
    let start = Instant::now();
    let troubles = run(&[(OTLP, &url), (WRITE, &url), (GATEWAY, &url)], PATIENT);
    // The pauses between all attempts would add up to more.
    assert!(start.elapsed() < Duration::from_secs(10));
    assert_eq!(losses(&troubles), [("OTLP", 3), ("Pushgateway", 0), ("remote write", 0)]);
    for Trouble { first_error, .. } in &troubles {
        assert!(first_error.starts_with(&closed.url()) && first_error.contains("refused"));
    }
}

#[test]
fn silent_backends_end_at_the_deadline_with_every_span_counted_and_hold_up_no_other() {
    let (silent, server) = (Mock::start(|_| Answer::Silence), Prometheus::start());
    let mut rank =
        Rank::alone(&[(OTLP, &silent.url()), (GATEWAY, &silent.url()), (WRITE, &server.url())]);
    let events = events(99);
    (0..1000).for_each(|_| rank.step(&events));
    rank.report();
    server.wait_for("sum(stagelog_calls_total) == 100000");
    rank.report();
    server.wait_for("stagelog_dropped_spans_total > 0");
    let troubles = rank.finish(Duration::from_millis(300));
    assert_eq!(losses(&troubles)[..2], [("OTLP", 100_000), ("Pushgateway", 0)]);
}

#[test]
fn each_protocol_retries_only_what_it_should_and_not_for_ever() {
    for (status, otlp_retries, write_retries) in [
        (301, false, false),
        (400, false, false),
        (401, false, false),
        (429, true, true),
        (500, false, true),
        (503, true, true),
    ] {
        for (name, retries) in
            [(OTLP, otlp_retries), (WRITE, write_retries), (GATEWAY, write_retries)]
        {
            let server = Mock::start(move |_| Answer::Reply(status, &[], b"no\x1b[31m".into()));
            let troubles = run(&[(name, &server.url())], PATIENT);
            let error = &troubles[0].first_error;
            assert!(error.contains(&status.to_string()) && error.ends_with("no [31m"), "{error}");
            let seen = server.seen();
            let distinct: BTreeSet<_> = seen.iter().map(|request| &request.body).collect();
            assert_eq!(seen.len() > distinct.len(), retries, "{name} {status}");
            assert!(seen.len() < 30);
        }
    }
}

#[test]
fn grpc_retries_only_the_codes_that_may_pass() {
    let unavailable: &[_] = &[("grpc-status", "14")];
    let exhausted = &[("grpc-status", "8")];
    let unauthenticated = &[("grpc-status", "16"), ("grpc-message", "who%3F")];
    for (headers, retries) in [(unavailable, true), (exhausted, false), (unauthenticated, false)] {
        let server = Mock::start(move |_| Answer::Reply(200, headers, Vec::new()));
        let troubles = run(&[(OTLP, &server.url()), (PROTOCOL, "grpc")], PATIENT);
        assert_eq!((losses(&troubles), server.seen().len() > 1), (vec![("OTLP", 3)], retries));
    }
}

#[test]
fn retry_after_is_honoured_unless_it_is_past_the_deadline() {
    let server = Mock::start(|request| match request.number {
        0 => Answer::Reply(429, &[("retry-after", "1")], Vec::new()),
        _ => Answer::status(200),
    });
    assert_eq!(run(&[(OTLP, &server.url())], PATIENT), []);
    assert!(server.seen()[1].at - server.seen()[0].at >= Duration::from_secs(1));

    let server = Mock::start(|_| Answer::Reply(503, &[("retry-after", "200")], Vec::new()));
    assert!(run(&[(OTLP, &server.url())], PATIENT)[0].first_error.contains("503"));
    assert_eq!(server.seen().len(), 1);
}

#[test]
fn partial_success_is_counted_and_not_sent_again() {
    for protocol in PROTOCOLS {
        let server = Mock::start(move |_| partial_success(protocol, 2, "too old"));
        let troubles = run(&[(OTLP, &server.url()), (PROTOCOL, protocol)], PATIENT);
        assert_eq!((losses(&troubles), server.seen().len()), (vec![("OTLP", 2)], 1));
        assert!(troubles[0].first_error.ends_with("rejected 2 spans: too old"));
    }
}

#[test]
fn what_is_too_large_is_split_until_all_of_it_arrives() {
    let (rotel, server) = (Rotel::start(), Prometheus::start());
    let narrow = |url: String| {
        Mock::start(move |request| match request.body.len() {
            ..4000 => Answer::forward(&url),
            _ => Answer::status(413),
        })
    };
    let fronts = [narrow(rotel.url("http/protobuf")), narrow(server.url())];
    let mut rank = Rank::alone(&[(OTLP, &fronts[0].url()), (WRITE, &fronts[1].url())]);
    (0..2).for_each(|_| rank.step(&events(199)));
    rank.finish_cleanly();
    assert!(fronts.iter().all(|front| front.seen().iter().any(|it| it.body.len() >= 4000)));
    assert_eq!(whole_traces(&rotel.spans(|spans| spans.len() >= 400)).len(), 2);
    assert_eq!(server.value("sum(stagelog_flops_total)"), 398.0 * FLOPS);
}

#[test]
fn a_distant_receiver_gets_larger_requests_but_none_that_it_has_found_too_large() {
    let rotel = Rotel::start();
    let url = rotel.url("http/protobuf");
    let front = Mock::start(move |request| match request.spans().len() {
        ..600 => Answer::Forward(url.clone(), Duration::from_millis(60)),
        _ => Answer::status(413),
    });
    let mut rank = Rank::alone(&[(OTLP, &front.url())]);
    (0..40).for_each(|_| rank.step(&events(99)));
    rank.finish_cleanly();
    assert_eq!(whole_traces(&rotel.spans(|spans| spans.len() >= 4000)).len(), 40);
    let sizes: Vec<_> = front.seen().iter().map(|request| request.spans().len()).collect();
    let refused = sizes.iter().filter(|&&size| size >= 600).count();
    assert!(sizes[0] == 256 && refused == 1 && sizes.contains(&512), "{sizes:?}");
}

#[test]
fn a_refused_batch_leaves_no_orphans() {
    let rotel = Rotel::start();
    let url = rotel.url("http/protobuf");
    let front = Mock::start(move |request| match request.number {
        0 => Answer::status(413),
        1 => Answer::status(400),
        _ => Answer::forward(&url),
    });
    let mut rank = Rank::alone(&[(OTLP, &front.url())]);
    (0..3).for_each(|_| rank.step(&events(9)));
    let troubles = rank.finish(PATIENT);
    let spans = rotel.spans(|spans| spans.len() as u64 >= 30 - troubles[0].lost_spans);
    whole_traces(&spans);
    assert!(!spans.is_empty() && spans.len().is_multiple_of(10), "{} spans", spans.len());
}

fn rank_of_two(rank: u32, url: &str) -> Rank {
    Rank::start(identity("r", rank, 2), &settings(&[(OTLP, url)]))
}

#[test]
fn rank_0_sends_every_root_first_even_when_its_queue_is_full() {
    let server = Mock::start(|_| Answer::status(200));
    let (mut rank, events) = (rank_of_two(0, &server.url()), events(99));
    (0..1000).for_each(|_| rank.step(&events));
    let lost = rank.finish(PATIENT)[0].lost_spans as usize;
    let spans = server.seen().into_iter().flat_map(|request| request.spans());
    let are_roots: Vec<_> = spans.map(|span| span.parent_span_id.is_empty()).collect();
    assert!(lost > 0 && are_roots.len() + lost == 100_000, "{lost}");
    assert!(!are_roots[..1000].contains(&false) && !are_roots[1000..].contains(&true));
}

#[test]
fn roots_that_rank_0_alone_lost_get_stand_ins_once_the_receiver_takes_spans_again() {
    let rotel = Rotel::start();
    let url = rotel.url("http/protobuf");
    let mut other = rank_of_two(1, &url);
    let front = Mock::start(move |request| match request.number {
        0 => Answer::status(500),
        _ => Answer::forward(&url),
    });
    let mut leader = rank_of_two(0, &front.url());
    (0..3).for_each(|_| leader.step(&["solve"]));
    leader.report();
    wait_for("the refusal", || leader.health.troubles().pop());
    leader.step(&["solve"]);
    assert_eq!(losses(&leader.finish(PATIENT)), [("OTLP", 6)]);
    (0..4).for_each(|_| other.step(&["solve"]));
    other.finish_cleanly();
    let spans = rotel.spans(|spans| spans.len() >= 3 + 2 + 8);
    assert_eq!(whole_traces(&spans).iter().map(|it| ranks_in(it)).collect::<Vec<_>>(), [2; 4]);
}

#[test]
fn a_receiver_that_refuses_everything_gets_no_stand_ins() {
    let server = Mock::start(|_| Answer::status(400));
    let mut leader = rank_of_two(0, &server.url());
    leader.step(&["solve"]);
    assert_eq!((losses(&leader.finish(PATIENT)), server.seen().len()), (vec![("OTLP", 2)], 1));
}

#[test]
fn backends_that_come_back_get_everything() {
    let (rotel, server) = (Rotel::start(), Prometheus::start());
    let [for_traces, for_metrics] = [Closed::port(), Closed::port()];
    let mut rank = Rank::alone(&[(OTLP, &for_traces.url()), (WRITE, &for_metrics.url())]);
    rank.step(&["solve"]);
    rank.report();
    std::thread::sleep(Duration::from_millis(200));
    let restart = |port, url: String| {
        Mock::on(port, None, move |request| match request.number {
            0 => Answer::status(503),
            _ => Answer::forward(&url),
        })
    };
    let _up = [restart(for_traces, rotel.url("http/protobuf")), restart(for_metrics, server.url())];
    server.wait_for("stagelog_flops_total > 0");
    rank.step(&["solve"]);
    rank.finish_cleanly();
    assert_eq!(rotel.spans(|spans| spans.len() >= 4).len(), 4);
    assert_eq!(server.histories("stagelog_flops_total"), [[0.0, FLOPS, 2.0 * FLOPS]]);
}

#[test]
fn a_write_whose_answer_is_lost_is_safe_to_repeat() {
    let server = Prometheus::start();
    let url = server.url();
    let front = Mock::start(move |request| match request.number {
        2 => Answer::Forward(url.clone(), PATIENT),
        _ => Answer::forward(&url),
    });
    let mut rank = Rank::alone(&[(WRITE, &front.url()), ("STAGELOG_REMOTE_WRITE_TIMEOUT", "2s")]);
    wait_for("the first report", || front.seen().get(1).cloned());
    rank.step(&["solve"]);
    rank.finish_cleanly();
    assert_eq!(server.histories("stagelog_flops_total"), [[0.0, FLOPS]]);
}

#[test]
fn refused_zeros_do_not_block_the_totals() {
    let server = Prometheus::start();
    let url = server.url();
    let front = Mock::start(move |request| match request.number {
        2 => Answer::status(400),
        _ => Answer::forward(&url),
    });
    assert_eq!(run(&[(WRITE, &front.url())], PATIENT)[0].failures, 1);
    assert_eq!(server.histories("stagelog_flops_total"), [[FLOPS], [FLOPS]]);
}

#[test]
fn a_slow_server_misses_reports_but_gets_the_totals() {
    let server = Prometheus::start();
    let url = server.url();
    let slow = Mock::start(move |_| Answer::Forward(url.clone(), Duration::from_millis(300)));
    let mut rank = Rank::alone(&[(WRITE, &slow.url())]);
    for _ in 0..40 {
        rank.step(&["solve"]);
        rank.report();
    }
    assert!(rank.finish(PATIENT)[0].first_error.contains("too slow"));
    let history = server.histories("stagelog_flops_total").remove(0);
    assert!(history.is_sorted() && history[0] == 0.0 && history.len() < 30, "{history:?}");
    assert_eq!(history.last(), Some(&(40.0 * FLOPS)));
}
