//! The NVIDIA driver: finds its library, checks its age, and binds its entry points in [`sys`].
//!
//! Only cudarc's types are used. Its loader would take a toolkit's stub for the driver, and panics
//! at an entry point that the driver lacks.

mod library;
pub mod sys;

use anyhow::{Result, anyhow, bail};
use std::ffi::{CStr, c_int};
use sys::CUresult::{self, *};

/// The entry points that some work needs, and the first CUDA version that has them all.
pub struct Requirement {
    work: &'static str,
    /// As `CUDA_VERSION` gives it.
    cuda: c_int,
    /// The first release of the driver for that version.
    release: u32,
    entry_points: &'static [&'static str],
}

/// `cuCtxGetId` and `cuStreamGetId` are the latest of these.
const FOR_ALL: Requirement =
    Requirement { work: "Berth", cuda: 12000, release: 525, entry_points: sys::FOR_ALL };

/// `cuFuncGetParamInfo` is the latest of these.
pub const FOR_CUDA_PROGRAMS: Requirement = Requirement {
    work: "a CUDA program that is linked with Berth",
    cuda: 12040,
    release: 550,
    entry_points: sys::FOR_CUDA_PROGRAMS,
};

/// The number of GPUs, or why the process has none.
pub type Presence = Result<usize>;

/// Starts the driver. Fails where there is a GPU that its driver cannot serve, since a program must
/// not take that for a machine with no GPU.
pub fn gpu_count() -> Result<Presence> {
    if let Err(absence) = library::driver() {
        return Ok(Err(anyhow!("{absence}")));
    }
    let mut count = 0;
    // SAFETY: the driver writes `count`.
    let status = unsafe {
        match sys::cuInit(0) {
            CUDA_SUCCESS => sys::cuDeviceGetCount(&mut count),
            failure => failure,
        }
    };
    match status {
        CUDA_SUCCESS if count > 0 => FOR_ALL.check().map(|()| Ok(count as usize)),
        CUDA_SUCCESS | CUDA_ERROR_NO_DEVICE => Ok(Err(anyhow!("the NVIDIA driver sees no GPU"))),
        CUDA_ERROR_SYSTEM_DRIVER_MISMATCH | CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => bail!(
            "the NVIDIA driver's library does not match its kernel module: {}; install both of one release, and reboot",
            describe(status)
        ),
        failure => Ok(Err(anyhow!("the NVIDIA driver cannot start: {}", describe(failure)))),
    }
}

/// Starts the driver if there is one, and runs `when_loaded` just before.
pub fn start(when_loaded: fn()) {
    library::start(when_loaded);
}

/// Whether any code in the process has started the driver. Loads and starts nothing.
pub fn is_started() -> bool {
    library::is_started()
}

/// The `NN` of `sm_NN`, for one of the GPUs that [`gpu_count`] has found.
pub fn architecture(ordinal: usize) -> Result<u32> {
    use sys::CUdevice_attribute::*;
    let (mut device, mut major, mut minor) = (0, 0, 0);
    // SAFETY: the driver writes all three.
    unsafe {
        check(sys::cuDeviceGet(&mut device, ordinal as c_int))?;
        let read = |value, which| check(sys::cuDeviceGetAttribute(value, which, device));
        read(&raw mut major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        read(&raw mut minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    }
    Ok((10 * major + minor) as u32)
}

pub fn check(status: CUresult) -> Result<()> {
    if status == CUDA_SUCCESS { Ok(()) } else { Err(describe(status)) }
}

fn describe(status: CUresult) -> anyhow::Error {
    let mut text = c"the CUDA driver failed".as_ptr();
    // SAFETY: the driver writes `text`, as a C string that it keeps.
    unsafe {
        match sys::cuGetErrorString(status, &mut text) {
            CUDA_SUCCESS => anyhow!("{} ({status:?})", CStr::from_ptr(text).to_string_lossy()),
            _ => anyhow!("the CUDA driver failed ({status:?})"),
        }
    }
}

impl Requirement {
    pub fn check(&self) -> Result<()> {
        let Requirement { work, cuda, release, entry_points } = *self;
        let named = |version| format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        let mut version = 0;
        // SAFETY: the driver writes `version`.
        unsafe { sys::cuDriverGetVersion(&mut version) };
        let mut needed = sys::FOR_ALL.iter().chain(entry_points);
        let shortfall = match needed.find(|name| !sys::has(name)) {
            Some(missing) => format!("it has no {missing}"),
            None if (1..cuda).contains(&version) => format!("it is for {}", named(version)),
            None => return Ok(()),
        };
        bail!(
            "the NVIDIA driver is too old for {work}: {shortfall}; update it to release {release} ({}) or later",
            named(cuda)
        )
    }
}
