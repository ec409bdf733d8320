//! One row of the text table's events.
//!
//! Older versions print `%7d%4.1f`, `%5.4e%4.1f` and `%3.0f%3.0f` with nothing between, so columns
//! fuse. Names hold anything and overflow. So a row is found by its figures' shapes, not by offsets.

use stagelog::summary::{Measures, Spread, column, counter};

use crate::import::table::{is_figure, number};

const NAME_WIDTH: usize = 16;
const COUNT_WIDTH: usize = 7;
const MEGA: f64 = 1e6;

/// The percentages after `%T`: of the run, and then of the stage.
#[rustfmt::skip]
const PERCENTAGES: [&str; 9] = [
    column::PERCENTAGES[1], "message_percent", "message_length_percent", "reduction_percent",
    column::PERCENTAGES[0], "stage_flop_percent", "stage_message_percent",
    "stage_message_length_percent", "stage_reduction_percent",
];

/// Which of the optional columns a table has.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub memory: bool,
    pub gpu: bool,
}

/// Why a line gives no row.
pub enum Unread {
    /// It has no row's shape, or only a part of it.
    Incomplete,
    /// It can be read two ways, which this tells.
    Ambiguous(String),
}

/// Whether the text has the columns from the count's ratio to the flops.
pub fn starts_like_one(text: &str) -> bool {
    let shape = pattern!(
        r"\d\.\d\s+(\d\.\d{4}e[+-]\d\d\s*\d+\.\d|(?i-u:-?nan\s*-?nan|n/a\s+n/a))\s+\d\.\d\de[+-]\d\d"
    );
    (text.contains("e+") || text.contains("e-")) && shape.is_match(text)
}

/// Whether the text has a run of columns that only a row, or a piece of one, has.
pub fn is_piece_of_one(text: &str) -> bool {
    pattern!(
        r"\d\s+\d+\.\d\s+\S*\d\.\d{4}e|\d\.\de[+-]\d\d\s+\d\.\de[+-]\d\d|^\S+\s+\d+\s+\d\.\d(\s|$)"
    )
    .is_match(text)
}

/// The name and figures. Without a `layout` any is tried; `ranks` is 0 if unknown.
pub fn read(text: &str, layout: Option<Layout>, ranks: u32) -> Result<(&str, Measures), Unread> {
    let middle = pattern!(concat!(
        r"\s(-?\d\.\d{4}e[+-]\d\d|-?(?i-u:nan)|n/a)\s*(\d+\.\d|-?(?i-u:nan)|inf|n/a)",
        r"\s+(\d\.\d\de[+-]\d\d)\s*(\d+\.\d|-?(?i-u:nan)|inf)",
        r"\s+(\d\.\de[+-]\d\d)\s+(\d\.\de[+-]\d\d)\s+(\d\.\de[+-]\d\d)",
    ));
    let found = middle.captures(text).ok_or(Unread::Incomplete)?;
    let (whole, figures) = (found.get_match(), found.extract::<7>().1);
    let [seconds, ratio, flops, flops_ratio, messages, length, reductions] = figures.map(number);
    let tail = Tail::read(&text[whole.end()..], layout)?;
    let is_aligned = text[whole.start()..].contains("  ");
    let head = Head::read(text[..whole.start()].trim_end(), is_aligned)?;

    let mut measures = Measures {
        calls: extremes(Some(head.calls), Some(head.ratio), ranks),
        seconds: extremes(seconds, ratio, ranks),
        flops: extremes(flops, flops_ratio, ranks),
        ..Measures::default()
    };
    measures.columns.extend([
        (column::SECONDS_RATIO, ratio),
        ("calls_ratio", Some(head.ratio)),
        ("flops_ratio", flops_ratio),
        ("mean_message_bytes", length),
    ]);
    let bytes = messages.zip(length).map(|(messages, length)| messages * length);
    measures.counters.extend([
        (counter::MESSAGES.into(), of_sum(messages, ranks)),
        (counter::MESSAGE_BYTES.into(), of_sum(bytes, ranks)),
        (counter::REDUCTIONS.into(), of_mean(reductions, ranks)),
    ]);
    tail.add_to(&mut measures, ranks);
    Ok((head.name.trim(), measures))
}

/// The spread that a maximum and its ratio to the minimum tell. A ratio of 0 is a minimum of 0.
pub fn extremes(max: Option<f64>, ratio: Option<f64>, ranks: u32) -> Spread {
    let min = max.zip(ratio).map(|(max, ratio)| if ratio > 0.0 { max / ratio } else { 0.0 });
    let only = max.filter(|_| ranks == 1);
    Spread { sum: only, mean: only, min: only.or(min), max, max_rank: None }
}

pub fn of_sum(sum: Option<f64>, ranks: u32) -> Spread {
    let mean = sum.filter(|_| ranks > 0).map(|sum| sum / f64::from(ranks));
    Spread { sum, ..of_mean(mean, ranks) }
}

pub fn of_mean(mean: Option<f64>, ranks: u32) -> Spread {
    let sum = mean.filter(|_| ranks > 0).map(|mean| mean * f64::from(ranks));
    let only = mean.filter(|_| ranks == 1);
    Spread { sum, mean, min: only, max: only, max_rank: None }
}

/// The columns before the time.
struct Head<'a> {
    name: &'a str,
    calls: f64,
    ratio: f64,
    /// Whether the count stands where PETSc's field widths put it.
    is_in_place: bool,
}

impl<'a> Head<'a> {
    fn read(text: &'a str, is_aligned: bool) -> Result<Self, Unread> {
        let (before, last) = text.rsplit_once([' ', '\t']).ok_or(Unread::Incomplete)?;
        if !pattern!(r"^\d{1,20}\.\d$").is_match(last) {
            return Err(Unread::Incomplete);
        }
        let apart = before.trim_end().rsplit_once([' ', '\t']);
        let mut readings =
            Vec::from_iter(apart.and_then(|(name, calls)| Self::new(name, calls, last)));
        // A ratio touches the count once it is 10.0 or more.
        let splits = 1..last.len().saturating_sub(3);
        readings.extend(splits.filter_map(|at| Self::new(before, &last[..at], &last[at..])));
        if readings.len() > 1 {
            readings.retain(Self::is_possible);
        }
        if is_aligned && readings.iter().any(|reading| reading.is_in_place) {
            readings.retain(|reading| reading.is_in_place);
        }
        match readings.as_slice() {
            [a, b, ..] => Err(Unread::Ambiguous(format!(
                "{} calls with the ratio {:.1}, or {} with {:.1}",
                a.calls, a.ratio, b.calls, b.ratio
            ))),
            _ => readings.pop().ok_or(Unread::Incomplete),
        }
    }

    /// `padded` is all that stands before the one space that precedes the count's digits.
    fn new(padded: &'a str, calls: &str, ratio: &str) -> Option<Self> {
        let name = padded.trim_end();
        let width = name.len().max(NAME_WIDTH) + COUNT_WIDTH.saturating_sub(calls.len());
        let is_in_place = padded.len() == width;
        let (calls, ratio) = (whole(calls)?, whole(ratio.split_once('.')?.0).and(number(ratio))?);
        (!name.is_empty()).then_some(Self { name, calls, ratio, is_in_place })
    }

    /// Whether some whole number of calls on the idlest rank gives the ratio.
    fn is_possible(&self) -> bool {
        let fewest = self.calls / self.ratio;
        let gives_ratio = |fewest: f64| (self.calls / fewest - self.ratio).abs() < 0.051;
        gives_ratio(fewest.floor()) || gives_ratio(fewest.ceil())
    }
}

/// A whole number as `printf` writes one: with no leading zero.
fn whole(digits: &str) -> Option<f64> {
    let is_padded = digits.len() > 1 && digits.starts_with('0');
    digits.parse::<u64>().ok().filter(|_| !is_padded).map(|number| number as f64)
}

/// The columns after the reductions.
struct Tail<'a> {
    percentages: Vec<Option<f64>>,
    rate: &'a str,
    memory: Vec<&'a str>,
    gpu: Vec<&'a str>,
}

impl<'a> Tail<'a> {
    fn read(text: &'a str, layout: Option<Layout>) -> Result<Self, Unread> {
        let mut words: Vec<&str> = text.split_whitespace().collect();
        // This stands for the percentages of the stage, where an event spans stages.
        if let Some(at) = words.windows(2).position(|pair| pair == ["Multiple", "stages"]) {
            words.splice(at..at + 2, ["n/a"; 5]);
        }
        if !words.iter().all(|word| is_figure(word)) {
            return Err(Unread::Incomplete);
        }
        let gpu = text.contains("e+") || text.contains("e-");
        let unknown = [false, true].map(|memory| Layout { memory, gpu });
        let layouts = layout.as_ref().map_or(&unknown[..], std::slice::from_ref);
        let mut readings: Vec<Self> =
            layouts.iter().filter_map(|l| Self::new(&words, *l)).collect();
        if readings.len() > 1 {
            readings.retain(|tail| tail.percentages.iter().flatten().all(|&share| share < 1000.0));
        }
        match readings.len() {
            0 | 1 => readings.pop().ok_or(Unread::Incomplete),
            _ => Err(Unread::Ambiguous("with the four columns of memory, or without".into())),
        }
    }

    fn new(words: &[&'a str], layout: Layout) -> Option<Self> {
        let last = |words: &[&'a str], count: usize| words.len().checked_sub(count);
        let (words, gpu) = words.split_at(last(words, if layout.gpu { 6 } else { 0 })?);
        let (words, memory) = words.split_at(last(words, if layout.memory { 4 } else { 0 })?);
        let (rate, words) = words.split_last()?;
        if layout.gpu && !(gpu[2].contains('e') && gpu[4].contains('e')) {
            return None;
        }
        Some(Self {
            percentages: percentages(words)?,
            rate,
            memory: memory.into(),
            gpu: gpu.into(),
        })
    }

    fn add_to(&self, measures: &mut Measures, ranks: u32) {
        let mega = |text: &str| number(text).map(|figure| figure * MEGA + 0.0);
        measures.percent = self.percentages[0];
        measures.flops_per_second = mega(self.rate);
        measures.columns.extend(PERCENTAGES.into_iter().zip(self.percentages[1..].iter().copied()));
        measures
            .columns
            .extend(column::MEMORY.into_iter().zip(self.memory.iter().map(|m| mega(m))));
        if let [rate, to_copies, to_size, from_copies, from_size, percent] = self.gpu[..] {
            measures.columns.insert(column::GPU_FLOP_RATE, mega(rate));
            measures.columns.insert(column::GPU_FLOP_PERCENT, number(percent));
            let names = counter::TO_GPU.into_iter().chain(counter::FROM_GPU);
            let means = [number(to_copies), mega(to_size), number(from_copies), mega(from_size)];
            measures.counters.extend(names.zip(means).map(|(n, m)| (n.into(), of_mean(m, ranks))));
        }
    }
}

/// Ten percentages. One that fills its three places touches the one before, but for the sixth.
fn percentages(words: &[&str]) -> Option<Vec<Option<f64>>> {
    let mut fields: Vec<&str> = Vec::new();
    for word in words {
        let is_fused = words.len() < 10 && word.bytes().all(|byte| byte.is_ascii_digit());
        let first = if is_fused { (word.len() - 1) % 3 + 1 } else { word.len() };
        fields.push(&word[..first]);
        for at in (first..word.len()).step_by(3) {
            (fields.len() != 5).then_some(())?;
            fields.push(&word[at..at + 3]);
        }
    }
    let figure = |field: &&str| match number(field) {
        Some(_) => whole(field.trim_start_matches('-')).map(Some),
        None => Some(None),
    };
    fields.iter().map(figure).collect::<Option<Vec<_>>>().filter(|all| all.len() == 10)
}
