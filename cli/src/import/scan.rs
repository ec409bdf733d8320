//! Hands each line to the reader of the table that it is in, and starts readers.

use std::io::Read;

use anyhow::{Context, Result};

use super::choice::{Choice, Chooser, Pick};
use super::lines::Lines;
use super::table::{Line, Reader, Step};
use super::wrapping::Unwrapper;
use super::{cactus, petsc};

#[derive(Default)]
struct Scanner {
    reader: Option<Box<dyn Reader>>,
    /// Lines since the last that the reader took.
    foreign: u64,
    cactus: cactus::Run,
}

pub fn scan(input: impl Read, pick: Pick) -> Result<Choice> {
    let mut lines = Lines::new(input)?;
    let (mut scanner, mut unwrapper) = (Scanner::default(), Unwrapper::default());
    let mut tables = Chooser::new(pick);
    while let Some((number, bytes)) = lines.next(scanner.reader.is_none())? {
        for piece in unwrapper.plain(bytes).split_inclusive(['\r', '\n']) {
            let text = piece.trim_end();
            if !text.is_empty() {
                let line = Line { number, text, is_whole: piece.ends_with(['\r', '\n']) };
                scanner.take(line, &mut tables).with_context(|| format!("line {number}"))?;
            }
        }
    }
    scanner.close(&mut tables).with_context(|| format!("line {}", lines.number))?;
    if lines.broken_off {
        tables.warn(format!("The gzip stream is cut short, at line {}.", lines.number));
    }
    tables.finish(lines.number)
}

impl Scanner {
    fn take(&mut self, line: Line, tables: &mut Chooser) -> Result<()> {
        if let Some(reader) = &mut self.reader {
            match reader.feed(line, tables)? {
                Step::Taken => {
                    self.foreign = 0;
                    return Ok(());
                }
                Step::Last => return self.close(tables),
                Step::Foreign if self.foreign < reader.patience() => self.foreign += 1,
                Step::Foreign | Step::Over => self.close(tables)?,
            }
        }
        if self.cactus.observe(line) {
            self.close(tables)?;
            tables.start_run();
        }
        let fresh = petsc::start(line).or_else(|| cactus::start(line, &self.cactus));
        // Much chatter looks like a flame graph's line, so that interrupts no other table.
        let fresh = fresh.or_else(|| self.reader.is_none().then(|| petsc::folded::start(line))?);
        if let Some(mut fresh) = fresh {
            self.close(tables)?;
            let step = fresh.feed(line, tables)?;
            self.reader = Some(fresh);
            if matches!(step, Step::Last) {
                self.close(tables)?;
            }
        }
        Ok(())
    }

    fn close(&mut self, tables: &mut Chooser) -> Result<()> {
        self.foreign = 0;
        self.reader.take().map_or(Ok(()), |reader| reader.finish(tables))
    }
}
