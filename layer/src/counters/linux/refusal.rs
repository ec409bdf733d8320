//! Why the kernel refused an event, and the least privilege that would change its mind.

use std::io;
use std::path::Path;

use super::descriptors::SHARE;
use crate::counters::choice::NO_PMU;
use crate::counters::pmu::{Pmu, text_of};

/// How much an event sees. The number is the highest `perf_event_paranoid` that allows it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    UserSpace = 2,
    Kernel = 1,
    Socket = 0,
}

/// What is known of this machine that bears on a refusal.
pub struct Circumstances {
    paranoid: Option<i32>,
    lacks_pmu: bool,
}

impl Circumstances {
    pub fn of(sysfs: &Path) -> Self {
        let pmus = Pmu::all(sysfs);
        let paranoid = text_of("/proc/sys/kernel/perf_event_paranoid");
        Self {
            paranoid: paranoid.and_then(|level| level.parse().ok()),
            lacks_pmu: !pmus.iter().any(Pmu::is_core),
        }
    }

    pub fn explain(&self, error: &io::Error, reach: Reach, needs_pmu: bool) -> String {
        let allowed = reach as i32;
        match (error.raw_os_error().unwrap_or(0), self.paranoid) {
            (libc::EMFILE | libc::ENFILE, _) => out_of_descriptors(),
            _ if needs_pmu && self.lacks_pmu => NO_PMU.into(),
            (libc::EACCES, Some(level)) if level > allowed => format!(
                "kernel.perf_event_paranoid is {level}; an administrator can run \
                `sysctl kernel.perf_event_paranoid={allowed}`, or give the program CAP_PERFMON"
            ),
            (libc::EACCES, _) => "a security module such as SELinux forbids perf_event_open; \
                an administrator can allow it in the policy"
                .into(),
            (libc::ENOSYS, None) => {
                "this kernel has no perf events; it needs CONFIG_PERF_EVENTS".into()
            }
            (libc::EPERM | libc::ENOSYS, _) => "a seccomp filter, as in a container, forbids \
                perf_event_open; allow that call, or start the container with `--cap-add PERFMON`"
                .into(),
            (libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV | libc::EINVAL, _) => {
                "this processor or kernel cannot count it, or not in that domain; \
                `perf list` shows what it can"
                    .into()
            }
            (libc::EBUSY, _) => {
                "another program has the PMU to itself; run when it has ended".into()
            }
            _ => format!("perf_event_open failed: {error}"),
        }
    }
}

pub fn out_of_descriptors() -> String {
    format!(
        "stagelog takes at most 1/{SHARE} of the limit on open files, and needs one for each event \
        and thread; raise `ulimit -n`, or name fewer counters in STAGELOG_COUNTERS"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_names_the_least_remedy() {
        let cases = [
            (
                libc::EACCES,
                4,
                false,
                Reach::UserSpace,
                "is 4; an administrator can run `sysctl kernel.perf_event_paranoid=2`",
            ),
            (libc::EACCES, 2, false, Reach::Kernel, "perf_event_paranoid=1`"),
            (libc::EACCES, 2, false, Reach::Socket, "perf_event_paranoid=0`"),
            (libc::EACCES, 2, false, Reach::UserSpace, "security module"),
            (libc::EPERM, 2, false, Reach::UserSpace, "--cap-add PERFMON"),
            (libc::EACCES, 4, true, Reach::UserSpace, "no PMU"),
            (libc::ENOENT, 2, false, Reach::UserSpace, "cannot count it"),
            (libc::EMFILE, 2, false, Reach::UserSpace, "ulimit -n"),
        ];
        for (errno, level, lacks_pmu, reach, expected) in cases {
            let machine = Circumstances { paranoid: Some(level), lacks_pmu };
            let why = machine.explain(&io::Error::from_raw_os_error(errno), reach, true);
            assert!(why.contains(expected), "{why}");
        }
    }
}
