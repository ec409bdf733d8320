//! The ranks' kept traces by OTLP, many to a request, and none before its root.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::ResourceSpans;
use prost::Message;
use stagelog_layer::snapshot::{Snapshot, Span, Trace};

use super::state::State;
use super::{Error, Outcome, Progress, Watcher};
use crate::export::closing::Closing;
use crate::export::net::{Verdict, with_retries};
use crate::export::otlp::spans::{Resource, convert};
use crate::export::otlp::wire::Wire;
use crate::export::otlp::{MOST_BYTES_A_REQUEST, Otlp};
use crate::identity::Identity;
use crate::metrics::ids::trace_id;
use crate::run::{Details, FileError, Run};

/// More than a rank sends at once, since round trips cost more here than memory.
const MOST_SPANS_A_REQUEST: usize = 2048;

pub struct Spans {
    wire: Wire,
    resource: Resource,
    closing: Closing,
}

/// One rank's part of one trace.
struct Part {
    rank: u32,
    key: u64,
    spans: usize,
    message: ResourceSpans,
}

impl Spans {
    pub fn new(Otlp { endpoint, resource }: Otlp, closing: Closing) -> Self {
        Self { wire: Wire::new(endpoint), resource, closing }
    }

    pub async fn push(
        &self,
        run: &Run,
        state: &mut State,
        outcome: &mut Outcome,
        watch: Watcher<'_>,
    ) -> Result<(), Error> {
        // Until rank 0 has finished, it may yet give the root of a trace that it has not sent.
        let (leader, roots_may_come) = match run.header_of(0) {
            Ok(header) => (header.identity, !header.finished),
            Err(cause) => {
                let identity = Identity { rank: 0, ..run.header().identity.clone() };
                (identity, matches!(cause, FileError::Empty))
            }
        };
        let (parts, caught_up) = Default::default();
        let mut pass = Pass { backend: self, state, outcome, parts, bytes: 0, caught_up };
        let total = run.ranks_with_files().count();
        for (done, rank) in run.ranks_with_files().enumerate() {
            watch(Progress { task: "traces", done, total });
            match pass.read_if_new(run, rank) {
                Ok(Some(details)) => pass.add_rank(details, &leader, roots_may_come).await?,
                Ok(None) => {}
                Err(FileError::Empty) => pass.outcome.complete = false,
                Err(cause) => pass.outcome.note_unreadable(rank, &cause),
            }
        }
        pass.flush().await
    }
}

struct Pass<'a> {
    backend: &'a Spans,
    state: &'a mut State,
    outcome: &'a mut Outcome,
    /// What waits for the next request.
    parts: Vec<Part>,
    bytes: usize,
    /// The ranks that have nothing left to send once that is sent, and their counts of traces.
    caught_up: Vec<(u32, u64)>,
}

impl Pass<'_> {
    fn read_if_new(&mut self, run: &Run, rank: u32) -> Result<Option<Details>, FileError> {
        let header = run.header_of(rank)?;
        self.outcome.complete &= header.finished;
        let is_new = header.traces_made != self.state.of_rank(rank).traces_made;
        is_new.then(|| run.details(rank)).transpose()
    }

    async fn add_rank(&mut self, all: Details, leader: &Identity, wait: bool) -> Result<(), Error> {
        let (header, names) = (&all.rank.header, &all.rank.totals);
        let (identity, mut held_back) = (&header.identity, false);
        for trace in &all.traces {
            let (key, first) = (key(identity, names, trace), &trace.spans[0]);
            if self.has(identity.rank, key) {
                continue;
            }
            if trace.shared && identity.rank > 0 && !self.has(0, key) {
                if wait {
                    held_back = true;
                    continue;
                }
                let Span { region, start_unix_nanos, nanos, .. } = *first;
                let spans = vec![Span { region, start_unix_nanos, nanos, ..Span::default() }];
                self.add(leader, names, &Trace { spans, ..*trace }).await?;
            }
            self.add(identity, names, trace).await?;
        }
        if let Some(cause) = &all.damage {
            self.outcome.note_unreadable(identity.rank, cause);
        } else if !held_back {
            self.caught_up.push((identity.rank, header.traces_made));
        }
        Ok(())
    }

    /// Whether the rank's part of a trace has been sent, or is next.
    fn has(&mut self, rank: u32, key: u64) -> bool {
        self.state.of_rank(rank).traces.binary_search(&key).is_ok()
            || self.parts.iter().any(|part| (part.rank, part.key) == (rank, key))
    }

    async fn add(&mut self, who: &Identity, names: &Snapshot, trace: &Trace) -> Result<(), Error> {
        let spans = (0..trace.spans.len()).map(|index| convert(who, names, trace, index));
        let request = self.backend.resource.request(who, spans.collect());
        let (rank, key, spans) = (who.rank, key(who, names, trace), trace.spans.len());
        let waiting: usize = self.parts.iter().map(|part| part.spans).sum();
        let bytes = request.encoded_len();
        if waiting + spans > MOST_SPANS_A_REQUEST || self.bytes + bytes > MOST_BYTES_A_REQUEST {
            self.flush().await?;
        }
        self.bytes += bytes;
        let part = |message| Part { rank, key, spans, message };
        self.parts.extend(request.resource_spans.into_iter().map(part));
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Error> {
        let (Spans { wire, closing, .. }, mut count) = (self.backend, usize::MAX);
        while !self.parts.is_empty() {
            count = count.min(self.parts.len());
            let messages = self.parts[..count].iter().map(|part| part.message.clone());
            let body =
                wire.encode(&ExportTraceServiceRequest { resource_spans: messages.collect() });
            match with_retries(closing, || wire.send(body.clone())).await {
                Err(failure) if failure.verdict == Verdict::TooLarge && count > 1 => count /= 2,
                Err(failure) => return Err(Error::of("OTLP", failure)),
                Ok(rejected) => {
                    self.mark_sent(count);
                    if let Some((why, spans)) = rejected {
                        self.outcome.spans = self.outcome.spans.saturating_sub(spans);
                        self.outcome.notes.push(format!("OTLP: {why}"));
                    }
                }
            }
        }
        self.bytes = 0;
        for (rank, traces_made) in self.caught_up.drain(..) {
            self.state.of_rank(rank).traces_made = traces_made;
        }
        self.state.checkpoint();
        Ok(())
    }

    fn mark_sent(&mut self, count: usize) {
        for part in self.parts.drain(..count) {
            let keys = &mut self.state.of_rank(part.rank).traces;
            keys.insert(keys.partition_point(|&key| key < part.key), part.key);
            self.outcome.spans += part.spans as u64;
        }
    }
}

fn key(identity: &Identity, names: &Snapshot, trace: &Trace) -> u64 {
    let name = &names.regions[trace.spans[0].region as usize].name;
    (u128::from_be_bytes(trace_id(identity, name, trace.call, trace.shared)) >> 64) as u64
}
