//! Times `stagelog report` on large logs of other tools, and its refusal of those past a limit.

mod large;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

use self::large::{CACTUS_RANK, LOGS, TABLE};
use crate::reports::{Cost, build_command, median};
use crate::rig::{Rig, verdict};

const GOAL_MEGABYTES_A_SECOND: f64 = 300.0;
const GOAL_MEGABYTES: f64 = 50.0;

/// What `-ts_monitor -snes_monitor -ksp_monitor_true_residual -ksp_converged_reason` print.
fn monitors(step: u32) -> String {
    let mut text = format!("{step} TS dt 0.001 time {}\n", f64::from(step) * 1e-3);
    text += &format!("    0 SNES Function norm 3.{step:012}e+01\n");
    for at in 0..12 {
        text += &format!(
            "      {at} KSP preconditioned resid norm 1.{step:012}e-{at:02} true resid norm \
             4.{step:012}e-{at:02} ||r(i)||/||b|| 2.{step:012}e-{at:02}\n"
        );
    }
    text + "      Linear solve converged due to CONVERGED_RTOL iterations 11\n"
}

/// Short lines, each of which has a word or a figure that a table has too.
fn lookalikes(step: u32) -> String {
    format!("Stage {} of step {step}: error 1.{}e+00 on 4 processes\n", step % 4, step % 10)
}

fn write_output(path: &Path, bytes: usize, chatter: fn(u32) -> String) -> Result<()> {
    let block: String = (0..10_000).map(chatter).collect();
    let mut file = File::create(path)?;
    for _ in 0..bytes.div_ceil(block.len()) {
        file.write_all(block.as_bytes())?;
    }
    Ok(file.write_all(TABLE.as_bytes())?)
}

/// Prints a row, and tells whether it meets the goals.
fn time(stagelog: &Path, folder: &Path, what: &str, name: &str, bytes: u64) -> Result<bool> {
    let Cost { seconds, cpu_seconds, megabytes, .. } =
        median(stagelog, folder, &format!("report {name}"))?;
    let size = bytes as f64 / 1e6;
    let rate = size / seconds;
    println!(
        "| {what} | {size:.2} | {seconds:.3} | {cpu_seconds:.3} | {rate:.0} | {megabytes:.0} |"
    );
    Ok(rate >= GOAL_MEGABYTES_A_SECOND && megabytes < GOAL_MEGABYTES)
}

pub fn run(rig: &Rig) -> Result<()> {
    let (stagelog, folder) = (build_command()?, rig.scratch());
    let log = folder.join("log");
    let time_log = |what| time(&stagelog, folder, what, "log", log.metadata()?.len());
    println!("\n| log | size, MB | s | CPU, s | MB/s | memory, MB |\n|---|---|---|---|---|---|");
    fs::write(&log, TABLE)?;
    time_log("a table alone")?;
    write_output(&log, 1_000_000_000, monitors)?;
    let met = time_log("a table after PETSc's monitors")?;
    write_output(&log, 200_000_000, lookalikes)?;
    time_log("a table after lines that all have its words")?;
    write_output(&log, 200_000_000, monitors)?;
    let bytes = log.metadata()?.len();
    ensure!(Command::new("gzip").arg("-1f").arg(&log).status()?.success(), "gzip failed");
    time(&stagelog, folder, "a table after monitors, gzipped", "log.gz", bytes)?;
    for (what, text) in LOGS {
        fs::write(&log, text())?;
        time_log(what)?;
    }
    fs::create_dir(folder.join("ranks"))?;
    for rank in 0..4096 {
        fs::write(folder.join(format!("ranks/TimerReport.{rank:06}.txt")), CACTUS_RANK)?;
    }
    time(
        &stagelog,
        folder,
        "4,096 ranks' TimerReport files",
        "ranks",
        4096 * CACTUS_RANK.len() as u64,
    )?;
    println!("\n1 GB at {GOAL_MEGABYTES_A_SECOND} MB/s in {GOAL_MEGABYTES} MB: {}", verdict(met));
    time_refusals(&stagelog, &log)
}

fn time_refusals(stagelog: &Path, log: &Path) -> Result<()> {
    let row = large::table_row();
    let logs = [
        ("line length", "x".repeat(100 << 20)),
        ("rows", format!("{row}\n").repeat(1_000_000)),
        ("nesting", "<timer name = \"a\"> 1\n".repeat(1_000_000)),
    ];
    for (limit, text) in logs {
        fs::write(log, text)?;
        let start = Instant::now();
        let status =
            Command::new(stagelog).arg("report").arg(log).stderr(Stdio::null()).status()?;
        ensure!(status.code() == Some(1), "a log past the limit of {limit} was not refused");
        println!("Refusal past the limit of {limit}: {:.3} s", start.elapsed().as_secs_f64());
    }
    Ok(fs::remove_file(log)?)
}
