//! What differs between the families of MPI, and the questions that hooks ask of any.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::real::{self, Real, symbol};

/// A communicator, datatype or request: a pointer, or an `int` with a clean upper half.
pub type Handle = usize;

/// The constants of one family.
pub struct Abi {
    /// Whether handles are `int`s.
    pub narrow_handles: bool,
    pub world: Handle,
    pub int64: Handle,
    pub maximum: Handle,
    pub in_place: usize,
    pub status_ignore: usize,
    pub proc_null: c_int,
    /// `MPI_CART`, `MPI_GRAPH` and `MPI_DIST_GRAPH`.
    topologies: [c_int; 3],
}

const STANDARD: Abi = Abi {
    narrow_handles: false,
    world: 0x101,
    int64: 0x258,
    maximum: 0x23,
    in_place: 1,
    status_ignore: 0,
    proc_null: -3,
    topologies: [211, 212, 213],
};

/// Also Intel MPI, MVAPICH and Cray MPICH, which share its ABI.
const MPICH: Abi = Abi {
    narrow_handles: true,
    world: 0x4400_0000,
    int64: 0x4c00_083a,
    maximum: 0x5800_0001,
    in_place: usize::MAX,
    status_ignore: 1,
    proc_null: -1,
    topologies: [2, 1, 3],
};

/// Calls a `PMPI_` function whose arguments are all words. Whether it exists and succeeded.
macro_rules! ask {
    ($name:literal $(, $argument:expr)*) => {{
        static REAL: Real = Real::new(symbol!("PMPI_", $name));
        REAL.get().is_some_and(|function| {
            type Function = unsafe extern "C-unwind" fn($(ask!(@word $argument)),*) -> c_int;
            // SAFETY: it takes handles that the program has used, and places for its answers.
            unsafe { std::mem::transmute::<usize, Function>(function)($($argument),*) == 0 }
        })
    }};
    (@word $argument:expr) => { usize };
}
pub(super) use ask;

pub fn out<T>(place: &mut T) -> usize {
    std::ptr::from_mut(place).expose_provenance()
}

/// The `int` that `question` writes to the address that it is given.
#[inline(always)]
fn answer(question: impl FnOnce(usize) -> bool) -> Option<usize> {
    let mut answer: c_int = -1;
    question(out(&mut answer)).then(|| usize::try_from(answer).ok())?
}

impl Abi {
    /// In this order, since a library of the standard ABI is built from one of the others.
    pub fn detect() -> Option<Self> {
        let mut minor: c_int = 0;
        if answer(|major| ask!("Abi_get_version", major, out(&mut minor))) >= Some(1) {
            return Some(STANDARD);
        }
        Self::open_mpi().or_else(|| real::data(c"MPIR_Dup_fn").map(|_| MPICH))
    }

    fn open_mpi() -> Option<Self> {
        Some(Self {
            world: real::data(c"ompi_mpi_comm_world")?,
            int64: real::data(c"ompi_mpi_int64_t")?,
            maximum: real::data(c"ompi_mpi_op_max")?,
            proc_null: -2,
            topologies: [1, 2, 3],
            ..STANDARD
        })
    }

    /// This process's rank, and how many there are.
    pub fn place(&self) -> Option<(u32, u32)> {
        Some((rank(self.world)? as u32, size(self.world)? as u32))
    }

    /// The size is asked each time, since a freed handle is soon another communicator's. One of the
    /// world's size can only be an intercommunicator if it leads to another job.
    #[inline(always)]
    pub fn spans_all(&self, communicator: Handle) -> bool {
        static WORLD_SIZE: OnceLock<Option<usize>> = OnceLock::new();
        static LAST_INTRA: AtomicUsize = AtomicUsize::new(0);
        let is_intra = || {
            LAST_INTRA.load(Relaxed) == communicator
                || (!is_inter(communicator))
                    .then(|| LAST_INTRA.store(communicator, Relaxed))
                    .is_some()
        };
        communicator == self.world
            || size(communicator) == *WORLD_SIZE.get_or_init(|| size(self.world)) && is_intra()
    }

    /// How many neighbours this rank sends to.
    pub fn neighbours(&self, communicator: Handle) -> Option<usize> {
        let topology = answer(|kind| ask!("Topo_test", communicator, kind))?;
        let (mut sources, mut weighted): (c_int, c_int) = (0, 0);
        let (sources, weighted) = (out(&mut sources), out(&mut weighted));
        match self.topologies.iter().position(|&known| known as usize == topology)? {
            0 => Some(2 * answer(|axes| ask!("Cartdim_get", communicator, axes))?),
            1 => {
                let rank = rank(communicator)?;
                answer(|count| ask!("Graph_neighbors_count", communicator, rank, count))
            }
            _ => {
                answer(|to| ask!("Dist_graph_neighbors_count", communicator, sources, to, weighted))
            }
        }
    }
}

pub fn rank(communicator: Handle) -> Option<usize> {
    answer(|rank| ask!("Comm_rank", communicator, rank))
}

#[inline(always)]
pub fn size(communicator: Handle) -> Option<usize> {
    answer(|size| ask!("Comm_size", communicator, size))
}

pub fn is_inter(communicator: Handle) -> bool {
    answer(|flag| ask!("Comm_test_inter", communicator, flag)) != Some(0)
}

/// How many ranks a collective reaches, which is the length of its arrays.
pub fn peers(communicator: Handle) -> Option<usize> {
    if is_inter(communicator) {
        answer(|size| ask!("Comm_remote_size", communicator, size))
    } else {
        size(communicator)
    }
}

#[inline(always)]
pub fn type_size(datatype: Handle) -> u64 {
    let mut size: i64 = 0;
    if ask!("Type_size_x", datatype, out(&mut size)) { size.max(0) as u64 } else { 0 }
}

/// How many items a finished receive got, if that is a whole number that fits an `int`.
#[inline]
pub fn items(status: usize, datatype: Handle) -> Option<u64> {
    answer(|count| ask!("Get_count", status, datatype, count)).map(|count| count as u64)
}
