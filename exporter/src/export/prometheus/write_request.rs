//! The body of a remote write, encoded straight from borrowed labels.

use bytes::Bytes;
use prost::encoding::{WireType, double, encode_key, encode_varint, encoded_len_varint, int64};

use crate::metrics::{Exemplar, RankLabels, Series};

const TIME_SERIES: u32 = 1;
const LABELS: u32 = 1;
const SAMPLES: u32 = 2;
const EXEMPLARS: u32 = 3;
/// A name, four labels of the rank and four of the series.
const MOST_LABELS: usize = 9;

#[derive(Default)]
pub struct WriteRequest {
    message: Vec<u8>,
    series: Vec<u8>,
}

impl WriteRequest {
    pub fn is_empty(&self) -> bool {
        self.message.is_empty()
    }

    /// Adds a series with its samples, as Unix milliseconds and value, and those of `exemplars`
    /// that belong to it.
    pub fn add(
        &mut self,
        rank: &RankLabels,
        series: &Series,
        samples: impl IntoIterator<Item = (i64, f64)>,
        exemplars: &[Exemplar],
    ) {
        let out = &mut self.series;
        out.clear();
        let mut labels = [None; MOST_LABELS];
        let all = series.labels(rank).chain([("__name__", series.metric.name)]);
        labels.iter_mut().zip(all).for_each(|(slot, label)| *slot = Some(label));
        labels.sort_unstable();
        labels.into_iter().flatten().for_each(|(name, value)| put_label(name, value, out));
        for (unix_millis, value) in samples {
            let length = double::encoded_len(1, &value) + int64::encoded_len(2, &unix_millis);
            put_length(SAMPLES, length, out);
            double::encode(1, &value, out);
            int64::encode(2, &unix_millis, out);
        }
        for exemplar in exemplars.iter().filter(|exemplar| exemplar.series == *series) {
            let mut bytes = Vec::new();
            let trace_id = format!("{:032x}", u128::from_be_bytes(exemplar.trace_id));
            put_label("trace_id", &trace_id, &mut bytes);
            double::encode(2, &exemplar.seconds, &mut bytes);
            int64::encode(3, &exemplar.unix_millis, &mut bytes);
            put(EXEMPLARS, &bytes, out);
        }
        put(TIME_SERIES, &self.series, &mut self.message);
    }

    pub fn into_body(self) -> Bytes {
        // Snappy fails only past 4 GB.
        let body = snap::raw::Encoder::new().compress_vec(&self.message).unwrap_or_default();
        // It has room for the worst case, which a request would hold while it waits.
        Bytes::copy_from_slice(&body)
    }
}

fn put_length(tag: u32, length: usize, out: &mut Vec<u8>) {
    encode_key(tag, WireType::LengthDelimited, out);
    encode_varint(length as u64, out);
}

fn put(tag: u32, bytes: &[u8], out: &mut Vec<u8>) {
    put_length(tag, bytes.len(), out);
    out.extend_from_slice(bytes);
}

fn put_label(name: &str, value: &str, out: &mut Vec<u8>) {
    let length = |text: &str| 1 + encoded_len_varint(text.len() as u64) + text.len();
    put_length(LABELS, length(name) + length(value), out);
    put(1, name.as_bytes(), out);
    put(2, value.as_bytes(), out);
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::metrics::catalogue;

    #[derive(Message)]
    struct TimeSeries {
        #[prost(message, repeated, tag = "1")]
        labels: Vec<Label>,
    }

    #[derive(Message)]
    struct Label {
        #[prost(string, tag = "1")]
        name: String,
        #[prost(string, tag = "2")]
        value: String,
    }

    // Prometheus 2.42 takes labels that other receivers refuse.
    #[test]
    fn labels_are_sorted_unique_and_not_empty() {
        let long = "x".repeat(300);
        for (metric, value) in catalogue::ALL.iter().flat_map(|it| [(it, ""), (it, &long)]) {
            let given: Vec<_> = metric.labels.iter().map(|&name| (name, value)).collect();
            let (mut request, rank) =
                (WriteRequest::default(), RankLabels::of(&Default::default()));
            request.add(&rank, &Series::with_labels(metric, &given), [(1, 1.0)], &[]);
            let labels = TimeSeries::decode_length_delimited(&request.message[1..]).unwrap().labels;
            assert_eq!((labels.len(), &*labels[0].value), (5 + given.len(), metric.name));
            assert!(labels.is_sorted_by(|a, b| a.name < b.name));
            assert!(labels.iter().all(|label| !label.value.is_empty()));
        }
    }
}
