//! The cost of one begin and end. Each contender is a process, since a process has one global
//! subscriber, and they take short turns so that all meet the same machine.

mod contender;
mod fronts;
mod workloads;

use std::time::Duration;

use anyhow::{Result, ensure};

pub use self::contender::{Contender, Team};
pub use self::fronts::{Front, contend};
use self::workloads::Workload;
use crate::foreign;
use crate::rig::{Rig, quantile, verdict};

const ROUNDS: usize = 30;
const TURN: Duration = Duration::from_millis(25);

const PETSC: &str = "PETSc event, -log_view";
const INIT: &str = "init(): plain span";
const C_API: &str = "C API";
const LAYER: &str = "layer(): plain span";
const EMPTY: &str = "Registry with an empty layer";
const OTEL: &str = "tracing-opentelemetry, batch exporter";

const ROWS: &[(&str, Front, Workload)] = &[
    (INIT, Front::Init, Workload::Plain),
    ("init(): 12 spans, 3 deep", Front::Init, Workload::Nested),
    ("init(): outside any stage", Front::Bare, Workload::Plain),
    ("init(): with flops()", Front::Init, Workload::Flops),
    ("init(): two number fields", Front::Init, Workload::Fields),
    ("init(): wait = \"all\"", Front::Init, Workload::Wait),
    ("init(): explicit parent", Front::Init, Workload::Parent),
    ("init(): name at run time", Front::Init, Workload::Named),
    ("init(): a stage", Front::Bare, Workload::Stage),
    ("init(): poll of a task", Front::Init, Workload::Poll),
    (LAYER, Front::Layer, Workload::Plain),
    (EMPTY, Front::EmptyLayer, Workload::Plain),
    ("layer() beside fmt", Front::LayerAndFmt, Workload::Plain),
    ("fmt alone", Front::Fmt, Workload::Plain),
    ("fastrace, LocalSpan", Front::Fastrace, Workload::Fastrace),
    (OTEL, Front::OpenTelemetry, Workload::Plain),
];

/// A row, its peer, and the most that it may cost beside that peer.
const GOALS: &[(&str, &str, f64)] =
    &[(INIT, PETSC, 0.5), (INIT, OTEL, 1.0 / 25.0), (C_API, PETSC, 0.3), (LAYER, EMPTY, 1.35)];

/// Nanoseconds a call in each round.
struct Timings {
    name: &'static str,
    rounds: Vec<f64>,
}

impl Timings {
    /// Not the median, which would hide the rounds in which exports happen.
    fn mean(&self) -> f64 {
        self.rounds.iter().sum::<f64>() / self.rounds.len() as f64
    }

    /// The ratio of means, and the quartiles of the rounds' ratios.
    fn beside(&self, peer: &Timings) -> (f64, String) {
        let ratios: Vec<f64> = self.rounds.iter().zip(&peer.rounds).map(|(a, b)| a / b).collect();
        let spread = format!("{:.3}-{:.3}", quantile(&ratios, 0.25), quantile(&ratios, 0.75));
        (self.mean() / peer.mean(), spread)
    }
}

pub fn run(rig: &Rig, only: &str) -> Result<()> {
    let petsc = foreign::build(rig, "mpicc", "petsc_event.c", &["PETSc"])?;
    let c_api = foreign::build(rig, "cc", "c_api.c", &["stagelog"])?;
    for threads in [1, 2] {
        // PETSc's log is not for threads, so it gets a process for each.
        let processes = (0..threads).map(|_| Contender::petsc(rig, &petsc));
        let mut teams =
            vec![(PETSC, Team::new(processes.collect::<Result<_>>()?, String::new(), 1))];
        if C_API.contains(only) {
            let processes = (0..threads).map(|_| Contender::start(rig.exporting(&c_api)));
            teams.push((C_API, Team::new(processes.collect::<Result<_>>()?, String::new(), 1)));
        }
        for &(name, front, workload) in ROWS.iter().filter(|(name, ..)| name.contains(only)) {
            let contender = Contender::start(rig.again("contend", front)?)?;
            teams.push((
                name,
                Team::new(vec![contender], format!("{threads} {workload:?}"), threads),
            ));
        }
        let mut table = Vec::new();
        for (name, team) in &mut teams {
            team.calibrate(TURN)?;
            table.push(Timings { name, rounds: Vec::new() });
        }
        for _ in 0..ROUNDS {
            for ((_, team), timings) in teams.iter_mut().zip(&mut table) {
                timings.rounds.push(team.take_turn()?);
            }
        }
        teams.into_iter().try_for_each(|(_, team)| team.finish())?;
        ensure!(rig.received_bytes() > 0 || !only.is_empty(), "nothing was exported");
        print(threads, &table);
    }
    Ok(())
}

fn print(threads: u64, table: &[Timings]) {
    println!("\nA begin and end on {threads} thread(s), in CPU time of the process");
    println!("{:40}{:>9}{:>10}  quartiles", "", "ns", "x PETSc");
    for row in table {
        let (ratio, spread) = row.beside(&table[0]);
        println!("{:40}{:9.1}{ratio:10.3}  {spread}", row.name, row.mean());
    }
    let find = |name| table.iter().find(|row| row.name == name);
    for &(name, peer, most) in GOALS {
        if let Some((ratio, spread)) =
            find(name).zip(find(peer)).map(|(row, peer)| row.beside(peer))
        {
            println!(
                "{name} / {peer}: {ratio:.3} ({spread}), goal {most:.2}: {}",
                verdict(ratio <= most)
            );
        }
    }
}
