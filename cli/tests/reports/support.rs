//! A folder of stored runs, and the command that reads them.

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use stagelog::identity::Identity;
use stagelog::snapshot::{Span, Trace};
use tempfile::TempDir;

use crate::runs::{SECOND, START, Tree, identity, writer};

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A finished run with one rank for each tree, four to a host.
    pub fn with(self, run: &str, trees: &[Tree]) -> Self {
        for (rank, tree) in (0..).zip(trees) {
            self.store(run, (rank, trees.len() as u32), std::slice::from_ref(tree), &[], true);
        }
        self
    }

    /// One rank, which wrote each of `trees` in turn.
    pub fn store(
        &self,
        run: &str,
        (rank, ranks): (u32, u32),
        trees: &[Tree],
        traces: &[Trace],
        finished: bool,
    ) {
        let identity = Identity {
            run: run.into(),
            host: format!("node{}", rank / 4),
            ..identity(rank, ranks)
        };
        let mut writer = writer(&self.path(run), identity);
        let (last, earlier) = trees.split_last().unwrap();
        earlier.iter().for_each(|tree| writer.write(&tree.0, &[], Vec::new(), false).unwrap());
        writer.write(&last.0, traces, Vec::new(), finished).unwrap();
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stagelog"));
        command.args(line.split(' ')).current_dir(self.0.path()).env_clear();
        command
    }

    pub fn printed(&self, line: &str) -> String {
        printed(&mut self.command(line))
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&printed(self.command(line).args(["--format", "json"]))).unwrap()
    }

    #[track_caller]
    pub fn assert_says(&self, line: &str, phrases: &[&str]) {
        assert_has(&self.printed(line), phrases);
    }

    #[track_caller]
    pub fn assert_refuses(&self, line: &str, cause: &str) {
        assert_has(&refusal(&mut self.command(line)), &[cause]);
    }
}

/// Spaces and line breaks count as one space.
#[track_caller]
pub fn assert_has(text: &str, phrases: &[&str]) {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        assert!(words.contains(phrase), "no {phrase:?} in\n{text}");
    }
}

/// The manual's page shows what `text` has from `start` up to `end`, or to its own end.
#[track_caller]
pub fn assert_in_manual(page: &str, text: &str, start: &str, end: &str) {
    let sample = text[text.find(start).unwrap()..].split(end).next().unwrap().trim_end();
    let page = std::fs::read_to_string(format!("{}/../docs/{page}", env!("CARGO_MANIFEST_DIR")));
    assert!(page.unwrap().contains(sample), "the manual should show\n```text\n{sample}\n```");
}

pub fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success() && stderr.is_empty(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

pub fn refusal(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(!status.success() && stdout.is_empty());
    String::from_utf8(stderr).unwrap()
}

/// Ten seconds, of which `flow/solve` computes for `solve` and waits for the rest of six.
pub fn solver(solve: f64) -> Tree {
    (Tree::new(1.0).main("#flow", 4, 1.0).main("#flow/solve", 8, solve))
        .main("#flow/solve/?sum", 8, 6.0 - solve)
        .main("#move", 2, 0.0)
        .main("#move/solve", 2, 2.0)
        .set("#flow/solve", |row| row.self_flops = 6e9)
}

/// A call from `start` to `end` seconds into the run.
pub fn span(region: u32, start: u64, end: u64) -> Span {
    let (start_unix_nanos, nanos) = (START + start * SECOND, (end - start) * SECOND);
    Span { region, start_unix_nanos, nanos, busy_nanos: nanos, ..Span::default() }
}
