//! What benchmarks share: a server that takes every export, child processes, and statistics.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

/// A scratch folder, and a server on loopback whose own work counts for no contender.
pub struct Rig {
    scratch: TempDir,
    url: String,
    received: Arc<AtomicU64>,
}

impl Rig {
    pub fn new() -> Result<Self> {
        let server = tiny_http::Server::http("127.0.0.1:0").map_err(|error| anyhow!(error))?;
        let url = format!("http://{}", server.server_addr());
        let received = Arc::new(AtomicU64::new(0));
        let total = received.clone();
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let bytes = std::io::copy(request.as_reader(), &mut std::io::sink());
                total.fetch_add(bytes.unwrap_or(0), Relaxed);
                // A contender that has gone needs no answer.
                let _ = request.respond(tiny_http::Response::empty(200));
            }
        });
        Ok(Self { scratch: TempDir::new()?, url, received })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn received_bytes(&self) -> u64 {
        self.received.load(Relaxed)
    }

    /// A program with stagelog's defaults, a run directory, remote write and OTLP.
    pub fn exporting(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let ours = |name: &String| name.starts_with("STAGELOG_") || name.starts_with("OTEL_");
        for name in std::env::vars().map(|(name, _)| name).filter(ours) {
            command.env_remove(name);
        }
        command
            .env("STAGELOG_DIR", self.scratch().join("runs"))
            .env("STAGELOG_REPORT", "off")
            .env("STAGELOG_REMOTE_WRITE", &self.url)
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url)
            .env("NO_PROXY", "127.0.0.1");
        command
    }

    /// This program again, as for [`Rig::exporting`].
    pub fn again(&self, subcommand: &str, variant: impl clap::ValueEnum) -> Result<Command> {
        let mut command = self.exporting(std::env::current_exe()?);
        command.arg(subcommand).args(variant.to_possible_value().as_ref().map(|v| v.get_name()));
        Ok(command)
    }
}

/// The CPU time of the whole process, so that threads which export count too.
pub fn process_cpu_time() -> Duration {
    cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID)
}

pub fn thread_cpu_time() -> Duration {
    cpu_time(libc::CLOCK_THREAD_CPUTIME_ID)
}

pub fn cpu_time(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// A figure of `/proc/PID/status`, such as `VmRSS`.
pub fn megabytes(pid: u32, name: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(name)).context("no such figure")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? * 1024.0 / 1e6)
}

pub fn peak_megabytes() -> Result<f64> {
    megabytes(std::process::id(), "VmHWM")
}

pub fn mean(figures: &[f64]) -> f64 {
    figures.iter().sum::<f64>() / figures.len() as f64
}

/// The figure that the fraction `part` of `figures` lie below.
pub fn quantile(figures: &[f64], part: f64) -> f64 {
    let mut sorted = figures.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * part).round() as usize]
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}
