use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use stagelog::identity::Identity;
use stagelog::run::{FileError, Run, rank_file_name, wait_for_ranks};
use stagelog_layer::snapshot::{Open, Region, Snapshot};
use tempfile::tempdir;

use crate::runs::*;
use crate::summary::two_ranks;
use crate::thinning::trace;

/// A run of three ranks of 10 s with history and a trace, and the path of rank 0's file.
fn three_ranks(directory: &Path) -> PathBuf {
    for rank in 0..3 {
        let mut writer = writer(directory, identity(rank, 3));
        writer.write(&Tree::new(0.0).0, &[], Vec::new(), false).unwrap();
        writer.write(&two_ranks()[0].0, &[trace(1, 1, 3)], Vec::new(), true).unwrap();
    }
    directory.join(rank_file_name(0))
}

/// A section as `docs/run-format.md` describes it.
fn section(kind: u32, payload: &[u8]) -> Vec<u8> {
    let frame = [kind.to_le_bytes(), (payload.len() as u32).to_le_bytes()].concat();
    let sum = crc32fast::hash(&[&frame, payload].concat());
    [&frame, &sum.to_le_bytes()[..], payload].concat()
}

fn end_of_section(file: &[u8], start: usize) -> usize {
    start + 12 + u32::from_le_bytes(file[start + 4..start + 8].try_into().unwrap()) as usize
}

#[test]
fn what_is_written_is_read_back() {
    let directory = tempdir().unwrap();
    three_ranks(directory.path());
    let details = Run::open(directory.path()).unwrap().details(2).unwrap();
    assert_eq!(details.rank.totals, two_ranks()[0].0);
    assert_eq!(details.rank.header.start_unix_nanos, START);
    let start = Snapshot { regions: details.rank.totals.regions.clone(), ..Tree::new(0.0).0 };
    assert_eq!(details.history().collect::<Vec<_>>(), [start]);
    assert_eq!(details.traces, [trace(1, 1, 3)]);
    assert!(details.damage.is_none());
    assert_eq!(directory.path().read_dir().unwrap().count(), 3);
}

#[test]
fn a_cut_or_a_flip_at_any_byte_is_noticed_and_costs_at_most_that_rank() {
    let directory = tempdir().unwrap();
    let path = three_ranks(directory.path());
    let whole = fs::read(&path).unwrap();
    let totals_end = end_of_section(&whole, end_of_section(&whole, 12));
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        for bytes in [&whole[..at], &flipped] {
            fs::write(&path, bytes).unwrap();
            let summary = read(directory.path());
            let lost = at < totals_end;
            assert_eq!(summary.missing_ranks, Vec::from_iter(lost.then_some(0)), "byte {at}");
            assert_eq!(summary.seconds.mean, Some(10.0));
            assert_eq!(
                summary.losses.cut_short_ranks.len(),
                usize::from(!lost && bytes.len() == at)
            );
            let details = Run::open(directory.path()).unwrap().details(0);
            assert!(details.map_or(lost, |details| details.damage.is_some()), "byte {at}");
        }
    }
}

#[test]
fn the_report_names_why_a_rank_is_missing() {
    let directory = tempdir().unwrap();
    let path = three_ranks(directory.path());
    let mut newer = fs::read(&path).unwrap();
    newer[8] = 3;
    let elsewhere = tempdir().unwrap();
    store(elsewhere.path(), Identity { launch: 8, ..identity(0, 3) }, &Tree::new(1.0));
    let cases = [
        (Vec::new(), "the file is empty"),
        (b"#!/bin/sh\n".to_vec(), "the file is not a stagelog file"),
        (newer, "the file has the newer format 3"),
        (
            fs::read(elsewhere.path().join(rank_file_name(0))).unwrap(),
            "the file belongs to another",
        ),
        (
            fs::read(directory.path().join(rank_file_name(1))).unwrap(),
            "the file belongs to another",
        ),
    ];
    for (bytes, cause) in cases {
        fs::write(&path, bytes).unwrap();
        let summary = read(directory.path());
        assert_says(&summary, &format!("only 2 ranks of 3. rank 0 missing: {cause}"));
        assert!(!summary.finished);
    }
    fs::remove_file(&path).unwrap();
    assert_says(&read(directory.path()), "rank 0 missing: there is no file");
}

#[test]
fn unknown_sections_are_skipped() {
    let directory = tempdir().unwrap();
    let path = three_ranks(directory.path());
    let (whole, unknown) = (fs::read(&path).unwrap(), section(99, b"laps"));
    let (head, rest) = whole.split_at(end_of_section(&whole, 12));
    fs::write(&path, [head, &unknown, rest, &unknown].concat()).unwrap();
    let details = Run::open(directory.path()).unwrap().details(0).unwrap();
    assert!(details.damage.is_none() && details.traces.len() == 1);
}

#[test]
fn content_that_makes_no_sense_is_refused() {
    let faults: [fn(&mut Snapshot); 9] = [
        |s| s.regions.clear(),
        |s| s.regions[1].parent = 1,
        |s| s.regions[1].name = "x".repeat(2000),
        |s| s.regions.extend((5..500).map(|parent| Region { parent, ..Region::default() })),
        |s| s.rows[1].region = 99,
        |s| s.rows[1].region = 0,
        |s| s.rows[1].counters = vec![1.0],
        |s| s.rows[1].self_flops = f64::NAN,
        |s| s.open = vec![Open { region: 99, nanos: 0 }],
    ];
    let directory = tempdir().unwrap();
    three_ranks(directory.path());
    for (index, fault) in faults.into_iter().enumerate() {
        store(directory.path(), identity(1, 3), &two_ranks()[0].clone().with(fault));
        let outcome = Run::open(directory.path()).unwrap().totals(1);
        assert!(matches!(outcome, Err(FileError::Damaged(_))), "fault {index}");
    }
}

#[test]
fn garbled_totals_under_a_right_checksum_never_stop_the_report() {
    let directory = tempdir().unwrap();
    let path = three_ranks(directory.path());
    let whole = fs::read(&path).unwrap();
    let start = end_of_section(&whole, 12);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut totals = whole[start + 12..end_of_section(&whole, start)].to_vec();
        let at = random.usize(..totals.len());
        totals[at] = if random.bool() { random.u8(..) } else { random.u8(..6) };
        fs::write(&path, [&whole[..start], &section(2, &totals)].concat()).unwrap();
        let summary = read(directory.path());
        assert!(summary.by_rank.len() >= 2 && page(&summary, true).contains("solve"));
    }
}

#[test]
fn a_folder_gives_the_run_that_started_last() {
    let folder = tempdir().unwrap();
    assert!(Run::open(folder.path()).unwrap_err().to_string().starts_with("no run in"));
    fs::create_dir(folder.path().join("blank")).unwrap();
    fs::write(folder.path().join("blank").join(rank_file_name(0)), "").unwrap();
    let error = Run::open(folder.path()).unwrap_err().to_string();
    assert!(error.contains("for rank 0, the file is empty"), "{error}");
    for (run, start) in [("b", 9), ("a", 1), ("c", 5)] {
        let tree = Tree::new(100.0 / start as f64).with(|s| s.unix_nanos += start * SECOND);
        store(&folder.path().join(run), Identity { run: run.into(), ..identity(0, 1) }, &tree);
    }
    let summary = read(folder.path());
    assert_eq!(summary.run, "b");
    assert_says(&summary, "Passed over");
    assert_eq!(read(&folder.path().join("c").join(rank_file_name(0))).run, "c");
}

#[test]
fn a_failed_write_loses_nothing() {
    let folder = tempdir().unwrap();
    let directory = folder.path().join("run");
    let (mut writer, tree) = (writer(&directory, identity(0, 1)), &two_ranks()[0].0);
    fs::remove_dir(&directory).unwrap();
    assert!(writer.write(tree, &[trace(1, 1, 2)], Vec::new(), false).is_err());
    fs::create_dir(&directory).unwrap();
    writer.write(tree, &[trace(1, 2, 2)], Vec::new(), true).unwrap();
    let details = Run::open(&directory).unwrap().details(0).unwrap();
    assert_eq!((details.traces.len(), details.history().len()), (2, 1));
}

#[test]
fn waiting_ends_when_the_last_rank_finishes_or_at_the_deadline() {
    let directory = tempdir().unwrap();
    let (path, tree) = (directory.path(), Tree::new(1.0));
    store(path, identity(0, 2), &tree);
    writer(path, identity(1, 2)).write(&tree.0, &[], Vec::new(), false).unwrap();
    assert!(!wait_for_ranks(path, 2, Instant::now() + Duration::from_millis(20)));
    std::thread::scope(|scope| {
        scope.spawn(|| store(path, identity(1, 2), &tree));
        assert!(wait_for_ranks(path, 2, Instant::now() + Duration::from_secs(60)));
    });
}
