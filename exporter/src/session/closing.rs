//! The end of a run: the last file, the last pushes, and rank 0's report.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use stagelog_layer::snapshot::Snapshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout_at;

use super::network::Network;
use super::roots;
use super::store::{self, Store};
use super::ticker::Ending;
use crate::export::Update;
use crate::health::Health;
use crate::identity::Identity;
use crate::options::ExitReport;
use crate::report::{self, TextOptions};
use crate::run::{self, Run};
use crate::summary::Summary;

// Each step's deadline, as the time that it leaves of the program's.
const AFTER_OTHER_RANKS: Duration = Duration::from_millis(2200);
const AFTER_BACKENDS: Duration = Duration::from_millis(700);
const AFTER_REPORT: Duration = Duration::from_millis(100);

pub(super) struct Closing {
    pub identity: Identity,
    pub health: Arc<Health>,
    pub store: Store,
    pub report: ExitReport,
    pub wants_traces: bool,
}

impl Closing {
    pub async fn close(self, network: Network, Ending { update, deadline, print }: Ending) {
        let snapshot = update.snapshot.clone();
        let last = |snapshot, traces| Update::new(snapshot, traces, true);
        let stored_troubles = self.health.troubles();
        let written = self.store.save(&update);
        network.send(update);
        let directory = match timeout_at((deadline - AFTER_OTHER_RANKS).into(), written).await {
            Ok(written) => written.ok(),
            Err(_) => {
                self.health.failed(
                    store::OUTPUT,
                    "the disk did not take the last write in time",
                    0,
                );
                None
            }
        };

        let leads =
            self.identity.rank == 0 && (self.report != ExitReport::Off || self.wants_traces);
        if let Some(directory) = directory.clone().filter(|_| leads && self.identity.ranks > 1) {
            let (ranks, own, wants_traces) =
                (self.identity.ranks, snapshot.clone(), self.wants_traces);
            let gather = move || {
                run::wait_for_ranks(&directory, ranks, deadline - AFTER_OTHER_RANKS);
                wants_traces.then(|| roots::missing(&Run::open(directory).ok()?, &own))?
            };
            if let Some(Some((snapshot, traces))) =
                within(deadline - 2 * AFTER_BACKENDS, gather).await
            {
                network.send(last(Arc::new(snapshot), traces));
            }
        }

        network.finish(deadline - AFTER_BACKENDS).await;
        if directory.is_some() && self.health.troubles() != stored_troubles {
            let written = self.store.save(&last(snapshot.clone(), Vec::new()));
            // The file has the totals already; at worst it lacks a note on a backend.
            let _ = timeout_at((deadline - AFTER_BACKENDS / 2).into(), written).await;
        }
        if self.identity.rank == 0 && self.report != ExitReport::Off {
            // Fails only if the program has stopped waiting.
            let _ = print.send(self.report(directory, snapshot, deadline - AFTER_REPORT).await);
        }
    }

    async fn report(
        self,
        directory: Option<PathBuf>,
        own: Arc<Snapshot>,
        deadline: Instant,
    ) -> String {
        let path = directory.as_deref().unwrap_or(Path::new("")).display();
        let too_slow =
            format!("stagelog: the report needs more time; run `stagelog report {path}`\n");
        let make = move || {
            let summary = match directory.map(Run::open) {
                Some(Ok(run)) => Summary::of(&run),
                _ => Summary::of_one(&self.identity, &own, self.health.troubles(), true),
            };
            report::text(&summary, &TextOptions { all: self.report == ExitReport::All })
        };
        within(deadline, make).await.unwrap_or(too_slow)
    }
}

/// Runs `work`, which may wait for the disk, and abandons it at `deadline`.
async fn within<T: Send + 'static>(
    deadline: Instant,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    timeout_at(deadline.into(), spawn_blocking(work)).await.ok()?.ok()
}
