//! Traces by OTLP: a bounded queue, and batches in which no span goes before its parent.

pub(super) mod spans;
pub(super) mod wire;

use std::collections::VecDeque;
use std::sync::Arc;

use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use stagelog_layer::snapshot::{Snapshot, Trace};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::JoinSet;

use self::spans::Resource;
use self::wire::{Endpoint, Wire};
use super::net::{Failure, Verdict, with_retries};
use super::{Backend, Context, Inlet, Probe};
use crate::identity::Identity;
use crate::settings::{SettingError, Settings};

const OUTPUT: &str = "OTLP";
/// Encoded, in which form a span takes some 30 bytes.
const MOST_QUEUED_BYTES: usize = 3 << 19;
/// As a message, a span takes over a kilobyte.
const MOST_SPANS_A_REQUEST: usize = 256;
/// As protobuf. JSON takes some three times as much, and receivers take 4 MiB by default.
pub const MOST_BYTES_A_REQUEST: usize = 512 << 10;

pub struct Otlp {
    pub endpoint: Endpoint,
    pub resource: Resource,
}

impl Otlp {
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let endpoint = Endpoint::from_settings(settings)?;
        Ok(Self { endpoint, resource: Resource::from_settings(settings)? })
    }
}

/// An encoded trace, its count of spans, and its part of [`MOST_QUEUED_BYTES`].
type Queued = (Vec<u8>, usize, OwnedSemaphorePermit);

impl Backend for Otlp {
    fn start(self: Box<Self>, context: &Context, tasks: &mut JoinSet<()>) -> Inlet {
        let (queue, queued) = unbounded_channel();
        let (latest, names) = watch::channel(Arc::default());
        let (health, address) = (context.health.clone(), self.endpoint.address());
        let context = context.clone();
        tasks.spawn(async move { Relay::new(*self, queued, names, context).run().await });

        let room = Arc::new(Semaphore::new(MOST_QUEUED_BYTES));
        Box::new(move |update| {
            latest.send_replace(update.snapshot.clone());
            let mut lost = 0;
            for trace in update.traces.iter() {
                let (bytes, spans) = (trace.encode_to_vec(), trace.spans.len());
                let weight = (bytes.len() + size_of::<Queued>()).try_into().unwrap_or(u32::MAX);
                let permit = room.clone().try_acquire_many_owned(weight);
                if !permit.is_ok_and(|permit| queue.send((bytes, spans, permit)).is_ok()) {
                    lost += spans as u64;
                }
            }
            if lost > 0 {
                health.failed(OUTPUT, format_args!("{address}: too slow for all traces"), lost);
            }
        })
    }

    fn probes(self: Box<Self>, _: &Identity) -> Vec<Probe> {
        let name = format!("{OUTPUT} {}", self.endpoint.address());
        let empty_export = async {
            let wire = Wire::new(self.endpoint);
            let reply = wire.send(wire.encode(&Default::default())).await;
            reply.map(drop).map_err(|failure| failure.to_string())
        };
        vec![(name, Box::pin(empty_export))]
    }
}

struct Relay {
    wire: Wire,
    resource: Resource,
    queued: UnboundedReceiver<Queued>,
    /// Snapshots only append regions, so the latest has the names for every queued trace.
    names: watch::Receiver<Arc<Snapshot>>,
    /// Spans taken from the queue and not yet delivered, parents first.
    ready: VecDeque<Span>,
    /// Spans taken from `ready` for the request under way.
    in_flight: usize,
    spans_a_request: usize,
    context: Context,
}

impl Relay {
    fn new(
        Otlp { endpoint, resource }: Otlp,
        queued: UnboundedReceiver<Queued>,
        names: watch::Receiver<Arc<Snapshot>>,
        context: Context,
    ) -> Self {
        let (wire, ready) = (Wire::new(endpoint), VecDeque::new());
        let spans_a_request = MOST_SPANS_A_REQUEST;
        Self { wire, resource, queued, names, ready, in_flight: 0, spans_a_request, context }
    }

    async fn run(mut self) {
        let closing = self.context.closing.clone();
        let outcome = closing.limit(self.relay()).await;
        if let Err(failure) = outcome.unwrap_or_else(|| Err(self.wire.client.too_slow())) {
            let queued = std::iter::from_fn(|| self.queued.try_recv().ok());
            let queued: usize = queued.map(|(_, spans, _)| spans).sum();
            let lost = self.in_flight + self.ready.len() + queued;
            self.context.health.failed(OUTPUT, failure, lost as u64);
        }
    }

    /// Fails if the receiver fails at exit, when the other batches would only make the user wait.
    async fn relay(&mut self) -> Result<(), Failure> {
        while self.fill().await {
            let batch = self.next_batch();
            self.in_flight = batch.len();
            let request = self.resource.request(&self.context.identity, batch);
            let body = self.wire.encode(&request);
            let sent = with_retries(&self.context.closing, || self.wire.send(body.clone())).await;
            match sent {
                Ok(None) => {}
                Ok(Some((why, rejected))) => self.context.health.failed(OUTPUT, why, rejected),
                Err(failure) => self.recover(failure, spans::of_request(request))?,
            }
            self.in_flight = 0;
        }
        Ok(())
    }

    /// Readies a request's worth of spans if there are that many. False once all have been sent.
    async fn fill(&mut self) -> bool {
        while self.ready.len() < self.spans_a_request {
            let next = match self.ready.is_empty() {
                true => self.queued.recv().await,
                false => self.queued.try_recv().ok(),
            };
            let Some((bytes, _, _permit)) = next else { break };
            let trace = Trace::decode(&bytes[..]).unwrap_or_default();
            let names = self.names.borrow().clone();
            self.ready.extend(spans::convert(&self.context.identity, &names, &trace));
        }
        !self.ready.is_empty()
    }

    fn next_batch(&mut self) -> Vec<Span> {
        let mut bytes = 0;
        let fitting = self.ready.iter().take(self.spans_a_request).take_while(|span| {
            bytes += span.encoded_len();
            bytes <= MOST_BYTES_A_REQUEST
        });
        let count = fitting.count().max(1);
        self.ready.drain(..count).collect()
    }

    fn recover(&mut self, failure: Failure, batch: Vec<Span>) -> Result<(), Failure> {
        match failure.verdict {
            Verdict::TooLarge if batch.len() > 1 => {
                self.spans_a_request = batch.len() / 2;
                batch.into_iter().rev().for_each(|span| self.ready.push_front(span));
                return Ok(());
            }
            Verdict::TooLarge => self.spans_a_request = MOST_SPANS_A_REQUEST,
            Verdict::Refused => {}
            _ if self.context.closing.deadline().is_some() => return Err(failure),
            _ => {}
        }
        // The rest of a trace that was cut in two would lack its parents.
        let cut = batch.last().map(|span| &span.trace_id);
        let orphans = self.ready.iter().take_while(|span| Some(&span.trace_id) == cut).count();
        self.ready.drain(..orphans);
        self.context.health.failed(OUTPUT, failure, (batch.len() + orphans) as u64);
        Ok(())
    }
}
