//! Cuts a stream into numbered lines, and leaps over those that can start no table.

use std::io::{self, ErrorKind, Read};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use memchr::{memchr, memchr_iter, memrchr};
use stagelog::run::MAGIC;

use super::limits;

const CHUNK: usize = 256 << 10;
/// Every line that starts within so many bytes is looked at, cue or not.
const PRELUDE: u64 = 256 << 10;

/// How other compressed files start, and the command that prints each.
const PACKED: [(&[u8], &str); 4] = [
    (b"\xfd7zXZ\0", "xzcat"),
    (b"BZh", "bzcat"),
    (b"\x28\xb5\x2f\xfd", "zstdcat"),
    (b"PK\x03\x04", "unzip -p"),
];

/// Each line that starts a table, or tells of the run, has one of these. None has a space in it,
/// since mail and web pages change spaces, and none is common in a solver's output.
#[rustfmt::skip]
const CUES: [&str; 32] = [
    // PETSc; a row has message counts such as `6.8e+02`.
    "Summary", "named", "(sec)", "Stage", "<petscroot", "LocalTimes",
    ".0e+", ".1e+", ".2e+", ".3e+", ".4e+", ".5e+", ".6e+", ".7e+", ".8e+", ".9e+",
    // Cactus
    "Cactus", "Parameter", "processes", "processor", "Report", "timers", "Time/s", "Scheduled",
    "Imblnc", "t/secs", "Column", "simulation", "<timer", "Iteration:",
    // A web page
    "<pre", "<PRE",
];

static CUE_FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(CUES);
    finder.expect("the cues are few and short")
});

/// How many bytes tell what kind of file it is.
pub const START_BYTES: u64 = 12;

/// A job's output may start with the same word, as when it prints its settings.
pub fn is_stagelogs_own(start: &[u8]) -> bool {
    let is_text = |rest: &[u8]| rest.len() == 4 && rest != b"PACK" && !rest.contains(&0);
    start.strip_prefix(MAGIC).is_some_and(|rest| !is_text(rest))
}

pub struct Lines<'a> {
    input: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// What is still to be handed out is `buffer[start..end]`; its whole lines end at `whole`.
    start: usize,
    whole: usize,
    end: usize,
    /// The bytes that came before the buffer.
    offset: u64,
    ended: bool,
    /// The number of the latest line, from 1.
    pub number: u64,
    /// Whether a gzip stream broke off.
    pub broken_off: bool,
}

impl<'a> Lines<'a> {
    pub fn new(mut input: impl Read + 'a) -> Result<Self> {
        let mut magic = Vec::new();
        input.by_ref().take(START_BYTES).read_to_end(&mut magic)?;
        ensure!(
            !is_stagelogs_own(&magic),
            "a pack or a rank's file cannot be read from a pipe: save it, and give its name"
        );
        if let Some((_, tool)) = PACKED.iter().find(|(start, _)| magic.starts_with(start)) {
            bail!(
                "it is compressed, and only gzip is read: decompress it, or pipe `{tool}` into `stagelog report -`"
            );
        }
        let gzipped = magic.starts_with(&[0x1f, 0x8b]);
        let input = io::Cursor::new(magic).chain(input);
        let input: Box<dyn Read> =
            if gzipped { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        Ok(Self {
            input: Box::new(text),
            buffer: vec![0; CHUNK],
            start: 0,
            whole: 0,
            end: 0,
            offset: 0,
            ended: false,
            number: 0,
            broken_off: false,
        })
    }

    /// The next line with its line break, or with `leap` the next that may start a table.
    pub fn next(&mut self, leap: bool) -> Result<Option<(u64, &[u8])>> {
        loop {
            if self.start == self.whole && !self.refill()? {
                return Ok(None);
            }
            if leap && self.offset + self.start as u64 >= PRELUDE {
                self.leap();
            }
            if self.start < self.whole {
                break;
            }
        }
        let rest = &self.buffer[self.start..self.whole];
        let line = &rest[..memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)];
        self.start += line.len();
        self.number += 1;
        Ok(Some((self.number, line)))
    }

    fn leap(&mut self) {
        let rest = &self.buffer[self.start..self.whole];
        let passed = match CUE_FINDER.find(rest) {
            Some(cue) => memrchr(b'\n', &rest[..cue.start()]).map_or(0, |end| end + 1),
            None => rest.len(),
        };
        self.number += memchr_iter(b'\n', &rest[..passed]).count() as u64;
        self.start += passed;
    }

    /// Reads until there is a whole line, or the last; false if there is neither.
    fn refill(&mut self) -> Result<bool> {
        self.buffer.copy_within(self.start..self.end, 0);
        self.offset += self.start as u64;
        (self.start, self.whole, self.end) = (0, 0, self.end - self.start);
        while self.whole == 0 && !self.ended {
            if self.end == self.buffer.len() {
                self.grow()?;
            }
            let fresh = self.end..self.end + self.read()?;
            self.ended = fresh.is_empty();
            self.end = fresh.end;
            self.whole = memrchr(b'\n', &self.buffer[fresh.clone()])
                .map_or(if self.ended { self.end } else { 0 }, |last| fresh.start + last + 1);
        }
        Ok(self.whole > 0)
    }

    fn grow(&mut self) -> Result<()> {
        if self.end >= limits::LINE {
            let (number, limit) = (self.number + 1, limits::LINE >> 20);
            bail!("line {number} is over {limit} MiB long, which is the limit");
        }
        self.buffer.resize(2 * self.end, 0);
        Ok(())
    }

    fn read(&mut self) -> Result<usize> {
        loop {
            match self.input.read(&mut self.buffer[self.end..]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    self.broken_off = true;
                    return Ok(0);
                }
                Err(error) => bail!("cannot read past line {}: {error}", self.number),
                Ok(count) => return Ok(count),
            }
        }
    }
}
