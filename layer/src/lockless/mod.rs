//! All that threads share without a lock. `tests/interleavings.rs` builds these same files on loom's
//! atomics, and tries every order that the memory model allows.

mod durations;
mod handles;
mod place;
mod word;

use std::sync::atomic;

pub(crate) use durations::{Durations, Histogram};
pub(crate) use handles::Handles;
pub(crate) use place::Place;
pub(crate) use word::{Stopwatch, Tally, Word};

impl Handles {
    /// Here, since loom's atomics cannot be made in a constant.
    pub const fn none() -> Self {
        Self { count: atomic::AtomicU32::new(0), entered: atomic::AtomicBool::new(false) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_four_percent() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let mut ticks: Vec<u64> =
                (0..random.usize(1..300)).map(|_| random.u64(..) >> random.u32(14..64)).collect();
            let (durations, mut histogram) = (Durations::default(), Histogram::default());
            ticks.iter().for_each(|&ticks| durations.add(ticks));
            histogram.add(&durations);
            ticks.sort();
            for part in [0.5, 0.95] {
                let exact = ticks[(ticks.len() as f64 * part).ceil() as usize - 1];
                assert!(histogram.quantile(part).unwrap().abs_diff(exact) <= exact / 25);
            }
        }
        assert_eq!(Histogram::default().quantile(0.5), None);
    }
}
