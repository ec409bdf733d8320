//! The commands on a small run, where all is start-up.

use std::process::Stdio;
use std::time::Instant;

use anyhow::Result;

use crate::foreign;
use crate::reports::{COMMANDS, build_command, store};
use crate::rig::{Rig, quantile};

const RANKS: u32 = 4;
const OTHERS: [&str; 5] = ["push run", "--version", "run -- true", "doctor", "sdk sdk"];

pub fn run(rig: &Rig) -> Result<()> {
    let (stagelog, folder) = (build_command()?, rig.scratch().join("small"));
    store(&folder.join("run"), RANKS)?;
    let millis = |line: &str| -> Result<f64> {
        let mut command = rig.exporting(&stagelog);
        command.args(line.split(' ')).current_dir(&folder).env("XDG_CACHE_HOME", rig.scratch());
        // With no note of what was sent, `push` sends it all again.
        let state = tempfile::tempdir()?;
        command.env("XDG_STATE_HOME", state.path());
        let start = Instant::now();
        foreign::output(command.stdout(Stdio::null()))?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    millis("pack -o run.stagepack run")?;
    println!("\n| stagelog, on {RANKS} ranks | ms, median of 11 |\n|---|---|");
    for line in COMMANDS.into_iter().chain(OTHERS) {
        let times = (0..11).map(|_| millis(line)).collect::<Result<Vec<_>>>()?;
        println!("| {line} | {:.1} |", quantile(&times, 0.5));
    }
    Ok(())
}
