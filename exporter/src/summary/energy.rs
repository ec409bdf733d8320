//! The run's energy and memory traffic, as reports give them.

use indexmap::IndexMap;
use serde::Serialize;

use super::meters::{Advance, HostMeters, HostTotal};
use super::{Host, Stage};

/// What the hosts' meters counted while the run's ranks were there, other jobs' use included.
#[derive(Clone, Debug, Serialize)]
pub struct Energy {
    /// Each meter's advance, counted once.
    pub joules: f64,
    /// The sum of the hosts' average power.
    pub watts: f64,
    /// Joules by innermost stage.
    pub stages: IndexMap<String, f64>,
    /// What no rank took as its share. With the stages it adds up to `joules`.
    pub unattributed_joules: f64,
    /// Whether a host has no meter, or a meter is incomplete, so that the true total is higher.
    pub partial: bool,
    /// Every host, metered or not.
    pub hosts: Vec<HostEnergy>,
}

/// One host's energy.
#[derive(Clone, Debug, Serialize)]
pub struct HostEnergy {
    /// The host's name.
    pub name: String,
    /// The sum of its meters; absent if it has none that moved.
    pub joules: Option<f64>,
    /// Over the time in which any rank was there.
    pub watts: Option<f64>,
    /// Its meters, of which none lies inside another.
    pub meters: Vec<MeterTotal>,
}

/// One meter of one host.
#[derive(Clone, Debug, Serialize)]
pub struct MeterTotal {
    /// Such as `package-0`.
    pub name: String,
    /// Its advance; absent if it never moved.
    pub joules: Option<f64>,
    /// Over the time in which any rank was there.
    pub watts: Option<f64>,
    /// Why some of the advance is missing.
    pub incomplete: Option<String>,
}

/// Traffic to and from the hosts' main memory, counted as energy is.
#[derive(Clone, Debug, Serialize)]
pub struct MemoryTraffic {
    /// Each meter's advance, counted once.
    pub bytes: f64,
    /// The sum of the hosts' average rates.
    pub bytes_per_second: f64,
    /// What no rank took as its share.
    pub unattributed_bytes: f64,
    /// Whether a host has no meter, or a meter is incomplete.
    pub partial: bool,
}

fn unattributed(meters: &HostMeters) -> f64 {
    meters.hosts.iter().map(|host| host.unattributed).sum()
}

impl Energy {
    pub(super) fn of(meters: &HostMeters, hosts: &[Host], stages: &[Stage]) -> Option<Self> {
        let (joules, watts) = meters.total()?;
        let share = |stage: &Stage| Some((stage.name.clone(), stage.measures.joules?));
        Some(Self {
            joules,
            watts,
            stages: stages.iter().filter_map(share).collect(),
            unattributed_joules: unattributed(meters),
            partial: meters.is_partial(),
            hosts: hosts.iter().zip(&meters.hosts).map(HostEnergy::of).collect(),
        })
    }
}

impl HostEnergy {
    fn of((host, total): (&Host, &HostTotal)) -> Self {
        let meter = |meter: &Advance| MeterTotal {
            name: meter.name.clone(),
            joules: meter.amount,
            watts: total.rate(meter.amount),
            incomplete: meter.incomplete.clone(),
        };
        Self {
            name: host.name.clone(),
            joules: total.amount,
            watts: total.rate(total.amount),
            meters: total.meters.iter().map(meter).collect(),
        }
    }
}

impl MemoryTraffic {
    pub(super) fn of(meters: &HostMeters) -> Option<Self> {
        let (bytes, bytes_per_second) = meters.total()?;
        let (unattributed_bytes, partial) = (unattributed(meters), meters.is_partial());
        Some(Self { bytes, bytes_per_second, unattributed_bytes, partial })
    }
}

/// Why there is no energy, when no rank gave a reason.
pub(super) fn reason_for_none(meters: &HostMeters) -> String {
    let mut all = meters.hosts.iter().flat_map(|host| &host.meters).peekable();
    if all.peek().is_none() {
        return "no energy meter was read; `stagelog doctor` says why".into();
    }
    let still = "the meters did not advance; the run may be too short for them";
    all.find_map(|meter| meter.incomplete.clone()).unwrap_or_else(|| still.into())
}
