//! What tests of the program `metered` share: a host's meters, and a tolerance.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::number;

/// The zones of [`powercap`] that count. Its `core` and `psys` move too, and must not.
pub const METERS: f64 = 3.0;

/// A sysfs tree of two sockets, whose meters wrap at `range_joules` and start near there.
pub fn powercap(range_joules: u64) -> TempDir {
    let (sysfs, range) = (tempfile::tempdir().unwrap(), range_joules * 1_000_000);
    let zones =
        [("0", "package-0"), ("0:0", "core"), ("0:1", "dram"), ("1", "package-1"), ("2", "psys")];
    for (zone, name) in zones {
        let folder = sysfs.path().join(format!("class/powercap/intel-rapl:{zone}"));
        fs::create_dir_all(&folder).unwrap();
        let (range, start) = (range.to_string(), (range - 7_000_000).to_string());
        for (file, text) in [("name", name), ("max_energy_range_uj", &range), ("energy_uj", &start)]
        {
            fs::write(folder.join(file), format!("{text}\n")).unwrap();
        }
    }
    sysfs
}

/// Fails unless `value` is within `share` of `expected`.
#[track_caller]
pub fn assert_near(value: &Value, expected: f64, share: f64) {
    assert!((number(value) - expected).abs() <= share * expected, "{value}, not {expected}");
}
