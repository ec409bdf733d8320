//! The laps of highest priority, where a lap's priority is its length over its luck.
//!
//! Luck depends on the lap's number alone, so ranks keep much the same laps, and a long lap is
//! kept for certain.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use arrayvec::ArrayVec;
use parking_lot::Mutex;

use crate::lockless::Word;
use crate::snapshot::{LapEnd, LapPart, LapSample, LapSeries};

/// How many laps a rank keeps of each series.
pub const KEPT_LAPS: usize = 1024;
/// How many of a lap's regions are kept.
pub(super) const KEPT_PARTS: usize = 16;

/// A number in (0, 1] that looks random and is the same on every rank. Stored runs depend on it.
#[inline]
pub fn luck(lap: u64) -> f64 {
    ((luck_bits(lap) >> 11) as i64 + 1) as f64 / (1u64 << 53) as f64
}

/// `ticks` times [`luck`], rounded down, without touching the program's floating-point flags.
#[inline(always)]
pub(super) fn times_luck(ticks: u64, lap: u64) -> u64 {
    ((u128::from(ticks) * u128::from(luck_bits(lap))) >> 64) as u64
}

/// SplitMix64.
#[inline(always)]
fn luck_bits(lap: u64) -> u64 {
    let mut bits = lap.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// Times are ticks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lap {
    /// The bits of a positive float, which sort as it does.
    pub priority: u64,
    pub number: u64,
    pub length: u64,
    pub work: u64,
    pub wait_before: u64,
    pub mark: u32,
    pub parts: ArrayVec<LapPart, KEPT_PARTS>,
}

/// What one series shows to snapshots.
#[derive(Default)]
pub(crate) struct Shelf {
    pub(super) laps: Word,
    pub(super) names_hash: Word,
    pub(super) work_ticks: Word,
    pub(super) wait_ticks: Word,
    pub(super) first_wait_ticks: Word,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    laps: BinaryHeap<Reverse<Lap>>,
    /// The highest priority that was not kept.
    threshold: f64,
}

impl Shelf {
    /// Gives the priority that later laps must exceed.
    pub(super) fn offer(&self, lap: Lap) -> f64 {
        let Kept { laps, threshold } = &mut *self.kept.lock();
        if laps.len() < KEPT_LAPS {
            laps.push(Reverse(lap));
        } else if let Some(mut lowest) = laps.peek_mut() {
            let dropped = if lap > lowest.0 { std::mem::replace(&mut lowest.0, lap) } else { lap };
            *threshold = f64::from_bits(dropped.priority).max(*threshold);
        }
        *threshold
    }

    pub(crate) fn describe(&self, end: LapEnd, nanos_per_tick: f64) -> LapSeries {
        let nanos = |ticks: &Word| (ticks.get() as f64 * nanos_per_tick) as u64;
        let seconds = |ticks: u64| (ticks as f64 * nanos_per_tick / 1e9) as f32;
        // Before the sample, so that every lap counted has had its chance.
        let count = self.laps.get();
        let kept = self.kept.lock();
        let mut laps: Vec<&Lap> = kept.laps.iter().map(|lap| &lap.0).collect();
        laps.sort_unstable_by_key(|lap| lap.number);
        let sample = LapSample {
            numbers: laps.iter().map(|lap| lap.number).collect(),
            lengths: laps.iter().map(|lap| seconds(lap.length)).collect(),
            works: laps.iter().map(|lap| seconds(lap.work)).collect(),
            waits_before: laps.iter().map(|lap| seconds(lap.wait_before)).collect(),
            marks: laps.iter().map(|lap| lap.mark).collect(),
            part_counts: laps.iter().map(|lap| lap.parts.len() as u8).collect(),
            parts: laps
                .iter()
                .flat_map(|lap| &lap.parts)
                .flat_map(|part| part.to_bytes())
                .collect(),
        };
        LapSeries {
            end: end.into(),
            laps: count,
            names_hash: self.names_hash.get(),
            threshold_seconds: kept.threshold * nanos_per_tick / 1e9,
            work_nanos: nanos(&self.work_ticks),
            wait_nanos: nanos(&self.wait_ticks),
            first_wait_nanos: nanos(&self.first_wait_ticks),
            sample: Some(sample),
        }
    }
}
