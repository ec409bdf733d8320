//! The arithmetic of one meter, on readings with given times.

use super::super::gauge::{Dial, Gauge};
use super::*;

fn gauge(range: u64) -> Gauge {
    let dial = Dial { range: Some(range), ..Dial::joules(1e-6) };
    Gauge::new("package-0".into(), dial, Box::new(|| Ok(None)))
}

/// Readings are milliseconds and microjoules.
fn replay(range: u64, readings: &[(u64, Option<u64>)]) -> (f64, String) {
    let (mut gauge, start) = (gauge(range), Instant::now());
    for &(millis, count) in readings {
        gauge.take(Ok(count), start + Duration::from_millis(millis));
    }
    ((gauge.total().advance * 1e3).round() / 1e3, gauge.total().incomplete)
}

#[test]
fn a_wrap_adds_the_range() {
    let readings = [(0, Some(RANGE - 150_000_000)), (1000, Some(50_000_000))];
    assert_eq!(replay(RANGE, &readings), (200., String::new()));
}

#[test]
fn a_fall_that_no_power_explains_is_not_a_wrap() {
    for (from, to) in [(9_000_000, 8_000_000), (RANGE / 10 * 9, 0), (RANGE + 5, 3)] {
        let readings = [
            (0, Some(from - 1_000_000)),
            (100, Some(from)),
            (200, Some(to)),
            (300, Some(to + 2_000_000)),
        ];
        assert_eq!(replay(RANGE, &readings), (3., "it went backwards".into()));
    }
}

#[test]
fn a_gap_that_could_hide_a_wrap_is_marked() {
    let readings = [(0, Some(0)), (1000, Some(300_000_000)), (1_000_000, Some(400_000_000))];
    assert!(replay(RANGE, &readings).1.contains("may have wrapped unseen"));
}

#[test]
fn a_meter_that_stands_still_or_stays_empty_is_marked() {
    assert_eq!(replay(RANGE, &[(0, Some(7)), (1000, Some(7))]).1, "it has never advanced");
    assert_eq!(replay(RANGE, &[(0, Some(7)), (9, Some(8)), (1000, None)]).1, "it gives no figure");
}

#[test]
fn polling_as_asked_counts_every_wrap_at_any_range_and_power() {
    let mut random = fastrand::Rng::with_seed(5);
    for range in [10_000_000, 1_000_000_000, 65_532_610_987, RANGE] {
        let (mut gauge, mut now) = (gauge(range), Instant::now());
        let (first, mut drawn) = (random.u64(..range), 0);
        for _ in 0..2000 {
            gauge.take(Ok(Some((first + drawn) % range)), now);
            assert_eq!((gauge.total().advance * 1e6).round() as u64, drawn);
            let pause = gauge.safe_interval().unwrap().mul_f64(1. + random.f64());
            now += pause;
            drawn += random.u64(20..900) * pause.as_micros() as u64;
        }
        assert!(drawn > 50 * range && gauge.total().incomplete.is_empty());
    }
}
