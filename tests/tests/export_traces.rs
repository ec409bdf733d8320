//! Made-up ranks' traces, in an independent OTLP receiver.

use stagelog_layer::snapshot::{Field, FieldValue, Span};
use stagelog_tests::mock::{Answer, Mock};
use stagelog_tests::otlp::{PROTOCOLS, Rotel, ranks_in, whole_traces};
use stagelog_tests::simulated::{Rank, identity, probe, settings};

#[test]
fn a_stage_call_is_one_trace_of_all_ranks_in_every_encoding() {
    for (protocol, compression) in PROTOCOLS.iter().flat_map(|it| [(it, "none"), (it, "gzip")]) {
        let rotel = Rotel::start();
        let settings = settings(&[
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &rotel.url(protocol)),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", compression),
            ("OTEL_RESOURCE_ATTRIBUTES", "site=north%2C2, host.name=alias"),
        ]);
        assert_eq!(probe(&settings)[0].1, Ok(()));
        for number in [2, 0, 1] {
            let mut rank = Rank::start(identity("r", number, 3), &settings);
            (0..3).for_each(|_| rank.step(&["solve", "halo"]));
            rank.traces[2].shared = false;
            decorate(&mut rank);
            rank.finish_cleanly();
        }
        let spans = rotel.spans(|spans| spans.len() >= 30);
        let traces = whole_traces(&spans);
        let mut widths: Vec<_> = traces.iter().map(|trace| ranks_in(trace)).collect();
        widths.sort();
        assert_eq!(widths, [1, 1, 1, 3, 3]);

        let first = traces.iter().find(|trace| trace[0].attributes["call"] == "Int(1)").unwrap();
        assert_eq!((&*first[0].name, &*first[0].attributes["rank"]), ("flow", "Int(0)"));
        let named = |name| &first.iter().find(|span| span.name == name).unwrap().attributes;
        for (key, value) in [
            ("service.name", "Str(sim)"),
            ("site", "Str(north,2)"),
            ("host.name", "Str(alias)"),
            ("run", "Str(r)"),
            ("stage", "Str(flow)"),
            ("kind", "Str(event)"),
            ("flops", "Int(1000)"),
            ("joules", "Double(1.5)"),
            ("counter.cycles", "Int(40)"),
            ("step", "Int(-7)"),
            ("field.rank", "Bool(true)"),
            ("residual", "Str(NaN)"),
        ] {
            assert_eq!(named("solve")[key], value, "{protocol}");
        }
        assert!(!named("solve").contains_key("counter.unread"));
        assert_eq!(named("other")["folded_calls"], "Int(9)");
        assert_eq!(named("other")["stage"], "Str(flow)");
    }
}

fn decorate(rank: &mut Rank) {
    rank.snapshot.counter_names = vec!["cycles".into(), "unread".into()];
    let spans = &mut rank.traces[0].spans;
    let fields = [
        ("step", FieldValue::Int(-7)),
        ("rank", FieldValue::Bool(true)),
        ("residual", FieldValue::Float(f64::NAN)),
    ];
    spans[1].fields = fields.map(|(name, it)| Field { name: name.into(), value: Some(it) }).into();
    spans[1].counters = vec![40.0, f64::NAN];
    spans[1].joules = Some(1.5);
    spans.push(Span { folded_calls: 9, ..Span::default() });
}

#[test]
fn endpoints_and_headers_follow_the_specification() {
    let server = Mock::start(|_| Answer::status(200));
    let general = server.url() + "/base/?key=1";
    let mut settings = settings(&[
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &general),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization = Bearer%20a=b , x-general=1,"),
    ]);
    probe(&settings);
    settings.set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", server.url().replace("//", "//me:p%40ss@"));
    settings.set("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "x-traces=2");
    assert_eq!(probe(&settings), [(format!("OTLP {}", server.url()), Ok(()))]);

    let seen = server.seen();
    assert_eq!([&seen[0].path, &seen[1].path], ["/base/v1/traces?key=1", "/"]);
    assert_eq!(seen[0].headers["authorization"], "Bearer a=b");
    assert_eq!(seen[1].headers["authorization"], "Basic bWU6cEBzcw==");
    assert!(seen[1].headers["x-traces"] == "2" && !seen[1].headers.contains_key("x-general"));
}

#[test]
fn grpc_takes_an_endpoint_without_a_scheme() {
    let rotel = Rotel::start();
    let mut settings = settings(&[
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &rotel.url("grpc").replace("http://", "")),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "GRPC"),
    ]);
    let secure = probe(&settings).remove(0);
    assert!(secure.0.contains("https://") && secure.1.is_err(), "{secure:?}");
    settings.set("OTEL_EXPORTER_OTLP_INSECURE", "true");
    assert_eq!(probe(&settings)[0].1, Ok(()));
}
