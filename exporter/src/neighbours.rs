//! How many ranks of this launch are alive on this host, without MPI, the network or files.
//!
//! Each rank binds an abstract Unix socket named by the launch, the host and a slot. The kernel
//! frees the name when the rank ends, however it ends. Nothing is ever sent.

use std::io::{self, ErrorKind};
use std::os::fd::IntoRawFd;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::{Duration, Instant};

use crate::identity::Identity;

/// The most ranks on one host.
const MAX_SLOTS: u32 = 4096;
/// How many slots one count probes while nothing changes, and how far past the last rank it looks.
const PROBES: usize = 16;
/// Ranks start at much the same time, so counts are frequent at first.
const STARTING: Duration = Duration::from_secs(1);
const PAUSES: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(100));

#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Unseen,
    Alive,
    Gone,
}

/// This rank's place among those on its host. The others count it until this is dropped.
pub struct Neighbours {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    prefix: String,
    socket: Option<UnixDatagram>,
    own: u32,
    slots: Vec<Slot>,
    /// Where the next count starts to probe.
    next: usize,
    has_counted: bool,
    promised: u32,
    last_arrival: Instant,
}

impl Neighbours {
    /// Takes the slot that the launcher gave this rank, or else the first free one.
    pub fn join(identity: &Identity) -> Self {
        // Simulated hosts and containers can share one space of socket names.
        let host = xxhash_rust::xxh3::xxh3_64(identity.host.as_bytes());
        let slots = identity.ranks.clamp(1, MAX_SLOTS);
        let given = identity.local_rank.filter(|&slot| slot < slots);
        let mut neighbours = Self {
            prefix: format!("stagelog/{:016x}/{host:016x}", identity.launch),
            socket: None,
            own: given.unwrap_or(0),
            slots: vec![Slot::Unseen; slots as usize],
            next: 0,
            has_counted: false,
            promised: identity.local_ranks.unwrap_or(1).clamp(1, slots),
            last_arrival: Instant::now(),
        };
        if slots > 1 {
            neighbours.bind(given.into_iter().chain(0..slots));
        }
        neighbours.slots[neighbours.own as usize] = Slot::Alive;
        neighbours
    }

    /// A number from 0 that no other living rank on this host has.
    pub fn slot(&self) -> u32 {
        self.own
    }

    /// The ranks on this host now, this one included. One change among very many ranks may take a
    /// few calls to show.
    pub fn count(&mut self) -> u32 {
        if self.socket.is_none() {
            return self.promised;
        }
        // A new socket each time, since the program may close any that is kept.
        if let Ok(probe) = UnixDatagram::unbound()
            && (!std::mem::replace(&mut self.has_counted, true) || self.spot_check(&probe))
        {
            self.survey(&probe);
        }
        self.slots.iter().filter(|&&slot| slot == Slot::Alive).count() as u32
    }

    /// How long to wait before the next count.
    pub fn pause(&self) -> Duration {
        let seen = self.slots.iter().filter(|&&slot| slot != Slot::Unseen).count();
        let expects_more =
            seen < self.slots.len() && (self.promised == 1 || seen < self.promised as usize);
        if expects_more && self.last_arrival.elapsed() < STARTING { PAUSES.0 } else { PAUSES.1 }
    }

    fn bind(&mut self, slots: impl Iterator<Item = u32>) {
        for slot in slots {
            match self.address(slot as usize).and_then(|address| UnixDatagram::bind_addr(&address))
            {
                Ok(socket) => return (self.socket, self.own) = (Some(socket), slot),
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                Err(_) => return,
            }
        }
    }

    /// The end of the slots worth probing.
    fn horizon(&self) -> usize {
        let last_seen = self.slots.iter().rposition(|&slot| slot != Slot::Unseen).unwrap_or(0);
        (last_seen + 1 + PROBES).max(self.promised as usize).min(self.slots.len())
    }

    /// Whether any of the next few slots has changed.
    fn spot_check(&mut self, probe: &UnixDatagram) -> bool {
        let horizon = self.horizon();
        (0..PROBES.min(horizon)).any(|_| {
            self.next = (self.next + 1) % horizon;
            self.update(probe, self.next)
        })
    }

    fn survey(&mut self, probe: &UnixDatagram) {
        let mut surveyed = 0..0;
        // Each rank that is found moves the horizon.
        while surveyed.end < self.horizon() {
            surveyed = surveyed.end..self.horizon();
            for slot in surveyed.clone() {
                self.update(probe, slot);
            }
        }
    }

    /// Probes one slot, and says whether it has changed.
    fn update(&mut self, probe: &UnixDatagram, slot: usize) -> bool {
        let is_alive = slot == self.own as usize
            || self.address(slot).and_then(|address| probe.connect_addr(&address)).is_ok();
        let has_changed = is_alive != (self.slots[slot] == Slot::Alive);
        if has_changed {
            self.slots[slot] = if is_alive { Slot::Alive } else { Slot::Gone };
            self.last_arrival = if is_alive { Instant::now() } else { self.last_arrival };
        }
        has_changed
    }

    #[cfg(target_os = "linux")]
    fn address(&self, slot: usize) -> io::Result<SocketAddr> {
        use std::os::linux::net::SocketAddrExt;
        SocketAddr::from_abstract_name(format!("{}/{slot}", self.prefix))
    }

    #[cfg(not(target_os = "linux"))]
    fn address(&self, _slot: usize) -> io::Result<SocketAddr> {
        Err(ErrorKind::Unsupported.into())
    }
}

impl Drop for Neighbours {
    fn drop(&mut self) {
        let Some(socket) = self.socket.take() else { return };
        let name = |address: io::Result<SocketAddr>| address.ok().map(|name| format!("{name:?}"));
        if name(socket.local_addr()) != name(self.address(self.own as usize)) {
            // The program has closed it, and the number may be one of its own files by now.
            let _ = socket.into_raw_fd();
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    fn launch(ranks: u32) -> Identity {
        Identity { launch: fastrand::u64(..), host: "a".into(), ranks, ..Identity::default() }
    }

    /// A child that another test is starting holds copies of the sockets for a moment.
    fn settles_at(rank: &mut Neighbours, expected: u32) {
        let deadline = Instant::now() + Duration::from_secs(20);
        while rank.count() != expected {
            assert!(Instant::now() < deadline, "{} ranks, not {expected}", rank.count());
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    #[test]
    fn ranks_come_and_go_and_other_hosts_and_launches_do_not_count() {
        let identity = launch(8);
        let mut first = Neighbours::join(&identity);
        let _other_host = Neighbours::join(&Identity { host: "b".into(), ..identity.clone() });
        let _other_launch = Neighbours::join(&launch(8));
        assert_eq!(first.count(), 1);
        let (second, mut third) = (Neighbours::join(&identity), Neighbours::join(&identity));
        assert_eq!([first.slot(), second.slot(), third.slot()], [0, 1, 2]);
        assert_eq!([first.count(), third.count()], [3, 3]);
        drop((first, second));
        settles_at(&mut third, 1);
    }

    #[test]
    fn promised_ranks_are_looked_for_often_and_count_once_they_are_there() {
        let identity = Identity { local_ranks: Some(4), ..launch(8) };
        let join =
            |slot| Neighbours::join(&Identity { local_rank: Some(slot), ..identity.clone() });
        let (mut early, other) = (join(3), join(1));
        assert_eq!((early.slot(), early.count()), (3, 2));
        early.last_arrival = Instant::now() + STARTING;
        assert_eq!(early.pause(), PAUSES.0);
        early.last_arrival -= 3 * STARTING;
        assert_eq!(early.pause(), PAUSES.1);
        drop(other);
        settles_at(&mut early, 1);
    }

    #[test]
    fn a_full_host_of_a_wide_run_is_counted_at_once_and_one_death_is_found() {
        let identity = launch(100_000);
        let mut ranks: Vec<_> = (0..256).map(|_| Neighbours::join(&identity)).collect();
        assert_eq!(ranks[0].count(), 256);
        ranks.remove(200);
        settles_at(&mut ranks[0], 255);
    }
}
