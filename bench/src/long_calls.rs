//! What a call of over a millisecond costs, whose counters are read at both ends.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use tracing::{Span, info_span};

use crate::rig::{Rig, quantile};

const CALLS: usize = 400;
const AT_LEAST: Duration = Duration::from_millis(2);
/// Larger than any one core's share of the caches.
const SWEPT_BYTES: usize = 128 << 20;

/// A region, and what its calls do to the caches.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Shape {
    WarmEvent,
    ColdEvent,
    WarmStage,
    ColdStage,
}

pub fn run(rig: &Rig) -> Result<()> {
    println!("\nA begin and end around over 1 ms, which spins (warm) or sweeps memory (cold)");
    for &shape in Shape::value_variants() {
        println!("{:12}{:6.1} µs", format!("{shape:?}"), nanos(rig, shape)? / 1e3);
    }
    Ok(())
}

/// Of a begin and its end.
pub fn nanos(rig: &Rig, shape: Shape) -> Result<f64> {
    let output = rig.again("long-call", shape)?.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

/// The child, which prints the median.
pub fn probe(shape: Shape) -> Result<()> {
    let _log = stagelog::init()?;
    let is_cold = matches!(shape, Shape::ColdEvent | Shape::ColdStage);
    let mut memory = vec![1_u8; if is_cold { SWEPT_BYTES } else { 0 }];
    let mut work = || {
        let start = Instant::now();
        black_box(&mut memory).iter_mut().for_each(|byte| *byte = byte.wrapping_add(1));
        while start.elapsed() < AT_LEAST {}
        start.elapsed()
    };
    let span = || -> Span {
        match shape {
            Shape::WarmEvent | Shape::ColdEvent => info_span!("event"),
            Shape::WarmStage | Shape::ColdStage => info_span!("stage", stagelog.stage = true),
        }
    };
    let call = |_| {
        let start = Instant::now();
        let worked = span().in_scope(&mut work);
        let cost = start.elapsed() - worked;
        // A begin right after an end would share its reading.
        while start.elapsed() < worked + cost + Duration::from_micros(5) {}
        cost.as_secs_f64() * 1e9
    };
    let _outer = info_span!("outer", stagelog.stage = true).entered();
    println!("{}", quantile(&(0..CALLS).map(call).collect::<Vec<_>>(), 0.5));
    Ok(())
}
