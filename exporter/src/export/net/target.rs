//! Where a backend is and how to talk to it, from settings. No error here repeats a credential.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::settings::{SettingError, Settings};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Also stands for a timeout of 0, which OpenTelemetry defines as none.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// Settings that share a prefix. Of several prefixes, the first that is set wins.
pub struct Family<'a> {
    pub settings: &'a Settings,
    pub prefixes: &'a [&'a str],
}

impl Family<'_> {
    /// The name in force for `suffix`.
    pub fn name(&self, suffix: &str) -> String {
        let mut names = self.prefixes.iter().map(|prefix| format!("{prefix}_{suffix}"));
        let general = names.next_back().unwrap_or_default();
        names.find(|name| self.settings.text(name).is_some()).unwrap_or(general)
    }
}

#[derive(Clone)]
pub struct Target {
    /// Without user and password, which are in the headers.
    pub url: Url,
    /// The path that messages show, where the real one ends in a protocol's details.
    shown_path: Option<String>,
    pub headers: HeaderMap,
    pub timeout: Duration,
    /// What to blank out of a server's messages, longest first.
    secrets: Vec<String>,
    #[cfg(feature = "tls")]
    pub tls: super::tls::Trust,
}

impl Target {
    pub fn new(mut url: Url, family: &Family) -> Result<Self, SettingError> {
        let mut headers = headers(family.settings, &family.name("HEADERS"))?;
        let mut secrets: Vec<_> = url.query_pairs().map(|(_, value)| value.into_owned()).collect();
        if !url.username().is_empty() || url.password().is_some() {
            let parts = [url.username(), url.password().unwrap_or("")].map(percent_decode_str);
            secrets.extend(parts.clone().map(|part| part.decode_utf8_lossy().into_owned()));
            let token = BASE64_STANDARD.encode(parts.map(Vec::from_iter).join(&b':'));
            if let Some(value) = sensitive(&format!("Basic {token}")) {
                headers.entry(AUTHORIZATION).or_insert(value);
            }
            // These fail only for URLs without a host.
            let _ = (url.set_username(""), url.set_password(None));
        }
        let values = headers.values().map(|value| String::from_utf8_lossy(value.as_bytes()));
        secrets.extend(values.filter_map(|value| value.rsplit(' ').next().map(String::from)));
        secrets.retain(|secret| secret.len() > 3);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Ok(Self {
            url,
            shown_path: None,
            headers,
            secrets,
            timeout: timeout(family.settings, &family.name("TIMEOUT"))?,
            #[cfg(feature = "tls")]
            tls: super::tls::Trust::new(family)?,
        })
    }

    /// The URL as messages may show it.
    pub fn address(&self) -> String {
        let path = self.shown_path.as_deref().unwrap_or(self.url.path());
        self.url.origin().ascii_serialization() + path.trim_end_matches('/')
    }

    /// `text` without this target's credentials, which some servers quote back.
    pub fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    /// Adds `path`, which starts with a slash, to the URL's path.
    pub fn append_path(&mut self, path: &str) {
        let whole = format!("{}{path}", self.url.path().trim_end_matches('/'));
        self.url.set_path(&whole);
    }

    /// Sends requests to `path`, while messages go on showing the path that the user gave.
    pub fn route_to(&mut self, path: &str) {
        self.shown_path = Some(self.url.path().to_owned());
        self.url.set_path(path);
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    }
}

/// `text`, the value of the setting `name`, as an http or https URL.
pub fn parse_url(name: &str, text: &str) -> Result<Url, SettingError> {
    let refusal = |why: &dyn std::fmt::Display| {
        SettingError::new(name, format!("expected a URL such as http://host:port, but {why}"))
    };
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    match scheme.as_deref() {
        #[cfg(not(feature = "tls"))]
        Some("https") => return Err(crate::export::wanted::left_out(name, "tls")),
        #[cfg(feature = "tls")]
        Some("https") => {}
        Some("http") => {}
        _ => return Err(refusal(&"it starts with neither http:// nor https://")),
    }
    let url = Url::parse(text).map_err(|error| refusal(&format_args!("found: {error}")))?;
    // `user:12/34@host` would parse, with part of the password as the port and path.
    if url.fragment().is_some() || url.path().contains('@') {
        return Err(refusal(&"it has a stray # or @; percent-encode those, and a password's /"));
    }
    Ok(url)
}

/// A list such as `a=1,b=two%20words`.
pub fn pairs(settings: &Settings, name: &str) -> Result<Vec<(String, String)>, SettingError> {
    let decode = |text: &str| Some(percent_decode_str(text.trim()).decode_utf8().ok()?.into());
    let pair = |item: &str| {
        let (key, value) = item.split_once('=').filter(|(key, _)| !key.is_empty())?;
        decode(key).zip(decode(value))
    };
    let items = settings.list(name).into_iter().enumerate();
    items.map(|(index, item)| pair(&item).ok_or_else(|| bad_item(name, index))).collect()
}

fn bad_item(name: &str, index: usize) -> SettingError {
    let accepts = "name=value pairs with commas, the values percent-encoded";
    SettingError::new(name, format!("expected {accepts}, but item {} is not one", index + 1))
}

fn headers(settings: &Settings, name: &str) -> Result<HeaderMap, SettingError> {
    let mut headers = HeaderMap::new();
    for (index, (key, value)) in pairs(settings, name)?.into_iter().enumerate() {
        let header = HeaderName::try_from(key).ok().zip(sensitive(&value));
        let added = header.and_then(|(key, value)| headers.try_insert(key, value).ok());
        added.ok_or_else(|| bad_item(name, index))?;
    }
    Ok(headers)
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn timeout(settings: &Settings, name: &str) -> Result<Duration, SettingError> {
    let read = |text: &str| {
        text.parse().map(Duration::from_millis).ok().or(humantime::parse_duration(text).ok())
    };
    Ok(match settings.parse(name, "milliseconds, or a time such as 5s", read)? {
        None => DEFAULT_TIMEOUT,
        Some(Duration::ZERO) => LONGEST_TIMEOUT,
        Some(timeout) => timeout.min(LONGEST_TIMEOUT),
    })
}
