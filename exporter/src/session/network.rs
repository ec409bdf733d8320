//! Runs the backends on a thread whose sockets the program cannot close or inherit.

use std::sync::{Arc, mpsc};
use std::time::Instant;

use stagelog_layer::Recorder;
use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::oneshot;

use super::threads;
use crate::export::{Backends, Update};
use crate::health::Health;
use crate::identity::Identity;

const OUTPUT: &str = "export";

enum Order {
    Send(Update),
    /// By this deadline; the sender is dropped when that is done.
    Finish(Instant, oneshot::Sender<()>),
}

/// With no backend, it takes updates and drops them.
pub(super) struct Network(mpsc::Sender<Order>);

impl Network {
    pub fn start(
        recorder: &Recorder,
        backends: Backends,
        identity: &Identity,
        health: &Arc<Health>,
    ) -> Self {
        let (orders, inbox) = mpsc::channel();
        if !backends.is_empty() {
            let (identity, theirs) = (Arc::new(identity.clone()), health.clone());
            let serve = move || {
                serve(backends, identity, &theirs, inbox)
                    .unwrap_or_else(|error| theirs.failed(OUTPUT, error, 0));
            };
            if let Err(error) = threads::spawn("stagelog-net", recorder, serve) {
                health.failed(OUTPUT, error, 0);
            }
        }
        Self(orders)
    }

    /// Never waits.
    pub fn send(&self, update: Update) {
        // Fails if there is no thread, which is either right or has had its warning.
        let _ = self.0.send(Order::Send(update));
    }

    /// Sends what is queued, until `deadline` at most.
    pub async fn finish(self, deadline: Instant) {
        let (done, finished) = oneshot::channel();
        drop(self.0.send(Order::Finish(deadline, done)));
        let _ = finished.await;
    }
}

fn serve(
    backends: Backends,
    identity: Arc<Identity>,
    health: &Arc<Health>,
    inbox: mpsc::Receiver<Order>,
) -> std::io::Result<()> {
    threads::use_own_descriptors();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(3)
        .thread_name("stagelog-wait")
        .on_thread_start(stagelog_layer::mute_this_thread)
        .build()?;
    // Waking this runtime takes one of its descriptors, so only a thread that shares them may.
    let (forward, mut orders) = unbounded_channel();
    runtime
        .spawn_blocking(move || inbox.into_iter().try_for_each(|order| forward.send(order).ok()));
    runtime.block_on(async {
        let exporter = backends.start(identity, health.clone());
        while let Some(order) = orders.recv().await {
            health.count_cpu_time();
            match order {
                Order::Send(update) => exporter.send(update),
                Order::Finish(deadline, _done) => return exporter.finish(deadline).await,
            }
        }
    });
    runtime.shutdown_background();
    Ok(())
}
