//! Reads `stagelog report --format json`, as a user's script would.

use std::ops::Deref;
use std::path::Path;

use serde_json::{Value, json};

use crate::stagelog;

/// The JSON report on a run. Index it like any JSON value.
pub struct Report(Value);

impl Report {
    /// The report on `path`, which must be readable.
    pub fn read(path: &Path) -> Self {
        Self::try_read(path).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The report on `path`, or what the command said instead.
    pub fn try_read(path: &Path) -> Result<Self, String> {
        let output = stagelog().args(["report", "--format", "json"]).arg(path).output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        Ok(Self(serde_json::from_slice(&output.stdout).unwrap()))
    }

    /// The main thread's regions.
    pub fn regions(&self) -> impl Iterator<Item = &Value> {
        self["regions"].as_array().unwrap().iter().filter(|region| region["thread"] == "main")
    }

    /// The main thread's region with this path, if there is one.
    pub fn find_region(&self, path: &[&str]) -> Option<&Value> {
        self.regions().find(|region| region["path"] == json!(path))
    }

    /// The main thread's region with this path.
    pub fn region(&self, path: &[&str]) -> &Value {
        self.find_region(path).unwrap_or_else(|| panic!("no region {path:?} in {}", self.0))
    }

    /// A row of the flat table.
    pub fn event(&self, stage: &str, name: &str) -> &Value {
        let mut events = self["events"].as_array().unwrap().iter();
        let event = events.find(|event| event["stage"] == stage && event["name"] == name);
        event.unwrap_or_else(|| panic!("no event {name} of the stage {stage} in {}", self.0))
    }
}

impl Deref for Report {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

/// A JSON value that must be a number.
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("expected a number, got {value}"))
}
