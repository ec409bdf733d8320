//! Meters that are perf events of a whole socket: RAPL, and the memory controllers.

use std::collections::BTreeMap;
use std::path::Path;

use super::Found;
use super::gauge::{Dial, Gauge};
use crate::counters::linux::Scaled;
use crate::counters::linux::perf::{Event, Target};
use crate::counters::linux::refusal::{Circumstances, Reach};
use crate::counters::pmu::{Code, Pmu, text_of};
use crate::counters::{Domain, Processor};
use crate::snapshot::Quantity;

const LINE_BYTES: f64 = 64.;

/// The events of each named meter: a code and the CPU to open it on.
type Wiring = BTreeMap<String, Wires>;

#[derive(Debug, PartialEq)]
pub(super) struct Wires {
    pub unit: f64,
    pub events: Vec<(Code, u32)>,
}

pub fn energy(sysfs: &Path) -> Found {
    open(energy_wiring(sysfs), Quantity::Joules, sysfs)
}

pub fn memory_traffic(sysfs: &Path) -> Found {
    let wiring = memory_wiring(sysfs);
    if wiring.is_empty() {
        return Err("this machine shows no PMU of a memory controller (uncore_imc, amd_umc or \
            amd_df), as is usual in a virtual machine; on AMD, `modprobe amd_uncore`"
            .into());
    }
    open(wiring, Quantity::MemoryBytes, sysfs)
}

pub(super) fn energy_wiring(sysfs: &Path) -> Wiring {
    let mut wiring = Wiring::new();
    for pmu in Pmu::all(sysfs).iter().filter(|pmu| pmu.name == "power") {
        let cpus = pmu.socket_cpus().unwrap_or_default();
        let packages: Vec<_> =
            cpus.iter().map(|&cpu| topology(sysfs, cpu, "physical_package_id")).collect();
        for (event, ending) in [("energy-pkg", ""), ("energy-ram", "/dram")] {
            let (Ok(code), Some(unit)) = (pmu.encode(event), pmu.scale(event)) else { continue };
            for (&cpu, package) in cpus.iter().zip(&packages) {
                let name = match packages.iter().filter(|other| *other == package).count() {
                    1 => format!("package-{package}{ending}"),
                    _ => {
                        format!("package-{package}-die-{}{ending}", topology(sysfs, cpu, "die_id"))
                    }
                };
                wiring.insert(name, Wires { unit, events: vec![(code, cpu)] });
            }
        }
    }
    wiring
}

pub(super) fn memory_wiring(sysfs: &Path) -> Wiring {
    let pmus = Pmu::all(sysfs);
    let mut wiring = Wiring::new();
    // Where a machine has more than one of these kinds, they count the same traffic.
    for kind in [intel_channels, intel_totals, amd_channels, amd_fabric] {
        for pmu in &pmus {
            for code in kind(pmu, sysfs).iter().filter_map(|terms| pmu.encode(terms).ok()) {
                for cpu in pmu.socket_cpus().unwrap_or_default() {
                    let name =
                        format!("package-{}/memory", topology(sysfs, cpu, "physical_package_id"));
                    let wires = wiring
                        .entry(name)
                        .or_insert(Wires { unit: LINE_BYTES, events: Vec::new() });
                    wires.events.push((code, cpu));
                }
            }
        }
        if !wiring.is_empty() {
            break;
        }
    }
    wiring
}

fn intel_events(pmu: &Pmu, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let events = if pmu.name.starts_with("uncore_imc") { pmu.events() } else { Vec::new() };
    events.into_iter().filter(|event| wanted(event)).collect()
}

fn intel_channels(pmu: &Pmu, _sysfs: &Path) -> Vec<String> {
    intel_events(pmu, |event| {
        event.starts_with("cas_count_read") || event.starts_with("cas_count_write")
    })
}

/// Desktop processors have only these.
fn intel_totals(pmu: &Pmu, _sysfs: &Path) -> Vec<String> {
    intel_events(pmu, |event| {
        matches!(event, "data_read" | "data_write" | "data_reads" | "data_writes")
    })
}

/// From Zen 4 on. With no `rdwrmask`, the event counts reads and writes.
fn amd_channels(pmu: &Pmu, _sysfs: &Path) -> Vec<String> {
    Vec::from_iter(pmu.name.starts_with("amd_umc").then(|| "event=0x0a".into()))
}

/// Zen 1 to 3.
fn amd_fabric(pmu: &Pmu, sysfs: &Path) -> Vec<String> {
    let channels =
        if pmu.name == "amd_df" && Processor::of(sysfs).is_before_zen_4() { 8 } else { 0 };
    (0..channels).map(|channel| format!("event={},umask=0x38", 0x07 + 0x40 * channel)).collect()
}

/// Where sysfs does not say, the CPU's own number keeps meters apart.
fn topology(sysfs: &Path, cpu: u32, file: &str) -> String {
    let path = sysfs.join(format!("devices/system/cpu/cpu{cpu}/topology/{file}"));
    text_of(path).unwrap_or_else(|| cpu.to_string())
}

fn open(wiring: Wiring, quantity: Quantity, sysfs: &Path) -> Found {
    let gauge = |(name, Wires { unit, events }): (String, Wires)| {
        let open = |(code, cpu)| {
            Ok((Event::open(code, Domain::Both, Target::Socket(cpu))?, Default::default()))
        };
        let mut events: Vec<(Event, Scaled)> = events
            .into_iter()
            .map(open)
            .collect::<Result<_, _>>()
            .map_err(|error| Circumstances::of(sysfs).explain(&error, Reach::Socket, false))?;
        let source = move || {
            let counts =
                events.iter_mut().map(|(event, scaled)| Some(scaled.advance(event.read()?)));
            let count: f64 = counts.sum::<Option<_>>().ok_or("its perf event has been closed")?;
            Ok((!count.is_nan()).then_some(count as u64))
        };
        Ok(Gauge::new(
            name,
            Dial { quantity, unit, range: None, is_shared: false },
            Box::new(source),
        ))
    };
    wiring.into_iter().map(gauge).collect()
}
