//! Checked calls of the CUDA driver, on a GPU's primary context, which the CUDA runtime shares.

use super::DriverHandles;
use anyhow::{Result, anyhow, ensure};
use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};

#[derive(Clone, Copy)]
pub struct Context {
    device: sys::CUdevice,
    raw: usize,
}

/// The number of GPUs, or why there are none.
pub fn gpu_count() -> Result<usize> {
    // SAFETY: it only tries to load the driver's library, without which cudarc panics. The handle
    // is never closed, since the library's exit handlers are held back.
    let has_driver = !unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY) }.is_null();
    ensure!(has_driver, "the NVIDIA driver (libcuda.so.1) is not installed");
    let count = result::init().and_then(|()| result::device::get_count()).map_err(describe)?;
    ensure!(count > 0, "the NVIDIA driver sees no GPU");
    Ok(count as usize)
}

pub fn describe(error: DriverError) -> anyhow::Error {
    let text = error.error_string().map(|text| text.to_string_lossy().into_owned());
    anyhow!("{} ({:?})", text.unwrap_or_else(|_| "the CUDA driver failed".into()), error.0)
}

impl Context {
    pub fn retain(ordinal: usize) -> Result<Context> {
        let device = result::device::get(ordinal as i32).map_err(describe)?;
        // SAFETY: the device is the driver's. The context is never released.
        let raw = unsafe { result::primary_ctx::retain(device) }.map_err(describe)?;
        Ok(Context { device, raw: raw as usize })
    }

    /// Makes a driver call in this context, and leaves the thread's own context as it was. A thread
    /// that has none keeps the first GPU's, which the CUDA runtime would give it too.
    pub fn status(self, call: impl FnOnce() -> CUresult) -> CUresult {
        let mut current = std::ptr::null_mut();
        // SAFETY: the context is retained, and the pop undoes the push.
        unsafe {
            sys::cuCtxGetCurrent(&mut current);
            if current as usize == self.raw {
                return call();
            }
            match sys::cuCtxPushCurrent_v2(self.raw as sys::CUcontext) {
                CUresult::CUDA_SUCCESS => {}
                failure => return failure,
            }
            let status = call();
            if !current.is_null() || self.device != 0 {
                sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut());
            }
            status
        }
    }

    pub fn check(self, call: impl FnOnce() -> CUresult) -> Result<()> {
        self.status(call).result().map_err(describe)
    }

    pub fn attribute(self, which: CUdevice_attribute) -> Result<u32> {
        // SAFETY: the device is the driver's.
        Ok(unsafe { result::device::get_attribute(self.device, which) }.map_err(describe)? as u32)
    }

    pub fn handles(self) -> DriverHandles {
        DriverHandles { device: self.device as usize, context: self.raw }
    }

    pub fn name(self) -> Result<String> {
        result::device::get_name(self.device).map_err(describe)
    }

    pub fn memory_bytes(self) -> Result<usize> {
        // SAFETY: the device is the driver's.
        unsafe { result::device::total_mem(self.device) }.map_err(describe)
    }
}
