//! The three ways to Prometheus, all fed the same frames.

pub(super) mod pushgateway;
pub(super) mod remote_write;
mod schedule;
mod scrape;
mod text;
pub(super) mod write_request;

use std::sync::Arc;

use reqwest::Method;
use tokio::sync::{broadcast, watch};
use tokio::task::JoinSet;

use super::net::{Client, Failure, Family, Reply, Target, Verdict, parse_url};
use super::wanted::{LISTEN, PUSHGATEWAY, REMOTE_WRITE};
use super::{Backend, Context, Inlet, Probe};
use crate::identity::Identity;
use crate::metrics::{Exemplar, Frame};
use crate::settings::{SettingError, Settings};

/// Frames that wait for remote write. Past this the oldest go, which costs detail but no totals.
const QUEUED_FRAMES: usize = 16;

/// The latest frame, for the ways that carry no history.
type Latest = watch::Receiver<Option<Arc<Frame>>>;

pub struct Prometheus {
    pub remote_write: Option<Target>,
    pub pushgateway: Option<Target>,
    listen: Option<scrape::Address>,
}

impl Prometheus {
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let target = |name| {
            let family = Family { settings, prefixes: &[name] };
            settings.text(name).map(|url| Target::new(parse_url(name, &url)?, &family)).transpose()
        };
        Ok(Self {
            remote_write: target(REMOTE_WRITE)?.map(remote_write::with_standard_path),
            pushgateway: target(PUSHGATEWAY)?,
            listen: settings.parse(LISTEN, scrape::ACCEPTS, scrape::Address::parse)?,
        })
    }
}

impl Backend for Prometheus {
    fn start(self: Box<Self>, context: &Context, tasks: &mut JoinSet<()>) -> Inlet {
        let history = broadcast::Sender::new(QUEUED_FRAMES);
        let latest = watch::Sender::new(None);
        let pushes = self.remote_write.is_some() || self.pushgateway.is_some();
        if let Some(target) = self.remote_write {
            tasks.spawn(remote_write::run(target, history.subscribe(), context.clone()));
        }
        if let Some(target) = self.pushgateway {
            tasks.spawn(pushgateway::run(target, latest.subscribe(), context.clone()));
        }
        if let Some(address) = self.listen {
            tasks.spawn(scrape::run(address, !pushes, latest.subscribe(), context.clone()));
        }
        let identity = context.identity.clone();
        Box::new(move |update| {
            let Some(frame) = update.frame.clone() else { return };
            if history.receiver_count() > 0 {
                let exemplars = Exemplar::all(&identity, &update.snapshot, &update.traces);
                let _ = history.send((frame.clone(), exemplars.into()));
            }
            latest.send_replace(Some(frame));
        })
    }

    fn probes(self: Box<Self>, identity: &Identity) -> Vec<Probe> {
        let probes = [
            self.remote_write.map(remote_write::probe),
            self.pushgateway.map(|target| pushgateway::probe(target, identity)),
            self.listen.map(|address| scrape::probe(address, identity)),
        ];
        probes.into_iter().flatten().collect()
    }
}

/// One attempt, judged as remote write specifies: only 5xx and 429 are worth another.
async fn request(
    client: &Client,
    method: Method,
    headers: &[(&'static str, &'static str)],
    body: impl Into<reqwest::Body>,
) -> Result<Reply, Failure> {
    let reply = client.send(method, headers, body).await?;
    let may_pass = |status| status == 429 || status >= 500;
    let outcome = client.check(reply, may_pass, |body| String::from_utf8_lossy(body).into_owned());
    // Prometheus 2 answers 500 to a sample before its window, which no retry will mend.
    outcome.map_err(|mut failure| {
        if failure.to_string().contains("too old sample") {
            failure.verdict = Verdict::Refused;
        }
        failure
    })
}
