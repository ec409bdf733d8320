//! Times each command and format on wide runs, and one rank's writes once its file is full.

mod runs;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use stagelog::run::{Run, rank_file_name};
use stagelog::summary::Summary;

pub use self::runs::store;
use crate::rig::{Rig, quantile, verdict};

const WIDTHS: [u32; 2] = [410, 4096];
const REPEATS: usize = 3;
const GOAL_SECONDS: f64 = 2.0;
const GOAL_MEGABYTES: f64 = 500.0;
/// Ten times the ranks, and room for noise.
const GOAL_GROWTH: f64 = 12.0;

/// Each is run in a folder that holds the directory `run`, and its pack.
pub const COMMANDS: [&str; 17] = [
    "report run",
    "report --all run",
    "report --flat run",
    "report --region some_function_7 run",
    "report --rank 2 run",
    "report --from 50s --to 150s run",
    "report --format json run",
    "report --format csv run",
    "report --format html run",
    "report --format folded run",
    "report --format perfetto run",
    "report run.stagepack",
    "diff run run",
    "diff run run run",
    "list .",
    "pack -o - run",
    "pack -o - --brief run",
];

pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub megabytes: f64,
    output_bytes: u64,
}

pub fn build_command() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--release", "--package", "stagelog-cli"]);
    ensure!(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).status()?.success(), "cannot build it");
    Ok(std::env::current_exe()?.with_file_name("stagelog"))
}

fn once(stagelog: &Path, folder: &Path, line: &str) -> Result<Cost> {
    // A child starts with this process's peak memory as its own, unless that is reset.
    std::fs::write("/proc/self/clear_refs", "5")?;
    let start = Instant::now();
    let mut command = Command::new(stagelog);
    let mut child =
        command.args(line.split(' ')).current_dir(folder).stdout(Stdio::piped()).spawn()?;
    let output_bytes = io::copy(&mut child.stdout.take().context("no pipe")?, &mut io::sink())?;
    // SAFETY: `rusage` is plain numbers, for which zeros are valid.
    let (mut status, mut usage) = (-1, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both places are valid for the writes, and nothing else waits for this child.
    unsafe { libc::wait4(child.id() as i32, &raw mut status, 0, &raw mut usage) };
    ensure!(status == 0, "`stagelog {line}` failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Cost {
        seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
        output_bytes,
    })
}

pub fn median(stagelog: &Path, folder: &Path, line: &str) -> Result<Cost> {
    let mut costs =
        (0..REPEATS).map(|_| once(stagelog, folder, line)).collect::<Result<Vec<_>>>()?;
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(costs.swap_remove(REPEATS / 2))
}

pub fn run(rig: &Rig, only: &str) -> Result<()> {
    let stagelog = build_command()?;
    let folders = WIDTHS.map(|ranks| rig.scratch().join(format!("wide-{ranks}")));
    for (folder, ranks) in folders.iter().zip(WIDTHS) {
        runs::store(&folder.join("run"), ranks)?;
        once(&stagelog, folder, "pack -o run.stagepack run")?;
    }
    let delays = Summary::of(&Run::open(folders[0].join("run"))?).delays;
    ensure!(!delays.is_empty(), "the laps were not judged, so their cost would be left out");

    let [narrow, wide] = WIDTHS;
    let bytes = folders[1].join("run").join(rank_file_name(0)).metadata()?.len();
    println!(
        "\n{} regions, full samples of laps and {} earlier snapshots: {} kB a rank\n",
        runs::REGIONS,
        runs::HISTORY,
        bytes / 1000
    );
    println!(
        "| stagelog | {narrow} ranks, s | {wide} ranks, s | growth | CPU, s | memory, MB | output, kB |"
    );
    println!("|---|---|---|---|---|---|---|");
    let mut goal = None;
    for line in COMMANDS.into_iter().filter(|line| line.contains(only)) {
        let (small, large) =
            (median(&stagelog, &folders[0], line)?, median(&stagelog, &folders[1], line)?);
        let Cost { seconds, cpu_seconds, megabytes, output_bytes } = large;
        let growth = seconds / small.seconds;
        println!(
            "| {line} | {:.3} | {seconds:.3} | {growth:.1} | {cpu_seconds:.2} | {megabytes:.0} | {} |",
            small.seconds,
            output_bytes.div_ceil(1000),
        );
        if line == COMMANDS[0] {
            goal =
                Some(seconds < GOAL_SECONDS && megabytes < GOAL_MEGABYTES && growth <= GOAL_GROWTH);
        }
    }
    if let Some(met) = goal {
        println!(
            "\nA report in {GOAL_SECONDS} s and {GOAL_MEGABYTES} MB, and about linear: {}",
            verdict(met)
        );
    }
    time_writes(rig.scratch())
}

fn time_writes(directory: &Path) -> Result<()> {
    let (mut writer, snapshot) = (runs::writer(directory, 0, 1), runs::snapshot(0, 1));
    let mut millis = Vec::new();
    for call in 1..=1000 {
        let traces = [runs::trace(call, 512)];
        let start = Instant::now();
        writer.write(&snapshot, &traces, Vec::new(), false)?;
        millis.push(start.elapsed().as_secs_f64() * 1e3);
    }
    let bytes = directory.join(rank_file_name(0)).metadata()?.len();
    println!("A rank's write of a full file, {bytes} bytes: {:.1} ms", quantile(&millis, 0.5));
    Ok(())
}
