//! NVIDIA boards, through the driver's management library loaded at run time.

use std::ffi::{c_int, c_uint};
use std::path::Path;

use libloading::Library;

use super::gauge::{Dial, Gauge};

pub const LIBRARY: &str = "libnvidia-ml.so.1";

const NOT_SUPPORTED: c_int = 3;
const NO_PERMISSION: c_int = 4;
const DRIVER_NOT_LOADED: c_int = 9;
const GPU_IS_LOST: c_int = 15;

/// An `nvmlDevice_t`, which is an opaque pointer that any thread may use.
type Device = usize;
type Query<T> = unsafe extern "C" fn(Device, *mut T) -> c_int;

/// The library is never unloaded: the program may use it too, and it starts threads of its own.
pub struct Nvml(&'static Library);

impl Nvml {
    pub fn load(path: &Path) -> Option<Self> {
        // SAFETY: NVML does nothing on loading that the program could notice.
        let library = unsafe { Library::new(path) }.ok()?;
        Some(Self(Box::leak(Box::new(library))))
    }

    /// A gauge for each board that has a meter, and why any other has none. This can take seconds.
    pub fn start(self) -> (Vec<Gauge>, Vec<String>) {
        let boards = self.count().map(|count| (0..count).map(|index| self.board(index)).collect());
        let (mut gauges, mut problems) = (Vec::new(), Vec::new());
        for board in boards.unwrap_or_else(|why| vec![Err(why)]) {
            match board {
                Ok(gauge) => gauges.push(gauge),
                Err(why) => problems.push(why),
            }
        }
        problems.dedup();
        (gauges, problems)
    }

    /// # Safety
    /// `F` must be the function's type in `nvml.h`.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller's promise; the library stays loaded.
        let symbol = unsafe { self.0.get::<F>(name.as_bytes()) };
        symbol
            .map(|symbol| *symbol)
            .map_err(|_| format!("NVML lacks {name}; update the NVIDIA driver"))
    }

    fn count(&self) -> Result<c_uint, String> {
        let mut count = 0;
        // SAFETY: the types are those of `nvml.h`, and the pointer is to a live number.
        unsafe {
            match self.function::<unsafe extern "C" fn() -> c_int>("nvmlInit_v2")?() {
                // Clusters install the library on nodes that have no board too.
                DRIVER_NOT_LOADED => return Ok(0),
                status => check(status)?,
            }
            check(self.function::<unsafe extern "C" fn(*mut c_uint) -> c_int>(
                "nvmlDeviceGetCount_v2",
            )?(&mut count))?;
        }
        Ok(count)
    }

    fn board(&self, index: c_uint) -> Result<Gauge, String> {
        type ByIndex = unsafe extern "C" fn(c_uint, *mut Device) -> c_int;
        let (mut device, mut number) = (0, index);
        // SAFETY: the types are those of `nvml.h`, and the pointers are to live numbers.
        let energy = unsafe {
            check(self.function::<ByIndex>("nvmlDeviceGetHandleByIndex_v2")?(index, &mut device))?;
            // Ranks that each see one board all call it 0, but its minor number is the host's.
            if let Ok(minor_number) = self.function::<Query<c_uint>>("nvmlDeviceGetMinorNumber") {
                minor_number(device, &mut number);
            }
            self.function::<Query<u64>>("nvmlDeviceGetTotalEnergyConsumption")?
        };
        let source = move || {
            let mut millijoules = 0;
            // SAFETY: NVML gave this handle, and is never shut down by us.
            check(unsafe { energy(device, &mut millijoules) }).map(|()| Some(millijoules))
        };
        let gauge = Gauge::new(format!("gpu-{number}"), Dial::joules(1e-3), Box::new(source));
        gauge.fault().map(String::from).map_or(Ok(gauge), Err)
    }
}

fn check(status: c_int) -> Result<(), String> {
    Err(match status {
        0 => return Ok(()),
        NOT_SUPPORTED => "a board has no energy meter; NVIDIA's have one from Volta on".into(),
        NO_PERMISSION => "this user may not open a board; it needs access to /dev/nvidia*".into(),

        GPU_IS_LOST => "the board has vanished".into(),
        _ => format!("NVML failed with status {status}; `nvidia-smi` may say why"),
    })
}
