//! Gives each launch one run directory, with no lock and no message between ranks.
//!
//! Two steps are atomic, on network file systems too. A directory appears by `rename`, with the
//! marker that says whose it is already inside. A rank joins it by creating its file exclusively.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::launch::fresh_number;
use super::{Identity, rank_file_name};

const MARKER_FILE: &str = "launch";

/// Where keys repeat, a directory that nobody has written to for this long is an earlier launch's.
pub(super) const LONG_SILENCE: Duration = Duration::from_secs(600);

/// A try fails only when another process has just made a directory of this name.
const MAX_TRIES: usize = 10_000;

/// Whose a directory is.
#[derive(Clone, Copy)]
struct Marker {
    key: u64,
    /// How many runs had this key before, as in `mpirun sh -c './a; ./a'`.
    repeat: u64,
}

/// The directories `name`, `name-2`, `name-3` and so on, of one folder.
struct Namesakes<'a> {
    folder: &'a Path,
    name: &'a str,
    /// By the number in the suffix. Whatever has no marker only takes up its name.
    known: BTreeMap<u32, Option<Marker>>,
}

/// The run of the `number`th launch under one name, counted from 1.
pub fn run_name(name: &str, number: u32) -> String {
    if number == 1 { name.to_owned() } else { format!("{name}-{number}") }
}

/// Reserves this rank's file, and gives the identity with the name of the directory that has it.
pub(super) fn claim(folder: &Path, identity: Identity, key_repeats: bool) -> io::Result<Identity> {
    fs::create_dir_all(folder)?;
    let mut namesakes = Namesakes::list(folder, &identity.run)?;
    // The name is in the key because the runs `a-2` and `a` can both want the directory `a-2`.
    let key = xxh3_64_with_seed(identity.run.as_bytes(), identity.launch);
    let file = rank_file_name(identity.rank);
    for _ in 0..MAX_TRIES {
        let runs = namesakes.with_key(key);
        for (repeat, run) in joinable(folder, &runs, key_repeats) {
            match File::create_new(folder.join(run).join(&file)) {
                Ok(_) => {
                    let launch = identity.launch.wrapping_add(*repeat);
                    return Ok(Identity { run: run.clone(), launch, ..identity });
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        let repeat = runs.last().map_or(0, |(repeat, _)| repeat.wrapping_add(1));
        namesakes.add(Marker { key, repeat })?;
    }
    Err(io::Error::other(format!("found no free name for the run {}", identity.run)))
}

/// The runs of this key that a rank may join, to be tried in order.
fn joinable<'a>(folder: &Path, runs: &'a [(u64, String)], repeats: bool) -> &'a [(u64, String)] {
    match runs.last() {
        Some((_, newest)) if repeats && is_long_silent(&folder.join(newest)) => &[],
        Some(_) if repeats => &runs[runs.len() - 1..],
        _ => runs,
    }
}

/// Ranks replace their files by `rename`, which touches the directory.
fn is_long_silent(directory: &Path) -> bool {
    let modified = fs::metadata(directory).and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|silence| silence > LONG_SILENCE))
}

impl<'a> Namesakes<'a> {
    fn list(folder: &'a Path, name: &'a str) -> io::Result<Self> {
        let mut namesakes = Self { folder, name, known: BTreeMap::new() };
        for entry in fs::read_dir(folder)? {
            if let Some(number) = namesakes.number_of(&entry?.file_name().to_string_lossy()) {
                namesakes.look_at(number);
            }
        }
        Ok(namesakes)
    }

    fn number_of(&self, name: &str) -> Option<u32> {
        let number = match name.strip_prefix(self.name)? {
            "" => 1,
            suffix => suffix.strip_prefix('-')?.parse().ok()?,
        };
        (run_name(self.name, number) == name).then_some(number)
    }

    fn look_at(&mut self, number: u32) {
        self.known.insert(number, Marker::read(&self.folder.join(run_name(self.name, number))));
    }

    /// Each one's repeat and name, oldest first.
    fn with_key(&self, key: u64) -> Vec<(u64, String)> {
        let markers = self.known.iter().filter_map(|(&number, marker)| Some((number, (*marker)?)));
        let mut runs: Vec<_> = markers
            .filter(|(_, marker)| marker.key == key)
            .map(|(number, marker)| (marker.repeat, run_name(self.name, number)))
            .collect();
        runs.sort();
        runs
    }

    /// Makes a directory under the first free name, or learns who was quicker.
    fn add(&mut self, marker: Marker) -> io::Result<()> {
        let number = (1..u32::MAX).find(|number| !self.known.contains_key(number)).unwrap_or(1);
        let target = self.folder.join(run_name(self.name, number));
        let draft = self.folder.join(format!(".new-{:016x}", fresh_number()));
        fs::create_dir(&draft)?;
        let Err(error) = marker.write(&draft).and_then(|()| fs::rename(&draft, &target)) else {
            self.known.insert(number, Some(marker));
            return Ok(());
        };
        let _ = fs::remove_dir_all(&draft);
        if ![ErrorKind::DirectoryNotEmpty, ErrorKind::AlreadyExists].contains(&error.kind()) {
            return Err(error);
        }
        self.look_at(number);
        Ok(())
    }
}

impl Marker {
    fn read(directory: &Path) -> Option<Self> {
        let text = fs::read_to_string(directory.join(MARKER_FILE)).ok()?;
        let (key, repeat) = text.trim().split_once(' ')?;
        Some(Self { key: u64::from_str_radix(key, 16).ok()?, repeat: repeat.parse().ok()? })
    }

    fn write(self, directory: &Path) -> io::Result<()> {
        fs::write(directory.join(MARKER_FILE), format!("{:016x} {}\n", self.key, self.repeat))
    }
}
