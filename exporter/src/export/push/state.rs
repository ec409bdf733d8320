//! How far a push of one run to one set of backends has come, kept in a file of the user's.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

use crate::run::Header;

/// An interrupted push repeats about this much of its work.
const SAVE_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Message)]
pub struct Sent {
    #[prost(btree_map = "uint32, message", tag = "1")]
    pub ranks: BTreeMap<u32, SentOfRank>,
    /// Whether the run has finished and all of it was sent.
    #[prost(bool, tag = "2")]
    pub complete: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct SentOfRank {
    /// The time of the last report sent, and how many series it had.
    #[prost(int64, tag = "1")]
    pub unix_millis: i64,
    #[prost(uint32, tag = "2")]
    pub series: u32,
    /// The header's count of traces when none was last left to send.
    #[prost(uint64, tag = "3")]
    pub traces_made: u64,
    /// The first half of the id of each trace sent, sorted.
    #[prost(fixed64, repeated, tag = "4")]
    pub traces: Vec<u64>,
}

/// The default is kept nowhere.
#[derive(Default)]
pub struct State {
    pub sent: Sent,
    saved: Sent,
    saved_at: Option<Instant>,
    path: Option<PathBuf>,
}

impl State {
    /// A file that is missing or damaged means starting over, which is always safe.
    pub fn load(folder: &Path, destination: &str, header: &Header) -> Self {
        let key = format!("{destination} {:?} {}", header.identity.run, header.identity.launch);
        let path = folder.join(format!("{:016x}", xxh3_64(key.as_bytes())));
        let sent = Sent::decode(&*std::fs::read(&path).unwrap_or_default()).unwrap_or_default();
        Self { saved: sent.clone(), sent, saved_at: Some(Instant::now()), path: Some(path) }
    }

    pub fn of_rank(&mut self, rank: u32) -> &mut SentOfRank {
        self.sent.ranks.entry(rank).or_default()
    }

    /// Saves now and then. The save at the end of the push reports a failure.
    pub fn checkpoint(&mut self) {
        if self.saved_at.is_some_and(|at| at.elapsed() > SAVE_EVERY) {
            let _ = self.save();
        }
    }

    pub fn save(&mut self) -> io::Result<()> {
        self.saved_at = Some(Instant::now());
        let Some(path) = self.path.as_ref().filter(|_| self.sent != self.saved) else {
            return Ok(());
        };
        if self.sent.complete {
            self.sent.ranks.clear();
        }
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&self.sent.encode_to_vec())?;
        draft.persist(path)?;
        self.saved = self.sent.clone();
        Ok(())
    }

    pub fn forget(self) {
        // There is a file only if the push was slow, or resumed.
        let _ = self.path.map(std::fs::remove_file);
    }
}
