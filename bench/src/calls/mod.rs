//! The cost of one begin and end. Each contender is a process, since a process has one global
//! subscriber, and they take short turns so that all meet the same machine.

mod contender;
mod fronts;
mod rows;
mod workloads;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

pub use self::contender::{Contender, Team};
pub use self::fronts::{Front, contend, install};
use self::rows::{GROUPS, Program, Row};
use crate::foreign;
use crate::rig::{Rig, mean, quantile, verdict};

/// Where a process's memory happens to lie can add a tenth to its cost, so each row has several.
const LIVES: usize = 3;
const ROUNDS: usize = 30;
const TURN: Duration = Duration::from_millis(25);

struct Programs {
    petsc: PathBuf,
    c: PathBuf,
    fortran: PathBuf,
}

impl Programs {
    /// PETSc's log is not for threads, so it and the rows beside it get a process for each.
    fn team(&self, rig: &Rig, row: &Row, threads: u64) -> Result<Team> {
        let (processes, threads) =
            if matches!(row.program, Program::Rust(_)) { (1, threads) } else { (threads, 1) };
        let start = |_| match row.program {
            Program::Petsc => Contender::petsc(rig, &self.petsc),
            Program::C => Contender::start(rig.exporting(&self.c)),
            Program::Fortran => Contender::start(rig.exporting(&self.fortran)),
            Program::Rust(front) => Contender::start(rig.again("contend", front)?),
        };
        let contenders = (0..processes).map(start).collect::<Result<_>>()?;
        Ok(Team::new(contenders, format!("{threads} {:?}", row.workload), threads))
    }
}

pub fn run(rig: &Rig, only: &str) -> Result<()> {
    let programs = Programs {
        petsc: foreign::build(rig, "mpicc", "petsc_event.c", &["PETSc"])?,
        c: foreign::build(rig, "cc", "c_api.c", &["stagelog"])?,
        fortran: foreign::build(rig, "gfortran", "fortran_api.f90", &["stagelog"])?,
    };
    for threads in [1, 2] {
        println!("\nA begin and end on {threads} thread(s), in CPU time of the process");
        println!("{:42}{:>9}{:>9}  quartiles", "", "ns", "x peer");
        for rows in GROUPS.iter().filter(|rows| rows.iter().any(|row| row.name.contains(only))) {
            let mut timings = vec![Vec::new(); rows.len()];
            for _ in 0..LIVES {
                let teams = rows.iter().map(|row| programs.team(rig, row, threads));
                take_turns(teams.collect::<Result<_>>()?, &mut timings)?;
            }
            print(rows, &timings);
        }
        ensure!(rig.received_bytes() > 0, "nothing was exported");
    }
    Ok(())
}

/// Adds to each team's list the nanoseconds a call in each round.
fn take_turns(mut teams: Vec<Team>, timings: &mut [Vec<f64>]) -> Result<()> {
    teams.iter_mut().try_for_each(|team| team.calibrate(TURN))?;
    for _ in 0..ROUNDS {
        for (team, rounds) in teams.iter_mut().zip(&mut *timings) {
            rounds.push(team.take_turn()?);
        }
    }
    teams.into_iter().try_for_each(Team::finish)
}

/// Means, since a median would hide the rounds in which exports happen.
fn print(rows: &[Row], timings: &[Vec<f64>]) {
    let peer = &timings[0];
    println!("{:42}{:9.1}", rows[0].name, mean(peer));
    for (row, rounds) in rows.iter().zip(timings).skip(1) {
        let ratios: Vec<f64> = rounds.iter().zip(peer).map(|(own, peers)| own / peers).collect();
        let [low, high] = [0.25, 0.75].map(|part| quantile(&ratios, part));
        let (nanos, ratio) = (mean(rounds), mean(rounds) / mean(peer));
        let goal = row.goal.map(|most| format!("  goal {most:.2}: {}", verdict(ratio <= most)));
        let goal = goal.unwrap_or_default();
        println!("  {:40}{nanos:9.1}{ratio:9.3}  {low:.3}-{high:.3}{goal}", row.name);
    }
}
