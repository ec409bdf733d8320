//! rotel, an OTLP receiver that shares no code with stagelog's exporter but the message types.

use std::collections::{BTreeMap, BTreeSet};

use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use prost::Message;
use serde_json::json;

use crate::build::clean_command;
use crate::mock::Answer;
use crate::service::Service;
use crate::{repository, wait_for};

/// The values of `OTEL_EXPORTER_OTLP_PROTOCOL`.
pub const PROTOCOLS: [&str; 3] = ["http/protobuf", "http/json", "grpc"];

/// A receiver that prints every span.
pub struct Rotel(Service);

/// A span as rotel understood it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Received {
    /// Its trace's id, in hex.
    pub trace: String,
    /// Its id, in hex.
    pub id: String,
    /// Empty in a root.
    pub parent: String,
    /// Its name.
    pub name: String,
    /// Its own and its resource's, with values such as `Int(3)` and `Str(flow)`.
    pub attributes: BTreeMap<String, String>,
}

impl Rotel {
    /// Starts the one that `make test` installs.
    pub fn start() -> Self {
        let libraries = repository().join(".tools/venv/lib").read_dir().expect("try `make test`");
        let agent =
            libraries.flatten().next().unwrap().path().join("site-packages/rotel/rotel-agent");
        Self(Service::start("Starting Rotel", |_, port| {
            let mut command = clean_command(&agent);
            command.args(["start", "--exporter", "blackhole", "--debug-log", "traces"]);
            command.args(["--debug-log-verbosity", "detailed"]);
            command.arg(format!("--otlp-grpc-endpoint=127.0.0.1:{}", port + 1));
            command.arg(format!("--otlp-http-endpoint=127.0.0.1:{port}"));
            command
        }))
    }

    /// The URL at which it takes one of [`PROTOCOLS`].
    pub fn url(&self, protocol: &str) -> String {
        format!("http://127.0.0.1:{}", self.0.port + u16::from(protocol == "grpc"))
    }

    /// The spans so far, once `enough` says so of them.
    pub fn spans(&self, enough: impl Fn(&[Received]) -> bool) -> Vec<Received> {
        // Output that has stopped growing does not end within a span.
        let mut before = String::new();
        wait_for("spans", || {
            let settled = std::mem::replace(&mut before, self.0.output()) == before;
            Some(parse(&before)).filter(|spans| settled && enough(spans))
        })
    }
}

/// A receiver's answer that it took a request but for `rejected_spans`.
pub fn partial_success(protocol: &str, rejected_spans: i64, why: &str) -> Answer {
    let partial = ExportTracePartialSuccess { rejected_spans, error_message: why.into() };
    let protobuf = ExportTraceServiceResponse { partial_success: Some(partial) }.encode_to_vec();
    let partial = json!({"rejectedSpans": rejected_spans.to_string(), "errorMessage": why});
    let body = match protocol {
        "grpc" => [&[0, 0, 0, 0, protobuf.len() as u8], &protobuf[..]].concat(),
        "http/json" => json!({"partialSuccess": partial}).to_string().into(),
        _ => protobuf,
    };
    Answer::Reply(200, &[("grpc-status", "0")], body)
}

fn parse(output: &str) -> Vec<Received> {
    let mut all = Vec::new();
    for resource in output.split("ResourceSpans #").skip(1) {
        let mut parts = resource.split("\nSpan #");
        let shared = fill(Received::default(), parts.next().unwrap());
        all.extend(parts.map(|part| fill(shared.clone(), part)));
    }
    all
}

fn fill(mut span: Received, text: &str) -> Received {
    for (key, value) in text.lines().filter_map(|line| line.split_once(": ")) {
        match key.trim() {
            "Trace ID" => span.trace = value.into(),
            "Parent ID" => span.parent = value.into(),
            "ID" => span.id = value.into(),
            "Name" => span.name = value.into(),
            key => {
                span.attributes.extend(key.strip_prefix("-> ").map(|it| (it.into(), value.into())))
            }
        }
    }
    span
}

/// The spans by trace, root first. Fails unless ids are unique, and each trace has one root and
/// every span's parent.
pub fn whole_traces(spans: &[Received]) -> Vec<Vec<&Received>> {
    let mut traces = BTreeMap::<_, Vec<_>>::new();
    spans.iter().for_each(|span| traces.entry(&span.trace).or_default().push(span));
    for trace in traces.values_mut() {
        trace.sort_by_key(|span| !span.parent.is_empty());
        let ids: BTreeSet<_> = trace.iter().map(|span| &span.id).collect();
        assert_eq!(ids.len(), trace.len(), "a span came twice: {trace:?}");
        assert_eq!(trace[0].parent, "", "no root: {trace:?}");
        assert!(trace[1..].iter().all(|span| ids.contains(&span.parent)), "orphans: {trace:?}");
    }
    traces.into_values().collect()
}

/// How many ranks have a span in a trace.
pub fn ranks_in(trace: &[&Received]) -> usize {
    trace.iter().map(|span| &span.attributes["rank"]).collect::<BTreeSet<_>>().len()
}
