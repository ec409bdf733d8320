//! Takes off what web pages, mail and launchers put around a log's lines.

use std::borrow::Cow;

/// Starts a terminal's colour codes.
const ESCAPE: u8 = 0x1b;

/// Turns a file's lines into plain text. Tags and entities count once the file shows itself to be
/// a web page, since names in a log may have `<` and `&`.
#[derive(Default)]
pub struct Unwrapper {
    is_html: bool,
}

impl Unwrapper {
    /// The text, in which `\r` or `\n` stands wherever a reader sees a line break.
    pub fn plain<'a>(&mut self, line: &'a [u8]) -> Cow<'a, str> {
        let mut text = match str::from_utf8(line) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => String::from_utf8_lossy(line),
        };
        if line.contains(&ESCAPE) {
            text = anstream::adapter::strip_str(&text).to_string().into();
        }
        if memchr::memchr2(b'<', b'&', line).is_some() {
            let sign = pattern!(
                r"(?i-u)<(html|pre|br|div|p|code)[ />]|&(nbsp|#160|#xa0);|^\s*&gt;|&lt;stdout"
            );
            self.is_html = self.is_html || sign.is_match(&text);
            if self.is_html {
                text = without_markup(&text).into();
            }
        }
        // A non-breaking space in Latin-1 is no UTF-8, and so has become U+FFFD.
        let is_blank = |c: char| !c.is_ascii() && (c.is_whitespace() || c == '\u{fffd}');
        if !text.is_ascii() && text.contains(is_blank) {
            text = text.replace(is_blank, " ").into();
        }
        text
    }
}

fn without_markup(text: &str) -> String {
    let breaks = pattern!(r"</?(?i-u:br|div|p|pre|tr|li|blockquote|body|html)(\s[^<>]*)?/?>");
    let inline =
        pattern!(r"</?(?i-u:a|b|i|u|em|strong|span|font|code|samp|tt|td|wbr|o:p)(\s[^<>]*)?/?>");
    let text = breaks.replace_all(text, "\n");
    html_escape::decode_html_entities(&inline.replace_all(&text, "")).into_owned()
}

/// What stands before each line of one table: quoting, a rank, a time stamp or indentation.
#[derive(Clone, Default)]
pub struct Prefix(Option<String>);

impl Prefix {
    /// The prefix that a heading showed. Until one does, those of mail and launchers are taken off.
    pub fn shown(before_heading: &str) -> Self {
        Self(Some(before_heading.into()))
    }

    /// The line without the prefix, or as it is if it lacks it.
    pub fn off<'a>(&self, line: &'a str) -> &'a str {
        let shown = self.0.as_deref().and_then(|prefix| after(prefix, line));
        shown.unwrap_or_else(|| &line[usual_prefix(line)..])
    }
}

/// The length of quoting, and of the ranks that Open MPI, MPICH and Slurm put first.
fn usual_prefix(line: &str) -> usize {
    let usual = pattern!(r"^(\s*(>|\[[^ \]]*\d\]<std(out|err)>:|\[\d+\]\s|\d+:(\s|$)))*\s*");
    usual.find(line).map_or(0, |prefix| prefix.end())
}

/// What follows `prefix` in `line`. Numbers and runs of spaces may differ between the two.
fn after<'a>(prefix: &str, line: &'a str) -> Option<&'a str> {
    let is_digit = |c: char| c.is_ascii_digit();
    let (mut marks, mut rest) = (prefix.trim(), line);
    while let Some(mark) = marks.chars().next() {
        rest = rest.trim_start();
        if is_digit(mark) {
            rest = rest.strip_prefix(is_digit)?.trim_start_matches(is_digit);
            marks = marks.trim_start_matches(is_digit).trim_start();
        } else {
            rest = rest.strip_prefix(mark)?;
            marks = marks[mark.len_utf8()..].trim_start();
        }
    }
    // Spaces past the prefix's own belong to the line, where they may place a column.
    let own = &prefix[prefix.trim_end().len()..];
    Some(rest.strip_prefix(own).unwrap_or(rest))
}
