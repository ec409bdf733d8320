//! Remote write 1.0: every frame at its own time, and a zero before each new counter.
//!
//! No stale markers are sent, since they would hide the final totals from an instant query.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::Method;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::request;
use super::write_request::WriteRequest;
use crate::export::closing::Closing;
use crate::export::net::{Client, Failure, Target, Verdict, with_retries};
use crate::export::{Context, Probe};
use crate::metrics::catalogue::Kind;
use crate::metrics::{Exemplar, Frame, RankLabels};

const OUTPUT: &str = "remote write";
const HEADERS: &[(&str, &str)] = &[
    ("content-encoding", "snappy"),
    ("content-type", "application/x-protobuf"),
    ("x-prometheus-remote-write-version", "0.1.0"),
];
/// What Prometheus itself sends at most, so receivers expect it.
pub const MOST_SERIES_A_REQUEST: usize = 1000;
/// At exit, a backlog that would take longer gives way to the final totals.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(1);

/// A frame, and the exemplars of the traces that came with it.
type Report = (Arc<Frame>, Arc<[Exemplar]>);

pub fn with_standard_path(mut target: Target) -> Target {
    if target.url.path() == "/" {
        target.append_path("/api/v1/write");
    }
    target
}

pub fn probe(target: Target) -> Probe {
    let name = format!("{OUTPUT} {}", target.address());
    let empty_write = async {
        let client = Client::new(target, false);
        let reply =
            request(&client, Method::POST, HEADERS, WriteRequest::default().into_body()).await;
        reply.map(drop).map_err(|failure| failure.to_string())
    };
    (name, Box::pin(empty_write))
}

pub async fn run(target: Target, frames: Receiver<Report>, context: Context) {
    let mut writer = Writer::new(target, &context);
    if context.closing.limit(relay(&mut writer, frames, &context)).await.is_none() {
        context.health.failed(OUTPUT, writer.client.too_slow(), 0);
    }
}

async fn relay(writer: &mut Writer, mut frames: Receiver<Report>, context: &Context) {
    let fell_behind = |writer: &Writer| {
        let why = "too slow for every report; later ones carry the totals";
        context.health.failed(OUTPUT, writer.client.failure(Verdict::Refused, why), 0);
    };
    let mut pace = Duration::ZERO;
    loop {
        let frame = match frames.recv().await {
            Ok(frame) => frame,
            Err(RecvError::Closed) => return,
            Err(RecvError::Lagged(_)) => {
                fell_behind(writer);
                continue;
            }
        };
        let backlog = pace.saturating_mul(frames.len() as u32);
        if context.closing.deadline().is_some() && backlog > LONGEST_CATCH_UP {
            fell_behind(writer);
            continue;
        }
        let started = Instant::now();
        pace = match writer.write(&frame).await {
            Ok(()) => started.elapsed(),
            Err(failure) => {
                context.health.failed(OUTPUT, failure, 0);
                Duration::MAX
            }
        };
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Zeros,
    Values,
}

/// Writes one rank's frames, in order.
struct Writer {
    client: Client,
    rank: RankLabels,
    closing: Closing,
    /// How many series have had their zero taken, or refused for good.
    introduced: usize,
    series_a_request: usize,
}

impl Writer {
    fn new(target: Target, context: &Context) -> Self {
        let (client, closing) = (Client::new(target, false), context.closing.clone());
        let rank = RankLabels::of(&context.identity);
        Self { client, rank, closing, introduced: 0, series_a_request: MOST_SERIES_A_REQUEST }
    }

    /// Zeros go in requests of their own. With one sample a series a request is safe to repeat,
    /// and a zero whose answer was lost can never follow a value.
    async fn write(&mut self, report: &Report) -> Result<(), Failure> {
        let (frame, mut outcome) = (&report.0, Ok(()));
        for (part, mut start) in [(Part::Zeros, self.introduced), (Part::Values, 0)] {
            while start < frame.values.len() {
                let end = frame.values.len().min(start + self.series_a_request);
                let request = self.encode(report, part, start..end);
                if let Err(failure) = send(&self.client, &self.closing, request).await {
                    match failure.verdict {
                        Verdict::TooLarge if end - start > 1 => {
                            self.series_a_request = (end - start) / 2;
                            continue;
                        }
                        Verdict::TooLarge => {
                            self.series_a_request = MOST_SERIES_A_REQUEST;
                            return Err(failure);
                        }
                        // One series that the server dislikes must not block all the others.
                        Verdict::Refused => outcome = outcome.and(Err(failure)),
                        Verdict::Unreachable | Verdict::Busy(_) => return Err(failure),
                    }
                }
                start = end;
                self.introduced = self.introduced.max(end);
            }
        }
        outcome
    }

    fn encode(&self, (frame, exemplars): &Report, part: Part, range: Range<usize>) -> WriteRequest {
        let mut request = WriteRequest::default();
        for (series, &value) in frame.series[range.clone()].iter().zip(&frame.values[range]) {
            let (sample, exemplars) = match (part, series.metric.kind) {
                (Part::Zeros, Kind::Gauge) => continue,
                (Part::Zeros, _) => ((frame.previous_unix_millis, 0.0), &[][..]),
                (Part::Values, _) => ((frame.unix_millis, value), &exemplars[..]),
            };
            request.add(&self.rank, series, [sample], exemplars);
        }
        request
    }
}

/// Sends a request, unless it is empty, with retries.
pub async fn send(client: &Client, closing: &Closing, write: WriteRequest) -> Result<(), Failure> {
    if write.is_empty() {
        return Ok(());
    }
    let body = write.into_body();
    with_retries(closing, || request(client, Method::POST, HEADERS, body.clone())).await.map(drop)
}
