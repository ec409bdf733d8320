//! One attempt at a request, and what its failure means.

use std::error::Error;
use std::fmt::Display;
use std::time::{Duration, SystemTime};

use http_body_util::BodyExt;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Method, StatusCode, redirect};

use super::Target;

const MOST_REPLY_BYTES: usize = 64 << 10;
const MOST_MESSAGE_CHARACTERS: usize = 300;

/// What to do about a failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// No connection could be made.
    Unreachable,
    /// Worth another try, after the time that the server asks for, if it does.
    Busy(Option<Duration>),
    /// Worth another try in smaller pieces.
    TooLarge,
    /// It would fail again.
    Refused,
}

/// A failed attempt. The message holds no credential.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub verdict: Verdict,
    message: String,
}

impl Failure {
    /// Whether the same request might succeed later.
    pub fn may_pass(&self) -> bool {
        matches!(self.verdict, Verdict::Unreachable | Verdict::Busy(_))
    }
}

pub struct Reply {
    pub status: StatusCode,
    /// With the trailers.
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    fn retry_after(&self) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
        text.parse().map(Duration::from_secs).ok().or_else(date)
    }
}

pub struct Client {
    target: Target,
    http: Result<reqwest::Client, String>,
}

impl Client {
    /// Speaks HTTP/2 if `http2`, else HTTP/1.1.
    pub fn new(target: Target, http2: bool) -> Self {
        let http = build(&target, http2).map_err(|error| root_cause(&*error));
        Self { target, http }
    }

    /// `headers` go beside the target's own, and win over them.
    pub async fn send(
        &self,
        method: Method,
        headers: &[(&'static str, &'static str)],
        body: impl Into<reqwest::Body>,
    ) -> Result<Reply, Failure> {
        let http = self.http.as_ref().map_err(|error| self.failure(Verdict::Refused, error))?;
        let mut all = self.target.headers.clone();
        // With the name as text, valgrind reports a false error in the user's program.
        for &(name, value) in headers {
            all.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
        }
        let request = http.request(method, self.target.url.clone()).headers(all).body(body);
        let exchange = async { read(request.send().await?).await };
        match tokio::time::timeout(self.target.timeout, exchange).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(error)) => {
                let verdict =
                    if error.is_connect() { Verdict::Unreachable } else { Verdict::Busy(None) };
                Err(self.failure(verdict, root_cause(&error.without_url())))
            }
            Err(_) => {
                let timeout = humantime::format_duration(self.target.timeout);
                Err(self.failure(Verdict::Busy(None), format_args!("no answer in {timeout}")))
            }
        }
    }

    /// Passes a successful reply. Any other fails with the server's `reason`, as busy where the
    /// protocol says that its status `may_pass`.
    pub fn check(
        &self,
        reply: Reply,
        may_pass: fn(u16) -> bool,
        reason: fn(&[u8]) -> String,
    ) -> Result<Reply, Failure> {
        let verdict = match reply.status.as_u16() {
            200..300 => return Ok(reply),
            413 => Verdict::TooLarge,
            status if may_pass(status) => Verdict::Busy(reply.retry_after()),
            _ => Verdict::Refused,
        };
        let message = format!("{}: {}", reply.status, reason(&reply.body).trim());
        Err(self.failure(verdict, message.trim_end_matches([':', ' '])))
    }

    pub fn failure(&self, verdict: Verdict, why: impl Display) -> Failure {
        let why = self.target.redact(&why.to_string()).replace(char::is_control, " ");
        let why: String = why.chars().take(MOST_MESSAGE_CHARACTERS).collect();
        Failure { verdict, message: format!("{}: {why}", self.target.address()) }
    }

    /// The failure of work that the deadline at exit cut short.
    pub fn too_slow(&self) -> Failure {
        self.failure(Verdict::Refused, "had not taken everything when the program ended")
    }
}

fn build(target: &Target, http2: bool) -> Result<reqwest::Client, Box<dyn Error>> {
    // A redirect would carry credentials elsewhere, or turn the POST into a GET that succeeds.
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("stagelog/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none());
    if target.is_loopback() {
        builder = builder.no_proxy();
    }
    #[cfg(feature = "tls")]
    {
        let protocol: &[u8] = if http2 { b"h2" } else { b"http/1.1" };
        let config = target.tls.config(target.url.scheme() == "https", protocol)?;
        builder = builder.tls_backend_preconfigured(config);
    }
    builder = match http2 {
        #[cfg(feature = "otlp")]
        true => builder.http2_prior_knowledge(),
        _ => builder.http1_only(),
    };
    Ok(builder.build()?)
}

async fn read(response: reqwest::Response) -> reqwest::Result<Reply> {
    let (status, headers) = (response.status(), response.headers().clone());
    let mut reply = Reply { status, headers, body: Vec::new() };
    let mut body = reqwest::Body::from(response);
    while reply.body.len() < MOST_REPLY_BYTES
        && let Some(frame) = body.frame().await
    {
        match frame?.into_data() {
            Ok(data) => reply.body.extend_from_slice(&data),
            Err(frame) => reply.headers.extend(frame.into_trailers().unwrap_or_default()),
        }
    }
    Ok(reply)
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().unwrap_or(error).to_string()
}
