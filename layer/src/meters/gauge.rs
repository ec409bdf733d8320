//! One meter's advance, from readings that may wrap, fall, stall or fail.

use std::time::{Duration, Instant};

use crate::snapshot::{Meter, Quantity};

/// More than any one socket draws.
const MOST_WATTS: f64 = 2000.;
const SHORTEST_POLL_SECONDS: f64 = 1e-3;
/// A meter that has given nothing for this long counts as unreadable.
const PATIENCE: Duration = Duration::from_millis(250);

/// Gives a meter's count; None if it is being written just now, and an error if it is broken.
pub type Source = Box<dyn FnMut() -> Result<Option<u64>, String> + Send>;

/// What kind of meter a source is.
#[derive(Clone, Copy)]
pub struct Dial {
    pub quantity: Quantity,
    /// Joules or bytes for one count.
    pub unit: f64,
    /// The count at which it wraps.
    pub range: Option<u64>,
    /// Whether all processes see the same count.
    pub is_shared: bool,
}

impl Dial {
    pub fn joules(unit: f64) -> Self {
        Self { quantity: Quantity::Joules, unit, range: None, is_shared: true }
    }
}

#[derive(Clone, Copy)]
struct Mark {
    count: u64,
    at: Instant,
}

pub struct Gauge {
    name: String,
    dial: Dial,
    source: Source,
    first: Option<Mark>,
    /// The last count, and when it was first seen.
    last: Option<Mark>,
    read_at: Instant,
    advance: u64,
    /// Why part of the advance is lost for good.
    loss: Option<String>,
    /// Why it cannot be read just now.
    fault: Option<String>,
}

impl Gauge {
    /// Takes the first reading.
    pub fn new(name: String, dial: Dial, source: Source) -> Self {
        let read_at = Instant::now();
        let mut gauge = Self {
            name,
            dial,
            source,
            first: None,
            last: None,
            read_at,
            advance: 0,
            loss: None,
            fault: None,
        };
        gauge.read();
        gauge
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn quantity(&self) -> Quantity {
        self.dial.quantity
    }

    pub fn works(&self) -> bool {
        self.fault.is_none()
    }

    pub fn fault(&self) -> Option<&str> {
        self.fault.as_deref()
    }

    /// The advance since the last reading, in joules or bytes.
    pub fn read(&mut self) -> f64 {
        let reading = (self.source)();
        self.take(reading, Instant::now()) as f64 * self.dial.unit
    }

    pub(super) fn take(&mut self, reading: Result<Option<u64>, String>, at: Instant) -> u64 {
        match reading {
            Ok(Some(count)) => {
                let now = Mark { count, at };
                let step = self.last.map_or(0, |last| self.step(last, now));
                self.first.get_or_insert(now);
                self.last = self.last.filter(|last| last.count == count).or(Some(now));
                (self.read_at, self.fault) = (at, None);
                self.advance = self.advance.saturating_add(step);
                return step;
            }
            Ok(None) if at - self.read_at < PATIENCE => {}
            Ok(None) => self.fault = Some("it gives no figure".into()),
            Err(why) => {
                self.loss.get_or_insert_with(|| why.clone());
                self.fault = Some(why);
            }
        }
        0
    }

    fn step(&mut self, last: Mark, now: Mark) -> u64 {
        let rate = self.mean_rate();
        let unwatched = (now.at - self.read_at).as_secs_f64();
        if self.dial.range.is_some_and(|range| rate * unwatched > range as f64) {
            self.loss.get_or_insert_with(|| {
                format!("it went unread for {unwatched:.1} s, and may have wrapped unseen")
            });
        }
        let step = now.count.checked_sub(last.count).or_else(|| self.wrap(last, now, rate));
        step.unwrap_or_else(|| {
            self.loss.get_or_insert_with(|| "it went backwards".into());
            0
        })
    }

    /// A fall is a wrap only if the meter could have got that far in the time.
    fn wrap(&self, last: Mark, now: Mark, rate: f64) -> Option<u64> {
        let range = self.dial.range?;
        let step = range.checked_sub(last.count)? + now.count;
        let seconds = (now.at - last.at).as_secs_f64();
        let possible = (MOST_WATTS * (seconds + 1.) / self.dial.unit).min(0.75 * range as f64);
        (step as f64 <= possible.max(4. * rate * seconds)).then_some(step)
    }

    /// Counts a second; 0 until it has been watched long enough to tell.
    fn mean_rate(&self) -> f64 {
        let watched =
            self.first.map(|first| self.read_at - first.at).filter(|time| *time > PATIENCE);
        watched.map_or(0., |time| self.advance as f64 / time.as_secs_f64())
    }

    /// How long it may go unread: a quarter of its range at the highest likely power.
    pub fn safe_interval(&self) -> Option<Duration> {
        let fastest = (MOST_WATTS / self.dial.unit).max(2. * self.mean_rate());
        let seconds = self.dial.range? as f64 / fastest / 4.;
        Duration::try_from_secs_f64(seconds.max(SHORTEST_POLL_SECONDS)).ok()
    }

    pub fn total(&self) -> Meter {
        let in_units = |count: u64| count as f64 * self.dial.unit;
        let is_stuck =
            self.advance == 0 && self.first.is_none_or(|first| self.read_at - first.at > PATIENCE);
        let stuck = is_stuck.then(|| "it has never advanced".to_owned());
        Meter {
            name: self.name.clone(),
            quantity: self.dial.quantity.into(),
            advance: in_units(self.advance),
            first: self.first.filter(|_| self.dial.is_shared).map(|first| in_units(first.count)),
            range: self.dial.range.map(in_units),
            incomplete: self.loss.clone().or(self.fault.clone()).or(stuck).unwrap_or_default(),
        }
    }
}
