//! Where the main thread may run, and how long it has waited to.

use std::path::{Path, PathBuf};

use crate::counters::own_reads::read_start;
use crate::counters::pmu::numbers;
use crate::snapshot::Placement;

/// The main thread's files, which any thread can read.
pub(crate) struct Watcher {
    task: Option<PathBuf>,
    sysfs: PathBuf,
    queued_before: Option<u64>,
    latest: Placement,
}

impl Watcher {
    /// Watches the calling thread.
    pub fn new(sysfs: &Path) -> Self {
        let task =
            std::fs::read_link("/proc/thread-self").ok().map(|task| Path::new("/proc").join(task));
        let queued_before = task.as_deref().and_then(queued_nanos);
        Self { task, sysfs: sysfs.into(), queued_before, latest: Placement::default() }
    }

    /// Read each time, since MPI may bind the rank later. Once the thread is gone, the last stands.
    pub fn read(&mut self) -> Option<Placement> {
        let task = self.task.as_deref()?;
        if let Some(cpus) = allowed_cpus(task).filter(|cpus| *cpus != self.latest.cpus) {
            let system = self.sysfs.join("devices/system");
            self.latest.numa_nodes = numa_nodes(&system, &cpus);
            self.latest.host_cpus = list_in(&system.join("cpu/online")).len() as u32;
            self.latest.cpus = cpus;
        }
        let queued = queued_nanos(task)
            .zip(self.queued_before)
            .map(|(now, before)| now.saturating_sub(before));
        self.latest.queued_nanos = queued.or(self.latest.queued_nanos);
        Some(self.latest.clone())
    }
}

fn queued_nanos(task: &Path) -> Option<u64> {
    read(&task.join("schedstat"))?.split_whitespace().nth(1)?.parse().ok()
}

fn allowed_cpus(task: &Path) -> Option<Vec<u32>> {
    read(&task.join("status"))?
        .lines()
        .find_map(|line| line.strip_prefix("Cpus_allowed_list:"))
        .and_then(cpu_list)
}

fn numa_nodes(system: &Path, cpus: &[u32]) -> Vec<u32> {
    let has_ours = |node: &u32| {
        let theirs = list_in(&system.join(format!("node/node{node}/cpulist")));
        theirs.iter().any(|cpu| cpus.binary_search(cpu).is_ok())
    };
    list_in(&system.join("node/online")).into_iter().filter(has_ours).collect()
}

fn list_in(file: &Path) -> Vec<u32> {
    read(file).as_deref().and_then(cpu_list).unwrap_or_default()
}

fn cpu_list(text: &str) -> Option<Vec<u32>> {
    numbers(text.trim())
}

fn read(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(read_start(file, &mut [0; 8192]).ok()?).into_owned())
}
