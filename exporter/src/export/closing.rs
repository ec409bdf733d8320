//! Tells the backends' tasks that the program is ending, and how long they have.

use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::{sleep_until, timeout};

#[derive(Clone)]
pub struct Closing(watch::Receiver<Option<Instant>>);

impl Closing {
    pub fn new() -> (watch::Sender<Option<Instant>>, Self) {
        let (sender, receiver) = watch::channel(None);
        (sender, Self(receiver))
    }

    /// `None` while the program runs.
    pub fn deadline(&self) -> Option<Instant> {
        *self.0.borrow()
    }

    /// Waits for the program to end, and gives the deadline.
    pub async fn begun(&self) -> Instant {
        let deadline = self.0.clone().wait_for(Option::is_some).await.map(|deadline| *deadline);
        deadline.ok().flatten().unwrap_or_else(Instant::now)
    }

    /// Sleeps for `pause`, or until the program ends.
    pub async fn nap(&self, pause: Duration) {
        let _ = timeout(pause, self.begun()).await;
    }

    /// Runs `work`, and gives `None` if the deadline cut it short.
    pub async fn limit<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = async { sleep_until(self.begun().await.into()).await } => None,
            done = work => Some(done),
        }
    }
}
