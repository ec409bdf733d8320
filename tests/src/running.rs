//! A launched job: its output, its processes and its end.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::Report;

/// Only a hang takes this long, even on a loaded machine.
const DEADLINE: Duration = Duration::from_secs(180);

/// Every process of a launch has this variable, set to that launch's own temporary folder.
const SCRATCH: &str = "TEST_SCRATCH";

/// Asks `check` until it gives something, and fails the test if it never does.
pub fn wait_for<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    poll(check).unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

fn poll<T>(mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < DEADLINE {
        if let Some(found) = check() {
            return Some(found);
        }
        sleep(Duration::from_millis(25));
    }
    None
}

/// A job that has been launched. Dropping it kills whatever is left of it.
pub struct Running {
    launcher: Child,
    scratch: TempDir,
    folder: Arc<TempDir>,
}

impl Running {
    pub(crate) fn start(mut command: Command, scratch: TempDir, folder: Arc<TempDir>) -> Self {
        let output = |name| File::create(scratch.path().join(name)).unwrap();
        command.stdin(Stdio::null()).stdout(output("stdout")).stderr(output("stderr"));
        let launcher = command.env(SCRATCH, scratch.path()).spawn();
        let launcher = launcher.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self { launcher, scratch, folder }
    }

    /// What the job has written to standard output so far.
    pub fn stdout(&self) -> String {
        self.output("stdout")
    }

    /// What the job has written to standard error so far.
    pub fn stderr(&self) -> String {
        self.output("stderr")
    }

    fn output(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.scratch.path().join(name)).unwrap()).into_owned()
    }

    /// The report on the newest run so far, if one can be read yet.
    pub fn report(&self) -> Option<Report> {
        Report::try_read(&runs_folder(&self.folder)).ok()
    }

    /// Sends a signal, such as `libc::SIGTERM`, to the launcher alone.
    pub fn signal(&self, signal: i32) {
        send(self.launcher.id(), signal);
    }

    /// Sends `SIGKILL` to the launcher, its daemons and every rank, as a scheduler does.
    pub fn kill(&self) {
        poll(|| {
            let processes = self.processes();
            processes.iter().for_each(|&pid| send(pid, libc::SIGKILL));
            processes.is_empty().then_some(())
        });
    }

    /// Daemons leave their parent and their process group, so only the environment finds them all.
    fn processes(&self) -> Vec<u32> {
        let mark = format!("{SCRATCH}={}", self.scratch.path().display());
        let is_ours = |pid: &u32| {
            let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            variables.split(|&byte| byte == 0).any(|variable| variable == mark.as_bytes())
        };
        let entries = fs::read_dir("/proc").unwrap().flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(is_ours)
            .collect()
    }

    /// Waits for the launcher to end, however it does.
    pub fn wait(mut self) -> Finished {
        let status = poll(|| self.launcher.try_wait().unwrap());
        let (stdout, stderr) = (self.stdout(), self.stderr());
        let status = status.unwrap_or_else(|| panic!("the job hangs\n{stdout}\n{stderr}"));
        Finished { status, stdout, stderr, folder: self.folder.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.launcher.kill();
        self.kill();
        let _ = self.launcher.wait();
    }
}

fn send(pid: u32, signal: i32) {
    // SAFETY: `kill` takes no pointer, and the pid is that of a process of this job.
    unsafe { libc::kill(pid.cast_signed(), signal) };
}

fn runs_folder(working_folder: &TempDir) -> PathBuf {
    working_folder.path().join("stagelog-runs")
}

/// A job that has ended. Its working folder lasts as long as this does.
pub struct Finished {
    /// The launcher's.
    pub status: ExitStatus,
    /// Of all ranks.
    pub stdout: String,
    /// Of all ranks.
    pub stderr: String,
    folder: Arc<TempDir>,
}

impl Finished {
    /// Fails the test, with the job's output, unless the job succeeded.
    pub fn successfully(self) -> Self {
        assert!(self.status.success(), "{}\n{}\n{}", self.status, self.stdout, self.stderr);
        self
    }

    /// Everything in `stagelog-runs`, by name.
    pub fn runs(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(runs_folder(&self.folder)).expect("the job made no run");
        let mut runs: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        runs.sort();
        runs
    }

    /// The report on the only run.
    pub fn report(&self) -> Report {
        let runs = self.runs();
        assert_eq!(runs.len(), 1, "expected one run, found {runs:?}");
        Report::read(&runs[0])
    }
}
