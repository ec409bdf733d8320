//! Meters that are a file which starts with a number.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Found;
use super::gauge::{Gauge, Source};
use crate::counters::own_reads;

const ATTEMPTS: usize = 3;

/// The file is opened for each reading, so a meter that is removed or replaced is seen to be.
pub fn source(path: PathBuf) -> Source {
    let mut ends_lines = false;
    Box::new(move || {
        for _ in 0..ATTEMPTS {
            let mut buffer = [0; 96];
            let bytes =
                own_reads::read_start(&path, &mut buffer).map_err(|error| match error.kind() {
                    ErrorKind::PermissionDenied => forbidden(&path),
                    ErrorKind::NotFound => format!("{} has vanished", path.display()),
                    _ => format!("{} cannot be read: {error}", path.display()),
                })?;
            let is_whole = bytes.ends_with(b"\n") || !ends_lines;
            ends_lines |= bytes.ends_with(b"\n");
            let text = String::from_utf8_lossy(bytes);
            if let Some(word) = text.split_whitespace().next().filter(|_| is_whole) {
                let count =
                    word.parse().map_err(|_| format!("{} holds no count", path.display()))?;
                return Ok(Some(count));
            }
        }
        Ok(None)
    })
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
