//! Takes snapshots at intervals, hands them on, and polls the meters.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use stagelog_layer::Recorder;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, sleep_until, timeout};

use super::closing::Closing;
use super::network::Network;
use super::store::Store;
use super::{Plan, threads};
use crate::export::Update;
use crate::health::{Health, warn};
use crate::identity::Identity;
use crate::metrics::Ledger;
use crate::neighbours::Neighbours;
use crate::options::WIDE_RUN;

/// How long backends wait for the run directory to settle the run's name.
const NAMING: Duration = Duration::from_secs(2);
/// Snapshots start this soon and slow down to the interval, so that a job killed early says why.
const FIRST_SNAPSHOT: Duration = Duration::from_millis(250);

/// The last update, from the thread that ends the run.
pub(super) struct Ending {
    pub update: Update,
    pub deadline: Instant,
    /// Takes text for standard error. Dropping it lets the program go on.
    pub print: mpsc::Sender<String>,
}

/// Told when a snapshot that was asked for has been taken, and dropped once it is written.
pub(super) type Progress = mpsc::Sender<()>;

pub(super) struct Ticker {
    pub recorder: Recorder,
    pub plan: Plan,
    /// Dropped once the first file is written.
    pub started: mpsc::Sender<()>,
    pub ending: oneshot::Receiver<Ending>,
    pub requests: UnboundedReceiver<Progress>,
}

impl Ticker {
    pub fn run(self) {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let recorder = self.recorder.clone();
        builder.enable_time().max_blocking_threads(3).thread_name("stagelog-wait");
        match builder.on_thread_start(move || threads::adopt(&recorder)).build() {
            Ok(runtime) => {
                runtime.block_on(self.tick());
                runtime.shutdown_background();
            }
            Err(error) => warn(format_args!("no runtime, so nothing is saved or sent: {error}")),
        }
    }

    async fn tick(self) {
        let Self { recorder, plan, started, ending, mut requests } = self;
        let Plan { launch, options, backends, .. } = plan;
        let mut identity = launch.identity.clone();
        // One warning is enough for a job; other ranks' troubles reach the report.
        let health = Arc::new(Health::new(identity.rank > 0));
        let mut ledger = backends.ledger(identity.ranks, options.interval);
        let first = snapshot(&recorder).with_frame(&mut ledger, &health);
        let (store, named) = Store::start(&recorder, launch, &options, &health, started);
        store.save(&first);

        let mut neighbours = Neighbours::join(&identity);
        identity.local_rank.get_or_insert_with(|| neighbours.slot());
        let wants_traces = backends.wants_traces();
        let mut outputs = None;
        let connect = async {
            if !backends.is_empty()
                && let Ok(Ok(run)) = timeout(NAMING, named).await
            {
                identity.run = run;
            }
            let network = Network::start(&recorder, backends, &identity, &health);
            network.send(first);
            let outputs = outputs.insert(Outputs { store, network, ledger, unsent: None });
            tokio::select! {
                ending = ending => ending.ok(),
                () = outputs.serve(&recorder, &identity, &health, options.interval, &mut requests) => None,
            }
        };
        let ending = tokio::select! {
            ending = connect => ending,
            () = watch_meters(&recorder, &mut neighbours) => None,
        };
        drop(neighbours);
        if let Some((mut ending, Outputs { store, network, mut ledger, unsent })) =
            ending.zip(outputs)
        {
            ending.update.succeed(unsent);
            health.count_cpu_time();
            ending.update = ending.update.with_frame(&mut ledger, &health);
            Closing { identity, health, store, report: options.report, wants_traces }
                .close(network, ending)
                .await;
        }
    }
}

fn snapshot(recorder: &Recorder) -> Update {
    let (snapshot, traces) = recorder.snapshot();
    Update::new(Arc::new(snapshot), traces, false)
}

struct Outputs {
    store: Store,
    network: Network,
    ledger: Ledger,
    /// An update that is waiting for this rank's turn.
    unsent: Option<Update>,
}

impl Outputs {
    /// Never returns. Feeds the outputs at intervals, and in between whenever asked.
    async fn serve(
        &mut self,
        recorder: &Recorder,
        identity: &Identity,
        health: &Health,
        interval: Duration,
        requests: &mut UnboundedReceiver<Progress>,
    ) {
        let start = tokio::time::Instant::now();
        loop {
            tokio::select! {
                Some(progress) = requests.recv() => self.save_now(recorder, health, progress).await,
                () = self.feed(recorder, identity, health, interval, start) => {}
            }
        }
    }

    /// The file comes first, since the process may have only moments left.
    async fn save_now(&mut self, recorder: &Recorder, health: &Health, progress: Progress) {
        let mut update = snapshot(recorder);
        update.succeed(self.unsent.take());
        // Fails only if the asker has stopped waiting.
        let _ = progress.send(());
        if recorder.is_finished() {
            self.unsent = Some(update);
            return;
        }
        let update = update.with_frame(&mut self.ledger, health);
        let written = self.store.save(&update);
        self.network.send(update);
        let _ = written.await;
    }

    /// Never returns. All ranks take snapshots at the same times, so that they compare, and then
    /// take turns at the disk and the servers.
    async fn feed(
        &mut self,
        recorder: &Recorder,
        identity: &Identity,
        health: &Health,
        interval: Duration,
        start: tokio::time::Instant,
    ) {
        let turn = (interval.mul_f64(0.8) / identity.ranks).min(Duration::from_millis(20));
        let is_wide = identity.ranks > WIDE_RUN;
        loop {
            sleep_until(start + next_snapshot(start.elapsed(), interval, !is_wide)).await;
            if self.unsent.is_none() {
                self.unsent = Some(snapshot(recorder));
            }
            if identity.ranks > 16 {
                sleep(turn * identity.rank).await;
            }
            // One taken just after the last must not be sent before it.
            if let Some(update) = self.unsent.take_if(|_| !recorder.is_finished()) {
                health.count_cpu_time();
                let update = update.with_frame(&mut self.ledger, health);
                self.store.save(&update);
                self.network.send(update);
            }
        }
    }
}

/// When the snapshot after `elapsed` is due. Those that were missed are skipped.
fn next_snapshot(elapsed: Duration, interval: Duration, start_soon: bool) -> Duration {
    let mut early = std::iter::successors(Some(FIRST_SNAPSHOT), |&time| Some(time * 4))
        .take_while(|&time| start_soon && time * 2 <= interval);
    early.find(|&time| time > elapsed).unwrap_or_else(|| {
        let intervals = elapsed.as_nanos() / interval.as_nanos() + 1;
        Duration::from_nanos((interval.as_nanos() * intervals) as u64)
    })
}

/// Never returns. Polls often enough to count every wrap, and keeps the host's share fair.
async fn watch_meters(recorder: &Recorder, neighbours: &mut Neighbours) {
    let meters = recorder.meters();
    let poll = async {
        while !meters.is_empty() {
            // A board's driver can take seconds to answer.
            let recorder = recorder.clone();
            let Ok(pause) = spawn_blocking(move || recorder.meters().poll()).await else { return };
            sleep(pause).await;
        }
    };
    let share = async {
        while !meters.is_empty() {
            meters.set_sharers(neighbours.count());
            sleep(neighbours.pause()).await;
        }
    };
    tokio::join!(poll, share, std::future::pending::<()>());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snapshots_start_soon_and_settle_on_the_interval() {
        let times = |start_soon| {
            let next =
                |&time: &Duration| Some(next_snapshot(time, Duration::from_secs(10), start_soon));
            let times = std::iter::successors(Some(Duration::ZERO), next);
            times.skip(1).take(5).map(|time| time.as_secs_f64()).collect::<Vec<_>>()
        };
        assert_eq!(times(true), [0.25, 1.0, 4.0, 10.0, 20.0]);
        assert_eq!(times(false)[..2], [10.0, 20.0]);
    }
}
