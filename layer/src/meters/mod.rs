//! Meters of the whole host, energy and memory traffic, and this rank's share of them.

mod cray;
mod file;
mod gauge;
mod nvml;
mod powercap;
#[cfg(target_os = "linux")]
mod sockets;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::counters::CounterChoice;
use crate::snapshot::{Meter, Quantity, Unavailable};
use gauge::Gauge;
use nvml::Nvml;

const LONGEST_POLL: Duration = Duration::from_secs(1);
/// About how often boards update their figure.
const BOARD_POLL: Duration = Duration::from_millis(100);
/// Boards that take longer than this to read are left to the background thread.
const QUICK_READ: Duration = Duration::from_micros(50);

/// This rank's cumulative share of the host's meters; None where no meter can be read just now.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shares {
    /// Energy.
    pub joules: Option<f64>,
    /// Traffic to and from main memory.
    pub memory_bytes: Option<f64>,
    /// The host's time, shared as the meters are: a share over this is the host's rate.
    pub seconds: Option<f64>,
}

/// The meters of one kind that this user can read: an error if there are some and they cannot.
type Found = Result<Vec<Gauge>, String>;

/// The host's meters. No two overlap, so their sum counts nothing twice.
pub struct Meters {
    process_id: u32,
    is_empty: bool,
    host: Mutex<Vec<Gauge>>,
    /// Under a lock of their own, which the program never waits for.
    boards: Mutex<Vec<Gauge>>,
    boards_are_quick: AtomicBool,
    /// The library, until the first poll starts it.
    unstarted: Mutex<Option<Nvml>>,
    account: Mutex<Account>,
    unavailable: Mutex<Vec<Unavailable>>,
}

struct Account {
    sharers: u32,
    /// The share of the host's time, and the moment up to which it is counted.
    seconds: (f64, Instant),
    /// By quantity.
    shares: [f64; 2],
    host_works: [bool; 2],
    boards_work: bool,
    /// A copy, so that a driver that hangs cannot hang a snapshot.
    board_totals: Vec<Meter>,
}

impl Meters {
    /// Finds the meters and takes their first readings. NVIDIA boards join at the first poll.
    pub fn open(choice: &CounterChoice, sysfs: &Path) -> Self {
        Self::open_with(choice, sysfs, Path::new(nvml::LIBRARY))
    }

    fn open_with(choice: &CounterChoice, sysfs: &Path, nvml: &Path) -> Self {
        let (mut host, mut unavailable, mut unstarted) = (Vec::new(), Vec::new(), None);
        let mut absent = |what: &str, why| unavailable.push(Unavailable { what: what.into(), why });
        if choice.energy {
            let found = energy(sysfs);
            let covers_boards = found.iter().flatten().any(|gauge| gauge.name() == cray::NODE);
            unstarted = if covers_boards { None } else { Nvml::load(nvml) };
            match found {
                Ok(gauges) => host = gauges,
                Err(why) => absent(if unstarted.is_some() { "CPU energy" } else { "energy" }, why),
            }
        }
        if choice.memory_traffic {
            match sockets::memory_traffic(sysfs) {
                Ok(gauges) => host.extend(gauges),
                Err(why) => absent("memory-traffic", why),
            }
        }
        let boards_work = unstarted.is_some();
        Self {
            process_id: std::process::id(),
            is_empty: host.is_empty() && !boards_work,
            host: Mutex::new(host),
            boards: Mutex::default(),
            boards_are_quick: false.into(),
            unstarted: Mutex::new(unstarted),
            account: Mutex::new(Account {
                sharers: 1,
                seconds: (0., Instant::now()),
                shares: [0.; 2],
                host_works: [false; 2],
                boards_work,
                board_totals: Vec::new(),
            }),
            unavailable: Mutex::new(unavailable),
        }
    }

    /// Whether there is nothing to read, now or later.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Reads the meters. Each advance is divided by the number of sharers at the time.
    pub fn read(&self) -> Shares {
        if self.is_idle() {
            return Shares::default();
        }
        self.read_host();
        if self.boards_are_quick.load(Relaxed)
            && let Some(mut boards) = self.boards.try_lock()
        {
            self.read_boards(&mut boards);
        }
        let Account { shares: [joules, bytes], seconds, host_works, boards_work, .. } =
            *self.account.lock();
        Shares {
            joules: (host_works[0] || boards_work).then_some(joules),
            memory_bytes: host_works[1].then_some(bytes),
            seconds: (host_works.contains(&true) || boards_work).then_some(seconds.0),
        }
    }

    /// The shares as of the last reading, also of meters that have since failed.
    pub fn shares_so_far(&self) -> Shares {
        let meters = self.totals();
        let Account { shares: [joules, bytes], seconds: (seconds, _), .. } = *self.account.lock();
        let moved = |meter: &&Meter| meter.incomplete.is_empty() || meter.advance > 0.0;
        let has = |quantity| meters.iter().filter(moved).any(|meter| meter.quantity() == quantity);
        Shares {
            joules: has(Quantity::Joules).then_some(joules),
            memory_bytes: has(Quantity::MemoryBytes).then_some(bytes),
            seconds: (!meters.is_empty()).then_some(seconds),
        }
    }

    /// Sets how many ranks share the host from now on, this one included.
    pub fn set_sharers(&self, sharers: u32) {
        if !self.is_idle() && self.account.lock().sharers != sharers.max(1) {
            self.read();
            self.account.lock().sharers = sharers.max(1);
        }
    }

    /// Reads every meter, slow ones too, and says how soon to call again so that no wrap is missed.
    pub fn poll(&self) -> Duration {
        if self.is_idle() {
            return LONGEST_POLL;
        }
        self.read_host();
        let mut boards = self.boards.lock();
        if let Some(nvml) = self.unstarted.lock().take() {
            let (gauges, problems) = nvml.start();
            *boards = gauges;
            let absent = |why| Unavailable { what: "GPU energy".into(), why };
            self.unavailable.lock().extend(problems.into_iter().map(absent));
        }
        let start = Instant::now();
        self.read_boards(&mut boards);
        let cost = start.elapsed();
        self.boards_are_quick.store(!boards.is_empty() && cost < QUICK_READ, Relaxed);
        // Slow boards are read less often, so that they take a hundredth of the time.
        let soonest = if boards.is_empty() { LONGEST_POLL } else { BOARD_POLL };
        let longest = (100 * cost).clamp(soonest, LONGEST_POLL);
        self.host.lock().iter().filter_map(Gauge::safe_interval).fold(longest, Duration::min)
    }

    /// Each meter, whole, as of its last reading.
    pub fn totals(&self) -> Vec<Meter> {
        if self.is_idle() {
            return Vec::new();
        }
        let mut totals = Vec::from_iter(self.host.lock().iter().map(Gauge::total));
        totals.extend_from_slice(&self.account.lock().board_totals);
        totals
    }

    /// What cannot be metered, with the reason and the remedy.
    pub fn unavailable(&self) -> Vec<Unavailable> {
        if self.is_forked() { Vec::new() } else { self.unavailable.lock().clone() }
    }

    /// A forked child may have been born with the locks held.
    fn is_forked(&self) -> bool {
        std::process::id() != self.process_id
    }

    fn is_idle(&self) -> bool {
        self.is_empty || self.is_forked()
    }

    fn read_host(&self) {
        let mut host = self.host.lock();
        let (advances, works) = advance(&mut host);
        let mut account = self.account.lock();
        account.add(advances);
        account.host_works = works;
    }

    fn read_boards(&self, boards: &mut [Gauge]) {
        let (advances, [works, _]) = advance(boards);
        let mut account = self.account.lock();
        account.add(advances);
        account.boards_work = works;
        account.board_totals = boards.iter().map(Gauge::total).collect();
    }
}

impl Account {
    fn add(&mut self, advances: [f64; 2]) {
        let (now, (seconds, since)) = (Instant::now(), self.seconds);
        self.seconds = (seconds + (now - since).as_secs_f64() / f64::from(self.sharers), now);
        for (share, advance) in self.shares.iter_mut().zip(advances) {
            *share += advance / f64::from(self.sharers);
        }
    }
}

/// By quantity: how far the gauges have advanced, and whether any of them can be read.
fn advance(gauges: &mut [Gauge]) -> ([f64; 2], [bool; 2]) {
    let (mut advances, mut works) = ([0.; 2], [false; 2]);
    for gauge in gauges {
        let quantity = usize::from(gauge.quantity() == Quantity::MemoryBytes);
        advances[quantity] += gauge.read();
        works[quantity] |= gauge.works();
    }
    (advances, works)
}

/// The first source of energy that this user can read. They all cover the same sockets.
fn energy(sysfs: &Path) -> Found {
    let mut refusals = Vec::new();
    for find in [powercap::find, sockets::energy, cray::find] {
        match find(sysfs) {
            Ok(gauges) if gauges.is_empty() => {}
            Ok(gauges) => return Ok(gauges),
            Err(why) => refusals.push(why),
        }
    }
    // The first remedy grants the least.
    Err(refusals.into_iter().next().unwrap_or_else(|| {
        "this machine shows no energy meter (powercap, perf's power PMU or Cray's pm_counters), as \
        is usual in a virtual machine or container; on bare metal, `modprobe intel_rapl_msr`"
            .into()
    }))
}

#[cfg(not(target_os = "linux"))]
mod sockets {
    pub fn energy(_sysfs: &std::path::Path) -> super::Found {
        Err("it needs Linux".into())
    }

    pub use energy as memory_traffic;
}

#[cfg(test)]
mod tests;
