//! When the scraper will be back, which decides how long an exit waits for it.

use std::time::{Duration, Instant};

/// How late a scrape may be and still be waited for, and how long a first one is.
const GRACE: Duration = Duration::from_secs(2);

pub struct Schedule {
    is_expected: bool,
    last_scrape: Option<Instant>,
    /// Between the last two scrapes.
    gap: Option<Duration>,
    /// Only Prometheus gives one, and its interval is no shorter.
    timeout: Option<Duration>,
}

impl Schedule {
    /// A scraper that `is_expected` is waited for, and missed, even if it has never come.
    pub fn new(is_expected: bool) -> Self {
        Self { is_expected, last_scrape: None, gap: None, timeout: None }
    }

    /// False for someone who looks in by hand, which says nothing of what Prometheus has.
    pub fn note_scrape(&mut self, now: Instant, timeout: Option<Duration>) -> bool {
        match (self.timeout, timeout) {
            (Some(_), None) => return false,
            (None, Some(_)) => self.last_scrape = None,
            _ => {}
        }
        self.timeout = timeout;
        self.gap = self.last_scrape.replace(now).map(|last| now - last);
        true
    }

    /// Until when to wait for a last scrape. That is `now` unless one may come by `deadline`.
    pub fn wait_until(&self, now: Instant, deadline: Instant) -> Instant {
        let Some(last) = self.last_scrape else {
            return if self.is_expected { deadline.min(now + GRACE) } else { now };
        };
        let due = self.gap.max(self.timeout).and_then(|period| last.checked_add(period));
        let Some(due) = due.filter(|&due| due < deadline) else { return now };
        deadline.min(match (self.timeout, self.gap) {
            // After one scrape, only the earliest time of the next is known.
            (_, None) => deadline,
            (Some(_), _) => due + GRACE,
            (None, Some(gap)) => due + GRACE.min(gap),
        })
    }

    /// What is lost if no last scrape comes, unless nobody will miss it.
    pub fn loss(&self) -> Option<&'static str> {
        match (self.last_scrape, self.timeout) {
            (None, _) if self.is_expected => {
                Some("nobody scraped it before the program ended, so no server has its totals")
            }
            (_, Some(_)) => {
                Some("the program ended between scrapes, so Prometheus lacks its final totals")
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long a program that ends at second 100 waits, of 4 s, and whether a miss is a loss.
    /// Each scrape is its second, and its timeout.
    fn ending(is_expected: bool, scrapes: &[(u64, Option<u64>)]) -> (u64, bool) {
        let (start, mut schedule) = (Instant::now(), Schedule::new(is_expected));
        let at = |second| start + Duration::from_secs(second);
        for &(second, timeout) in scrapes {
            schedule.note_scrape(at(second), timeout.map(Duration::from_secs));
        }
        ((schedule.wait_until(at(100), at(104)) - at(100)).as_secs(), schedule.loss().is_some())
    }

    #[test]
    fn an_exit_waits_only_for_a_scrape_that_may_come_in_time() {
        assert_eq!(ending(true, &[]), (2, true));
        assert_eq!(ending(false, &[]), (0, false));
        assert_eq!(ending(true, &[(99, None)]), (0, false));
        assert_eq!(ending(true, &[(99, None), (100, None)]), (2, false));
        assert_eq!(ending(true, &[(98, Some(1))]), (4, true));
        assert_eq!(ending(true, &[(5, None), (98, Some(1))]), (4, true));
        assert_eq!(ending(true, &[(71, Some(10)), (86, Some(10)), (99, None)]), (3, true));
        assert_eq!(ending(true, &[(80, Some(10)), (95, Some(10))]), (0, true));
    }
}
