//! The scrape endpoint: serves the latest frame, and at exit waits for a scrape that is due.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout, timeout_at};

use super::schedule::Schedule;
use super::{Latest, text};
use crate::export::{Context, Probe};
use crate::identity::Identity;
use crate::metrics::RankLabels;

const OUTPUT: &str = "scrape endpoint";
pub const ACCEPTS: &str = "a port from 1 to 65535, or an address such as 0.0.0.0:9464";
/// Past this the oldest is closed, so that idle clients cannot lock a scraper out.
const MOST_CONNECTIONS: usize = 16;
const LONGEST_CONNECTION: Duration = Duration::from_secs(30);
const MOST_REQUEST_BYTES: usize = 16 << 10;
/// Prometheus sends this, and its interval is no shorter.
const SCRAPE_TIMEOUT: &str = "x-prometheus-scrape-timeout-seconds";

pub struct Address {
    host: String,
    first_port: u16,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
        let is_name = |host: &str| host.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c));
        let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(host) => format!("[{}]", host.parse::<Ipv6Addr>().ok()?),
            None if host.is_empty() => Ipv4Addr::LOCALHOST.to_string(),
            None => is_name(host).then(|| host.to_owned())?,
        };
        Some(Self { host, first_port: port.parse().ok().filter(|&port| port > 0)? })
    }

    fn of_rank(&self, identity: &Identity) -> String {
        let offset = identity.local_rank.unwrap_or(identity.rank);
        format!("{}:{}", self.host, u64::from(self.first_port) + u64::from(offset))
    }
}

async fn listen(address: String) -> Result<TcpListener, String> {
    let bound = TcpListener::bind(&address).await;
    bound.map_err(|error| format!("cannot listen on {address}: {error}"))
}

pub fn probe(address: Address, identity: &Identity) -> Probe {
    let address = address.of_rank(identity);
    (format!("{OUTPUT} {address}"), Box::pin(async { listen(address).await.map(drop) }))
}

/// `is_only_way` says that no metrics are pushed, so that a scraper is surely expected.
pub async fn run(address: Address, is_only_way: bool, latest: Latest, context: Context) {
    let listener = match context.closing.limit(listen(address.of_rank(&context.identity))).await {
        Some(Ok(listener)) => listener,
        Some(Err(error)) => return context.health.failed(OUTPUT, error, 0),
        None => return,
    };
    let (rank, schedule) = (RankLabels::of(&context.identity), Schedule::new(is_only_way).into());
    let endpoint = Arc::new(Endpoint { latest, rank, schedule, collected: Notify::new() });
    let collected = tokio::select! {
        never = accept(listener, &endpoint) => match never {},
        collected = async { endpoint.linger(context.closing.begun().await).await } => collected,
    };
    if let Some(loss) = endpoint.schedule.lock().loss().filter(|_| !collected) {
        let why = format_args!("{loss}; remote write or a Pushgateway would carry them");
        context.health.failed(OUTPUT, why, 0);
    }
}

async fn accept(listener: TcpListener, endpoint: &Arc<Endpoint>) -> Infallible {
    let mut connections = JoinSet::new();
    let mut by_age = VecDeque::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Probably out of descriptors, which trying again at once would not mend.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        by_age.push_back(connections.spawn(endpoint.clone().serve(stream)));
        by_age.retain(|connection| !connection.is_finished());
        if by_age.len() > MOST_CONNECTIONS
            && let Some(oldest) = by_age.pop_front()
        {
            oldest.abort();
        }
        // Lets the new connection be answered before a flood can push it out.
        tokio::task::yield_now().await;
    }
}

struct Endpoint {
    latest: Latest,
    rank: RankLabels,
    schedule: Mutex<Schedule>,
    /// Told when the final totals have been written to a client.
    collected: Notify,
}

impl Endpoint {
    async fn serve(self: Arc<Self>, stream: TcpStream) {
        let gave_final = Mutex::new(false);
        let service = service_fn(|request| {
            let (response, finished) = self.answer(&request);
            *gave_final.lock() = finished;
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MOST_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        if matches!(timeout(LONGEST_CONNECTION, connection).await, Ok(Ok(()))) && *gave_final.lock()
        {
            self.collected.notify_one();
        }
    }

    /// Also says whether the answer takes the final totals to the scraper that they wait for.
    fn answer(
        &self,
        request: &Request<Incoming>,
    ) -> (Response<Either<Full<Bytes>, text::Page>>, bool) {
        if request.method() != Method::GET || !matches!(request.uri().path(), "/" | "/metrics") {
            let mut response = Response::new(Either::Left("Try GET /metrics\n".into()));
            *response.status_mut() = StatusCode::NOT_FOUND;
            return (response, false);
        }
        let frame = self.latest.borrow().clone();
        let header = request.headers().get(SCRAPE_TIMEOUT);
        let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
        let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let counts = self.schedule.lock().note_scrape(Instant::now(), timeout);
        let page = text::Page::new(frame.clone(), self.rank.clone());
        let mut response = Response::new(Either::Right(page));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(text::CONTENT_TYPE));
        (response, counts && frame.is_some_and(|frame| frame.finished))
    }

    /// Waits for the final totals to be collected, but only if a scrape is due before `deadline`.
    async fn linger(&self, deadline: Instant) -> bool {
        let until = self.schedule.lock().wait_until(Instant::now(), deadline);
        timeout_at(until.into(), self.collected.notified()).await.is_ok()
    }
}
