//! Damaged runs, through the library and through every command that reads one.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use fastrand::Rng;
use serde_json::json;
use stagelog::identity::MAX_RANKS;
use stagelog::run::{Packer, Run};
use stagelog_fuzz::{Case, read_everything, sample};
use stagelog_tests::otlp::{Rotel, whole_traces};
use stagelog_tests::prometheus::Prometheus;
use stagelog_tests::stored::StoredRank;
use stagelog_tests::{Job, Mpi, Report, foreign, stagelog};
use tempfile::tempdir;

/// Each is followed by the run's path.
const READERS: [&str; 12] = [
    "report --all --flat",
    "report --region solve",
    "report --from 0.2 --to 0.4",
    "report --last 0.2 --format html",
    "report --format csv",
    "report --format html",
    "report --format folded",
    "report --format perfetto",
    "report --format openmetrics",
    "pack --brief --output -",
    "diff whole",
    "diff whole whole",
];
/// A gigabyte of data and a minute of CPU time.
const CAPS: [&str; 2] = ["--data=1000000000", "--cpu=60"];

/// A folder for the readers to run in, where `whole` is an undamaged run.
fn bench() -> tempfile::TempDir {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("whole")).unwrap();
    sample().store(&folder.path().join("whole"));
    folder
}

/// Whether the command succeeded. Otherwise it must have given an error.
#[track_caller]
fn read_with(reader: &str, bench: &Path, run: &Path, name: &str) -> bool {
    let mut command = std::process::Command::new("prlimit");
    command.args(CAPS).arg(stagelog().get_program()).args(reader.split(' ')).arg(run);
    let output = command.current_dir(bench).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    let refused = output.status.code() == Some(1) && errors.contains("stagelog: error");
    assert!(output.status.success() || refused, "{name}, {reader}: {}\n{errors}", output.status);
    !refused
}

fn damaged(whole: &Case, seed: u64, damage: fn(&mut Case, &mut Rng)) -> Case {
    let (mut case, mut random) = (whole.clone(), Rng::with_seed(seed));
    (0..random.u8(1..8)).for_each(|_| damage(&mut case, &mut random));
    case
}

#[test]
fn whatever_one_rank_holds_the_others_are_read() {
    let (whole, folder) = (sample(), tempdir().unwrap());
    let truth = read_everything(&whole.store(folder.path())).unwrap();
    let mut read = 0;
    for seed in 0..300 {
        let case = damaged(&whole, seed, |case, random| case.damage_rank(0, random));
        let summary = read_everything(&case.store(folder.path())).unwrap();
        assert_eq!(summary.ranks, 3, "seed {seed}");
        for (rank, truth) in summary.by_rank.iter().rev().zip([2, 1].map(|at| &truth.by_rank[at])) {
            assert_eq!((rank.rank, rank.seconds), (truth.rank, truth.seconds), "seed {seed}");
        }
        assert_eq!(summary.by_rank.len() + summary.missing_ranks.len(), 3, "seed {seed}");
        read += usize::from(summary.missing_ranks.is_empty());
    }
    assert!((100..290).contains(&read), "the damage is too harsh or too mild: {read} were read");
}

#[test]
fn a_damaged_label_in_a_pack_costs_only_its_rank() {
    let bench = bench();
    let run = Run::open(bench.path().join("whole")).unwrap();
    let packer = Packer::like(&run.bytes(0).unwrap());
    let entries = [0, 1, 2].map(|rank| packer.rank(rank, &run.bytes(rank).unwrap()).unwrap());
    for (rank, byte) in (0..3).flat_map(|rank| (0..16).map(move |byte| (rank, byte))) {
        let mut entries = entries.clone();
        entries[rank][byte] ^= 0x10;
        let pack = [packer.start().unwrap(), entries.concat(), packer.end()].concat();
        fs::write(bench.path().join("pack"), pack).unwrap();
        let summary = read_everything(&bench.path().join("pack")).unwrap();
        assert_eq!(summary.missing_ranks, [rank as u32]);
        assert!(summary.missing[0].why.contains("damaged"), "{:?}", summary.missing);
    }
}

#[test]
fn every_command_reports_on_a_damaged_run_or_says_why_not() {
    let (whole, bench) = (sample(), bench());
    let mut reported = 0;
    for (seed, reader) in (0..20 * READERS.len() as u64).zip(READERS.iter().cycle()) {
        let folder = tempdir().unwrap();
        let run = damaged(&whole, seed, Case::damage).store(folder.path());
        reported += usize::from(read_with(reader, bench.path(), &run, &format!("seed {seed}")));
    }
    assert!(reported > 10 * READERS.len(), "{reported}");
}

#[test]
#[ignore = "`make soak-runs` gives it the fuzzer's corpus"]
fn every_command_copes_with_what_the_fuzzer_kept() {
    let (corpus, bench) = (std::env::var("CORPUS").unwrap(), bench());
    let inputs: Vec<_> = fs::read_dir(corpus).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(inputs.len() > 100);
    for (number, input) in inputs.iter().enumerate() {
        let Some(case) = Case::parse(&fs::read(input).unwrap()) else { continue };
        let folder = tempdir().unwrap();
        let run = case.store(folder.path());
        for reader in READERS.iter().skip(number % 6).step_by(6) {
            read_with(reader, bench.path(), &run, &input.to_string_lossy());
        }
    }
}

#[test]
#[ignore = "a long check, for `make soak-runs`"]
fn one_rank_of_the_widest_run_is_read_within_the_caps() {
    let (folder, bench) = (tempdir().unwrap(), bench());
    let mut rank = StoredRank::new(folder.path(), 5, MAX_RANKS, 10, SystemTime::now());
    rank.step(true);
    rank.write();
    for reader in ["report", "report --format csv", "report --format perfetto"] {
        assert!(read_with(reader, bench.path(), folder.path(), "widest"), "{reader}");
    }
}

#[test]
fn a_real_run_without_rank_0_gives_the_others_to_every_command() {
    // Long enough for the readers' windows of time.
    let job = Job::new(Mpi::OpenMpi, 3, "known").args(["--solve-ms", "40"]);
    let (job, bench) = (job.env("STAGELOG_INTERVAL", "100ms").run(), bench());
    let run = &job.runs()[0];
    let file = run.join("rank-00000.stagelog");
    let mut bytes = fs::read(&file).unwrap();
    bytes[400..600].fill(0);
    fs::write(&file, bytes).unwrap();

    let pack = bench.path().join("pack");
    foreign::output(stagelog().args(["pack", "--output"]).args([&pack, run]));
    for path in [run, &pack] {
        let report = Report::read(path);
        assert_eq!(report["missing_ranks"], json!([0]));
        assert_eq!(report.event("flow", "solve")["flops"]["sum"], 75_000);
        for reader in READERS {
            assert!(read_with(reader, bench.path(), path, "known"), "{reader}");
        }
    }
    let (server, rotel) = (Prometheus::start(), Rotel::start());
    let mut push = stagelog();
    push.arg("push").arg(run).env("HOME", bench.path()).env("STAGELOG_REMOTE_WRITE", server.url());
    let pushed = push.env("OTEL_EXPORTER_OTLP_ENDPOINT", rotel.url("http/protobuf")).output();
    let pushed = pushed.unwrap();
    let said = [pushed.stdout, pushed.stderr].concat();
    assert!(String::from_utf8_lossy(&said).contains("rank 0"));
    assert_eq!(server.value(r#"sum(stagelog_flops_total{stage="flow"})"#), 75_000.0);
    assert_eq!(whole_traces(&rotel.spans(|spans| spans.len() >= 5 * (2 * 11 + 2))).len(), 10);
}
