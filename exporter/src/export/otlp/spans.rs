//! Kept traces as OTLP messages.

use std::collections::BTreeMap;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::resource;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use stagelog_layer::counters::counts_seconds;
use stagelog_layer::snapshot::{self, FieldValue, Kind, MAIN_STAGE, OTHER, Snapshot, Trace};

use crate::export::net::pairs;
use crate::identity::Identity;
use crate::metrics::ids::{span_id, trace_id};
use crate::settings::{SettingError, Settings};

const SERVICE_NAME: &str = "service.name";
/// The W3C flag `sampled`.
const SAMPLED: u32 = 1;

/// The user's attributes of the process.
pub struct Resource(Vec<(String, String)>);

impl Resource {
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let mut attributes = pairs(settings, "OTEL_RESOURCE_ATTRIBUTES")?;
        if settings.text("OTEL_SERVICE_NAME").is_some() {
            attributes.retain(|(key, _)| key != SERVICE_NAME);
        }
        Ok(Self(attributes))
    }

    pub fn request(&self, identity: &Identity, spans: Vec<Span>) -> ExportTraceServiceRequest {
        let mut attributes = BTreeMap::from([
            (SERVICE_NAME, text(&identity.job)),
            ("service.instance.id", text(&format!("{}/{}", identity.run, identity.rank))),
            ("host.name", text(&identity.host)),
            ("process.pid", Value::IntValue(identity.pid.into())),
        ]);
        attributes.extend(self.0.iter().map(|(key, value)| (key.as_str(), text(value))));
        let attributes = attributes.into_iter().map(|(key, value)| pair(key, value)).collect();
        let scope = InstrumentationScope {
            name: "stagelog".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            ..Default::default()
        };
        let resource_spans = vec![ResourceSpans {
            resource: Some(resource::v1::Resource { attributes, ..Default::default() }),
            scope_spans: vec![ScopeSpans { scope: Some(scope), spans, ..Default::default() }],
            ..Default::default()
        }];
        ExportTraceServiceRequest { resource_spans }
    }
}

pub fn of_request(request: ExportTraceServiceRequest) -> Vec<Span> {
    let scopes = request.resource_spans.into_iter().flat_map(|resource| resource.scope_spans);
    scopes.flat_map(|scope| scope.spans).collect()
}

/// Whether other ranks' spans have this rank's as their parents.
pub fn sends_shared_roots(identity: &Identity) -> bool {
    identity.rank == 0 && identity.ranks > 1
}

/// If `span` is the root of a stage's trace, a span in its place that has none of its figures and
/// fields, any of which a receiver may have objected to.
pub fn stand_in(mut span: Span) -> Option<Span> {
    span.attributes.retain(|it| ["rank", "run", "stage", "kind", "call"].contains(&&*it.key));
    let is_stage = span.attributes.contains(&pair("kind", text("stage")));
    (is_stage && span.parent_span_id.is_empty()).then_some(span)
}

/// The span at `index` of `trace`, with the name that `names` gives its region.
pub fn convert(identity: &Identity, names: &Snapshot, trace: &Trace, index: usize) -> Span {
    let (span, index) = (&trace.spans[index], index as u32);
    let trace_id = trace_id(identity, name(names, &trace.spans[0]), trace.call, trace.shared);
    let id = |rank, index| span_id(trace_id, rank, index).to_vec();
    Span {
        trace_id: trace_id.to_vec(),
        span_id: id(identity.rank, index),
        parent_span_id: match index {
            0 if trace.shared && identity.rank != 0 => id(0, 0),
            0 => Vec::new(),
            _ => id(identity.rank, span.parent),
        },
        flags: SAMPLED,
        name: name(names, span).to_owned(),
        kind: SpanKind::Internal.into(),
        start_time_unix_nano: span.start_unix_nanos,
        end_time_unix_nano: span.start_unix_nanos.saturating_add(span.nanos),
        attributes: attributes(identity, names, trace, span, index),
        ..Span::default()
    }
}

fn name<'a>(names: &'a Snapshot, span: &snapshot::Span) -> &'a str {
    let region = names.regions.get(span.region as usize).filter(|_| span.folded_calls == 0);
    region.map_or(OTHER, |region| &region.name)
}

/// The innermost stage at or above `region`.
fn stage(names: &Snapshot, mut region: u32) -> &str {
    while let Some(found) = names.regions.get(region as usize).filter(|it| it.parent < region) {
        if found.kind() == Kind::Stage {
            return &found.name;
        }
        region = found.parent;
    }
    MAIN_STAGE
}

fn kind(names: &Snapshot, span: &snapshot::Span) -> &'static str {
    match names.regions.get(span.region as usize).map(|region| region.kind()) {
        _ if span.folded_calls > 0 => "folded",
        Some(Kind::Stage) => "stage",
        Some(Kind::WaitAll | Kind::WaitPeer) => "wait",
        Some(Kind::Io) => "io",
        Some(Kind::Event) | None => "event",
    }
}

fn attributes(
    identity: &Identity,
    names: &Snapshot,
    trace: &Trace,
    span: &snapshot::Span,
    index: u32,
) -> Vec<KeyValue> {
    let parent = trace.spans.get(span.parent as usize).filter(|_| span.folded_calls > 0);
    let counted =
        |count: u64| (count > 0).then(|| Value::IntValue(count.min(i64::MAX as u64) as i64));
    let busy = span.folded_calls > 0 || span.busy_nanos < span.nanos;
    let own = [
        ("rank", Some(Value::IntValue(identity.rank.into()))),
        ("run", Some(text(&identity.run))),
        ("stage", Some(text(stage(names, parent.unwrap_or(span).region)))),
        ("kind", Some(text(kind(names, span)))),
        ("call", counted(trace.call).filter(|_| index == 0)),
        ("thread", counted(span.thread.into())),
        ("flops", counted(span.flops)),
        ("bytes", counted(span.bytes)),
        ("joules", span.joules.map(number)),
        ("folded_calls", counted(span.folded_calls)),
        ("busy_seconds", busy.then(|| number(span.busy_nanos as f64 / 1e9))),
    ];
    let mut all: Vec<_> = own.into_iter().filter_map(|(key, it)| Some(pair(key, it?))).collect();
    for (name, &count) in names.counter_names.iter().zip(&span.counters) {
        if count.is_finite() {
            let value = if counts_seconds(name) {
                number(count)
            } else {
                Value::IntValue(count.round() as i64)
            };
            all.push(pair(format!("counter.{name}"), value));
        }
    }
    for field in &span.fields {
        // Keys must be unique, and stagelog's own keep their meaning.
        let taken = all.iter().any(|attribute| attribute.key == field.name);
        let key = format!("{}{}", if taken { "field." } else { "" }, field.name);
        all.extend(field.value.as_ref().map(|value| pair(key, field_value(value))));
    }
    all.shrink_to_fit();
    all
}

fn field_value(value: &FieldValue) -> Value {
    match value {
        FieldValue::Int(value) => Value::IntValue(*value),
        FieldValue::Float(value) => number(*value),
        FieldValue::Bool(value) => Value::BoolValue(*value),
        FieldValue::Text(value) => text(value),
    }
}

/// JSON has no number for what is not finite, so that goes as text.
fn number(value: f64) -> Value {
    if value.is_finite() { Value::DoubleValue(value) } else { text(&value.to_string()) }
}

fn text(value: &str) -> Value {
    Value::StringValue(value.to_owned())
}

fn pair(key: impl Into<String>, value: Value) -> KeyValue {
    KeyValue { key: key.into(), value: Some(AnyValue { value: Some(value) }), ..Default::default() }
}
