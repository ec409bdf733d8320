//! A frame in Prometheus's text format.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{self, Body};
use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

use crate::metrics::catalogue::{self, Kind};
use crate::metrics::{Frame, RankLabels, Series};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// The encoder's model takes a kilobyte a series, and a connection holds up to 16 encoded parts.
const SERIES_AT_ONCE: usize = 16;

/// A body that is encoded as it is sent, since the whole of it can take megabytes.
pub struct Page {
    frame: Option<Arc<Frame>>,
    rank: RankLabels,
    /// Places in the catalogue, and in the frame's series.
    metric: usize,
    series: usize,
}

impl Page {
    pub fn new(frame: Option<Arc<Frame>>, rank: RankLabels) -> Self {
        Self { frame, rank, metric: 0, series: 0 }
    }

    fn next_part(&mut self) -> Option<Bytes> {
        let frame = self.frame.as_ref()?;
        loop {
            let (metric, start) = (catalogue::ALL.get(self.metric)?, self.series);
            let places = (start..frame.values.len())
                .filter(|&at| frame.series[at].metric.name == metric.name);
            let places: Vec<_> = places.take(SERIES_AT_ONCE).collect();
            let Some(last) = places.last() else {
                (self.metric, self.series) = (self.metric + 1, 0);
                continue;
            };
            self.series = last + 1;
            let mut family = MetricFamily::default();
            family.set_name(metric.name.into());
            family.set_help(metric.help.into());
            family.set_field_type(match metric.kind {
                Kind::Counter => MetricType::COUNTER,
                Kind::Gauge => MetricType::GAUGE,
            });
            let sample = |&at: &usize| sample(&self.rank, &frame.series[at], frame.values[at]);
            family.set_metric(places.iter().map(sample).collect());
            // Only a family without a name or without samples fails.
            let lines = TextEncoder::new().encode_to_string(&[family]).unwrap_or_default();
            let repeated_heading = lines.split_inclusive('\n').take(if start == 0 { 0 } else { 2 });
            let skipped: usize = repeated_heading.map(str::len).sum();
            return Some(Bytes::from(lines).slice(skipped..));
        }
    }
}

impl Body for Page {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<body::Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.next_part().map(|part| Ok(body::Frame::data(part))))
    }
}

fn sample(rank: &RankLabels, series: &Series, value: f64) -> Metric {
    let pair = |(name, value): (&str, &str)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value.into());
        pair
    };
    let mut sample = Metric::from_label(series.labels(rank).map(pair).collect());
    match series.metric.kind {
        Kind::Counter => {
            let mut counter = Counter::default();
            counter.set_value(value);
            sample.set_counter(counter);
        }
        Kind::Gauge => {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            sample.set_gauge(gauge);
        }
    }
    sample
}
