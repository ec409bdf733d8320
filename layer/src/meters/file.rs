//! Meters that are a file which starts with a number.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Found;
use super::gauge::{Gauge, Source};
use crate::counters::own_reads;

/// sysfs is never caught half written, but a file that a daemon or a simulation rewrites can be.
const WRITER_PATIENCE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_micros(50);

/// The file is opened for each reading, so a meter that is removed or replaced is seen to be.
pub fn source(path: PathBuf) -> Source {
    let (mut ends_lines, mut was_blank) = (false, false);
    Box::new(move || {
        let start = Instant::now();
        loop {
            let count = read(&path, &mut ends_lines)?;
            // A file that stays blank is waited for only once.
            if count.is_some() || was_blank || start.elapsed() > WRITER_PATIENCE {
                was_blank = count.is_none();
                return Ok(count);
            }
            std::thread::sleep(RETRY);
        }
    })
}

/// None if the file is empty, or lacks the line end that it has had before.
fn read(path: &Path, ends_lines: &mut bool) -> Result<Option<u64>, String> {
    let mut buffer = [0; 96];
    let bytes = own_reads::read_start(path, &mut buffer).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => forbidden(path),
        ErrorKind::NotFound => format!("{} has vanished", path.display()),
        _ => format!("{} cannot be read: {error}", path.display()),
    })?;
    *ends_lines |= bytes.ends_with(b"\n");
    let is_whole = bytes.ends_with(b"\n") || !*ends_lines;
    let text = String::from_utf8_lossy(bytes);
    let count = text.split_whitespace().next().filter(|_| is_whole).map(str::parse);
    count.transpose().map_err(|_| format!("{} holds no count", path.display()))
}

fn forbidden(path: &Path) -> String {
    let pattern = match path.ancestors().find(|folder| folder.ends_with("powercap")) {
        Some(zones) => zones.join("intel-rapl:*/energy_uj"),
        None => path.to_owned(),
    };
    format!(
        "only root may read the meter; an administrator can let a group read it, with \
        `chgrp GROUP` and `chmod g+r` on {}",
        pattern.display()
    )
}

/// Broken gauges stay beside working ones, to mark the sum as incomplete.
pub fn unless_all_broken(gauges: Vec<Gauge>) -> Found {
    match gauges.first().and_then(Gauge::fault) {
        Some(why) if !gauges.iter().any(Gauge::works) => Err(why.to_owned()),
        _ => Ok(gauges),
    }
}
