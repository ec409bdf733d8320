//! The arithmetic of events that share the PMU and so run for only part of the time.

/// What the kernel reports of one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    pub count: u64,
    pub enabled_nanos: u64,
    pub running_nanos: u64,
}

impl Sample {
    /// Joins the same event on two kinds of core: a thread is on one of them at a time.
    pub fn with_other_cores(self, other: Self) -> Self {
        Self {
            count: self.count.wrapping_add(other.count),
            enabled_nanos: self.enabled_nanos.max(other.enabled_nanos),
            running_nanos: self.running_nanos.wrapping_add(other.running_nanos),
        }
    }
}

/// A total that scales each interval by itself, since the rate changes from stage to stage.
#[derive(Default)]
pub struct Scaled {
    last: Sample,
    total: f64,
    /// Counts a nanosecond, when it last ran.
    rate: Option<f64>,
    started: bool,
    /// How many intervals were estimated.
    pub estimates: u32,
}

impl Scaled {
    /// The total up to `now`; NaN while the event has been waiting and has never run.
    pub fn advance(&mut self, now: Sample) -> f64 {
        let since = |now: u64, then: u64| now.saturating_sub(then) as f64;
        let count = since(now.count, self.last.count);
        let enabled = since(now.enabled_nanos, self.last.enabled_nanos);
        let running = since(now.running_nanos, self.last.running_nanos);
        let first = !std::mem::replace(&mut self.started, true);
        if running > 0. {
            self.rate = Some(count / running);
        }
        // The kinds of core are not read at one instant, so their times differ a little.
        if running >= 0.99 * enabled {
            self.total += count;
        } else if let Some(rate) = self.rate {
            self.total += rate * enabled;
            self.estimates = self.estimates.wrapping_add(1);
        } else {
            // The first reading is only ever a starting point.
            return if first { 0. } else { f64::NAN };
        }
        self.last = now;
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(count: u64, enabled_nanos: u64, running_nanos: u64) -> Sample {
        Sample { count, enabled_nanos, running_nanos }
    }

    #[test]
    fn each_interval_is_scaled_by_its_own_share() {
        let mut scaled = Scaled::default();
        assert_eq!((scaled.advance(sample(1000, 100, 100)), scaled.estimates), (1000., 0));
        // Scaling the lifetime totals would give 1760.
        assert_eq!((scaled.advance(sample(1100, 200, 125)), scaled.estimates), (1400., 1));
        assert_eq!((scaled.advance(sample(1107, 300, 225)), scaled.estimates), (1407., 1));
        assert_eq!((scaled.advance(sample(1107, 300, 225)), scaled.estimates), (1407., 1));
    }

    #[test]
    fn an_event_that_never_ran_is_unknown_and_one_that_paused_keeps_its_rate() {
        let mut scaled = Scaled::default();
        assert_eq!(scaled.advance(sample(0, 5, 0)), 0.);
        assert!(scaled.advance(sample(0, 100, 0)).is_nan());
        assert_eq!(scaled.advance(sample(150, 200, 50)), 600.);
        assert_eq!((scaled.advance(sample(150, 300, 50)), scaled.estimates), (900., 2));
    }

    #[test]
    fn two_kinds_of_core_add_up_unscaled() {
        let mut scaled = Scaled::default();
        let both = sample(9000, 1000, 300).with_other_cores(sample(700, 1001, 700));
        assert_eq!((scaled.advance(both), scaled.estimates), (9700., 0));
    }

    #[test]
    fn a_steady_rate_is_recovered_from_any_schedule() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut scaled, mut now) = (Scaled::default(), sample(30, 10, 10));
        for _ in 0..1000 {
            let total = scaled.advance(now);
            assert!((total / (3 * now.enabled_nanos) as f64 - 1.).abs() < 0.01);
            let enabled = random.u64(..1000);
            let running = random.u64(..=enabled) * random.u64(..2);
            now = sample(
                now.count + 3 * running,
                now.enabled_nanos + enabled,
                now.running_nanos + running,
            );
        }
    }
}
