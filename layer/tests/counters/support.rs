//! Runs a test in a process of its own under each kind of restriction, and does known work.

use std::path::Path;
use std::process::Command;

use stagelog_layer::counters::{CounterChoice, Counters, Reading};

const SETTING: &str = "TEST_RESTRICTION";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User {
    /// Whoever runs the tests.
    Unchanged,
    Unprivileged,
    /// `perf_event_open` fails with this error, as at paranoid 3 and 4 or in a container.
    Refused(i32),
}

pub const EVERYONE: [User; 4] =
    [User::Unchanged, User::Unprivileged, User::Refused(libc::EACCES), User::Refused(libc::EPERM)];

/// Counts of the whole process mean nothing while other tests run in it.
pub fn alone(users: &[User], test: impl FnOnce(User)) {
    if let Ok(index) = std::env::var(SETTING) {
        let user = users[index.parse::<usize>().unwrap()];
        restrict(user);
        return test(user);
    }
    for (index, user) in users.iter().enumerate() {
        let output = this_test().env(SETTING, index.to_string()).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && text.contains("1 passed"),
            "as {user:?}: {}\n{text}",
            output.status
        );
    }
}

pub fn this_test() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    command
}

fn restrict(user: User) {
    // SAFETY: these calls take only numbers.
    unsafe {
        if user != User::Unchanged && libc::geteuid() == 0 {
            assert_eq!((libc::setgid(65534), libc::setuid(65534)), (0, 0));
            // As after `exec`, so that the process owns its files in /proc.
            libc::prctl(libc::PR_SET_DUMPABLE, 1, 0, 0, 0);
        }
    }
    let User::Refused(error) = user else { return };
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_perf_event_open as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | error as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the filter outlives the call, which copies it.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter), 0);
    }
}

pub fn open(names: &str) -> Counters {
    let sysfs = Path::new("/sys");
    Counters::open(&CounterChoice::parse(Some(names), sysfs).unwrap(), sysfs)
}

pub fn column(counters: &Counters, name: &str) -> Option<usize> {
    counters.columns().iter().position(|column| column.name == name)
}

/// How far each named counter advanced between two readings.
pub fn advance(counters: &Counters, before: Reading, after: Reading) -> impl Fn(&str) -> f64 {
    move |name| {
        let column =
            column(counters, name).unwrap_or_else(|| panic!("{:?}", counters.unavailable()));
        after.counts[column] - before.counts[column]
    }
}

#[track_caller]
pub fn assert_near(count: f64, expected: f64, share: f64) {
    assert!((count - expected).abs() <= share * expected, "{count}, not {expected}");
}

/// Causes one fault for each page, and gives the bytes that it held.
pub fn touch_pages(pages: usize) -> u64 {
    // SAFETY: it writes only within a new private mapping.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let start = libc::mmap(std::ptr::null_mut(), pages * page, access, flags, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        libc::madvise(start, pages * page, libc::MADV_NOHUGEPAGE);
        (0..pages).for_each(|index| start.cast::<u8>().add(index * page).write_volatile(1));
        libc::munmap(start, pages * page);
        (pages * page) as u64
    }
}

pub fn thread_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// CPU seconds, faults and voluntary switches.
pub fn thread_usage() -> [f64; 3] {
    // SAFETY: `rusage` is plain numbers, and the pointer is to a live one.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    [thread_seconds(), (usage.ru_minflt + usage.ru_majflt) as f64, usage.ru_nvcsw as f64]
}

pub fn spin(seconds: f64) {
    let end = thread_seconds() + seconds;
    while thread_seconds() < end {}
}

/// Moves the thread between two CPUs, and says how often it surely did.
pub fn hop(times: usize) -> f64 {
    // SAFETY: a set of CPUs is plain bits, and the pointers are to live sets of the given size.
    unsafe {
        let (mut allowed, size) = (std::mem::zeroed(), size_of::<libc::cpu_set_t>());
        libc::sched_getaffinity(0, size, &mut allowed);
        let cpus =
            Vec::from_iter((0..8 * size).filter(|&cpu| libc::CPU_ISSET(cpu, &allowed)).take(2));
        for &cpu in cpus.iter().cycle().take(times + 1) {
            let mut one = std::mem::zeroed();
            libc::CPU_SET(cpu, &mut one);
            libc::sched_setaffinity(0, size, &one);
        }
        libc::sched_setaffinity(0, size, &allowed);
        (times * (cpus.len() - 1)) as f64
    }
}
