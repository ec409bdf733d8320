//! The counters against the real kernel, on work whose counts are known.

#![cfg(target_os = "linux")]

mod hostile;
mod perf_stat;
mod support;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use support::*;

const PAGES: usize = 5000;

fn work() {
    touch_pages(PAGES);
    File::open("/dev/zero").unwrap().read_exact(&mut [0; 3000]).unwrap();
    fs::write("/dev/null", [0; 700]).unwrap();
}

#[track_caller]
fn assert_work(advance: impl Fn(&str) -> f64, times: f64) {
    assert_near(advance("page-faults"), times * PAGES as f64, 0.02);
    assert_eq!([advance("read-bytes"), advance("written-bytes")], [times * 3000., times * 700.]);
}

#[test]
fn a_thread_counts_its_own_work_for_any_user() {
    alone(&EVERYONE, |_| {
        let counters = open("default");
        let mut own = counters.for_this_thread();
        let before = own.read();
        work();
        for _ in 0..20 {
            thread::sleep(Duration::from_millis(1));
            own.read();
            counters.read_process();
        }
        let hops = hop(30);
        thread::spawn(work).join().unwrap();
        let counted = advance(&counters, before, own.read());
        assert_work(&counted, 1.);
        assert!(counted("voluntary-switches") >= 15.);
        assert_eq!(
            counted("context-switches"),
            counted("voluntary-switches") + counted("forced-switches")
        );
        assert!((hops..=hops + counted("context-switches")).contains(&counted("cpu-migrations")));

        let (outer, before) = (thread_seconds(), own.read());
        spin(300e-6);
        let seconds = advance(&counters, before, own.read())("cpu-time");
        assert!((300e-6..thread_seconds() - outer).contains(&seconds), "{seconds}");
    });
}

#[test]
fn readings_a_moment_apart_miss_nothing_that_happens_between_them() {
    alone(&EVERYONE[..2], |_| {
        let counters = open("cpu-time,page-faults,voluntary-switches,written-bytes");
        let (mut own, mut sink) = (counters.for_this_thread(), File::create("/dev/null").unwrap());
        // SAFETY: it takes only numbers. Otherwise no sleep would be shorter than 50 µs.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1, 0, 0, 0) };
        let (mut random, mut written) = (fastrand::Rng::with_seed(7), 0.);
        for _ in 0..5000 {
            match random.u8(..8) {
                0 => _ = touch_pages(1),
                1 => written += sink.write(b".").unwrap() as f64,
                2 => thread::sleep(Duration::from_micros(10)),
                3 => spin(5e-6),
                _ => {}
            }
            let (before, counts, after) = (thread_usage(), own.read().counts, thread_usage());
            // A hypervisor may take the CPU during the 50 µs for which its clock is not asked.
            assert!((before[0] - 5e-6..after[0] + 55e-6).contains(&counts[0]));
            assert!((1..3).all(|at| (before[at]..=after[at]).contains(&counts[at])));
            assert_eq!(counts[3], written);
        }
    });
}

#[test]
fn another_thread_reads_the_same_figures() {
    alone(&EVERYONE, |_| {
        let counters = open("default");
        let (own, turn) = (Mutex::new(None), Barrier::new(2));
        thread::scope(|scope| {
            let worker = || {
                let mut counters = counters.for_this_thread();
                let before = counters.read();
                work();
                *own.lock().unwrap() = Some((counters, before, hop(10)));
                turn.wait();
                turn.wait();
            };
            thread::Builder::new().name("a) b\nc 1 2".into()).spawn_scoped(scope, worker).unwrap();
            turn.wait();
            let (mut theirs, before, hops) = own.lock().unwrap().take().unwrap();
            let after = theirs.read_from_outside();
            turn.wait();
            let counted = advance(&counters, before, after);
            assert_work(&counted, 1.);
            assert!(counted("cpu-time") > 0. && counted("cpu-migrations") >= hops);
        });
    });
}

#[test]
fn the_process_counts_earlier_later_and_ended_threads_but_not_our_own() {
    alone(&EVERYONE, |_| {
        let (turn, opened) = (Barrier::new(3), std::sync::OnceLock::new());
        let on_cue = |job: &dyn Fn()| {
            turn.wait();
            turn.wait();
            job();
            turn.wait();
            turn.wait();
        };
        let (before, during, hops) = thread::scope(|scope| {
            scope.spawn(|| on_cue(&work));
            let counters = opened.get_or_init(|| open("default,page-faults:u"));
            scope.spawn(|| {
                let _ours = counters.exclude_this_thread();
                on_cue(&|| (work(), spin(0.3), hop(500)).0);
            });
            turn.wait();
            let before = counters.read_process();
            turn.wait();
            thread::spawn(work).join().unwrap();
            let hops = hop(20);
            turn.wait();
            let during = counters.read_process();
            turn.wait();
            (before, during, hops)
        });
        let counters = opened.get().unwrap();
        for after in [during, counters.read_process()] {
            let counted = advance(counters, before, after);
            assert_work(&counted, 2.);
            assert!(counted("cpu-time") < 0.25, "{}", counted("cpu-time"));
            assert!(
                (hops..250.).contains(&counted("cpu-migrations")),
                "{}",
                counted("cpu-migrations")
            );
            if column(counters, "page-faults:u").is_some() {
                assert_near(counted("page-faults:u"), 2. * PAGES as f64, 0.02);
            }
        }
    });
}

#[test]
fn our_own_busy_thread_and_the_reads_of_others_never_show() {
    alone(&EVERYONE[..2], |_| {
        let counters = open("default");
        let before = counters.read_process();
        let (ready, mut most_bytes) = (Barrier::new(2), 0_f64);
        thread::scope(|scope| {
            let ours = scope.spawn(|| {
                let _ours = counters.exclude_this_thread();
                ready.wait();
                (0..20_000).for_each(|_| fs::write("/dev/null", [0; 700]).unwrap());
            });
            scope.spawn(|| {
                let mut own = counters.for_this_thread();
                (0..2000).for_each(|_| _ = own.read());
            });
            ready.wait();
            while !ours.is_finished() {
                let counted = advance(&counters, before, counters.read_process());
                most_bytes = most_bytes.max(counted("read-bytes") + counted("written-bytes"));
            }
        });
        // The allocator reads a few bytes of settings when it makes a new arena.
        assert!(most_bytes < 20., "{most_bytes}");
    });
}

#[test]
fn the_peak_of_memory_is_this_programs_and_not_its_launchers() {
    if std::env::var_os("TEST_RESTRICTION").is_none() {
        touch_pages(20 * PAGES);
    }
    alone(&EVERYONE[..2], |_| {
        let counters = open("default");
        let before = counters.read_process();
        let bytes = touch_pages(4 * PAGES);
        let after = counters.read_process();
        assert_near((after.peak_bytes - before.resident_bytes) as f64, bytes as f64, 0.1);
        assert!((1..bytes / 2).contains(&after.resident_bytes));
    });
}

#[test]
fn what_perf_refuses_is_absent_with_a_remedy() {
    alone(&EVERYONE[2..], |user| {
        let counters = open("page-faults:k,cpu-time");
        let [absent] = &counters.unavailable()[..] else { panic!("expected one entry") };
        assert_eq!((&*absent.what, counters.columns().len()), ("page-faults:k", 1));
        assert_eq!(absent.why.contains("seccomp"), user == User::Refused(libc::EPERM));
    });
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_time_stamp_counter_is_counted_while_the_thread_runs() {
    alone(&EVERYONE[..2], |_| {
        let counters = open("msr/tsc/,cpu-time");
        if let [absent] = &counters.unavailable()[..] {
            return assert!(absent.why.contains("PERFMON"), "{absent:?}");
        }
        // SAFETY: every x86-64 processor has the instruction.
        let ticks = || unsafe { std::arch::x86_64::_rdtsc() } as f64;
        let mut own = counters.for_this_thread();
        let (start, first_tick) = (std::time::Instant::now(), ticks());
        let before = [own.read(), counters.read_process()];
        spin(0.1);
        thread::sleep(Duration::from_millis(300));
        let after = [own.read(), counters.read_process()];
        let hertz = (ticks() - first_tick) / start.elapsed().as_secs_f64();
        for (before, after) in before.into_iter().zip(after) {
            let counted = advance(&counters, before, after);
            // Time that a hypervisor takes is in the ticks and not in the CPU time.
            let ratio = counted("msr/tsc/") / hertz / counted("cpu-time");
            assert!((0.9..3.).contains(&ratio), "{ratio}");
            assert_eq!(after.estimated_since(&before), 0);
        }
    });
}
