//! The three ways to Prometheus, all fed the same frames.

mod pushgateway;
mod remote_write;
mod scrape;
mod text;

use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Method;
use tokio::sync::{broadcast, watch};
use tokio::task::JoinSet;

use super::metrics::{DEFAULT_SERIES, Frame, Ledger};
use super::net::{Client, Failure, Family, Reply, Target, parse_url};
use super::wanted::{LISTEN, PUSHGATEWAY, REMOTE_WRITE};
use super::{Backend, Context, Inlet, Probe};
use crate::identity::Identity;
use crate::settings::{SettingError, Settings};

/// Frames that wait for remote write. Past this the oldest go, which costs detail but no totals.
const QUEUED_FRAMES: usize = 16;

/// The latest frame, for the ways that carry no history.
type Latest = watch::Receiver<Option<Arc<Frame>>>;

pub struct Prometheus {
    remote_write: Option<Target>,
    pushgateway: Option<Target>,
    listen: Option<scrape::Address>,
    run_series: usize,
}

impl Prometheus {
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let target = |name| {
            let family = Family { settings, prefixes: &[name] };
            settings.text(name).map(|url| Target::new(parse_url(name, &url)?, &family)).transpose()
        };
        let positive = |text: &str| text.parse().ok().filter(|&series| series > 0);
        let run_series = settings.parse("STAGELOG_SERIES", "a number above 0", positive)?;
        Ok(Self {
            remote_write: target(REMOTE_WRITE)?.map(remote_write::with_standard_path),
            pushgateway: target(PUSHGATEWAY)?,
            listen: settings.parse(LISTEN, scrape::ACCEPTS, scrape::Address::parse)?,
            run_series: run_series.unwrap_or(DEFAULT_SERIES),
        })
    }
}

impl Backend for Prometheus {
    fn start(self: Box<Self>, context: &Context, tasks: &mut JoinSet<()>) -> Inlet {
        let history = broadcast::Sender::new(QUEUED_FRAMES);
        let latest = watch::Sender::new(None);
        if let Some(target) = self.remote_write {
            tasks.spawn(remote_write::run(target, history.subscribe(), context.clone()));
        }
        if let Some(target) = self.pushgateway {
            tasks.spawn(pushgateway::run(target, latest.subscribe(), context.clone()));
        }
        if let Some(address) = self.listen {
            tasks.spawn(scrape::run(address, latest.subscribe(), context.clone()));
        }
        let ledger = Mutex::new(Ledger::new(&context.identity, context.interval, self.run_series));
        let health = context.health.clone();
        Box::new(move |update| {
            let frame = ledger.lock().frame(&update.snapshot, &health.troubles(), update.finished);
            let frame = Arc::new(frame);
            // This fails only where there is no remote write.
            let _ = history.send(frame.clone());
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
    body: bytes::Bytes,
) -> Result<Reply, Failure> {
    let reply = client.send(method, headers, body).await?;
    let may_pass = |status| status == 429 || status >= 500;
    client.check(reply, may_pass, |body| String::from_utf8_lossy(body).into_owned())
}
