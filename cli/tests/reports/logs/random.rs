//! Random rows, printed with PETSc's own formats and read back.

use fastrand::Rng;
use stagelog::summary::{column, counter};

use super::*;

/// As C's `%.Ne`.
fn scientific(figure: f64, decimals: usize) -> String {
    let text = format!("{figure:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap();
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap())
}

struct Layout {
    /// Whether columns may touch, as up to 3.13 at least.
    is_old: bool,
    memory: bool,
    gpu: bool,
}

/// The name, the line, and the figures as they were printed.
fn row(rng: &mut Rng, layout: &Layout, place: usize) -> (String, String, Vec<Option<f64>>) {
    let stems = [
        "VecNorm",
        "MatMult MF",
        " GAMG: level",
        "Mesh: a, b (c)",
        "ParLoop_Cells_wrap_form00_cell",
        "x 1.0 ",
    ];
    let name = format!("{}{}{place}", rng.choice(stems).unwrap(), rng.choice(["", " "]).unwrap());
    let mut size = |digits: f64| 10f64.powf(rng.f64() * digits);
    let calls = size(8.0).floor();
    let fewest = (calls / size(2.5)).floor();
    let calls_ratio = if fewest > 0.0 { calls / fewest } else { 0.0 };
    let (ratio, flops_ratio, rate) = (size(5.0), size(3.0), size(9.0).round());
    let (seconds, flops) = (scientific(size(12.0) * 1e-7, 4), scientific(size(14.0), 2));
    let counts = [(); 3].map(|()| scientific(size(9.0), 1)).join(" ");
    let shares =
        [(); 10].map(|()| f64::from(if rng.bool() { rng.u8(100..120) } else { rng.u8(..100) }));
    let is_unknown = layout.gpu && rng.bool();
    let ratio_of =
        |ratio: f64| if layout.is_old { format!("{ratio:4.1}") } else { format!(" {ratio:3.1}") };
    let time = match is_unknown {
        true => rng.choice(["  nan nan", " -nan -nan", " n/a     n/a  "]).unwrap().into(),
        false => seconds.clone() + &ratio_of(ratio),
    };
    let five = |five: &[f64]| {
        five.iter()
            .map(|p| if layout.is_old { format!("{p:3.0}") } else { format!(" {p:2.0}") })
            .collect::<String>()
    };
    let mut line = format!(
        "{name:<16} {calls:7}{} {time} {flops}{} {counts}{} {} {rate:5.0}",
        ratio_of(calls_ratio),
        ratio_of(flops_ratio),
        five(&shares[..5]),
        five(&shares[5..])
    );
    let (kept, copies) = (f64::from(rng.i32(-9..200_000)), f64::from(rng.u32(..200_000)));
    if layout.memory {
        line += &format!(" {kept:5.0}   {0:5.0}   {0:5.0}   {0:5.0}", 7.0);
    }
    if layout.gpu {
        line +=
            &format!("   {rate:5.0}   {copies:4.0} 1.00e+00 {copies:4.0} 2.00e-03 {:2.0}", 100.0);
    }
    let known = |text: String| text.parse().ok().filter(|_| !is_unknown);
    let expected = vec![
        Some(calls),
        format!("{calls_ratio:.1}").parse().ok(),
        known(seconds),
        known(format!("{ratio:.1}")),
        flops.parse().ok(),
        Some(shares[0]),
        Some(shares[4]),
        Some(shares[5]),
        Some(shares[9]),
        Some(rate * 1e6),
        layout.memory.then_some(kept * 1e6),
        layout.gpu.then_some(copies),
    ];
    (name.trim().into(), line, expected)
}

fn as_read(row: &Measures) -> Vec<Option<f64>> {
    vec![
        row.calls.max,
        row.column("calls_ratio"),
        row.seconds.max,
        row.column(column::SECONDS_RATIO),
        row.flops.max,
        row.percent,
        row.column("reduction_percent"),
        row.column("stage_time_percent"),
        row.column("stage_reduction_percent"),
        row.flops_per_second,
        row.column(column::MEMORY[0]),
        row.counters.get(counter::FROM_GPU[0]).and_then(|copies| copies.mean),
    ]
}

#[test]
fn random_tables_read_back() {
    let mut refused = 0;
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let layout = Layout { is_old: rng.bool(), memory: rng.bool(), gpu: rng.bool() };
        let rows: Vec<_> = (0..12).map(|place| row(rng, &layout, place)).collect();
        let mut text = format!(
            "Event                Count      Time (sec)     Flop {} {}\n\n--- Event Stage 1: P(4, 88): warm\n\n",
            if layout.memory { "Malloc EMalloc MMalloc RMI" } else { "" },
            if layout.gpu { "GPU    - CpuToGpu -   - GpuToCpu - GPU" } else { "" }
        );
        text.extend(rows.iter().map(|row| row.1.clone() + "\n"));
        let log = match import::stream(text.as_bytes(), "random", None) {
            // Only a count that overflows its field and touches its ratio leaves two readings.
            Err(error) if layout.is_old && error.to_string().contains("two ways") => {
                assert!(
                    rows.iter().any(|row| row.2[0] >= Some(1e6)),
                    "seed {seed}: {error}\n{text}"
                );
                refused += 1;
                continue;
            }
            outcome => outcome.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}")),
        };
        assert_eq!(log.events.len(), rows.len(), "seed {seed}: {}\n{text}", warnings(&log));
        for (name, line, expected) in &rows {
            let found = log.events.iter().find(|e| e.name == *name && e.stage == "P(4, 88): warm");
            assert_eq!(
                found.map(|e| as_read(&e.measures)).as_ref(),
                Some(expected),
                "seed {seed}:\n{line}"
            );
        }
    }
    assert!(refused < 100, "{refused}");
}
