//! Checked calls of the CUDA driver, on a GPU's primary context, which the CUDA runtime shares.

use crate::DriverHandles;
use anyhow::Result;
use berth_libcuda::check;
use berth_libcuda::sys::{self, CUdevice_attribute, CUresult};
use smallvec::SmallVec;
use std::ffi::CStr;
use std::ffi::c_void;

#[derive(Clone, Copy)]
pub struct Context {
    device: sys::CUdevice,
    raw: usize,
}

impl Context {
    pub fn retain(ordinal: usize) -> Result<Context> {
        let (mut device, mut raw) = (0, std::ptr::null_mut());
        // SAFETY: the driver writes both. The context is never released.
        unsafe {
            check(sys::cuDeviceGet(&mut device, ordinal as i32))?;
            check(sys::cuDevicePrimaryCtxRetain(&mut raw, device))?;
        }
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
        check(self.status(call))
    }

    pub fn attribute(self, which: CUdevice_attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the driver writes `value`.
        check(unsafe { sys::cuDeviceGetAttribute(&mut value, which, self.device) })?;
        Ok(value as u32)
    }

    pub fn handles(self) -> DriverHandles {
        DriverHandles { device: self.device as usize, context: self.raw }
    }

    pub fn name(self) -> Result<String> {
        let mut name = [0_u8; 256];
        // SAFETY: the driver writes no more than that.
        check(unsafe { sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device) })?;
        Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned())
    }

    pub fn memory_bytes(self) -> Result<usize> {
        let mut bytes = 0;
        // SAFETY: the driver writes `bytes`.
        check(unsafe { sys::cuDeviceTotalMem_v2(&mut bytes, self.device) }).map(|()| bytes)
    }
}

/// While some stream is captured into a graph, the driver refuses calls like these of the runtime's
/// own, and spoils the graph.
pub fn beside_captures<T>(calls: impl FnOnce() -> T) -> T {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the driver swaps `mode` with the thread's.
    let mut exchange = || unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
    exchange();
    let result = calls();
    exchange();
    result
}

/// The form in which the driver takes a kernel's arguments.
pub fn addresses_of(arguments: &[usize]) -> SmallVec<[*mut c_void; 32]> {
    arguments.iter().map(|word| std::ptr::from_ref(word).cast_mut().cast()).collect()
}
