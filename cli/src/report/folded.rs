//! Folded stacks: a line for each region, with its mean self time in microseconds.

use stagelog::report::escaped;
use stagelog::snapshot::MAIN_STAGE;
use stagelog::summary::{Summary, Thread};

use super::outline;

pub fn stacks(summary: &Summary) -> String {
    let mut text = String::new();
    for (thread, root) in [(Thread::Main, None), (Thread::Workers, Some("(workers)"))] {
        let mut stack: Vec<String> = root.into_iter().map(String::from).collect();
        for node in outline::nodes(summary, thread) {
            if node.depth > 0 {
                stack.truncate(node.depth - usize::from(root.is_none()));
                stack.push(frame(node.name));
            }
            let micros = (node.own * 1e6).round();
            if micros > 0.0 {
                let stack = if stack.is_empty() { MAIN_STAGE.into() } else { stack.join(";") };
                text += &format!("{stack} {micros}\n");
            }
        }
    }
    text
}

/// The format has no quoting, so whatever its readers would take for syntax is spelled out.
fn frame(name: &str) -> String {
    let mut frame = escaped(name).replace(';', r"\u{3b}");
    if frame.starts_with(['#', ' ']) {
        let first = frame.remove(0);
        frame.insert_str(0, &first.escape_unicode().to_string());
    }
    // In `level 2 500`, they read the 2 as a count from before a change.
    let is_count = |word: &str| word.chars().all(|letter| letter.is_ascii_digit() || letter == '.');
    match frame.rsplit_once(' ') {
        Some((head, tail)) if is_count(tail) => format!("{head}_{tail}"),
        _ if frame.is_empty() => "(unnamed)".into(),
        _ => frame,
    }
}
