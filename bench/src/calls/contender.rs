//! Contenders, seen from the benchmark.
//!
//! An order is a line that starts with a number of calls. The answer is a line with the CPU time
//! in nanoseconds that the process has used since its last answer.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::rig::Rig;

pub struct Contender {
    process: Child,
    orders: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Contender {
    pub fn start(mut command: Command) -> Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (orders, answers) =
            process.stdin.take().zip(process.stdout.take()).context("no pipes")?;
        Ok(Self { process, orders, answers: BufReader::new(answers) })
    }

    pub fn petsc(rig: &Rig, program: &Path) -> Result<Self> {
        let mut command = Command::new(program);
        command.arg("-log_view").arg(format!(":{}", rig.scratch().join("petsc.log").display()));
        // A lone Open MPI process then needs no daemon.
        command.env("OMPI_MCA_ess_singleton_isolated", "1").env("OMPI_MCA_btl", "self");
        Self::start(command)
    }
}

/// The processes that take one row's turns together.
pub struct Team {
    contenders: Vec<Contender>,
    order: String,
    threads: u64,
    calls: u64,
}

impl Team {
    /// `order` follows the number of calls, which each of a process's `threads` makes.
    pub fn new(contenders: Vec<Contender>, order: String, threads: u64) -> Self {
        Self { contenders, order, threads, calls: 24_000 }
    }

    /// Warms up, and finds the number of calls that fills a turn.
    pub fn calibrate(&mut self, turn: Duration) -> Result<()> {
        self.take_turn()?;
        self.calls = (turn.as_nanos() as f64 / self.take_turn()?) as u64 / 48 * 48;
        Ok(())
    }

    /// Warms up, and makes as many calls in a turn as `other` does.
    pub fn calibrate_as(&mut self, other: &Team) -> Result<()> {
        self.calls = other.calls;
        self.take_turn().map(drop)
    }

    /// Nanoseconds a call.
    pub fn take_turn(&mut self) -> Result<f64> {
        for contender in &mut self.contenders {
            contender.orders.write_all(format!("{} {}\n", self.calls, self.order).as_bytes())?;
        }
        let mut nanos = 0.0;
        for contender in &mut self.contenders {
            let mut answer = String::new();
            contender.answers.read_line(&mut answer)?;
            nanos += answer.trim().parse::<f64>().context("a contender gave no time")?;
        }
        Ok(nanos / (self.calls * self.threads * self.contenders.len() as u64) as f64)
    }

    pub fn finish(self) -> Result<()> {
        for Contender { mut process, orders, .. } in self.contenders {
            drop(orders);
            ensure!(process.wait()?.success(), "a contender failed");
        }
        Ok(())
    }
}
