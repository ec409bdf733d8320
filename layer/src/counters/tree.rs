//! sysfs trees for tests.

use std::fs;
use std::path::Path;

pub struct Tree(tempfile::TempDir);

impl Tree {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// Writes one line.
    pub fn write(&self, path: &str, text: impl std::fmt::Display) -> &Self {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
        self
    }

    /// A unit with x86's usual fields, and other `files`.
    pub fn pmu(&self, name: &str, kind: u32, files: &[(&str, &str)]) -> &Self {
        let kind = kind.to_string();
        let usual =
            [("type", &*kind), ("format/event", "config:0-7"), ("format/umask", "config:8-15")];
        for (file, text) in usual.iter().chain(files) {
            self.write(&format!("bus/event_source/devices/{name}/{file}"), text);
        }
        self
    }

    pub fn x86(&self, vendor: u32, family: u32, model: u32) -> &Self {
        let alias =
            format!("cpu:type:x86,ven{vendor:04X}fam{family:04X}mod{model:04X}:feature:,0000");
        self.write("devices/system/cpu/modalias", alias)
    }

    pub fn cpu(&self, cpu: u32, package: u32, die: u32) -> &Self {
        let topology = format!("devices/system/cpu/cpu{cpu}/topology");
        self.write(&format!("{topology}/physical_package_id"), package);
        self.write(&format!("{topology}/die_id"), die)
    }
}
