//! A program that does what has broken other profilers. Unless it ends early, it makes
//! [`STEPS`] calls of the stage `step` with 10 flops each, and prints `done`. In most cases it also
//! says on standard error how long stagelog took to end.

use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use tracing::{Instrument, info_span};

const STEPS: u32 = 20;

type Outcome = Result<(), Box<dyn Error>>;

#[derive(Clone, Copy, ValueEnum)]
enum Case {
    Behaves,
    /// Until there is a file `go-on`
    Pauses,
    InRuntime,
    InTask,
    AfterRuntime,
    SecondInit,
    AfterFinalize,
    Exit,
    ExitOnAThread,
    Panic,
    Forks,
    ChangesDirectory,
    ClosesDescriptors,
    DiskFull,
    DiskStalled,
    ManyNames,
    DeepRecursion,
    ManyThreads,
    ManySpans,
}

#[derive(Parser)]
struct Options {
    case: Case,
    /// For the cases of many things
    #[arg(default_value_t = 0)]
    count: u64,
    /// Steps to make besides the usual ones
    #[arg(long, default_value_t = 0)]
    more_steps: u32,
    /// The status to exit with
    #[arg(long, default_value_t = 0)]
    status: u8,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let Options { case, count, more_steps, status } = Options::parse();
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build();
    match case {
        Case::InRuntime => runtime()?.block_on(asynchronously()).map(drop)?,
        Case::InTask => runtime()?
            .block_on(async { tokio::spawn(async { asynchronously().await.map(drop) }).await })??,
        Case::AfterRuntime => {
            let log = runtime()?.block_on(asynchronously())?;
            drop(log);
        }
        Case::AfterFinalize => {
            let universe = mpi::initialize().ok_or("MPI was started twice")?;
            let _log =
                stagelog::Builder::new().communicator(&universe.world()).barriers(true).init()?;
            steps(STEPS / 2);
            drop(universe);
            steps(STEPS / 2);
        }
        _ => {
            let log = stagelog::init()?;
            steps(STEPS / 2 + more_steps);
            misbehave(case, count)?;
            steps(STEPS / 2);
            let end = Instant::now();
            drop(log);
            eprintln!("seconds to end: {}", end.elapsed().as_secs_f64());
        }
    }
    println!("done");
    Ok(status.into())
}

fn steps(count: u32) {
    (0..count)
        .for_each(|_| info_span!("step", stagelog.stage = true).in_scope(|| stagelog::flops(10)));
}

async fn asynchronously() -> Result<stagelog::Log, stagelog::Error> {
    let log = stagelog::init()?;
    for _ in 0..STEPS {
        let step = info_span!("step", stagelog.stage = true, stagelog.flops = 10);
        tokio::time::sleep(Duration::from_millis(1)).instrument(step).await;
    }
    Ok(log)
}

fn misbehave(case: Case, count: u64) -> Outcome {
    let _open = info_span!("open").entered();
    let flop = || stagelog::flops(1);
    match case {
        Case::Pauses => {
            while !Path::new("go-on").exists() {
                sleep(Duration::from_millis(10));
            }
        }
        Case::SecondInit => drop(stagelog::init()?),
        Case::Exit => std::process::exit(3),
        Case::ExitOnAThread => drop(std::thread::spawn(|| std::process::exit(3)).join()),
        Case::Panic => panic!("the solver diverged"),
        Case::Forks => (0..30).try_for_each(|_| fork_and_wait())?,
        Case::ChangesDirectory => std::env::set_current_dir("/")?,
        Case::ClosesDescriptors => close_all_and_write()?,
        Case::DiskFull => in_place_of_the_next_write(|draft| {
            Ok(std::os::unix::fs::symlink("/dev/full", draft).is_ok())
        })?,
        Case::DiskStalled => in_place_of_the_next_write(|draft| {
            Ok(Command::new("mkfifo").arg(draft).status()?.success())
        })?,
        Case::ManyNames => {
            (0..count).for_each(|name| info_span!("", stagelog.name = name).in_scope(flop))
        }
        Case::DeepRecursion => {
            let mut guards: Vec<_> =
                (0..count).map(|_| (info_span!("deeper").entered(), flop())).collect();
            while guards.pop().is_some() {}
        }
        Case::ManyThreads => (0..count).for_each(|_| {
            drop(std::thread::spawn(move || info_span!("task").in_scope(flop)).join())
        }),
        Case::ManySpans => {
            let _held = info_span!("held", stagelog.stage = true).entered();
            (0..count).for_each(|_| info_span!("event").in_scope(flop));
        }
        _ => {}
    }
    Ok(())
}

/// The child makes spans and then runs the exit handlers, with stagelog's threads gone.
fn fork_and_wait() -> Outcome {
    // SAFETY: the child uses only the allocator, which glibc readies for it, and stagelog.
    let child = unsafe { libc::fork() };
    if child == 0 {
        steps(5);
        std::process::exit(0);
    }
    let mut status = -1;
    // SAFETY: `status` is valid for the write, and the command is a C string.
    let shell =
        unsafe { (libc::waitpid(child, &raw mut status, 0), libc::system(c"true".as_ptr())).1 };
    sleep(Duration::from_millis(5));
    if (status, shell) == (0, 0) {
        Ok(())
    } else {
        Err(format!("children ended with {status}, {shell}").into())
    }
}

/// New files take the old numbers, and must hold only what the program writes.
fn close_all_and_write() -> Outcome {
    sleep(Duration::from_millis(300));
    // SAFETY: nothing of this program's own is open.
    (3..1024).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
    let names: Vec<String> = (0..60).map(|number| format!("own-{number}")).collect();
    let mut files = names.iter().map(File::create).collect::<Result<Vec<_>, _>>()?;
    for _ in 0..10 {
        info_span!("between").in_scope(|| sleep(Duration::from_millis(50)));
        files.iter_mut().try_for_each(|file| file.write_all(b"x"))?;
    }
    for name in names {
        assert_eq!(fs::read(name)?, b"xxxxxxxxxx");
    }
    Ok(())
}

/// `make` puts something where the rank drafts its file, which the rank then tries to write to.
fn in_place_of_the_next_write(make: impl Fn(&Path) -> Result<bool, Box<dyn Error>>) -> Outcome {
    let start = Instant::now();
    let written = || -> Option<PathBuf> {
        let mut runs = fs::read_dir("stagelog-runs").ok()?.flatten().map(|entry| entry.path());
        let file = runs
            .find_map(|run| Some(run.join("rank-00000.stagelog")).filter(|file| file.exists()))?;
        (file.metadata().ok()?.len() > 0).then(|| file.with_extension("part"))
    };
    while !written().map_or(Ok(false), |draft| make(&draft))? {
        assert!(start.elapsed().as_secs() < 120, "the rank never wrote its file");
        sleep(Duration::from_millis(5));
    }
    sleep(Duration::from_millis(600));
    Ok(())
}
