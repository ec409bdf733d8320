//! Frames as run files hold them. A field's tag and meaning never change.

use std::sync::Arc;

use indexmap::IndexSet;
use prost::Message;

use super::{Frame, Series};
use crate::metrics::catalogue;

/// A series is the name of its metric and the values of four labels.
const WORDS: usize = 5;
/// Several times what a rank's budget allows.
const MOST_SERIES: usize = 1 << 16;

/// The series of a rank's latest frame. Those of each earlier frame are the first of them.
#[derive(Message)]
pub struct StoredSeries {
    #[prost(string, repeated, tag = "1")]
    texts: Vec<String>,
    /// Places in `texts`, from 1; 0 stands for a label that the series lacks.
    #[prost(uint32, repeated, tag = "2")]
    words: Vec<u32>,
}

impl StoredSeries {
    pub fn of(series: &[Arc<Series>]) -> Self {
        let mut texts = IndexSet::new();
        let words = series.iter().flat_map(|series| {
            let labels = series.values().map(Option::as_deref);
            [Some(series.metric.name)].into_iter().chain(labels)
        });
        let words = words.map(|word| word.map_or(0, |it| texts.insert_full(it).0 as u32 + 1));
        let words = words.collect();
        Self { texts: texts.into_iter().map(String::from).collect(), words }
    }

    /// The series that this release knows, and the place of each among all.
    pub fn known(&self) -> (Arc<Vec<Arc<Series>>>, Vec<usize>) {
        let texts: Vec<Arc<str>> = self.texts.iter().map(|text| text.as_str().into()).collect();
        let text = |word: u32| texts.get((word as usize).checked_sub(1)?).filter(|t| !t.is_empty());
        let series = |(at, &[name, a, b, c, d]): (usize, &[u32; WORDS])| {
            let name = &**text(name)?;
            let metric = catalogue::ALL.iter().find(|metric| metric.name == name)?;
            Some((Arc::new(Series::new(metric, [a, b, c, d].map(|it| text(it).cloned()))), at))
        };
        let all = self.words.as_chunks().0.iter().take(MOST_SERIES).enumerate();
        let (series, places) = all.filter_map(series).unzip();
        (Arc::new(series), places)
    }
}

/// A frame without its series.
#[derive(Message)]
pub struct StoredFrame {
    #[prost(int64, tag = "1")]
    pub unix_millis: i64,
    #[prost(int64, tag = "2")]
    pub previous_unix_millis: i64,
    #[prost(bool, tag = "3")]
    finished: bool,
    /// The bits of each value with their bytes reversed, which makes short varints of round ones.
    #[prost(uint64, repeated, tag = "4")]
    values: Vec<u64>,
}

impl StoredFrame {
    pub fn of(frame: &Frame) -> Self {
        let Frame { unix_millis, previous_unix_millis, finished, .. } = *frame;
        let values = frame.values.iter().map(|value| value.to_bits().swap_bytes()).collect();
        Self { unix_millis, previous_unix_millis, finished, values }
    }

    /// The frame, given what [`StoredSeries::known`] gave.
    pub fn restore(&self, (series, places): &(Arc<Vec<Arc<Series>>>, Vec<usize>)) -> Frame {
        let Self { unix_millis, previous_unix_millis, finished, .. } = *self;
        let value = |&at: &usize| Some(f64::from_bits(self.values.get(at)?.swap_bytes()));
        let values = places.iter().map_while(value).collect();
        Frame { unix_millis, previous_unix_millis, finished, series: series.clone(), values }
    }
}
