//! Sends the queue in batches, in which no span goes before its parent.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::watch;

use super::queue::Queue;
use super::spans::{self, Resource};
use super::wire::{Rejected, Wire};
use super::{MOST_BYTES_A_REQUEST, OUTPUT, Otlp};
use crate::export::Context;
use crate::export::net::{Failure, Verdict, with_retries};

/// As a message, a span takes over a kilobyte.
const SPANS_A_REQUEST: usize = 256;
/// Over a slow link, round trips would use up the time at exit. So there it spends that memory.
const SPANS_A_REQUEST_FROM_AFAR: usize = 1024;
/// A link that takes longer may be narrow as well, and a larger request could time out.
const ROUND_TRIP_FROM_AFAR: Range<Duration> = Duration::from_millis(50)..Duration::from_secs(1);
/// Each takes some 200 bytes.
const MOST_STAND_INS: usize = 4096;

pub struct Relay {
    wire: Wire,
    resource: Resource,
    queue: Arc<Mutex<Queue>>,
    /// Changes when the queue grows, and closes when it will grow no more.
    arrivals: watch::Receiver<()>,
    /// Spans taken from the queue and not yet delivered, parents first.
    ready: VecDeque<Span>,
    /// Spans taken from `ready` for the request under way.
    in_flight: usize,
    /// Going by the latest request.
    is_far: bool,
    /// Falls with each request that the receiver finds too large.
    receivers_limit: usize,
    /// Encoded, for the roots that were lost and that other ranks' spans need.
    stand_ins: Vec<Vec<u8>>,
    context: Context,
}

impl Relay {
    pub fn new(
        Otlp { endpoint, resource }: Otlp,
        queue: Arc<Mutex<Queue>>,
        arrivals: watch::Receiver<()>,
        context: Context,
    ) -> Self {
        Self {
            wire: Wire::new(endpoint),
            resource,
            queue,
            arrivals,
            ready: VecDeque::new(),
            in_flight: 0,
            is_far: false,
            receivers_limit: usize::MAX,
            stand_ins: Vec::new(),
            context,
        }
    }

    pub async fn run(mut self) {
        let closing = self.context.closing.clone();
        let outcome = closing.limit(self.relay()).await;
        if let Err(failure) = outcome.unwrap_or_else(|| Err(self.wire.client.too_slow())) {
            let lost = self.in_flight + self.ready.len() + self.queue.lock().spans();
            self.context.health.failed(OUTPUT, failure, lost as u64);
        }
    }

    /// Fails if the receiver fails at exit, when the other batches would only make the user wait.
    async fn relay(&mut self) -> Result<(), Failure> {
        let mut was_down = false;
        while self.fill().await {
            let batch = self.next_batch();
            self.in_flight = batch.len();
            let start = Instant::now();
            let (sent, batch) = self.send(batch).await;
            self.is_far = sent.is_ok() && ROUND_TRIP_FROM_AFAR.contains(&start.elapsed());
            was_down = sent.as_ref().is_err_and(Failure::may_pass);
            match sent {
                Ok(rejected) => {
                    drop(batch);
                    self.in_flight = 0;
                    if let Some((why, spans)) = rejected {
                        self.context.health.failed(OUTPUT, why, spans);
                    }
                    self.send_stand_ins().await;
                }
                Err(failure) => self.recover(failure, batch)?,
            }
            self.in_flight = 0;
        }
        // A receiver that has refused them, and taken nothing since, must not be asked again.
        if was_down {
            self.send_stand_ins().await;
        }
        Ok(())
    }

    /// Readies a request's worth of spans if there are that many. False once all have been sent.
    async fn fill(&mut self) -> bool {
        while self.ready.len() < self.spans_a_request() {
            let next = self.queue.lock().take();
            match next {
                Some(span) => self.ready.push_back(span),
                None if self.ready.is_empty() && self.arrivals.changed().await.is_ok() => {}
                None => break,
            }
        }
        !self.ready.is_empty()
    }

    fn next_batch(&mut self) -> Vec<Span> {
        let mut bytes = 0;
        let fitting = self.ready.iter().take(self.spans_a_request()).take_while(|span| {
            bytes += span.encoded_len();
            bytes <= MOST_BYTES_A_REQUEST
        });
        let count = fitting.count().max(1);
        self.ready.drain(..count).collect()
    }

    fn spans_a_request(&self) -> usize {
        let wanted = if self.is_far { SPANS_A_REQUEST_FROM_AFAR } else { SPANS_A_REQUEST };
        wanted.min(self.receivers_limit)
    }

    /// Gives the batch back.
    async fn send(&self, batch: Vec<Span>) -> (Result<Rejected, Failure>, Vec<Span>) {
        let request = self.resource.request(&self.context.identity, batch);
        let body = self.wire.encode(&request);
        let sent = with_retries(&self.context.closing, || self.wire.send(body.clone())).await;
        (sent, spans::of_request(request))
    }

    fn recover(&mut self, failure: Failure, batch: Vec<Span>) -> Result<(), Failure> {
        match failure.verdict {
            Verdict::TooLarge if batch.len() > 1 => {
                self.receivers_limit = batch.len() / 2;
                batch.into_iter().rev().for_each(|span| self.ready.push_front(span));
                return Ok(());
            }
            Verdict::TooLarge => self.receivers_limit = usize::MAX,
            Verdict::Refused => {}
            _ if self.context.closing.deadline().is_some() => return Err(failure),
            _ => {}
        }
        // The rest of a trace that was cut in two would lack its parents.
        let cut = batch.last().map_or(&[][..], |span| &span.trace_id);
        let ready = self.ready.iter().take_while(|span| span.trace_id == cut).count();
        self.ready.drain(..ready);
        let orphans = ready + self.queue.lock().drop_rest_of(cut);
        self.context.health.failed(OUTPUT, failure, (batch.len() + orphans) as u64);

        if spans::sends_shared_roots(&self.context.identity) {
            let stand_ins = batch.into_iter().filter_map(spans::stand_in);
            let room = MOST_STAND_INS - self.stand_ins.len();
            self.stand_ins.extend(stand_ins.take(room).map(|span| span.encode_to_vec()));
        }
        Ok(())
    }

    /// They go in requests of their own, so that a receiver which refuses them refuses nothing else.
    /// The roots that they stand for have been counted as lost.
    async fn send_stand_ins(&mut self) {
        while !self.stand_ins.is_empty() {
            let next = ..self.stand_ins.len().min(self.spans_a_request());
            let batch = self.stand_ins[next].iter().flat_map(|bytes| Span::decode(&bytes[..]));
            if self.send(batch.collect()).await.0.is_err_and(|failure| failure.may_pass()) {
                return;
            }
            self.stand_ins.drain(next);
        }
    }
}
