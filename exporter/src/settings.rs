//! Where settings come from, and the error that a bad one gives.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;

/// A setting that cannot be used.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{name}: {problem}")]
pub struct SettingError {
    /// The setting, by the name of its environment variable.
    pub name: String,
    /// What is wrong, and what the setting accepts. It never repeats a credential.
    pub problem: String,
}

impl SettingError {
    /// An error about the setting `name`.
    pub fn new(name: &str, problem: impl Display) -> Self {
        Self { name: name.to_owned(), problem: problem.to_string() }
    }
}

// `main` prints a returned error with `Debug`.
impl std::fmt::Debug for SettingError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Display::fmt(self, formatter)
    }
}

/// Variables by name: the environment, with whatever code has set on top.
#[derive(Clone, Default)]
pub struct Settings(BTreeMap<OsString, OsString>);

impl Settings {
    /// The process's environment as it is now.
    pub fn from_env() -> Self {
        std::env::vars_os().collect()
    }

    /// Sets or replaces one variable.
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.into(), value.into());
    }

    /// The value as a path, unless it is missing or empty.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.get(&OsString::from(name)).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    /// The value without surrounding space, unless it is missing or blank.
    pub fn text(&self, name: &str) -> Option<String> {
        let value = self.path(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some(value)
    }

    /// The items of a list with commas.
    pub fn list(&self, name: &str) -> Vec<String> {
        let text = self.text(name).unwrap_or_default();
        text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// The value as `read` understands it. The error quotes the value, so keep secrets out of this.
    pub fn parse<T>(
        &self,
        name: &str,
        accepts: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, SettingError> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let refusal = || SettingError::new(name, format!("expected {accepts}, got {text:?}"));
        read(&text).map(Some).ok_or_else(refusal)
    }

    /// The value as a switch.
    pub fn switch(&self, name: &str) -> Result<Option<bool>, SettingError> {
        self.parse(name, "1, on or true, or 0, off or false", Self::is_on)
    }

    pub(crate) fn is_on(text: &str) -> Option<bool> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "on" | "true" | "yes" => Some(true),
            "0" | "off" | "false" | "no" => Some(false),
            _ => None,
        }
    }
}

impl<N: Into<OsString>, V: Into<OsString>> FromIterator<(N, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
