//! Times each kind of reading: `cargo run --release --example reading_cost [COUNTERS]`.

use std::hint::black_box;
use std::path::Path;
use std::sync::Barrier;
use std::time::Instant;

use stagelog_layer::counters::{CounterChoice, Counters};
use stagelog_layer::meters::Meters;

/// The median of many batches, so that other programs' turns on the CPU do not count.
fn time<T>(what: &str, mut read: impl FnMut() -> T) {
    let mut batch = || {
        let start = Instant::now();
        (0..10).for_each(|_| _ = black_box(read()));
        start.elapsed() / 10
    };
    let mut times = Vec::from_iter((0..500).map(|_| batch()));
    times.sort();
    println!("{what:<44}{:>8.2} µs", times[times.len() / 2].as_secs_f64() * 1e6);
}

fn main() -> Result<(), String> {
    let (names, sysfs) = (std::env::args().nth(1), std::env::var_os("STAGELOG_SYSFS"));
    let sysfs = sysfs.as_deref().map_or(Path::new("/sys"), Path::new);
    let choice = CounterChoice::parse(names.as_deref(), sysfs)?;
    let (counters, meters) = (Counters::open(&choice, sysfs), Meters::open(&choice, sysfs));
    time("parsing and opening", || {
        let choice = CounterChoice::parse(names.as_deref(), sysfs).ok()?;
        Some((Counters::open(&choice, sysfs), Meters::open(&choice, sysfs)))
    });
    let mut own = counters.for_this_thread();
    time("a thread", || own.read());
    time("a thread, from outside", || own.read_from_outside());
    time("the meters", || meters.read());
    let turn = Barrier::new(3);
    let sleeper = || (counters.exclude_this_thread(), turn.wait(), turn.wait());
    std::thread::scope(|scope| {
        let _sleepers = [scope.spawn(sleeper), scope.spawn(sleeper)];
        turn.wait();
        time("the process, with two of stagelog's threads", || counters.read_process());
        turn.wait();
    });
    Ok(())
}
