//! Writes the rank's file, on a thread that may wait for the disk as long as it must.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use stagelog_layer::Recorder;
use tokio::sync::oneshot;

use super::threads;
use crate::export::Update;
use crate::health::Health;
use crate::identity::Launch;
use crate::options::Options;
use crate::run::Writer;

pub(super) const OUTPUT: &str = "run directory";
/// More spans than a file holds, so a slow disk costs none that would have been stored.
const WAITING_SPANS: usize = 20_000;

/// The newest update that is not written yet, with the traces of those it replaced.
#[derive(Default)]
struct Mail {
    update: Option<Update>,
    /// Told the run directory once that update is in it.
    written: Option<oneshot::Sender<PathBuf>>,
    closed: bool,
}

#[derive(Default)]
struct Mailbox {
    mail: Mutex<Mail>,
    changed: Condvar,
}

/// With no folder, it takes updates and drops them.
pub(super) struct Store(Option<Arc<Mailbox>>);

impl Store {
    /// Also gives the run's name once the folder has settled it. Drops `started` after one write.
    pub fn start(
        recorder: &Recorder,
        launch: Launch,
        options: &Options,
        health: &Arc<Health>,
        started: mpsc::Sender<()>,
    ) -> (Self, oneshot::Receiver<String>) {
        let (name, named) = oneshot::channel();
        let Some(folder) = options.folder.clone() else { return (Self(None), named) };
        let mailbox = Arc::new(Mailbox::default());
        let disk = Disk {
            folder,
            launch,
            interval: options.interval,
            health: health.clone(),
            claimed: None,
            name: Some(name),
        };
        let inbox = mailbox.clone();
        let spawned =
            threads::spawn("stagelog-disk", recorder, move || disk.serve(&inbox, started));
        (
            Self(spawned.map(|_| mailbox).map_err(|error| health.failed(OUTPUT, error, 0)).ok()),
            named,
        )
    }

    /// Never waits. The answer is the run directory, or an error if the update did not reach one.
    pub fn save(&self, update: &Update) -> oneshot::Receiver<PathBuf> {
        let (written, answer) = oneshot::channel();
        let Some(mailbox) = &self.0 else { return answer };
        let mut mail = mailbox.mail.lock();
        let (mut update, unwritten) = (update.clone(), mail.update.take());
        if let Some(unwritten) = &unwritten {
            update.frame = update.frame.or_else(|| unwritten.frame.clone());
            if unwritten.traces.iter().map(|trace| trace.spans.len()).sum::<usize>()
                >= WAITING_SPANS
            {
                update.traces = Arc::default();
            }
        }
        update.succeed(unwritten);
        mail.update = Some(update);
        mail.written = Some(written);
        mailbox.changed.notify_one();
        answer
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some(mailbox) = &self.0 {
            mailbox.mail.lock().closed = true;
            mailbox.changed.notify_one();
        }
    }
}

struct Disk {
    folder: PathBuf,
    launch: Launch,
    interval: Duration,
    health: Arc<Health>,
    claimed: Option<(Writer, PathBuf)>,
    name: Option<oneshot::Sender<String>>,
}

impl Disk {
    fn serve(mut self, mailbox: &Mailbox, started: mpsc::Sender<()>) {
        threads::use_own_descriptors();
        let mut started = Some(started);
        loop {
            let mut mail = mailbox.mail.lock();
            mailbox.changed.wait_while(&mut mail, |mail| mail.update.is_none() && !mail.closed);
            let Some((update, written)) = mail.update.take().zip(mail.written.take()) else {
                return;
            };
            drop(mail);
            match self.write(&update) {
                // Only the last write has anyone waiting for it.
                Ok(directory) => drop(written.send(directory)),
                Err(error) => {
                    let error = format!("cannot write in {}: {error}", self.folder.display());
                    self.health.failed(OUTPUT, error, 0);
                }
            }
            self.health.count_cpu_time();
            drop(started.take());
        }
    }

    /// A folder that could not be used is tried again at each write.
    fn write(&mut self, update: &Update) -> io::Result<PathBuf> {
        let name = self.name.take();
        let (writer, directory) = match &mut self.claimed {
            Some(claimed) => claimed,
            unclaimed => {
                let (identity, directory) = self.launch.clone().claim(&self.folder)?;
                name.map(|name| name.send(identity.run.clone()));
                unclaimed
                    .insert((Writer::new(directory.clone(), identity, self.interval), directory))
            }
        };
        if let Some(frame) = &update.frame {
            writer.add_frame(frame);
        }
        writer.write(&update.snapshot, &update.traces, self.health.troubles(), update.finished)?;
        Ok(directory.clone())
    }
}
