//! Finds a run and its ranks' files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::format::{FileError, Header};
use super::reader::{Details, Rank, RankFile};
use super::{rank_file_name, rank_of_file_name};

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
}

/// A stored run, finished or not. Its files are read when asked for, one rank at a time.
#[derive(Debug)]
pub struct Run {
    path: PathBuf,
    files: BTreeMap<u32, PathBuf>,
    header: Header,
    passed_over: Vec<OpenError>,
}

impl Run {
    /// Opens a run directory, one rank's file, or the run in a folder that started last.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        let path = path.as_ref();
        if path.is_file() {
            let named = path.file_name().and_then(|name| rank_of_file_name(name.to_str()?));
            let stated = RankFile::open(path).ok().map(|file| file.header.identity.rank);
            return Self::of_files(path, [(stated.or(named).unwrap_or(0), path.into())].into());
        }
        match Self::in_directory(path) {
            Err(OpenError::NoRun(_)) => Self::newest_in(path),
            outcome => outcome,
        }
    }

    fn in_directory(path: &Path) -> Result<Self, OpenError> {
        let ranked = |file: PathBuf| Some((rank_of_file_name(file.file_name()?.to_str()?)?, file));
        Self::of_files(path, entries(path)?.into_iter().filter_map(ranked).collect())
    }

    fn of_files(path: &Path, files: BTreeMap<u32, PathBuf>) -> Result<Self, OpenError> {
        let mut failure = None;
        let read = |(&rank, file): (&u32, &PathBuf)| {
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
            (Some(header), _) => {
                Ok(Self { path, files, header: header.clone(), passed_over: Vec::new() })
            }
            (None, Some((rank, cause))) => Err(OpenError::Unreadable { path, rank, cause }),
            (None, None) => Err(OpenError::NoRun(path)),
        }
    }

    fn newest_in(folder: &Path) -> Result<Self, OpenError> {
        let mut newest: Option<Self> = None;
        let mut passed_over = Vec::new();
        for directory in entries(folder)?.iter().filter(|entry| entry.is_dir()) {
            match Self::in_directory(directory) {
                Ok(run) => {
                    let both = newest.into_iter().chain([run]);
                    newest = both.max_by_key(|run| run.header.start_unix_nanos);
                }
                Err(OpenError::NoRun(_)) => {}
                Err(error) => passed_over.push(error),
            }
        }
        match newest {
            Some(run) => Ok(Self { passed_over, ..run }),
            None => Err(passed_over.pop().unwrap_or(OpenError::NoRun(folder.to_owned()))),
        }
    }

    /// The run's directory, or the lone file that was opened.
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

    /// Reads one rank's totals, and no more of its file.
    pub fn totals(&self, rank: u32) -> Result<Rank, FileError> {
        self.file(rank)?.totals()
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
        let file = RankFile::open(&directory.join(rank_file_name(rank)));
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
