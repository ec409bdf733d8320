//! Finds a run and its ranks' files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use stagelog_layer::snapshot::{LapEnd, LapSample};

use super::format::{FileError, Header};
#[cfg(feature = "pack")]
use super::pack::{self, Packer};
use super::reader::{Details, History, Place, Rank, RankFile};
use super::{rank_file_name, rank_of_file_name};
use crate::metrics::Frame;

/// How many files have a say in which launch a directory holds, so that a stray one is outvoted.
const VOTERS: usize = 5;

/// Why a path gives no report.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The path cannot be listed.
    #[error("cannot open {path:?}: {cause}")]
    Io {
        /// What was asked for.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// The folder holds neither ranks' files nor run directories.
    #[error("no run in {0:?}: it has no rank-*.stagelog file, and no directory with one")]
    NoRun(PathBuf),
    /// No rank's file can be read.
    #[error("nothing can be read of the run in {path:?}: for rank {rank}, {cause}")]
    Unreadable {
        /// The run's directory.
        path: PathBuf,
        /// The first of its ranks.
        rank: u32,
        /// What is wrong with that rank's file.
        cause: FileError,
    },
    /// A pack gives no rank at all.
    #[error("nothing can be read of the pack {path:?}: {cause}")]
    Pack {
        /// The pack.
        path: PathBuf,
        /// What is wrong with it.
        cause: FileError,
    },
}

/// A stored run, finished or not. Its files are read when asked for, one rank at a time.
#[derive(Debug)]
pub struct Run {
    path: PathBuf,
    files: BTreeMap<u32, Place>,
    header: Header,
    /// Why the list of files may be short.
    damage: Option<FileError>,
    passed_over: Vec<OpenError>,
}

impl Run {
    /// Opens a run directory, its pack, one rank's file, or the run in a folder that started last.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        let path = path.as_ref();
        if path.is_file() {
            #[cfg(feature = "pack")]
            if let Some(run) = Self::in_pack(path)? {
                return Ok(run);
            }
            let place = Place::File(path.into());
            let named = path.file_name().and_then(|name| rank_of_file_name(name.to_str()?));
            let stated = RankFile::open(&place).ok().map(|file| file.header.identity.rank);
            return Self::of_files(path, [(stated.or(named).unwrap_or(0), place)].into());
        }
        match Self::in_directory(path) {
            Err(OpenError::NoRun(_)) => Self::newest_in(path),
            outcome => outcome,
        }
    }

    /// The runs in a folder, readable or not: its run directories and packs.
    pub fn all_in(
        folder: &Path,
    ) -> Result<impl Iterator<Item = Result<Self, OpenError>>, OpenError> {
        let run = |entry: PathBuf| match entry.is_dir() {
            true => Some(Self::in_directory(&entry)),
            #[cfg(feature = "pack")]
            false if entry.extension().is_some_and(|extension| extension == Packer::EXTENSION) => {
                entry.is_file().then(|| Self::open(&entry))
            }
            false => None,
        };
        let runs = entries(folder)?.into_iter().filter_map(run);
        Ok(runs.filter(|run| !matches!(run, Err(OpenError::NoRun(_)))))
    }

    #[cfg(feature = "pack")]
    fn in_pack(path: &Path) -> Result<Option<Self>, OpenError> {
        let listed = pack::list(path).map_err(|cause| OpenError::Pack { path: path.into(), cause });
        let Some(pack::Contents { entries, damage }) = listed? else { return Ok(None) };
        let files = entries.into_iter().map(|(rank, entry)| (rank, Place::Packed(entry)));
        Ok(Some(Self { damage, ..Self::of_files(path, files.collect())? }))
    }

    fn in_directory(path: &Path) -> Result<Self, OpenError> {
        let ranked = |file: PathBuf| {
            Some((rank_of_file_name(file.file_name()?.to_str()?)?, Place::File(file)))
        };
        Self::of_files(path, entries(path)?.into_iter().filter_map(ranked).collect())
    }

    fn of_files(path: &Path, files: BTreeMap<u32, Place>) -> Result<Self, OpenError> {
        let mut failure = None;
        let read = |(&rank, file): (&u32, &Place)| {
            let outcome = RankFile::open(file).and_then(|mut file| file.totals());
            let own = |read: Rank| Some(read.header).filter(|header| header.identity.rank == rank);
            let outcome = outcome.and_then(|read| own(read).ok_or(FileError::Foreign));
            outcome.map_err(|cause| _ = failure.get_or_insert((rank, cause))).ok()
        };
        let voters: Vec<Header> = files.iter().filter_map(read).take(VOTERS).collect();
        let support = |header: &&Header| {
            let votes = voters.iter().filter(|voter| same_launch(voter, header)).count();
            (votes, path.ends_with(&header.identity.run))
        };
        let path = path.to_owned();
        match (voters.iter().rev().max_by_key(support), failure) {
            (Some(header), _) => Ok(Self {
                path,
                files,
                header: header.clone(),
                damage: None,
                passed_over: Vec::new(),
            }),
            (None, Some((rank, cause))) => Err(OpenError::Unreadable { path, rank, cause }),
            (None, None) => Err(OpenError::NoRun(path)),
        }
    }

    fn newest_in(folder: &Path) -> Result<Self, OpenError> {
        let mut newest: Option<Self> = None;
        let mut passed_over = Vec::new();
        for run in Self::all_in(folder)? {
            match run {
                Ok(run) => {
                    let both = newest.into_iter().chain([run]);
                    // A directory may have grown since its pack was made.
                    newest =
                        both.max_by_key(|run| (run.header.start_unix_nanos, run.path.is_dir()));
                }
                Err(error) => passed_over.push(error),
            }
        }
        match newest {
            Some(run) => Ok(Self { passed_over, ..run }),
            None => Err(passed_over.pop().unwrap_or(OpenError::NoRun(folder.to_owned()))),
        }
    }

    /// The run's directory, or the pack or lone file that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The header of the first rank that could be read: the run's name, size and start.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The run's ranks that have a file, in order.
    pub fn ranks_with_files(&self) -> impl Iterator<Item = u32> {
        self.files.range(..self.header.identity.ranks).map(|(&rank, _)| rank)
    }

    /// The folder's unreadable runs, any of which may be newer than this one.
    pub fn passed_over(&self) -> &[OpenError] {
        &self.passed_over
    }

    /// Why a rank is not among [`Self::ranks_with_files`].
    pub fn why_absent(&self) -> String {
        match &self.damage {
            Some(damage) => format!("it is not in the pack, where {damage}"),
            None => FileError::Absent.to_string(),
        }
    }

    /// Reads one rank's header, and no more of its file.
    pub fn header_of(&self, rank: u32) -> Result<Header, FileError> {
        Ok(self.file(rank)?.header)
    }

    /// Reads one rank's totals and history, and none of its traces.
    pub fn history(&self, rank: u32) -> Result<History, FileError> {
        self.file(rank)?.history()
    }

    /// Reads the metrics that one rank published, oldest first: the latest, and those kept from
    /// after the given time. There are none if the file had no room for them.
    pub fn frames(&self, rank: u32, after_unix_millis: i64) -> Result<Vec<Frame>, FileError> {
        self.file(rank)?.frames(after_unix_millis)
    }

    /// One rank's file as it is, for a pack.
    #[cfg(feature = "pack")]
    pub fn bytes(&self, rank: u32) -> Result<Vec<u8>, FileError> {
        self.files.get(&rank).ok_or(FileError::Absent)?.bytes()
    }

    /// One rank's file without its history and traces, for a pack.
    #[cfg(feature = "pack")]
    pub fn abridged(&self, rank: u32) -> Result<Vec<u8>, FileError> {
        self.file(rank)?.abridged()
    }

    /// Reads one rank's totals, and no more of its file.
    pub fn totals(&self, rank: u32) -> Result<Rank, FileError> {
        self.file(rank)?.totals()
    }

    /// Reads one rank's sample of one series of laps. Its lists fit each other.
    pub fn lap_sample(&self, rank: u32, end: LapEnd) -> Result<LapSample, FileError> {
        self.file(rank)?.lap_sample(end)
    }

    /// Reads one rank's totals, history and traces.
    pub fn details(&self, rank: u32) -> Result<Details, FileError> {
        self.file(rank)?.details()
    }

    fn file(&self, rank: u32) -> Result<RankFile, FileError> {
        let file = RankFile::open(self.files.get(&rank).ok_or(FileError::Absent)?)?;
        let belongs = file.header.identity.rank == rank && same_launch(&file.header, &self.header);
        if belongs { Ok(file) } else { Err(FileError::Foreign) }
    }
}

fn same_launch(a: &Header, b: &Header) -> bool {
    (a.identity.launch, a.identity.ranks) == (b.identity.launch, b.identity.ranks)
}

fn entries(path: &Path) -> Result<Vec<PathBuf>, OpenError> {
    let list = || path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut entries = list().map_err(|cause| OpenError::Io { path: path.to_owned(), cause })?;
    entries.sort();
    Ok(entries)
}

/// Waits until every rank's file says that it finished, and tells whether all did by the deadline.
///
/// It polls only the first rank that has not finished, ever less often, so that a shared file
/// system sees one short read a rank and a few dozen more.
pub fn wait_for_ranks(directory: &Path, ranks: u32, deadline: Instant) -> bool {
    let mut pause = Duration::from_millis(1);
    let mut rank = 0;
    while rank < ranks {
        let file = RankFile::open(&Place::File(directory.join(rank_file_name(rank))));
        let finished = file.is_ok_and(|file| file.header.finished);
        rank += u32::from(finished);
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            break;
        } else if !finished {
            std::thread::sleep(pause.min(left));
            pause = (pause * 3 / 2).min(Duration::from_millis(100));
        }
    }
    rank == ranks
}
