//! Colours finished text, so that layout never has to allow for escapes.

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

const BOLD: Style = Style::new().bold();
const LEADS: [(&str, Style); 4] = [
    ("INCOMPLETE:", AnsiColor::Red.on_default().bold()),
    ("UNFINISHED:", AnsiColor::Red.on_default().bold()),
    ("FAILED:", AnsiColor::Red.on_default().bold()),
    ("PASSED:", AnsiColor::Green.on_default().bold()),
];
const TAGS: [(&str, Style); 2] =
    [(" [wait]", AnsiColor::Yellow.on_default()), (" [I/O]", AnsiColor::Magenta.on_default())];

/// The text in colour if standard output is a terminal and `NO_COLOR` is not set, else as it is.
pub fn for_stdout(text: String) -> String {
    if AutoStream::choice(&std::io::stdout()) == ColorChoice::Never {
        return text;
    }
    let lines: Vec<&str> = text.lines().collect();
    let line = |(index, line): (usize, &&str)| {
        let (next, opens) =
            (lines.get(index + 1).unwrap_or(&""), index == 0 || lines[index - 1].is_empty());
        let is_title = index == 0 || is_rule(next) || (opens && next.starts_with("  "));
        coloured(line, is_title) + "\n"
    };
    lines.iter().enumerate().map(line).collect()
}

fn is_rule(line: &str) -> bool {
    !line.is_empty() && line.bytes().all(|byte| byte == b'-')
}

fn coloured(line: &str, is_title: bool) -> String {
    let paint = |style: Style, text: &str| format!("{style}{text}{style:#}");
    match LEADS.iter().find(|lead| line.starts_with(lead.0)) {
        Some(&(lead, style)) => paint(style, lead) + &line[lead.len()..],
        None if is_title => paint(BOLD, line),
        None if is_rule(line) => paint(Style::new().dimmed(), line),
        None => TAGS
            .iter()
            .fold(line.into(), |line, &(tag, style)| line.replace(tag, &paint(style, tag))),
    }
}
