//! `STAGELOG_BARRIERS`: barriers around stages that give up rather than hang.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use stagelog_layer::Recorder;
use stagelog_layer::snapshot::Unavailable;

use crate::figures::time;
use crate::health::warn;

/// Most barriers end within this, so until then a rank only yields between tests.
const EAGER: Duration = Duration::from_millis(2);

/// What a rank that gives up puts in place of a barrier's numbers.
const FAREWELL: [i64; 2] = [i64::MAX; 2];
const FAREWELL_PATIENCE: Duration = Duration::from_millis(200);

/// A non-blocking reduction over all ranks, on a communicator that the program does not use.
pub trait Collective: Send {
    /// Starts taking the maximum of each number. False if MPI is not running.
    ///
    /// An earlier reduction may never have ended; its memory must stay valid for good.
    fn start(&mut self, numbers: [i64; 2]) -> bool;
    /// The result of the latest reduction, once it has ended.
    fn test(&mut self) -> Option<[i64; 2]>;
}

/// Makes the recorder's main thread pass a barrier before and after each stage.
///
/// A rank waits for `patience` or a tenth of the run so far, whichever is longer.
pub fn install(
    recorder: &Recorder,
    collective: Box<dyn Collective>,
    rank: u32,
    patience: Duration,
) {
    let (collective, start) = (Mutex::new(collective), Instant::now());
    recorder.set_barrier(Box::new(move |mark| {
        pass(collective.lock().as_mut(), mark, patience.max(start.elapsed() / 10)).inspect_err(
            |why| {
                if rank == 0 {
                    warn(format_args!("barriers are off from here on, since {why}"));
                }
            },
        )
    }));
}

/// Stands in a run's figures if barriers were wanted and nothing could provide them.
pub(crate) fn lacking() -> Unavailable {
    let why =
        "they need MPI; give Builder::communicator one, or start the program with `stagelog run`";
    Unavailable { what: "barriers".into(), why: why.into() }
}

fn pass(collective: &mut dyn Collective, mark: u64, patience: Duration) -> Result<(), String> {
    // The maxima of a number and of its complement are each other's only if all ranks gave it.
    let numbers = [mark as i64, !mark as i64];
    if !collective.start(numbers) {
        return Ok(());
    }
    let why = match result_within(collective, patience) {
        Some(result) if result == numbers => return Ok(()),
        Some(FAREWELL) => return Err("another rank gave up waiting for this one".into()),
        Some(_) => {
            "ranks came to different barriers; every rank must enter the same stages in the \
                    same order"
                .into()
        }
        None => format!(
            "some rank did not come within {}; every rank must enter the same stages, or \
             STAGELOG_BARRIER_TIMEOUT must be longer",
            time(patience.as_secs_f64())
        ),
    };
    // Every rank starts exactly one more. A late rank takes it for its next barrier and so hears
    // that they are over, and MPI is left with no unmatched message to complain of.
    if collective.start(FAREWELL) {
        result_within(collective, FAREWELL_PATIENCE);
    }
    Err(why)
}

fn result_within(collective: &mut dyn Collective, patience: Duration) -> Option<[i64; 2]> {
    let start = Instant::now();
    loop {
        match (collective.test(), start.elapsed()) {
            (Some(result), _) => return Some(result),
            (None, waited) if waited >= patience => return None,
            (None, waited) if waited < EAGER => std::thread::yield_now(),
            (None, waited) => std::thread::sleep((waited / 100).min(Duration::from_millis(1))),
        }
    }
}

#[cfg(feature = "mpi")]
pub(crate) use communicator::Communicator;

#[cfg(feature = "mpi")]
mod communicator {
    use mpi::ffi;
    use mpi::raw::AsRaw;

    /// The numbers, then the result. MPI may write to it for as long as a reduction is open.
    type Buffer = [[i64; 2]; 2];

    /// A duplicate of the program's communicator. It is never freed, as that would call MPI at the end.
    pub(crate) struct Communicator {
        handle: ffi::MPI_Comm,
        open: Option<(ffi::MPI_Request, *mut Buffer)>,
    }

    // SAFETY: handles are plain values, and only the thread that started stagelog uses them.
    unsafe impl Send for Communicator {}

    impl Communicator {
        /// This is collective.
        pub fn duplicate(communicator: &impl mpi::topology::Communicator) -> Self {
            Self {
                handle: std::mem::ManuallyDrop::new(communicator.duplicate()).as_raw(),
                open: None,
            }
        }
    }

    impl super::Collective for Communicator {
        fn start(&mut self, numbers: [i64; 2]) -> bool {
            if mpi::environment::is_finalized() {
                return false;
            }
            let buffer: *mut Buffer = Box::into_raw(Box::new([numbers, [0; 2]]));
            // SAFETY: MPI is running, both halves hold two such integers, and the buffer is freed
            // only once the reduction has ended.
            unsafe {
                let (numbers, result) = (&raw const (*buffer)[0], &raw mut (*buffer)[1]);
                let mut request = ffi::RSMPI_REQUEST_NULL;
                let (kind, maximum) = (ffi::RSMPI_INT64_T, ffi::RSMPI_MAX);
                ffi::MPI_Iallreduce(
                    numbers.cast(),
                    result.cast(),
                    2,
                    kind,
                    maximum,
                    self.handle,
                    &raw mut request,
                );
                self.open = Some((request, buffer));
            }
            true
        }

        fn test(&mut self) -> Option<[i64; 2]> {
            let (request, _) = self.open.as_mut()?;
            let mut ended = 0;
            // SAFETY: the request is open, and the flag is valid for the write.
            unsafe { ffi::MPI_Test(request, &raw mut ended, ffi::RSMPI_STATUS_IGNORE) };
            let (_, buffer) = self.open.take_if(|_| ended != 0)?;
            // SAFETY: `start` made it from a box, and MPI has done with it.
            Some(unsafe { Box::from_raw(buffer) }[1])
        }
    }
}
