//! What a call of over a millisecond costs, whose counters are read at both ends.

use anyhow::Result;

use crate::foreign;
use crate::rig::Rig;

/// In nanoseconds.
#[derive(Clone, Copy)]
pub struct Costs {
    /// A region around work that spins.
    pub warm: f64,
    /// One around work that sweeps the caches.
    pub cold: f64,
    /// What a further region around another adds.
    pub outer: f64,
}

pub fn run(rig: &Rig) -> Result<()> {
    println!(
        "\nA begin and end around over 1 ms, from C, in µs\n\n| | warm | cold | outer |\n|---|---|---|---|"
    );
    for kind in ["event", "floor", "stage"] {
        let Costs { warm, cold, outer } = costs(rig, kind)?;
        println!("| {kind} | {:.1} | {:.1} | {:.1} |", warm / 1e3, cold / 1e3, outer / 1e3);
    }
    Ok(())
}

/// Of an `event`, a `stage`, or the `floor` that an event's system calls alone set.
pub fn costs(rig: &Rig, kind: &str) -> Result<Costs> {
    let program = foreign::build(rig, "cc", "long_call.c", &["stagelog"])?;
    let nanos = |caches, depth| -> Result<f64> {
        let mut command = foreign::command(rig, &program, true)?;
        Ok(foreign::output(command.args([kind, caches, depth]))?.trim().parse()?)
    };
    let warm = nanos("warm", "1")?;
    Ok(Costs { warm, cold: nanos("cold", "1")?, outer: nanos("warm", "2")? - warm })
}
