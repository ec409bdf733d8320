//! Does work with known counts and energy. Each argument is a step, such as `touch:5000`.
//!
//! The first rank of a host plays its meters too, in the powercap tree under `STAGELOG_SYSFS`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use mpi::traits::CommunicatorCollectives;
use stagelog::identity::{Identity, Launch};
use stagelog::settings::Settings;
use tracing::info_span;

const TICK: Duration = Duration::from_millis(5);

fn main() -> Result<(), Box<dyn Error>> {
    let steps: Vec<String> = env::args().skip(1).collect();
    let universe = steps.iter().any(|step| step == "barrier").then(mpi::initialize).flatten();
    let identity = Launch::detect(&Settings::from_env())?.identity;
    let _log = stagelog::init()?;
    let mut open = Vec::new();
    for step in &steps {
        match step.split(':').collect::<Vec<_>>()[..] {
            ["stage", name] => {
                open.push(info_span!("", stagelog.name = name, stagelog.stage = true).entered());
            }
            ["event", name] => open.push(info_span!("", stagelog.name = name).entered()),
            ["end"] => drop(open.pop()),
            ["barrier"] => universe.iter().for_each(|universe| universe.world().barrier()),
            ref words => work(words, &identity)?,
        }
    }
    Ok(())
}

fn work(words: &[&str], identity: &Identity) -> Result<(), Box<dyn Error>> {
    match *words {
        ["touch", pages] => touch(pages.parse::<usize>()? * (identity.rank as usize + 1)),
        ["touch-on-a-thread", pages] => {
            let pages = pages.parse()?;
            thread::scope(|scope| drop(scope.spawn(|| touch(pages))));
        }
        ["touch-in-a-workers-event", pages] => {
            let pages = pages.parse()?;
            thread::scope(|scope| {
                drop(scope.spawn(|| info_span!("part").in_scope(|| touch(pages))))
            });
        }
        ["short-stages", calls, pages] => {
            let pages = pages.parse()?;
            for _ in 0..calls.parse()? {
                info_span!("short", stagelog.stage = true).in_scope(|| touch(pages));
            }
        }
        ["empty-stages", name, calls] => (0..calls.parse()?).for_each(|_: u32| {
            drop(info_span!("", stagelog.name = name, stagelog.stage = true).entered());
        }),
        ["write", bytes] => fs::write("/dev/null", vec![0; bytes.parse()?])?,
        ["sleep", millis] => thread::sleep(Duration::from_millis(millis.parse()?)),
        ["draw", _, _] if identity.local_rank.unwrap_or(0) > 0 => {}
        ["draw", watts, joules] => draw(watts.parse()?, joules.parse()?)?,
        ["reset-meters"] => meters()?.iter().try_for_each(|meter| set(meter, 0))?,
        ["remove-meters"] => meters()?.iter().try_for_each(fs::remove_dir_all)?,
        ["signal", name] => fs::write(name, "")?,
        ["await", name] => {
            let start = Instant::now();
            while !Path::new(name).exists() {
                assert!(start.elapsed().as_secs() < 120, "nobody signalled {name}");
                thread::sleep(TICK);
            }
        }
        _ => Err(format!("unknown step {words:?}"))?,
    }
    Ok(())
}

/// One fault for each page.
fn touch(pages: usize) {
    // SAFETY: it writes only within a new private mapping.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let start = libc::mmap(std::ptr::null_mut(), pages * page, libc::PROT_WRITE, flags, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        libc::madvise(start, pages * page, libc::MADV_NOHUGEPAGE);
        (0..pages).for_each(|index| start.cast::<u8>().add(index * page).write_volatile(1));
        libc::munmap(start, pages * page);
    }
}

fn meters() -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let zones = Path::new(&env::var("STAGELOG_SYSFS")?).join("class/powercap").read_dir()?;
    Ok(zones.map(|zone| zone.map(|zone| zone.path())).collect::<Result<_, _>>()?)
}

fn set(meter: &Path, microjoules: u64) -> std::io::Result<()> {
    fs::write(meter.join("new"), format!("{microjoules}\n"))?;
    fs::rename(meter.join("new"), meter.join("energy_uj"))
}

/// Advances every zone by exactly `joules`, at no more than `watts`.
fn draw(watts: u64, joules: u64) -> Result<(), Box<dyn Error>> {
    let read = |path: PathBuf| Ok::<u64, Box<dyn Error>>(fs::read_to_string(path)?.trim().parse()?);
    let mut left = joules * 1_000_000;
    while left > 0 {
        let step = left.min(watts * TICK.as_micros() as u64);
        for meter in meters()? {
            let range = read(meter.join("max_energy_range_uj"))?;
            set(&meter, (read(meter.join("energy_uj"))? + step) % range)?;
        }
        left -= step;
        thread::sleep(TICK);
    }
    Ok(())
}
