//! Gathers an XML document from among other output, and walks through it.

use anyhow::{Result, ensure};
use quick_xml::events::{BytesStart, Event};

use super::limits;
use super::table::{Line, Table};
use super::wrapping::Prefix;

/// What a format makes of a document's parts.
pub trait Visitor {
    /// Whether an element of this name holds text that its writer did not escape.
    fn is_verbatim(&self, _element: &str) -> bool {
        false
    }
    fn open(&mut self, element: &BytesStart) -> Result<()>;
    /// False if it should have been a figure and is none.
    fn text(&mut self, text: &str) -> Result<bool>;
    fn close(&mut self, element: &str) -> Result<()>;
}

/// The lines of one document, each where it stood in the file.
pub struct Document {
    text: String,
    first_line: u64,
    last_line: u64,
    prefix: Prefix,
    depth: usize,
}

impl Document {
    /// One whose first tag starts at the byte `start` of `line`.
    pub fn new(line: Line, start: usize) -> Self {
        let prefix = Prefix::shown(line.text[..start].trim_end());
        Self {
            text: String::new(),
            first_line: line.number,
            last_line: line.number,
            prefix,
            depth: 0,
        }
    }

    pub fn push(&mut self, line: Line) -> Result<()> {
        let breaks = (line.number - self.last_line) as usize;
        let limit = limits::DOCUMENT >> 20;
        let fits = self.text.len() + breaks + line.text.len() <= limits::DOCUMENT;
        ensure!(fits, "the XML is over {limit} MiB long, which is the limit");
        self.text.extend(std::iter::repeat_n('\n', breaks));
        self.text.push_str(self.prefix.off(line.text).trim_start());
        self.last_line = line.number;
        Ok(())
    }

    /// How many regions are open after this line. Too many are refused here, before the rest is read.
    pub fn follow_depth(&mut self, line: Line, start_tag: &str, end_tag: &str) -> Result<usize> {
        let [starts, ends] = [start_tag, end_tag].map(|tag| line.text.matches(tag).count());
        self.depth = (self.depth + starts).saturating_sub(ends);
        limits::check_depth(self.depth).map(|()| self.depth)
    }

    /// Visits all that there is. A document that has ended must be well formed.
    pub fn walk(&self, visitor: &mut impl Visitor, table: &mut Table) -> Result<()> {
        // A figure or tag at the very end may be only a part of itself.
        let text = &self.text[..self.text.rfind('>').map_or(0, |last| last + 1)];
        let (mut reader, mut start) = (reader_of(text), 0);
        let mut open = Vec::new();
        let (mut line, mut counted) = (self.first_line, 0);
        loop {
            let event = reader.read_event();
            let position = (start + reader.buffer_position() as usize).clamp(counted, text.len());
            line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..position]).count() as u64;
            counted = position;
            let was_read = match event {
                Ok(Event::Start(element)) if visitor.is_verbatim(element.name().0) => {
                    visitor.open(&element)?;
                    let Some((content, rest)) = verbatim(&text[position..], element.name().0)
                    else {
                        if table.is_whole || text[position..].contains("</") {
                            table.refuse(line, "is not well-formed XML: its element has no end");
                        }
                        return Ok(());
                    };
                    (reader, start) = (reader_of(rest), text.len() - rest.len());
                    visitor.text(content)?;
                    visitor.close(element.name().0).map(|()| true)?
                }
                Ok(Event::Start(element)) => {
                    open.push(element.name().0.to_owned());
                    visitor.open(&element).map(|()| true)?
                }
                Ok(Event::End(element)) if open.pop().as_deref() != Some(element.name().0) => {
                    table.refuse(
                        line,
                        "is not well-formed XML: it ends an element that is not open",
                    );
                    return Ok(());
                }
                Ok(Event::Text(text)) if !text.trim().is_empty() => visitor.text(text.trim())?,
                Ok(Event::End(element)) => visitor.close(element.name().0).map(|()| true)?,
                Ok(Event::Eof) => return Ok(()),
                Ok(_) => true,
                Err(_) if !table.is_whole && position == text.len() => return Ok(()),
                Err(error) => {
                    table.refuse(line, &format!("is not well-formed XML: {error}"));
                    return Ok(());
                }
            };
            if !was_read {
                table.damaged.push(line);
            }
        }
    }
}

fn reader_of(text: &str) -> quick_xml::Reader<&[u8]> {
    let mut reader = quick_xml::Reader::from_str(text);
    // A reader may start within the document, so ends are matched by its caller.
    let config = reader.config_mut();
    (config.allow_dangling_amp, config.allow_unmatched_ends) = (true, true);
    config.check_end_names = false;
    reader
}

/// An open element's text, whatever marks it has, and what follows its end.
fn verbatim<'a>(text: &'a str, element: &str) -> Option<(&'a str, &'a str)> {
    let parts = text.split_once(&format!("</{element}>"));
    parts.filter(|(content, _)| !content.contains(&format!("<{element}>")))
}
