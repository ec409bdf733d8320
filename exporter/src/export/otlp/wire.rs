//! The three encodings of OTLP. A unary gRPC call is one HTTP/2 POST, so all share one client,
//! and with it one treatment of TLS, proxies and headers.

use std::io::Read;

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::GzEncoder;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use prost::Message;
use reqwest::Method;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::export::net::{Client, Failure, Family, Reply, Target, Verdict, parse_url};
use crate::export::wanted::TRACES_ENDPOINT;
use crate::settings::{SettingError, Settings};

const PREFIXES: &[&str] = &["OTEL_EXPORTER_OTLP_TRACES", "OTEL_EXPORTER_OTLP"];
const GRPC_METHOD: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
/// A gRPC message starts with a flag for compression and four bytes of length.
const GRPC_PREFIX_BYTES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Protobuf,
    Json,
    Grpc,
}

pub struct Endpoint {
    pub target: Target,
    protocol: Protocol,
    gzip: bool,
}

impl Endpoint {
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let family = Family { settings, prefixes: PREFIXES };
        let protocols = [
            ("http/protobuf", Protocol::Protobuf),
            ("http/json", Protocol::Json),
            ("grpc", Protocol::Grpc),
        ];
        let protocol = choice(&family, "PROTOCOL", &protocols)?;
        let gzip = choice(&family, "COMPRESSION", &[("none", false), ("gzip", true)])?;
        let insecure = settings.switch(&family.name("INSECURE"))? == Some(true);

        let name = family.name("ENDPOINT");
        let url = match (settings.text(&name), protocol) {
            (None, Protocol::Grpc) => "http://localhost:4317".to_owned(),
            (None, _) => "http://localhost:4318".to_owned(),
            (Some(bare), Protocol::Grpc) if !bare.contains("://") => {
                format!("{}://{bare}", if insecure { "http" } else { "https" })
            }
            (Some(url), _) => url,
        };
        let mut target = Target::new(parse_url(&name, &url)?, &family)?;
        match protocol {
            Protocol::Grpc => target.route_to(GRPC_METHOD),
            _ if name == TRACES_ENDPOINT => {}
            _ => target.append_path("/v1/traces"),
        }
        Ok(Self { target, protocol, gzip })
    }

    pub fn address(&self) -> String {
        self.target.address()
    }
}

/// The first choice is the default.
fn choice<T: Copy>(
    family: &Family,
    suffix: &str,
    choices: &[(&str, T)],
) -> Result<T, SettingError> {
    let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
    let find = |text: &str| words.iter().position(|word| word.eq_ignore_ascii_case(text));
    let chosen = family.settings.parse(&family.name(suffix), &words.join(" or "), find)?;
    Ok(choices[chosen.unwrap_or(0)].1)
}

/// Why a receiver that took a request rejected some of its spans, and how many.
pub type Rejected = Option<(Failure, u64)>;

pub struct Wire {
    pub client: Client,
    protocol: Protocol,
    gzip: bool,
}

impl Wire {
    pub fn new(Endpoint { target, protocol, gzip }: Endpoint) -> Self {
        Self { client: Client::new(target, protocol == Protocol::Grpc), protocol, gzip }
    }

    pub fn encode(&self, request: &ExportTraceServiceRequest) -> Bytes {
        // Neither JSON nor gzip can fail on these messages, in memory.
        let mut body = match self.protocol {
            Protocol::Json => serde_json::to_vec(request).unwrap_or_default(),
            _ => request.encode_to_vec(),
        };
        if self.gzip {
            let plain = std::mem::take(&mut body);
            let _ = GzEncoder::new(&plain[..], Compression::fast()).read_to_end(&mut body);
        }
        if self.protocol == Protocol::Grpc {
            body = [&[self.gzip.into()][..], &(body.len() as u32).to_be_bytes(), &body].concat();
        }
        body.into()
    }

    /// One attempt.
    pub async fn send(&self, body: Bytes) -> Result<Rejected, Failure> {
        let (mut headers, encoding) = match self.protocol {
            Protocol::Protobuf => {
                (vec![("content-type", "application/x-protobuf")], "content-encoding")
            }
            Protocol::Json => (vec![("content-type", "application/json")], "content-encoding"),
            Protocol::Grpc => {
                (vec![("content-type", "application/grpc"), ("te", "trailers")], "grpc-encoding")
            }
        };
        headers.extend(self.gzip.then_some((encoding, "gzip")));
        let reply = self.client.send(Method::POST, &headers, body).await?;
        let reply = self.client.check(reply, |status| matches!(status, 429 | 502..=504), reason)?;
        let partial = match self.protocol {
            Protocol::Protobuf => partial_success(&reply.body),
            Protocol::Json => partial_success_json(&reply.body),
            Protocol::Grpc => {
                self.check_grpc(&reply)?;
                reply.body.get(GRPC_PREFIX_BYTES..).and_then(partial_success)
            }
        };
        Ok(partial.filter(|&(rejected, _)| rejected > 0).map(|(rejected, why)| {
            let why = format!("rejected {rejected} spans: {why}");
            (self.client.failure(Verdict::Refused, why), rejected as u64)
        }))
    }

    fn check_grpc(&self, reply: &Reply) -> Result<(), Failure> {
        let status = Status::from_header_map(&reply.headers)
            .unwrap_or_else(|| Status::unknown("the answer is not gRPC"));
        let asked = status.get_details_retry_info().map(|info| info.retry_delay);
        let verdict = match status.code() {
            Code::Ok => return Ok(()),
            // Go's and Rust's servers refuse a message over their size limit in these ways.
            Code::ResourceExhausted if asked.is_none() && status.message().contains("large") => {
                Verdict::TooLarge
            }
            Code::OutOfRange if status.message().contains("too large") => Verdict::TooLarge,
            Code::ResourceExhausted => asked.map_or(Verdict::Refused, Verdict::Busy),
            Code::Cancelled
            | Code::DeadlineExceeded
            | Code::Aborted
            | Code::OutOfRange
            | Code::Unavailable
            | Code::DataLoss => Verdict::Busy(asked.flatten()),
            _ => Verdict::Refused,
        };
        Err(self.client.failure(verdict, format_args!("{:?}: {}", status.code(), status.message())))
    }
}

/// A receiver explains a failure in a `Status` message; a proxy before it does so in text.
fn reason(body: &[u8]) -> String {
    let status = tonic_types::Status::decode(body).ok().filter(|it| !it.message.is_empty());
    status.map_or_else(|| String::from_utf8_lossy(body).into_owned(), |status| status.message)
}

fn partial_success(body: &[u8]) -> Option<(i64, String)> {
    let partial = ExportTraceServiceResponse::decode(body).ok()?.partial_success?;
    Some((partial.rejected_spans, partial.error_message))
}

/// The count may be quoted, which the generated message does not allow for.
fn partial_success_json(body: &[u8]) -> Option<(i64, String)> {
    let partial = &serde_json::from_slice::<serde_json::Value>(body).ok()?["partialSuccess"];
    let count = &partial["rejectedSpans"];
    let rejected = count.as_i64().or_else(|| count.as_str()?.parse().ok())?;
    Some((rejected, partial["errorMessage"].as_str().unwrap_or_default().to_owned()))
}
