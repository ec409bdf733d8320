//! Programs that close descriptors, fork, or have very many threads.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Barrier;

use crate::support::*;

fn descriptors() -> Vec<i32> {
    let entries = fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap());
    let numbers =
        Vec::from_iter(entries.map(|entry| entry.file_name().to_str().unwrap().parse().unwrap()));
    // The listing's own descriptor is closed by now.
    numbers
        .into_iter()
        .filter(|number| fs::read_link(format!("/proc/self/fd/{number}")).is_ok())
        .collect()
}

#[test]
fn a_file_that_takes_our_number_is_neither_read_nor_closed() {
    alone(&EVERYONE[..2], |_| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let theirs = descriptors();
        let counters = open("default,page-faults:u");
        let mut own = counters.for_this_thread();
        let before = own.read();
        let ours =
            Vec::from_iter(descriptors().into_iter().filter(|number| !theirs.contains(number)));
        writer.write_all(&[7; 4096]).unwrap();
        let take_over = |&number: &i32| {
            // SAFETY: this is the misuse under test, and the new descriptor has no other owner.
            unsafe {
                assert_eq!(libc::fcntl(number, libc::F_GETFD), libc::FD_CLOEXEC);
                File::from_raw_fd(libc::dup2(reader.as_raw_fd(), number))
            }
        };
        let files = Vec::from_iter(ours.iter().map(take_over));

        let after = own.read();
        assert_eq!(advance(&counters, before, after)("written-bytes"), 4096.);
        if let Some(column) = column(&counters, "page-faults:u") {
            assert!(
                after.counts[column].is_nan() && counters.read_process().counts[column].is_nan()
            );
        }
        drop((own, counters, writer));
        assert!(ours.len() >= 3 && ours.iter().all(|number| descriptors().contains(number)));
        assert_eq!((&files[0]).read_to_end(&mut Vec::new()).unwrap(), 4096);
    });
}

#[test]
fn a_file_that_takes_our_number_between_two_close_readings_changes_no_count() {
    alone(&EVERYONE[..2], |_| {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"rchar: 123456789\nwchar: 123456789\n").unwrap();
        file.rewind().unwrap();
        let counters = open("read-bytes,written-bytes");
        for _ in 0..100 {
            let theirs = descriptors();
            let mut own = counters.for_this_thread();
            let ours = descriptors().into_iter().find(|number| !theirs.contains(number)).unwrap();
            let before = own.read();
            // SAFETY: this is the misuse under test, and the new descriptor has no other owner.
            let mut taken = unsafe { File::from_raw_fd(libc::dup2(file.as_raw_fd(), ours)) };
            for _ in 0..3 {
                let counted = advance(&counters, before, own.read());
                assert_eq!([counted("read-bytes"), counted("written-bytes")], [0., 0.]);
            }
            assert_eq!(taken.stream_position().unwrap(), 0);
        }
    });
}

#[test]
fn a_forked_child_reads_nothing_and_lives() {
    alone(&EVERYONE[..2], |_| {
        let counters = open("default");
        let (mut own, ours) = (counters.for_this_thread(), counters.exclude_this_thread());
        let mut status = 1;
        own.read();
        // SAFETY: the only other thread is waiting for this one, and holds no lock.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let readings =
                    [own.read(), counters.read_process(), counters.for_this_thread().read()];
                drop((own, ours, counters));
                libc::_exit(readings.iter().any(|reading| !reading.counts[0].is_nan()).into());
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0);
        assert!(!own.read().counts[0].is_nan());
    });
}

#[test]
fn many_threads_take_a_small_share_of_descriptors_and_keep_their_software_counters() {
    alone(&EVERYONE[..2], |_| {
        // SAFETY: the pointer is to a live value.
        unsafe {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 256, rlim_max: 256 })
        };
        let theirs = descriptors().len();
        let counters = open("page-faults:u,page-faults,written-bytes");
        let turn = Barrier::new(101);
        let work = || {
            let mut own = counters.for_this_thread();
            let before = own.read();
            fs::write("/dev/null", [0; 9]).unwrap();
            let written = advance(&counters, before, own.read())("written-bytes");
            turn.wait();
            turn.wait();
            assert_eq!(written, 9.);
        };
        let taken = std::thread::scope(|scope| {
            (0..100).for_each(|_| _ = scope.spawn(work));
            turn.wait();
            (descriptors().len() - theirs, turn.wait()).0
        });
        assert!((20..=32).contains(&taken), "{taken}");
        let [absent] = &counters.unavailable()[..] else { panic!("expected one entry") };
        assert_eq!(absent.what, "page-faults:u");
        assert_eq!(absent.why.contains("ulimit -n"), counters.columns().len() == 3);
    });
}
