//! What `init` and its kin can fail with.

use crate::settings::SettingError;

/// Why recording did not start.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is bad.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// [`crate::init`] found a global subscriber in place.
    #[error("a tracing subscriber is already installed; add stagelog::layer() to it instead")]
    SubscriberInstalled,
}

// `main` prints a returned error with `Debug`.
impl std::fmt::Debug for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}
