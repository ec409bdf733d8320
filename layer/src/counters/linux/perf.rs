//! Open perf events, and the weighted sums of them that make a column.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{FromRawFd, IntoRawFd};

use super::descriptors::{Held, by_event_id};
use super::scaling::{Sample, Scaled};
use super::user_page::UserPage;
use crate::counters::choice::{Domain, Recipe};
use crate::counters::own_reads;
use crate::counters::pmu::Code;

/// What an event watches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    ThisThread,
    /// A thread, and the threads that it starts from now on.
    Family(i32),
    /// Whatever shares this CPU's socket or die.
    Socket(u32),
}

pub struct Event {
    page: Option<UserPage>,
    held: Held,
}

impl Event {
    pub fn open(code: Code, domain: Domain, target: Target) -> io::Result<Self> {
        let held = Held::open(by_event_id, || open(code, domain, target))?;
        let mappable = target == Target::ThisThread && code.kind != Code::SOFTWARE;
        let page = held.file().filter(|_| mappable).and_then(UserPage::map);
        Ok(Self { page, held })
    }

    /// From any thread, by a system call.
    pub fn read(&self) -> Option<Sample> {
        let (mut file, mut bytes) = (self.held.file()?, [0; 24]);
        own_reads::book(&mut bytes, |bytes| file.read(bytes)).ok().filter(|&read| read == 24)?;
        let word = |index: usize| u64::from_ne_bytes(bytes.as_chunks().0[index]);
        Some(Sample { count: word(0), enabled_nanos: word(1), running_nanos: word(2) })
    }

    fn read_on_own_thread(&self) -> Option<Sample> {
        self.page.as_ref().and_then(UserPage::read).or_else(|| self.read())
    }
}

fn open(code: Code, domain: Domain, target: Target) -> io::Result<File> {
    let mut builder = perf_event::Builder::new(perf_event::events::Software::DUMMY);
    builder.enabled(true).exclude_hv(domain != Domain::Both);
    builder.exclude_user(domain == Domain::Kernel).exclude_kernel(domain == Domain::User);
    match target {
        Target::ThisThread => builder.observe_self(),
        Target::Family(thread) => builder.observe_pid(thread).inherit(true).inherit_thread(true),
        Target::Socket(cpu) => builder.any_pid().one_cpu(cpu as usize),
    };
    let attributes = builder.attrs_mut();
    (attributes.type_, attributes.config) = (code.kind, code.config[0]);
    attributes.__bindgen_anon_3.config1 = code.config[1];
    attributes.__bindgen_anon_4.config2 = code.config[2];
    let counter = builder.build().or_else(|error| match (target, error.raw_os_error()) {
        // Before Linux 5.13, child processes cannot be left out.
        (Target::Family(_), Some(libc::EINVAL)) => builder.inherit_thread(false).build(),
        _ => Err(error),
    })?;
    // SAFETY: the counter has given up its descriptor.
    Ok(unsafe { File::from_raw_fd(counter.into_raw_fd()) })
}

struct Term {
    /// One for each kind of core.
    events: Vec<Event>,
    weight: f64,
    scaled: Scaled,
}

/// One column of one target.
pub struct Tally {
    terms: Vec<Term>,
    fills_gaps: bool,
}

impl Tally {
    pub fn open(recipe: &Recipe, target: Target) -> io::Result<Self> {
        let domain = recipe.domain.unwrap_or(Domain::User);
        let term = |(codes, weight): &(Vec<Code>, f64)| {
            let events = codes.iter().map(|&code| Event::open(code, domain, target));
            Ok(Term {
                events: events.collect::<io::Result<_>>()?,
                weight: *weight,
                scaled: Scaled::default(),
            })
        };
        let terms = recipe.terms.iter().map(term).collect::<io::Result<_>>()?;
        Ok(Self { terms, fills_gaps: !recipe.one_kind_of_core })
    }

    /// The count, and how many estimates have gone into it.
    pub fn read(&mut self, on_own_thread: bool) -> (f64, u32) {
        let read = if on_own_thread { Event::read_on_own_thread } else { Event::read };
        let (mut count, mut estimates) = (0., 0_u32);
        for Term { events, weight, scaled } in &mut self.terms {
            let join = |sum: Sample, event| Some(sum.with_other_cores(read(event)?));
            count += *weight
                * match events.iter().try_fold(Sample::default(), join) {
                    Some(sample) if self.fills_gaps => scaled.advance(sample),
                    Some(sample) => sample.count as f64,
                    None => f64::NAN,
                };
            estimates = estimates.wrapping_add(scaled.estimates);
        }
        (count, estimates)
    }
}
