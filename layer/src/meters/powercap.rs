//! RAPL through the powercap tree, on Intel and AMD.

use std::collections::BTreeMap;
use std::path::Path;

use super::gauge::{Dial, Gauge};
use super::{Found, file};
use crate::counters::pmu::{names_in, text_of};

/// Every package or die, and its memory. `core` and `uncore` lie within a package, `psys` around
/// them all, and `intel-rapl-mmio` repeats one.
pub fn find(sysfs: &Path) -> Found {
    let root = sysfs.join("class/powercap");
    let listed = names_in(&root);
    let mut zones = BTreeMap::new();
    let is_outermost = |zone: &&String| {
        zone.strip_prefix("intel-rapl:").is_some_and(|number| !number.contains(':'))
    };
    for zone in listed.iter().filter(is_outermost) {
        let folder = root.join(zone);
        let name = text_of(folder.join("name")).unwrap_or_default();
        if !name.starts_with("package") && name != "dram" {
            continue;
        }
        // The kernel lists a part both within its zone and beside it.
        let within = names_in(&folder).into_iter().map(|part| folder.join(part));
        let prefix = format!("{zone}:");
        let memory = within.chain(listed.iter().map(|part| root.join(part))).find(|part| {
            part.file_name().is_some_and(|part| part.to_string_lossy().starts_with(&prefix))
                && text_of(part.join("name")).as_deref() == Some("dram")
        });
        zones.extend(memory.map(|memory| (format!("{name}/dram"), memory)));
        zones.entry(name).or_insert(folder);
    }
    file::unless_all_broken(zones.into_iter().map(|(name, folder)| gauge(name, &folder)).collect())
}

fn gauge(name: String, zone: &Path) -> Gauge {
    let range = text_of(zone.join("max_energy_range_uj")).and_then(|range| range.parse().ok());
    let dial = Dial { range: range.filter(|&range| range > 0), ..Dial::joules(1e-6) };
    Gauge::new(name, dial, file::source(zone.join("energy_uj")))
}
