//! Backends' settings, TLS and credentials.

use stagelog::export::Backends;
use stagelog::settings::Settings;
use stagelog_tests::mock::{Answer, Mock};
use stagelog_tests::otlp::{PROTOCOLS, Rotel};
use stagelog_tests::prometheus::{Gateway, Prometheus};
use stagelog_tests::simulated::{FLOPS, Rank, identity, probe, settings};
use stagelog_tests::tls::Authority;
use stagelog_tests::{Closed, get};

const OTLP: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const WRITE: &str = "STAGELOG_REMOTE_WRITE";

#[test]
fn a_bad_setting_is_named_and_no_credential_is_repeated() {
    let (authority, stranger) = (Authority::create(), Authority::create());
    for (name, value) in [
        (WRITE, "localhost:9090"),
        (WRITE, "me:secret@localhost:9090"),
        (WRITE, "http://me:secret@localhost:99999"),
        (WRITE, "http://localhost:12/secret@localhost"),
        ("STAGELOG_PUSHGATEWAY", "ftp://me:secret@localhost"),
        ("STAGELOG_REMOTE_WRITE_HEADERS", "Authorization: Bearer secret"),
        ("STAGELOG_REMOTE_WRITE_TIMEOUT", "soon"),
        ("STAGELOG_LISTEN", "70000"),
        ("STAGELOG_LISTEN", "0"),
        ("STAGELOG_LISTEN", "http://localhost:9464"),
        ("STAGELOG_SERIES", "-1"),
        (OTLP, "localhost:4318"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "udp"),
        ("OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", "zstd"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "a=secret%0Ab: c"),
        ("OTEL_EXPORTER_OTLP_INSECURE", "maybe"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", &authority.path("missing.pem")),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", &authority.path("ca.key")),
        ("OTEL_EXPORTER_OTLP_CLIENT_KEY", &stranger.path("client.key")),
        ("OTEL_EXPORTER_OTLP_CLIENT_KEY", "-----BEGIN PRIVATE KEY----- secret"),
        ("STAGELOG_REMOTE_WRITE_CLIENT_KEY", &authority.path("client.key")),
        ("OTEL_RESOURCE_ATTRIBUTES", "nothing"),
        ("OTEL_TRACES_EXPORTER", "zipkin"),
    ] {
        let mut settings: Settings = authority.settings("OTEL_EXPORTER_OTLP").into_iter().collect();
        settings.set(WRITE, "http://localhost:9090");
        settings.set(OTLP, "http://localhost:4318");
        settings.set(name, value);
        let error = Backends::from_settings(&settings).err().expect(name);
        assert_eq!(error.name, name, "{error}");
        assert!(!error.problem.contains("secret"), "{error}");
    }
}

#[test]
fn traces_go_only_where_asked() {
    let wants = |pairs: &[_]| Backends::from_settings(&settings(pairs)).unwrap().wants_traces();
    let endpoint = (OTLP, "http://localhost:4318");
    assert!(wants(&[endpoint]) && wants(&[("OTEL_TRACES_EXPORTER", "otlp")]));
    assert!(!wants(&[endpoint, ("OTEL_SDK_DISABLED", "TRUE")]));
    assert!(!wants(&[endpoint, ("OTEL_TRACES_EXPORTER", "none")]));
    let unset = settings(&[(OTLP, ""), (WRITE, " "), ("OTEL_EXPORTER_OTLP_PROTOCOL", "udp")]);
    assert!(Backends::from_settings(&unset).unwrap().is_empty());
}

/// Lets through to `url` only TLS clients that have a certificate and the token.
fn guard(authority: &Authority, url: String) -> Mock {
    Mock::on(Closed::port(), Some(authority), move |request| {
        match request.headers.get("authorization") {
            Some(token) if token == "Bearer sesame" => Answer::forward(&url),
            token => Answer::Reply(401, &[], format!("not {token:?}").into()),
        }
    })
}

#[test]
fn every_backend_takes_a_private_authority_and_a_token() {
    let authority = Authority::create();
    for protocol in PROTOCOLS {
        let (rotel, server, gateway) = (Rotel::start(), Prometheus::start(), Gateway::start());
        let guards =
            [rotel.url(protocol), server.url(), gateway.url()].map(|it| guard(&authority, it));
        let mut settings = settings(&[
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            (OTLP, &guards[0].url()),
            (WRITE, &guards[1].url()),
            ("STAGELOG_PUSHGATEWAY", &guards[2].url()),
        ]);
        let all_fail = |settings: &Settings, why: &str| {
            for (name, outcome) in probe(settings) {
                let error = outcome.expect_err(&name);
                assert!(error.contains(why) && !error.contains("mistaken"), "{error}");
            }
        };
        all_fail(&settings, "certificate");

        let prefixes = ["OTEL_EXPORTER_OTLP", WRITE, "STAGELOG_PUSHGATEWAY"];
        for (name, path) in prefixes.iter().flat_map(|prefix| authority.settings(prefix)) {
            settings.set(&name, path);
        }
        let mut with_token = |token| {
            let header = format!("authorization=Bearer%20{token}");
            prefixes.iter().for_each(|prefix| settings.set(&format!("{prefix}_HEADERS"), &header));
            settings.clone()
        };
        all_fail(&with_token("mistaken"), "401");

        let mut rank = Rank::start(identity("r", 0, 1), &with_token("sesame"));
        rank.step(&["solve"]);
        rank.finish_cleanly();
        assert_eq!(rotel.spans(|spans| spans.len() >= 2).len(), 2);
        assert_eq!(server.value("sum(stagelog_flops_total)"), FLOPS);
        assert!(get(gateway.port(), "/metrics").unwrap().contains(r#"event="solve""#));
    }
}

#[test]
fn prometheus_itself_accepts_the_client_certificate() {
    let authority = Authority::create();
    let server = Prometheus::with_tls(&authority);
    let mut settings: Settings = authority.settings(WRITE).into_iter().collect();
    settings.set(WRITE, server.url().replace("http", "https"));
    Rank::start(identity("r", 0, 1), &settings).finish_cleanly();
    settings.set("STAGELOG_REMOTE_WRITE_CLIENT_CERTIFICATE", "");
    settings.set("STAGELOG_REMOTE_WRITE_CLIENT_KEY", "");
    assert!(probe(&settings)[0].1.is_err());
}
