//! The counters of the whole process, less those of stagelog's own threads.

use super::Plan;
use super::migrations::Migrations;
use super::perf::Tally;
use super::thread::ThreadCounters;
use super::usage::{self, ProcFile, Usage};
use crate::counters::choice::Source;
use crate::counters::names::Software;
use crate::counters::{MAX_COUNTERS, Reading, own_reads};

/// How often to read again when one of stagelog's threads has worked during a reading.
const ATTEMPTS: usize = 4;

struct OwnThread {
    id: i32,
    counters: ThreadCounters,
    cpu_seconds: f64,
    counts: [f64; MAX_COUNTERS],
}

pub struct Process {
    /// For each column that is a perf event, a tally for each thread that existed at the start.
    families: Vec<Vec<Tally>>,
    io: Option<ProcFile>,
    migrations: Option<Migrations>,
    memory: Memory,
    own_threads: Vec<OwnThread>,
    /// All that stagelog's threads have counted, ended ones included.
    own: Reading,
    /// The highest counts given out, since a reading must never be below an earlier one.
    floor: [f64; MAX_COUNTERS],
}

impl Process {
    pub fn new(plan: &Plan, families: Vec<Vec<Tally>>) -> Self {
        Self {
            families,
            io: plan.counts_bytes().then(|| ProcFile::of_process("io").kept_open()),
            migrations: plan.has(Software::Migrations).then(Migrations::default),
            memory: Memory::new(),
            own_threads: Vec::new(),
            own: Reading::default(),
            floor: [0.; MAX_COUNTERS],
        }
    }

    pub fn exclude(&mut self, id: i32, counters: ThreadCounters) {
        self.own_threads.push(OwnThread {
            id,
            counters,
            cpu_seconds: 0.,
            counts: [0.; MAX_COUNTERS],
        });
    }

    /// Takes the last figures of one of stagelog's threads.
    pub fn retire(&mut self, plan: &Plan, id: i32) {
        self.follow_own_threads(plan);
        self.own_threads.retain(|thread| thread.id != id);
    }

    pub fn read(&mut self, plan: &Plan) -> Reading {
        // Own threads are read last, so a race takes off too much rather than too little, and the
        // floor hides that: none of stagelog's work ever shows as the program's.
        let mut reading = self.read_all_threads(plan);
        for attempt in 1..=ATTEMPTS {
            let change = self.follow_own_threads(plan);
            if change == Change::None
                || (change == Change::Time && attempt > 1)
                || attempt == ATTEMPTS
            {
                break;
            }
            reading = self.read_all_threads(plan);
        }
        for column in 0..plan.sources.len() {
            let count = reading.counts[column] - self.own.counts[column];
            self.floor[column] = self.floor[column].max(count);
            reading.counts[column] = if count.is_nan() { count } else { self.floor[column] };
            reading.estimates[column] =
                reading.estimates[column].wrapping_add(self.own.estimates[column]);
        }
        reading
    }

    /// Read and written by all threads, if those are counted.
    pub fn bytes(&self) -> Option<[f64; 2]> {
        Some(self.io.as_ref()?.bytes(own_reads::of_process(), true))
    }

    fn read_all_threads(&mut self, plan: &Plan) -> Reading {
        let mut usage = Usage::of_caller(libc::RUSAGE_SELF);
        if plan.has(Software::CpuTime) {
            usage.cpu_seconds = usage::seconds(libc::CLOCK_PROCESS_CPUTIME_ID);
        }
        usage.bytes = self.bytes().unwrap_or(usage.bytes);
        let mut reading = Reading { moved_bytes: usage::moved(usage.bytes), ..Reading::unknown() };
        (reading.resident_bytes, reading.peak_bytes) = self.memory.read(&usage);
        for (column, (source, family)) in plan.sources.iter().zip(&mut self.families).enumerate() {
            (reading.counts[column], reading.estimates[column]) =
                match (source, &mut self.migrations) {
                    (Source::Software(Software::Migrations), Some(migrations)) => {
                        (migrations.count(usage.get(Software::Switches)), migrations.estimates)
                    }
                    (Source::Software(what), _) => (usage.get(*what), 0),
                    (Source::Perf(_), _) => {
                        let parts = family.iter_mut().map(|tally| tally.read(false));
                        parts
                            .fold((0., 0), |sum, part| (sum.0 + part.0, part.1.wrapping_add(sum.1)))
                    }
                };
        }
        reading
    }

    /// A thread whose CPU clock stands still has done nothing, which one cheap call tells.
    fn follow_own_threads(&mut self, plan: &Plan) -> Change {
        let mut change = Change::None;
        for thread in &mut self.own_threads {
            let cpu_seconds = thread.counters.cpu_seconds();
            if cpu_seconds.is_nan() || cpu_seconds == thread.cpu_seconds {
                continue;
            }
            thread.cpu_seconds = cpu_seconds;
            change = change.max(Change::Time);
            let now = thread.counters.read_from_outside();
            for (index, column) in plan.columns.iter().enumerate() {
                let advance = now.counts[index] - thread.counts[index];
                if advance.is_nan() {
                    self.own.estimates[index] = self.own.estimates[index].wrapping_add(1);
                } else if advance > 0. {
                    self.own.counts[index] += advance;
                    thread.counts[index] = now.counts[index];
                    change = if column.scales_with_time { change } else { Change::Counts };
                }
            }
        }
        change
    }
}

/// What stagelog's threads have done since they were last looked at.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    None,
    Time,
    Counts,
}

struct Memory {
    statm: ProcFile,
    page_bytes: u64,
    /// The peak in `getrusage` outlives `exec`, so up to this figure it may be the launcher's.
    inherited_peak: u64,
    peak: u64,
    faults_at_peak: f64,
}

impl Memory {
    fn new() -> Self {
        let reported = Usage::of_caller(libc::RUSAGE_SELF).peak_bytes;
        let peak = Self::true_peak();
        Self {
            statm: ProcFile::of_process("statm").kept_open(),
            // SAFETY: the call only looks up a number.
            page_bytes: unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64,
            inherited_peak: if reported > peak { reported } else { 0 },
            peak,
            faults_at_peak: f64::NAN,
        }
    }

    fn true_peak() -> u64 {
        (ProcFile::of_process("status").figures(["VmHWM"])[0] * 1024.) as u64
    }

    /// Resident and peak bytes.
    fn read(&mut self, usage: &Usage) -> (u64, u64) {
        let pages = self.statm.read(|text| text.split(' ').nth(1)?.parse::<u64>().ok());
        let resident = pages.unwrap_or(0) * self.page_bytes;
        let faults = usage.get(Software::Faults);
        if usage.peak_bytes > self.inherited_peak {
            self.peak = self.peak.max(usage.peak_bytes);
        } else if faults != self.faults_at_peak {
            (self.peak, self.faults_at_peak) = (self.peak.max(Self::true_peak()), faults);
        }
        self.peak = self.peak.max(resident);
        (resident, self.peak)
    }
}
