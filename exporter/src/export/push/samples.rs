//! Spooled reports by remote write, in the order of time and in large requests.

use std::ops::Range;

use super::spool::{Report, Spool};
use super::state::State;
use super::{Error, Memory, Outcome, Progress, Watcher};
use crate::export::closing::Closing;
use crate::export::net::{Client, Failure, Verdict};
use crate::export::prometheus::remote_write::{self, MOST_SERIES_A_REQUEST};
use crate::export::prometheus::write_request::WriteRequest;

const OUTPUT: &str = "remote write";
/// Ranks advance together by this much, since Prometheus refuses by default what is over an hour
/// behind its newest sample. Within it, a series sends its labels once for all its samples.
const SLICE_MILLIS: i64 = 30 * 60 * 1000;
/// About 100 KB compressed, which a link of 100 kbit/s carries within the default timeout.
const MOST_SAMPLES_A_REQUEST: usize = 8000;
/// After a report that was too old, those up to this much later are not tried.
const SKIP_MILLIS: i64 = 60_000;

pub struct Samples {
    pub client: Client,
    pub closing: Closing,
    pub memory: Memory,
}

/// Why a request failed, as far as a push can do anything about it.
enum Refusal {
    TooOld(Failure),
    /// The server has later samples of a series, and takes none before them.
    Overtaken(Failure),
    TooLarge(Failure),
    Fatal(Error),
}

impl From<Failure> for Refusal {
    /// Remote write has no codes for these, so they are known by Prometheus's and Mimir's words.
    fn from(failure: Failure) -> Self {
        let words = failure.to_string().replace('-', " ");
        match failure.verdict {
            Verdict::TooLarge => Self::TooLarge(failure),
            _ if words.contains("out of bounds") || words.contains("too old") => {
                Self::TooOld(failure)
            }
            _ if words.contains("out of order") => Self::Overtaken(failure),
            _ => Self::Fatal(Error::of(OUTPUT, failure)),
        }
    }
}

/// The reports that met one kind of refusal.
#[derive(Default)]
struct Refused {
    reports: u64,
    reason: Option<Failure>,
}

impl Refused {
    fn add(&mut self, failure: Option<Failure>) {
        self.reports += 1;
        self.reason = self.reason.take().or(failure);
    }
}

impl Samples {
    pub async fn push(
        &self,
        spool: &Spool,
        state: &mut State,
        outcome: &mut Outcome,
        watch: Watcher<'_>,
    ) -> Result<(), Error> {
        let mut reports = spool.reports.clone();
        reports.sort_by_key(|report| report.unix_millis.div_euclid(SLICE_MILLIS));
        let mut pass = Pass {
            backend: self,
            spool,
            outcome,
            too_old: Refused::default(),
            too_old_until: i64::MIN,
            overtaken: Refused::default(),
        };
        let mut done = 0;
        while done < reports.len() {
            watch(Progress { task: "metrics", done, total: reports.len() });
            let batch = first_batch(&reports[done..]);
            pass.send_batch(batch).await?;
            done += batch.len();
            // What was too old is for the next push, but must not hold up a relay.
            if pass.too_old.reports == 0 || self.memory == Memory::Always {
                spool.mark_sent(batch, state);
            }
        }
        pass.finish()
    }
}

/// The first report, and those after it that fit one request.
fn first_batch(reports: &[Report]) -> &[Report] {
    let (mut samples, mut series) = (reports[0].series, reports[0].series);
    let slice = |report: &Report| report.unix_millis.div_euclid(SLICE_MILLIS);
    let fitting = reports.windows(2).take_while(|pair| {
        samples += pair[1].series;
        series += if pair[0].rank == pair[1].rank { 0 } else { pair[1].series };
        let fits = samples <= MOST_SAMPLES_A_REQUEST && series <= MOST_SERIES_A_REQUEST;
        fits && slice(&pair[0]) == slice(&pair[1])
    });
    &reports[..=fitting.count()]
}

struct Pass<'a> {
    backend: &'a Samples,
    spool: &'a Spool,
    outcome: &'a mut Outcome,
    too_old: Refused,
    too_old_until: i64,
    overtaken: Refused,
}

impl Pass<'_> {
    /// One sample that the server dislikes costs the whole request, so after a refusal each report
    /// goes alone.
    async fn send_batch(&mut self, batch: &[Report]) -> Result<(), Error> {
        if batch.len() > 1 && !batch.iter().any(|report| self.is_hopeless(report)) {
            match self.send(batch, 0..usize::MAX, true).await {
                Ok(()) => return Ok(()),
                Err(Refusal::Fatal(error)) => return Err(error),
                Err(_) => {}
            }
        }
        for report in batch {
            match self.is_hopeless(report) {
                true => self.too_old.add(None),
                false => self.send_alone(report).await?,
            }
        }
        Ok(())
    }

    /// A rank's totals are always tried.
    fn is_hopeless(&self, report: &Report) -> bool {
        report.unix_millis < self.too_old_until
            && report.unix_millis < self.spool.ranks[report.rank].latest.unix_millis
    }

    async fn send_alone(&mut self, report: &Report) -> Result<(), Error> {
        let (mut start, mut size, mut zeros) = (0, MOST_SERIES_A_REQUEST, true);
        let mut overtaken = None;
        while start < report.series {
            let end = report.series.min(start + size);
            match self.send(std::slice::from_ref(report), start..end, zeros).await {
                Ok(()) => start = end,
                Err(Refusal::Fatal(error)) => return Err(error),
                Err(Refusal::TooLarge(_)) if end - start > 1 => size = (end - start) / 2,
                Err(Refusal::TooLarge(failure)) => return Err(Error::of(OUTPUT, failure)),
                // The zeros are older than the report, and must not cost it.
                Err(_) if zeros && end > report.previous_series => zeros = false,
                Err(Refusal::Overtaken(failure)) => (overtaken, start) = (Some(failure), end),
                Err(Refusal::TooOld(failure)) => {
                    self.too_old_until = self.too_old_until.max(report.unix_millis + SKIP_MILLIS);
                    self.too_old.add(Some(failure));
                    return Ok(());
                }
            }
        }
        if overtaken.is_some() {
            self.overtaken.add(overtaken);
        }
        Ok(())
    }

    /// One request, of the series in `range` of each report.
    async fn send(
        &mut self,
        all: &[Report],
        range: Range<usize>,
        zeros: bool,
    ) -> Result<(), Refusal> {
        let (mut request, mut count) = (WriteRequest::default(), 0);
        for reports in all.chunk_by(|a, b| a.rank == b.rank) {
            let loaded = self.spool.load(reports).map_err(|it| Refusal::Fatal(it.into()))?;
            let (rank, last) = (loaded.rank, reports[reports.len() - 1]);
            let until = |time| rank.exemplars.partition_point(|it| it.unix_millis <= time);
            let exemplars =
                &rank.exemplars[until(reports[0].previous_unix_millis)..until(last.unix_millis)];
            for at in range.start..range.end.min(last.series) {
                let samples = loaded.samples(at, zeros).inspect(|_| count += 1);
                request.add(&rank.labels, &rank.latest.series[at], samples, exemplars);
            }
        }
        remote_write::send(&self.backend.client, &self.backend.closing, request).await?;
        self.outcome.samples += count;
        Ok(())
    }

    fn finish(self) -> Result<(), Error> {
        if let Refused { reports, reason: Some(reason) } = self.overtaken {
            self.outcome.notes.push(format!(
                "the server has later samples of this run, and refused {reports} earlier reports \
                 ({reason}). It has the totals. To fill any gaps, give Prometheus \
                 `storage.tsdb.out_of_order_time_window`."
            ));
        }
        let Refused { reports, reason } = self.too_old;
        reason.map_or(Ok(()), |reason| Err(Error::TooOld { reports, reason: reason.to_string() }))
    }
}
