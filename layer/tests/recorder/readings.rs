//! Counters of regions on one thread, where other tests' threads cannot disturb them.

use std::hint::black_box;
use std::io::Write;

use stagelog_layer::Recorder;
use tracing::info_span;

use crate::support::{both_fronts, config, on_threads, pause};

/// Faults in `count` fresh pages.
fn touch(count: usize) {
    // SAFETY: a private mapping of its own is written within its length and then unmapped.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let memory = libc::mmap(std::ptr::null_mut(), count * page, protection, flags, -1, 0);
        assert_ne!(memory, libc::MAP_FAILED);
        libc::madvise(memory, count * page, libc::MADV_NOHUGEPAGE);
        (0..count).for_each(|index| black_box(memory.cast::<u8>().add(index * page)).write(1));
        libc::munmap(memory, count * page);
    }
}

#[test]
fn long_calls_are_read_exactly_and_short_ones_estimated() {
    let program = |_: &Recorder| {
        on_threads(1, |_| {
            for _ in 0..10 {
                info_span!("long").in_scope(|| (touch(200), pause(2)));
            }
            for _ in 0..5000 {
                info_span!("short").in_scope(|| touch(3));
                info_span!("neighbour").in_scope(|| ());
            }
        });
    };
    both_fronts(config(), program, |run, ()| {
        let column = run.column("page-faults");
        let faults =
            |path| (run.workers(path).counters[column], run.workers(path).estimated >> column & 1);
        assert!(
            (2000.0..2040.0).contains(&faults("long").0) && faults("long").1 == 0,
            "{:?}",
            faults("long")
        );
        // Wide, since calls that a busy machine preempts pass for long ones and skew the estimate.
        assert!((12_000.0..18_000.0).contains(&faults("short").0), "{:?}", faults("short"));
        assert!(
            faults("short").1 == 1 && faults("neighbour").0 < 750.0,
            "{:?}",
            faults("neighbour")
        );
        let cpu = run.workers("neighbour").counters[run.column("cpu-time")];
        assert!(cpu <= run.workers("neighbour").nanos as f64 * 1.5e-9, "{cpu}");
    });
}

#[test]
fn a_crowd_of_short_regions_is_estimated_from_few_readings() {
    let program = |_: &Recorder| {
        on_threads(1, |_| {
            for call in 0..400 * 20 {
                info_span!("", stagelog.name = call % 400).in_scope(|| touch(2));
            }
        });
    };
    both_fronts(config(), program, |run, ()| {
        let column = run.column("page-faults");
        let rows = (0..400).map(|name| run.workers(&name.to_string()));
        let mut faults: Vec<f64> = rows.map(|row| row.counters[column]).collect();
        faults.sort_by(f64::total_cmp);
        assert!(faults[40] >= 36.0 && faults[360] <= 48.0, "{faults:?}");
    });
}

#[test]
fn one_long_call_among_short_ones_is_read_all_the_same() {
    let program = |_: &Recorder| {
        on_threads(1, |_| {
            for step in 0..3000 {
                info_span!("checkpoint")
                    .in_scope(|| (step == 2345).then(|| (touch(2000), pause(400))));
            }
        });
    };
    both_fronts(config(), program, |run, ()| {
        let faults = run.workers("checkpoint").counters[run.column("page-faults")];
        assert!((1800.0..2300.0).contains(&faults), "{faults}");
    });
}

#[test]
fn rare_long_calls_do_not_get_what_their_parent_did_before_them() {
    for spread in [0, 100] {
        let program = |_: &Recorder| {
            let mut random = fastrand::Rng::with_seed(3);
            let mut sink = std::fs::File::create("/dev/null").unwrap();
            for _ in 0..40 {
                for left in (0..100 + random.u32(..=spread)).rev() {
                    info_span!("checkpoint").in_scope(|| (left == 0).then(|| pause(3)));
                    sink.write_all(&[0]).unwrap();
                }
            }
            40.0 * f64::from(100 + spread / 2)
        };
        both_fronts(config(), program, |run, parents| {
            let bytes = run.main("checkpoint").counters[run.column("written-bytes")];
            assert!(bytes < parents / 4.0, "{bytes} of {parents}");
        });
    }
}

#[test]
fn rare_long_calls_keep_their_counts_though_no_reading_is_near() {
    let program = |_: &Recorder| {
        let mut random = fastrand::Rng::with_seed(5);
        let mut sink = std::fs::File::create("/dev/null").unwrap();
        for _ in 0..30 {
            for left in (0..random.u32(100..400)).rev() {
                let _call = info_span!("checkpoint").entered();
                let start = std::time::Instant::now();
                (left == 0).then(|| (sink.write_all(&[0; 1000]).unwrap(), pause(2)));
                while start.elapsed().as_micros() < 30 {}
            }
        }
    };
    both_fronts(config(), program, |run, ()| {
        let bytes = run.main("checkpoint").counters[run.column("written-bytes")];
        // On a busy machine the last reading may be too long ago for a few.
        assert!((22_000.0..33_000.0).contains(&bytes), "{bytes}");
    });
}

#[test]
fn an_open_region_counts_up_to_a_snapshot_from_another_thread() {
    let program = |recorder: &Recorder| {
        let _open = info_span!("open").entered();
        touch(1000);
        std::thread::scope(|scope| scope.spawn(|| recorder.totals()).join().unwrap())
    };
    both_fronts(config(), program, |run, early| {
        let faults = early.rows[1].counters[run.column("page-faults")];
        assert!((1000.0..1050.0).contains(&faults), "{faults}");
    });
}
