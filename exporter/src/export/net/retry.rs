//! Bounded retries: patient while the program runs, brief once it waits to exit.

use std::time::{Duration, Instant};

use super::{Failure, Verdict};
use crate::export::closing::Closing;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// The pauses between these add up to about 20 s, enough for a server to restart.
const MOST_ATTEMPTS: u32 = 9;
const MOST_ATTEMPTS_AT_EXIT: u32 = 4;
/// A server that asks for a longer pause does not get this request again.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// Repeats `attempt` while it may yet succeed, with pauses that double.
pub async fn with_retries<T, F: Future<Output = Result<T, Failure>>>(
    closing: &Closing,
    attempt: impl Fn() -> F,
) -> Result<T, Failure> {
    let (mut attempts, mut at_exit) = (0, 0);
    loop {
        let failure = match attempt().await {
            Ok(done) => return Ok(done),
            Err(failure) => failure,
        };
        attempts += 1;
        let (asked, most_at_exit) = match failure.verdict {
            Verdict::Busy(asked) => (asked.unwrap_or_default(), MOST_ATTEMPTS_AT_EXIT),
            Verdict::Unreachable => (Duration::ZERO, 1),
            Verdict::TooLarge | Verdict::Refused => return Err(failure),
        };
        if attempts >= MOST_ATTEMPTS || asked > LONGEST_PAUSE {
            return Err(failure);
        }
        let not_before = Instant::now() + asked;
        let mut resume = not_before;
        if closing.deadline().is_none() {
            closing.nap(backoff(attempts).max(asked)).await;
        } else {
            at_exit += 1;
            resume = resume.max(Instant::now() + backoff(at_exit));
        }
        if let Some(deadline) = closing.deadline() {
            if at_exit >= most_at_exit || resume >= deadline {
                return Err(failure);
            }
            tokio::time::sleep_until(resume.into()).await;
        }
    }
}

/// With jitter, so that ranks do not all come back at once.
fn backoff(failures: u32) -> Duration {
    (FIRST_PAUSE * (1 << (failures - 1))).mul_f64(0.5 + fastrand::f64() / 2.0)
}
