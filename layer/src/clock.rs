//! The cheapest clock that can be trusted, and its ticks in nanoseconds.

use std::time::{Duration, Instant, SystemTime};

/// Counts ticks, which are always above zero.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    /// `None` where the processor's counter is used.
    fallback: Option<Instant>,
}

/// One moment on both the tick counter and the system's monotonic clock.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub ticks: u64,
    pub instant: Instant,
}

impl Moment {
    /// Nanoseconds a tick between `earlier` and this moment.
    pub fn rate_since(self, earlier: Moment) -> f64 {
        let nanos = (self.instant - earlier.instant).as_nanos() as f64;
        nanos / self.ticks.saturating_sub(earlier.ticks).max(1) as f64
    }
}

/// When recording began.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub moment: Moment,
    pub unix_nanos: u64,
    /// Good to a percent or so: for thresholds, never for results.
    nanos_per_tick: f64,
}

impl Origin {
    pub fn rough_ticks(&self, duration: Duration) -> u64 {
        (duration.as_nanos() as f64 / self.nanos_per_tick) as u64
    }

    pub fn unix_nanos_at(&self, moment: Moment) -> u64 {
        self.unix_nanos + (moment.instant - self.moment.instant).as_nanos() as u64
    }
}

impl Clock {
    pub fn new() -> Self {
        Self { fallback: (!counter::is_steady()).then(Instant::now) }
    }

    /// Unfenced, so two readings in a row may be out of order by a few ticks.
    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        match self.fallback {
            None => counter::read(),
            Some(start) => nanos_since(start),
        }
    }

    /// The tightest of a few tries, since the thread may be descheduled between the two clocks.
    pub fn moment(&self) -> Moment {
        let attempt = |_| {
            let (before, instant, after) = (self.ticks(), Instant::now(), self.ticks());
            (after.saturating_sub(before), Moment { ticks: before.midpoint(after), instant })
        };
        (0..3).map(attempt).min_by_key(|(width, _)| *width).expect("three attempts").1
    }

    /// Takes 20 µs. Results need no calibration: each snapshot measures the rate since this.
    pub fn origin(&self) -> Origin {
        let first = self.moment();
        while first.instant.elapsed() < Duration::from_micros(20) {}
        let moment = self.moment();
        let date = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Origin {
            moment,
            unix_nanos: date.as_nanos() as u64,
            nanos_per_tick: moment.rate_since(first),
        }
    }
}

#[cold]
fn nanos_since(start: Instant) -> u64 {
    start.elapsed().as_nanos() as u64 + 1
}

#[cfg(target_arch = "x86_64")]
mod counter {
    /// The kernel offers `tsc` only while it finds it steady and in step across cores.
    pub fn is_steady() -> bool {
        let offered = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
        std::fs::read_to_string(offered)
            .is_ok_and(|names| names.split_whitespace().any(|name| name == "tsc"))
    }

    #[inline(always)]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
}

#[cfg(target_arch = "aarch64")]
mod counter {
    pub fn is_steady() -> bool {
        cfg!(target_os = "linux")
    }

    #[inline(always)]
    pub fn read() -> u64 {
        let ticks;
        // SAFETY: Linux lets programs read the virtual counter, which touches no memory.
        unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack)) };
        ticks
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod counter {
    pub fn is_steady() -> bool {
        false
    }

    pub fn read() -> u64 {
        1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_clocks_agree_with_the_system() {
        for clock in [Clock::new(), Clock { fallback: Some(Instant::now()) }] {
            let origin = clock.origin();
            std::thread::sleep(Duration::from_millis(20));
            let end = clock.moment();
            let expected = origin.rough_ticks(end.instant - origin.moment.instant) as f64;
            let ratio = (end.ticks - origin.moment.ticks) as f64 / expected;
            assert!((0.8..1.25).contains(&ratio), "{ratio}");
        }
    }
}
