//! From settings and a launcher's variables to a run's name and key.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io, process};

use xxhash_rust::xxh3::xxh3_64;

use super::launchers::{self, Key, Launcher};
use super::{Identity, directory};
use crate::settings::{SettingError, Settings};

/// The most ranks that a run can have.
pub const MAX_RANKS: u32 = 1 << 24;

/// Leaves room for a suffix within the 255 bytes of a file name.
const MAX_NAME_BYTES: usize = 200;

/// This process's place in a launch, before it has a run directory.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Complete, but for the suffix that [`Launch::claim`] may add to the run's name.
    pub identity: Identity,
    /// Whether an earlier launch may well have had the same key.
    key_repeats: bool,
}

impl Launch {
    /// Finds the launch from `STAGELOG_RUN`, `STAGELOG_RANK`, `STAGELOG_RANKS` and the launcher's
    /// variables. With none of them, the process is a run of one rank. It reads only `/proc`.
    pub fn detect(settings: &Settings) -> Result<Self, SettingError> {
        let launcher = launchers::detect(settings);
        let (rank, ranks) = rank_and_size(settings, launcher.as_ref())?;
        // Ranks numbered by hand can span launches, such as job steps of one task each.
        let whole_run = |launcher: &Launcher| launcher.ranks.is_none_or(|size| size >= ranks);
        Self::new(settings, launcher.filter(whole_run), rank, ranks)
    }

    /// Like [`Launch::detect`], for a caller that has rank and size from MPI itself.
    pub fn from_parts(settings: &Settings, rank: u32, ranks: u32) -> Result<Self, SettingError> {
        Self::new(settings, launchers::detect(settings), rank, ranks)
    }

    /// Finds or makes this launch's run directory in `folder`, and reserves this rank's file there
    /// by creating it empty. Gives the final identity and the directory.
    ///
    /// This waits for the disk, so it is not for a thread that records.
    pub fn claim(self, folder: &Path) -> io::Result<(Identity, PathBuf)> {
        let identity = directory::claim(folder, self.identity, self.key_repeats)?;
        let directory = folder.join(&identity.run);
        Ok((identity, directory))
    }

    pub(super) fn new(
        settings: &Settings,
        launcher: Option<Launcher>,
        rank: u32,
        ranks: u32,
    ) -> Result<Self, SettingError> {
        check_place(rank, ranks)?;
        let job = settings.text("OTEL_SERVICE_NAME").unwrap_or_else(program_name);
        let launcher = launcher.unwrap_or_else(|| unlaunched(&job, ranks));
        let Key { text, repeats } = launcher.key;
        let hash = xxh3_64(format!("{text} {ranks}").as_bytes());
        // A lone rank has nobody to agree with, so it can always be unique.
        let launch = if ranks == 1 { fresh_number() } else { hash };
        let default_name = || match launcher.run {
            Some(name) => file_safe(&name),
            None => format!("{}-{:08x}", launcher.prefix, launch >> 32),
        };
        let identity = Identity {
            run: chosen_name(settings)?.unwrap_or_else(default_name),
            launch,
            job,
            rank,
            ranks,
            host: gethostname::gethostname().to_string_lossy().into_owned(),
            local_rank: launcher.local_rank,
            local_ranks: launcher.local_ranks,
            launcher: launcher.name.to_owned(),
            pid: process::id(),
        };
        Ok(Self { identity, key_repeats: repeats })
    }
}

/// Settings win over the launcher, each by itself.
fn rank_and_size(
    settings: &Settings,
    launcher: Option<&Launcher>,
) -> Result<(u32, u32), SettingError> {
    let number = |name| settings.parse(name, "a whole number", |text| text.parse::<u32>().ok());
    let rank = number("STAGELOG_RANK")?.or(launcher.map(|launcher| launcher.rank));
    let ranks = number("STAGELOG_RANKS")?.or(launcher.and_then(|launcher| launcher.ranks));
    match (rank, ranks) {
        (Some(rank), Some(ranks)) => Ok((rank, ranks)),
        (None, None) => Ok((0, 1)),
        (None, Some(ranks @ (0 | 1))) => Ok((0, ranks)),
        (None, Some(_)) => Err(SettingError::new(
            "STAGELOG_RANK",
            "must be set with STAGELOG_RANKS, to this process's rank from 0",
        )),
        (Some(_), None) => {
            let cause = match launcher {
                Some(launcher) => format!("since {} gives a rank but no size here", launcher.name),
                None => "since STAGELOG_RANK is set".to_owned(),
            };
            let problem = format!("must be set to the number of ranks, {cause}");
            Err(SettingError::new("STAGELOG_RANKS", problem))
        }
    }
}

fn check_place(rank: u32, ranks: u32) -> Result<(), SettingError> {
    if !(1..=MAX_RANKS).contains(&ranks) {
        let problem = format!("expected 1 to {MAX_RANKS} ranks, got {ranks}");
        return Err(SettingError::new("STAGELOG_RANKS", problem));
    }
    if rank >= ranks {
        let problem = format!("expected a rank below STAGELOG_RANKS, which is {ranks}, got {rank}");
        return Err(SettingError::new("STAGELOG_RANK", problem));
    }
    Ok(())
}

fn chosen_name(settings: &Settings) -> Result<Option<String>, SettingError> {
    let accepts = format!(
        "a name for a directory: at most {MAX_NAME_BYTES} bytes, no leading dot, \
         and no slash, `..` or control character"
    );
    settings.parse("STAGELOG_RUN", &accepts, |name| {
        let unusable = name.len() > MAX_NAME_BYTES
            || name.starts_with('.')
            || name.contains("..")
            || name.contains(|c: char| c.is_control() || c == '/' || c == '\\');
        (!unusable).then(|| name.to_owned())
    })
}

/// A serial program, or ranks that someone numbered by hand.
fn unlaunched(job: &str, ranks: u32) -> Launcher {
    if ranks > 1 {
        return Launcher { name: "settings", run: Some(job.to_owned()), ..Launcher::default() };
    }
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let now = now.replace(['-', ':', 'Z'], "").replace('T', "-");
    let job: String = job.chars().take(64).collect();
    Launcher {
        name: "none",
        local_rank: Some(0),
        local_ranks: Some(1),
        run: Some(format!("{job}-{now}-{:06x}", fresh_number() >> 40)),
        ..Launcher::default()
    }
}

fn program_name() -> String {
    let program = PathBuf::from(env::args_os().next().unwrap_or_default());
    program.file_name().map_or("program".into(), |name| name.to_string_lossy().into_owned())
}

/// Job ids and program names are not ours to refuse, so they are made to fit.
fn file_safe(name: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
    let name: String =
        name.trim_start_matches('.').chars().map(safe).take(MAX_NAME_BYTES).collect();
    if name.is_empty() { "run".to_owned() } else { name }
}

/// A number that no other call gives, on any host. The program may have seeded `fastrand`, and a
/// forked child shares its parent's state, hence the system's randomness, the pid and the time.
pub(super) fn fresh_number() -> u64 {
    RandomState::new().hash_one((process::id(), SystemTime::now()))
}
