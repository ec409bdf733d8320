//! Builds snapshots and stored runs for the other tests.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use stagelog::identity::Identity;
use stagelog::report::{self, TextOptions};
use stagelog::run::{Run, Writer};
use stagelog::summary::Summary;
use stagelog_layer::snapshot::{Kind, Region, Row, Snapshot};
use unicode_width::UnicodeWidthStr;

pub const START: u64 = 1_800_000_000_000_000_000;
pub const SECOND: u64 = 1_000_000_000;

/// One rank's snapshot in the making. In a path, `#` marks a stage, `?` a wait and `>` I/O.
#[derive(Clone)]
pub struct Tree(pub Snapshot);

impl Tree {
    /// A rank that has spent `seconds` outside any region.
    pub fn new(seconds: f64) -> Self {
        let root = Region { kind: Kind::Stage as i32, ..Region::default() };
        let empty = Snapshot { unix_nanos: START, regions: vec![root], ..Snapshot::default() };
        Self(empty).main("", 1, seconds)
    }

    /// The index of a region, which is made if need be.
    pub fn region(&mut self, path: &str) -> u32 {
        path.split('/').filter(|part| !part.is_empty()).fold(0, |parent, part| {
            let marks = [('#', Kind::Stage), ('?', Kind::WaitAll), ('>', Kind::Io)];
            let marked = marks.iter().find_map(|&(c, kind)| Some((part.strip_prefix(c)?, kind)));
            let (name, kind) = marked.unwrap_or((part, Kind::Event));
            let region = Region { parent, name: name.into(), kind: kind as i32 };
            let regions = &mut self.0.regions;
            regions.iter().position(|known| *known == region).unwrap_or_else(|| {
                regions.push(region);
                regions.len() - 1
            }) as u32
        })
    }

    fn row(&mut self, region: u32, workers: bool) -> &mut Row {
        let rows = &mut self.0.rows;
        let known = rows.iter().position(|row| (row.region, row.workers) == (region, workers));
        let index = known.unwrap_or(rows.len());
        rows.extend(known.is_none().then(|| Row { region, workers, ..Row::default() }));
        &mut rows[index]
    }

    fn spend(mut self, path: &str, workers: bool, calls: u64, seconds: f64) -> Self {
        let nanos = (seconds * 1e9).round() as u64;
        let mut region = self.region(path);
        let row = self.row(region, workers);
        (row.calls, row.self_nanos) = (row.calls + calls, row.self_nanos + nanos);
        loop {
            let row = self.row(region, workers);
            if !workers || row.calls > 0 || region == 0 {
                row.nanos += nanos;
            }
            if region == 0 {
                return self;
            }
            region = self.0.regions[region as usize].parent;
        }
    }

    /// Adds calls and self time on the main thread.
    pub fn main(self, path: &str, calls: u64, seconds: f64) -> Self {
        let mut tree = self.spend(path, false, calls, seconds);
        let wall = tree.0.rows[0].nanos;
        (tree.0.unix_nanos, tree.0.wall_nanos) = (START + wall, wall);
        tree
    }

    /// Adds calls and self time on other threads.
    pub fn workers(self, path: &str, calls: u64, seconds: f64) -> Self {
        self.spend(path, true, calls, seconds)
    }

    /// Changes a row of the main thread.
    pub fn set(self, path: &str, change: impl FnOnce(&mut Row)) -> Self {
        self.set_on(false, path, change)
    }

    pub fn set_on(mut self, workers: bool, path: &str, change: impl FnOnce(&mut Row)) -> Self {
        let region = self.region(path);
        change(self.row(region, workers));
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Snapshot)) -> Self {
        change(&mut self.0);
        self
    }

    pub fn counting(self, names: &[&str]) -> Self {
        self.with(|snapshot| snapshot.counter_names = names.iter().map(|&n| n.into()).collect())
    }

    pub fn counts(self, path: &str, counts: &[f64]) -> Self {
        self.set(path, |row| row.counters = counts.to_vec())
    }
}

pub fn identity(rank: u32, ranks: u32) -> Identity {
    let (run, job, host) = ("demo".into(), "solver".into(), "node0".into());
    Identity { run, job, host, launch: 7, rank, ranks, ..Identity::default() }
}

pub fn writer(directory: &Path, identity: Identity) -> Writer {
    std::fs::create_dir_all(directory).unwrap();
    Writer::new(directory.into(), identity, Duration::from_secs(10))
}

pub fn store(directory: &Path, identity: Identity, tree: &Tree) {
    writer(directory, identity).write(&tree.0, &[], Vec::new(), true).unwrap();
}

pub fn read(directory: &Path) -> Summary {
    Summary::of(&Run::open(directory).unwrap())
}

/// The summary of a finished run, by way of its files. Rank `r` is on host `host(r)`.
pub fn on_hosts(trees: &[Tree], host: impl Fn(u32) -> u32) -> Summary {
    let directory = tempfile::tempdir().unwrap();
    for (rank, tree) in (0..).zip(trees) {
        let host = format!("node{}", host(rank));
        store(directory.path(), Identity { host, ..identity(rank, trees.len() as u32) }, tree);
    }
    read(directory.path())
}

pub fn summary(trees: &[Tree]) -> Summary {
    on_hosts(trees, |_| 0)
}

pub fn json(summary: &Summary) -> Value {
    serde_json::from_str(&report::json(summary)).unwrap()
}

/// The entry of a list whose `field` is `value`.
pub fn entry<'a>(list: &'a Value, field: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    let found = list.as_array().unwrap().iter().find(|entry| entry[field] == value);
    found.unwrap_or_else(|| panic!("no {field} {value} in {list:#}"))
}

/// The text report, checked for what every report must keep to.
pub fn page(summary: &Summary, all: bool) -> String {
    let text = report::text(summary, &TextOptions { all });
    for line in text.split('\n') {
        assert!(line.width() <= 100, "too wide: {line}\n{text}");
        assert!(!line.contains(|c: char| c.is_control() || c == '\u{202e}'), "{line:?}");
    }
    text
}

/// The short report with its spaces and line breaks squeezed.
pub fn words(summary: &Summary) -> String {
    page(summary, false).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_says(summary: &Summary, phrase: &str) {
    assert!(words(summary).contains(phrase), "no {phrase:?} in\n{}", page(summary, false));
}

#[track_caller]
pub fn assert_near(actual: impl Into<Value>, expected: f64) {
    let actual = actual.into();
    let near = |actual: f64| (actual - expected).abs() <= 1e-6 * expected.abs().max(1e-3);
    assert!(actual.as_f64().is_some_and(near), "{actual} is not {expected}");
}

/// Calls and self times of random paths over `names`.
pub fn random_work(random: &mut fastrand::Rng, names: &[&str]) -> Vec<(String, u64, f64)> {
    let scale = 10_f64.powi(random.i32(-6..6));
    let work = |_| {
        let depth = if random.u8(..10) == 0 { 20 } else { random.usize(1..5) };
        let path: Vec<&str> = (0..depth).map(|_| names[random.usize(..names.len())]).collect();
        (path.join("/"), 10_u64.pow(random.u32(..17)), random.f64().powi(4) * scale)
    };
    (0..30).map(work).collect()
}

pub fn tree_of(work: &[(String, u64, f64)]) -> Tree {
    work.iter().fold(Tree::new(1e-6), |tree, (path, calls, time)| tree.main(path, *calls, *time))
}
