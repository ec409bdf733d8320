//! A scripted server on loopback, which can stand in front of a real one.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{HeaderMap, Request, Response, Version};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::{Builder, Runtime};

use crate::Closed;
use crate::tls::Authority;

/// A request that the server got.
#[derive(Clone, Debug)]
pub struct Seen {
    /// How many came before it.
    pub number: usize,
    /// When it came.
    pub at: Instant,
    /// With the query.
    pub path: String,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
}

impl Seen {
    /// The spans in a body of OTLP's plain protobuf.
    pub fn spans(&self) -> Vec<Span> {
        let resources = ExportTraceServiceRequest::decode(&self.body[..]).unwrap().resource_spans;
        let scopes = resources.into_iter().flat_map(|resource| resource.scope_spans);
        scopes.flat_map(|scope| scope.spans).collect()
    }
}

/// What the server does with a request.
#[derive(Clone)]
pub enum Answer {
    /// Replies with a status, headers and a body.
    Reply(u16, &'static [(&'static str, &'static str)], Vec<u8>),
    /// Passes it on to the server with this URL, and passes back the reply after a pause.
    Forward(String, Duration),
    /// Never replies.
    Silence,
}

impl Answer {
    /// A bare status.
    pub fn status(status: u16) -> Self {
        Self::Reply(status, &[], Vec::new())
    }

    /// Passes it on, with no pause.
    pub fn forward(url: &str) -> Self {
        Self::Forward(url.to_owned(), Duration::ZERO)
    }
}

/// The server. It speaks HTTP/1.1 and HTTP/2.
pub struct Mock {
    url: String,
    script: Arc<Script>,
    _runtime: Runtime,
}

struct Script {
    answer: Box<dyn Fn(&Seen) -> Answer + Send + Sync>,
    seen: Mutex<Vec<Seen>>,
}

impl Mock {
    /// A server on a free port.
    pub fn start(answer: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Self {
        Self::on(Closed::port(), None, answer)
    }

    /// A server on a port that was closed until now, with TLS if there is an authority.
    pub fn on(
        port: Closed,
        authority: Option<&Authority>,
        answer: impl Fn(&Seen) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let url = port.url().replace("http", if authority.is_some() { "https" } else { "http" });
        let script = Arc::new(Script { answer: Box::new(answer), seen: Mutex::default() });
        let (tls, shared) = (authority.map(Authority::acceptor), script.clone());
        let listener = runtime.block_on(async { port.0.listen(64).unwrap() });
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, script) = (tls.clone(), shared.clone());
                tokio::spawn(async move {
                    let Some(tls) = tls else { return script.serve(stream).await };
                    if let Ok(stream) = tls.accept(stream).await {
                        script.serve(stream).await;
                    }
                });
            }
        });
        Self { url, script, _runtime: runtime }
    }

    /// Its URL, without a path.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// The requests so far.
    pub fn seen(&self) -> Vec<Seen> {
        self.script.seen.lock().unwrap().clone()
    }
}

impl Script {
    async fn serve(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let service = service_fn(move |request| self.clone().answer(request));
        let server = auto::Builder::new(TokioExecutor::new());
        let _ = server.serve_connection(TokioIo::new(stream), service).await;
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> hyper::Result<Response<BoxBody<Bytes, hyper::Error>>> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let path = head.uri.path_and_query().unwrap().to_string();
        let seen = {
            let mut all = self.seen.lock().unwrap();
            let (number, headers) = (all.len(), head.headers.clone());
            all.push(Seen { number, at: Instant::now(), path, headers, body });
            all[number].clone()
        };
        match (self.answer)(&seen) {
            Answer::Silence => std::future::pending().await,
            Answer::Reply(status, headers, body) => {
                let reply = Response::builder().status(status);
                let reply = headers.iter().fold(reply, |it, &(name, value)| it.header(name, value));
                Ok(reply.body(Full::from(body).map_err(|never| match never {}).boxed()).unwrap())
            }
            Answer::Forward(url, pause) => {
                head.uri = format!("{url}{}", seen.path).parse().unwrap();
                let mut client = Client::builder(TokioExecutor::new());
                let client = client.http2_only(head.version == Version::HTTP_2).build_http();
                let reply = client.request(Request::from_parts(head, Full::new(seen.body))).await;
                tokio::time::sleep(pause).await;
                Ok(reply.unwrap().map(BodyExt::boxed))
            }
        }
    }
}
