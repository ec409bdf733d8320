//! A frame in Prometheus's text format.

use bytes::Bytes;
use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

use crate::export::catalogue::{self, Kind};
use crate::export::metrics::{Frame, RankLabels, Series};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// The encoder's model takes a kilobyte a series, so it gets a few at a time.
const SERIES_AT_ONCE: usize = 256;

pub fn encode(frame: &Frame, rank: &RankLabels) -> Bytes {
    let mut text = String::new();
    for metric in catalogue::ALL {
        let all = frame.series.iter().zip(&frame.values);
        let samples: Vec<_> = all.filter(|(it, _)| it.metric.name == metric.name).collect();
        for (index, chunk) in samples.chunks(SERIES_AT_ONCE).enumerate() {
            let mut family = MetricFamily::default();
            family.set_name(metric.name.into());
            family.set_help(metric.help.into());
            family.set_field_type(match metric.kind {
                Kind::Counter => MetricType::COUNTER,
                Kind::Gauge => MetricType::GAUGE,
            });
            family.set_metric(chunk.iter().map(|&(it, &value)| sample(rank, it, value)).collect());
            // Only a family without a name or without samples fails.
            let lines = TextEncoder::new().encode_to_string(&[family]).unwrap_or_default();
            let repeated_heading = if index == 0 { 0 } else { 2 };
            text.extend(lines.split_inclusive('\n').skip(repeated_heading));
        }
    }
    text.into()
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
