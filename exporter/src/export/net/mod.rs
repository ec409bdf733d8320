//! HTTP as every pushing backend needs it: settings, TLS, one attempt, and retries.

mod client;
mod retry;
mod target;
#[cfg(feature = "tls")]
mod tls;

pub use self::client::{Client, Failure, Reply, Verdict};
pub use self::retry::with_retries;
#[cfg(feature = "otlp")]
pub use self::target::pairs;
pub use self::target::{Family, Target, parse_url};
