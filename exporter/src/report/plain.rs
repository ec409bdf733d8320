//! Makes users' text safe for a terminal, and fits it to a width.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// No line of a report is wider.
pub const WIDTH: usize = 100;

const LEFT_TO_RIGHT_MARK: char = '\u{200e}';

/// Spells out whatever a terminal would act on or hide, such as escapes and line breaks.
pub fn escaped(text: &str) -> String {
    const KEPT: [char; 3] = ['\\', '\'', '"'];
    let mut safe = String::with_capacity(text.len());
    for piece in text.split_inclusive(KEPT) {
        let body = piece.strip_suffix(KEPT).unwrap_or(piece);
        safe.extend(body.escape_debug());
        safe.push_str(&piece[body.len()..]);
    }
    safe
}

/// The same JSON, with escapes for the controls that JSON allows bare and a terminal would act on.
pub fn inert_json(json: String) -> String {
    let acts = |letter| matches!(letter, '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if (json.is_ascii() && !json.contains('\u{7f}')) || !json.contains(acts) {
        return json;
    }
    let mut inert = String::with_capacity(json.len());
    for letter in json.chars() {
        match acts(letter) {
            true => inert += &format!("\\u{:04x}", u32::from(letter)),
            false => inert.push(letter),
        }
    }
    inert
}

/// Keeps right-to-left text from drawing the figures beside it into its own order.
fn fenced(text: String) -> String {
    let right_to_left = |letter| {
        matches!(letter, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}'
            | '\u{10800}'..='\u{10fff}' | '\u{1e800}'..='\u{1efff}')
    };
    if text.contains(right_to_left) {
        format!("{LEFT_TO_RIGHT_MARK}{text}{LEFT_TO_RIGHT_MARK}")
    } else {
        text
    }
}

/// Safe text of at most `width` columns. The middle goes, since names often differ at their ends.
pub fn fitted(text: &str, width: usize) -> String {
    let text = escaped(text);
    if text.width() <= width {
        return fenced(text);
    }
    // A letter can be wider beside its neighbour than alone, so the result is measured.
    let cut = |room: usize| {
        let head: String = within(text.chars(), room - room / 3).collect();
        let tail: Vec<char> = within(text.chars().rev(), room / 3).collect();
        head + "..." + &tail.iter().rev().collect::<String>()
    };
    let mut cuts = (0..=width.saturating_sub(3)).rev().map(cut);
    fenced(cuts.find(|cut| cut.width() <= width).unwrap_or_default())
}

fn within(letters: impl Iterator<Item = char>, mut room: usize) -> impl Iterator<Item = char> {
    letters.take_while(move |letter| {
        room.checked_sub(letter.width().unwrap_or(0)).map(|left| room = left).is_some()
    })
}

/// Safe lines of text; the first starts with `lead`, the others with as much space.
pub fn paragraph(lead: &str, text: &str) -> String {
    let hang = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .initial_indent(lead)
        .subsequent_indent(&hang);
    let text = escaped(text);
    textwrap::wrap(&text, options).iter().map(|line| fenced(line.to_string()) + "\n").collect()
}
