//! Remote write 1.0: every frame at its own time, and a zero before each new counter.
//!
//! No stale markers are sent, since they would hide the final totals from an instant query.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use prost::Message;
use reqwest::Method;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::request;
use crate::export::catalogue::Kind;
use crate::export::closing::Closing;
use crate::export::metrics::Frame;
use crate::export::net::{Client, Failure, Target, Verdict, with_retries};
use crate::export::{Context, Probe};

const OUTPUT: &str = "remote write";
const HEADERS: &[(&str, &str)] = &[
    ("content-encoding", "snappy"),
    ("content-type", "application/x-protobuf"),
    ("x-prometheus-remote-write-version", "0.1.0"),
];
/// What Prometheus itself sends at most, so receivers expect it.
const MOST_SERIES_A_REQUEST: usize = 2000;
/// At exit, a backlog that would take longer gives way to the final totals.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(1);

#[derive(Message)]
struct TimeSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    unix_millis: i64,
}

/// The tag of the series in a `WriteRequest`.
const SERIES_TAG: u32 = 1;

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
        let reply = request(&client, Method::POST, HEADERS, compress(&[])).await;
        reply.map(drop).map_err(|failure| failure.to_string())
    };
    (name, Box::pin(empty_write))
}

pub async fn run(target: Target, frames: Receiver<Arc<Frame>>, context: Context) {
    let mut writer = Writer::new(target, context.closing.clone());
    if context.closing.limit(relay(&mut writer, frames, &context)).await.is_none() {
        context.health.failed(OUTPUT, writer.client.too_slow(), 0);
    }
}

async fn relay(writer: &mut Writer, mut frames: Receiver<Arc<Frame>>, context: &Context) {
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
    closing: Closing,
    /// How many series have had their zero taken, or refused for good.
    introduced: usize,
    series_a_request: usize,
}

impl Writer {
    fn new(target: Target, closing: Closing) -> Self {
        let client = Client::new(target, false);
        Self { client, closing, introduced: 0, series_a_request: MOST_SERIES_A_REQUEST }
    }

    /// Zeros go in requests of their own. With one sample a series a request is safe to repeat,
    /// and a zero whose answer was lost can never follow a value.
    async fn write(&mut self, frame: &Frame) -> Result<(), Failure> {
        let mut outcome = Ok(());
        for (part, mut start) in [(Part::Zeros, self.introduced), (Part::Values, 0)] {
            while start < frame.values.len() {
                let end = frame.values.len().min(start + self.series_a_request);
                if let Err(failure) = self.send(&encode(frame, part, start..end)).await {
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

    async fn send(&self, message: &[u8]) -> Result<(), Failure> {
        if message.is_empty() {
            return Ok(());
        }
        let body = compress(message);
        let attempt = || request(&self.client, Method::POST, HEADERS, body.clone());
        with_retries(&self.closing, attempt).await.map(drop)
    }
}

fn encode(frame: &Frame, part: Part, range: Range<usize>) -> Vec<u8> {
    let mut message = Vec::new();
    for (series, &value) in frame.series[range.clone()].iter().zip(&frame.values[range]) {
        let sample = match (part, series.metric.kind) {
            (Part::Zeros, Kind::Gauge) => continue,
            (Part::Zeros, _) => Sample { value: 0.0, unix_millis: frame.previous_unix_millis },
            (Part::Values, _) => Sample { value, unix_millis: frame.unix_millis },
        };
        let all = frame.labels(series).chain([("__name__", series.metric.name)]);
        let mut labels: Vec<_> =
            all.map(|(name, value)| Label { name: name.into(), value: value.into() }).collect();
        labels.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let series = TimeSeries { labels, samples: vec![sample] };
        prost::encoding::message::encode(SERIES_TAG, &series, &mut message);
    }
    message
}

fn compress(message: &[u8]) -> Bytes {
    // Snappy fails only past 4 GB.
    snap::raw::Encoder::new().compress_vec(message).unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use stagelog_layer::snapshot::{Region, Row, Snapshot};

    use super::*;
    use crate::export::metrics::{DEFAULT_SERIES, Ledger};

    // Prometheus 2.42 takes labels that other receivers refuse.
    #[test]
    fn labels_are_sorted_unique_and_not_empty() {
        let snapshot = Snapshot {
            regions: vec![Region::default()],
            rows: vec![Row { counters: vec![1.0], ..Row::default() }],
            counter_names: vec![String::new()],
            ..Snapshot::default()
        };
        let mut ledger = Ledger::new(&Default::default(), Duration::ZERO, DEFAULT_SERIES);
        let frame = ledger.frame(&snapshot, &[], false);
        assert!(frame.values.len() > 4);
        for at in 0..frame.values.len() {
            let message = encode(&frame, Part::Values, at..at + 1);
            let labels = TimeSeries::decode_length_delimited(&message[1..]).unwrap().labels;
            assert!(labels.is_sorted_by(|a, b| a.name < b.name) && labels[0].name == "__name__");
            assert!(labels.iter().all(|label| !label.value.is_empty()));
        }
    }
}
