//! Hydra, the launcher of MPICH and Intel MPI, which gives its ranks no job id.
//!
//! On each host a proxy starts the ranks, and its command line has the address at which `mpiexec`
//! listens. No two launches that are running have the same one.

use std::{fs, iter};

use super::launchers::{Key, Launcher, read};
use crate::settings::Settings;

/// With a setting of one prefix and one ending, launches in a row get the same port.
const PREFIXES: [&str; 5] = ["MPIEXEC", "MPICH", "MPIR_CVAR", "MPIR_PARAM", "I_MPI"];
const PORT_RANGES: [&str; 3] = ["PORT_RANGE", "PORTRANGE", "CH3_PORT_RANGE"];

/// More wrapper scripts than anyone puts between launcher and program.
const MAX_ANCESTORS: usize = 32;

pub(super) fn detect(settings: &Settings) -> Option<Launcher> {
    let ranked =
        |rank| read(settings, "Hydra", [rank, "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"]);
    // Other launchers set the PMI variables too, but not the local rank.
    let mut launcher = ranked("PMI_RANK").or(ranked("PMI_ID"))?;
    launcher.local_rank?;

    let mut ancestors = ancestors();
    let proxy = ancestors.find(|process| process.option("--control-port").is_some());
    if launcher.ranks.is_none() {
        // `-pmi-port` leaves the size out. On its own host, `mpiexec` is the proxy's parent.
        launcher.ranks = ancestors.next().and_then(|mpiexec| mpiexec.ranks_asked_for());
    }
    if let Some(text) = settings.text("I_MPI_HYDRA_UUID") {
        launcher.key = Key { text, repeats: false };
    } else if let Some(proxy) = proxy {
        launcher.key = proxy_key(settings, &proxy, launcher.local_ranks == launcher.ranks);
    }
    Some(launcher)
}

fn proxy_key(settings: &Settings, proxy: &Process, one_host: bool) -> Key {
    // Ranks from `MPI_Comm_spawn` have the same address and another group.
    let [address, group] = ["--control-port", "--pgid"].map(|name| proxy.option(name));
    let text = format!("{address:?} {group:?}");
    if one_host {
        return Key { text: format!("{text} {} {}", proxy.pid, proxy.started), repeats: false };
    }
    let mut names =
        PREFIXES.iter().flat_map(|prefix| PORT_RANGES.map(|end| format!("{prefix}_{end}")));
    Key { text, repeats: names.any(|name| settings.text(&name).is_some()) }
}

struct Process {
    pid: u32,
    parent: u32,
    /// In clock ticks since boot.
    started: u64,
    arguments: Vec<String>,
}

/// The parent, its parent and so on. There are none on a system without `/proc`.
fn ancestors() -> impl Iterator<Item = Process> {
    let parent = Process::read(std::os::unix::process::parent_id());
    iter::successors(parent, |child| Process::read(child.parent)).take(MAX_ANCESTORS)
}

impl Process {
    fn read(pid: u32) -> Option<Self> {
        let text = |file| {
            let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let stat = text("stat")?;
        // proc(5) numbers the fields from 1, and the second is a name that can hold anything.
        let after_name = stat.rsplit_once(')')?.1;
        let field = |number: usize| after_name.split_whitespace().nth(number - 3);
        Some(Self {
            pid,
            parent: field(4)?.parse().ok()?,
            started: field(22)?.parse().ok()?,
            arguments: text("cmdline")?.split('\0').map(String::from).collect(),
        })
    }

    /// The value of one of the proxy's options, if this is the proxy.
    fn option(&self, name: &str) -> Option<&str> {
        self.arguments.first().filter(|program| program.ends_with("pmi_proxy"))?;
        value_after(&self.arguments, &[name])
    }

    /// The sum of `-n` over the programs on a command line of `mpiexec`.
    fn ranks_asked_for(&self) -> Option<u32> {
        let mut programs = self.arguments.split(|argument| argument == ":");
        programs.try_fold(0, |sum: u32, arguments| {
            sum.checked_add(value_after(arguments, &["-n", "-np"])?.parse().ok()?)
        })
    }
}

fn value_after<'a>(arguments: &'a [String], names: &[&str]) -> Option<&'a str> {
    let position = arguments.iter().position(|argument| names.contains(&argument.as_str()))?;
    arguments.get(position + 1).map(String::as_str)
}
