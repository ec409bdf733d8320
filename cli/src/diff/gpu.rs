//! What GPUs did, for a comparison in which a log has PETSc's GPU columns.

use serde::Serialize;
use stagelog::figures::{count, number, scaled};
use stagelog::report::Table;
use stagelog::summary::{Measures, column, counter};

use super::rows::{Row, shown};

/// One event's figures in one run. Copies and their bytes are per rank.
#[derive(Clone, Copy, Serialize)]
pub struct Figures {
    flops_per_second: Option<f64>,
    flop_percent: Option<f64>,
    to_gpu_copies: Option<f64>,
    to_gpu_bytes: Option<f64>,
    from_gpu_copies: Option<f64>,
    from_gpu_bytes: Option<f64>,
}

/// `None` for a run that has no GPU columns.
#[derive(Serialize)]
pub struct Gpu {
    before: Option<Figures>,
    after: Option<Figures>,
}

impl Figures {
    fn of(measures: &Measures) -> Option<Self> {
        let mean = |name: &str| measures.counters.get(name)?.mean;
        let ([to_gpu_copies, to_gpu_bytes], [from_gpu_copies, from_gpu_bytes]) =
            (counter::TO_GPU.map(mean), counter::FROM_GPU.map(mean));
        Some(Self {
            flops_per_second: *measures.columns.get(column::GPU_FLOP_RATE)?,
            flop_percent: measures.column(column::GPU_FLOP_PERCENT),
            to_gpu_copies,
            to_gpu_bytes,
            from_gpu_copies,
            from_gpu_bytes,
        })
    }

    fn is_used(&self) -> bool {
        [self.flop_percent, self.to_gpu_copies, self.from_gpu_copies].iter().any(|f| *f > Some(0.0))
    }
}

impl Gpu {
    pub fn of(row: &Row) -> Option<Self> {
        let [before, after] = [0, 1].map(|run| row.measures[run].and_then(Figures::of));
        before.or(after).map(|_| Self { before, after })
    }
}

/// A row for each event, by its label, and each run in which it used a GPU.
pub fn table<'a>(events: impl Iterator<Item = (String, &'a Gpu)>, all: bool) -> String {
    let sides = |(label, gpu): (String, &Gpu)| {
        [("A", gpu.before), ("B", gpu.after)].map(|(run, f)| Some((label.clone(), run, f?)))
    };
    let rows: Vec<_> = events.flat_map(sides).flatten().filter(|row| row.2.is_used()).collect();
    let (rows, more) = shown(&rows, all);
    let mut table = Table::new("GPU (copies are per rank)", rows.iter().map(|r| (0, r.0.clone())));
    table.column("run", rows.iter().map(|row| Some(row.1.into())));
    let mut column = |heading, figure: fn(&Figures) -> Option<f64>, show: fn(f64) -> String| {
        table.column(heading, rows.iter().map(|row| Some(figure(&row.2).map_or("?".into(), show))));
    };
    let bytes = |bytes: f64| scaled(bytes.round(), "B");
    column("GPU Gflop/s", |f| f.flops_per_second, |rate| number(rate / 1e9));
    column("% of flops", |f| f.flop_percent, count);
    column("to GPU", |f| f.to_gpu_bytes, bytes);
    column("copies", |f| f.to_gpu_copies, count);
    column("from GPU", |f| f.from_gpu_bytes, bytes);
    column("copies", |f| f.from_gpu_copies, count);
    table.render() + &more
}
