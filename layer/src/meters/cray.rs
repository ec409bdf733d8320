//! The node's meter on HPE Cray systems.

use std::path::Path;

use super::gauge::{Dial, Gauge};
use super::{Found, file};

/// The meter that covers processors, memory and accelerators.
pub const NODE: &str = "node";

/// Only the whole node's figure: the files beside it are parts of it.
pub fn find(sysfs: &Path) -> Found {
    let path = sysfs.join("cray/pm_counters/energy");
    let gauge =
        path.exists().then(|| Gauge::new(NODE.into(), Dial::joules(1.), file::source(path)));
    file::unless_all_broken(Vec::from_iter(gauge))
}
