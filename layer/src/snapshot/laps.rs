//! Laps: stretches of the main thread's time that bear the same number on every rank.

use prost::{Enumeration, Message};

/// Where the laps of a series end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum LapEnd {
    /// Where a wait for all ranks ends.
    Wait = 0,
    /// Where an outermost stage ends.
    Stage = 1,
}

/// One rank's laps of one kind. The first lap is start-up, and counts only where it is named.
#[derive(Clone, PartialEq, Message)]
pub struct LapSeries {
    /// See [`LapEnd`].
    #[prost(enumeration = "LapEnd", tag = "1")]
    pub end: i32,
    /// How many laps have ended, the first included.
    #[prost(uint64, tag = "2")]
    pub laps: u64,
    /// A running hash of the names that ended them.
    #[prost(fixed64, tag = "3")]
    pub names_hash: u64,
    /// A lap is in the sample if its length over [`crate::luck`] of its number exceeds this.
    #[prost(double, tag = "4")]
    pub threshold_seconds: f64,
    /// The laps' time outside waits.
    #[prost(uint64, tag = "5")]
    pub work_nanos: u64,
    /// Their time in waits.
    #[prost(uint64, tag = "6")]
    pub wait_nanos: u64,
    /// The first lap's time in waits.
    #[prost(uint64, tag = "7")]
    pub first_wait_nanos: u64,
    /// A run file has this in a section of its own.
    #[prost(message, optional, tag = "8")]
    pub sample: Option<LapSample>,
}

/// The kept laps, in order. Every list but `parts` has an entry for each; times are seconds.
#[derive(Clone, PartialEq, Message)]
pub struct LapSample {
    /// From 0.
    #[prost(uint64, repeated, tag = "1")]
    pub numbers: Vec<u64>,
    /// From the end of the lap before.
    #[prost(float, repeated, tag = "2")]
    pub lengths: Vec<f32>,
    /// Time outside waits.
    #[prost(float, repeated, tag = "3")]
    pub works: Vec<f32>,
    /// How long the region that ended the lap before took.
    #[prost(float, repeated, tag = "4")]
    pub waits_before: Vec<f32>,
    /// The high half of [`LapSeries::names_hash`] at the lap's end.
    #[prost(fixed32, repeated, tag = "5")]
    pub marks: Vec<u32>,
    /// How many of `parts` are the lap's.
    #[prost(bytes = "vec", tag = "6")]
    pub part_counts: Vec<u8>,
    /// [`LapPart`]s of four bytes each: a wide run has tens of millions, too many to decode.
    #[prost(bytes = "vec", tag = "7")]
    pub parts: Vec<u8>,
}

/// A region's self time in one lap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LapPart {
    /// Index into [`super::Snapshot::regions`].
    pub region: u16,
    share: u16,
}

impl LapPart {
    /// `share` is the region's part of the lap's work, from 0 to 1.
    pub fn new(region: u32, share: f64) -> Self {
        const { assert!(4 * crate::limits::REGIONS <= u16::MAX as usize) };
        Self { region: region as u16, share: (share * f64::from(u16::MAX)).round() as u16 }
    }

    /// The region's part of the lap's work.
    pub fn share(self) -> f32 {
        f32::from(self.share) * (1.0 / f32::from(u16::MAX))
    }

    /// The region and then the share in 65,535ths, both little-endian.
    pub fn to_bytes(self) -> [u8; 4] {
        (u32::from(self.region) | u32::from(self.share) << 16).to_le_bytes()
    }

    /// The reverse of [`LapPart::to_bytes`].
    pub fn from_bytes(bytes: [u8; 4]) -> Self {
        let bits = u32::from_le_bytes(bytes);
        Self { region: bits as u16, share: (bits >> 16) as u16 }
    }
}
