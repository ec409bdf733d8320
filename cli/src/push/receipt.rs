//! Remembers which log went under which name, since remote write cannot ask a server what it has.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::ensure;
use stagelog::health::warn;
use stagelog::settings::Settings;
use stagelog::summary::Summary;

use crate::log_totals::{self, Options};
use crate::source;

/// The note of one log's push to one server.
pub struct Receipt {
    path: PathBuf,
    fingerprint: String,
    /// As given, and with the time settled.
    pub options: Options,
}

impl Receipt {
    /// Refuses a name that is known to be taken. A log that was sent before keeps its time, since
    /// its counters would otherwise fall to zero and rise again.
    pub fn new(
        summary: &Summary,
        given: &Options,
        settings: &Settings,
        state: &Path,
    ) -> anyhow::Result<Self> {
        let (name, fingerprint) =
            (log_totals::name(summary, given), log_totals::fingerprint(summary));
        let namesake = source::default_folder().ok().map(|folder| folder.join(&name));
        if let Some(run) = namesake.filter(|run| run.is_dir()) {
            anyhow::bail!(
                "{run:?} is a run of that name, and the two would merge: give another --run"
            );
        }
        let server = settings.text("STAGELOG_REMOTE_WRITE");
        let path = state.join(format!("log-{}.json", log_totals::hash(&(&server, &name))));
        let earlier = fs::read(&path).ok().filter(|_| server.is_some());
        let earlier: Option<(String, SystemTime)> =
            earlier.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut options = given.clone();
        if let Some((figures, at)) = earlier {
            let when = humantime::format_rfc3339_seconds(at);
            ensure!(
                figures == fingerprint && given.at.is_none_or(|given| given == at),
                "a log was already sent as the run {name:?}, dated {when}, and the two would \
                 merge: give another --run, or remove {path:?} if the server no longer has it"
            );
            warn(format!("this log was sent before, so it keeps its date, {when}"));
            options.at = Some(at);
        }
        options.at.get_or_insert_with(SystemTime::now);
        Ok(Self { path, fingerprint, options })
    }

    /// Notes that the server has the log.
    pub fn keep(&self) {
        let write = || {
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(&self.path, serde_json::to_vec(&(&self.fingerprint, self.options.at))?)
        };
        if let Err(cause) = write() {
            warn(format!("cannot note this push in {:?}: {cause}", self.path));
        }
    }
}
