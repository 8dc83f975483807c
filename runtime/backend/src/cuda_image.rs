//! Finds the variables and the functions in code that is loaded on a GPU.

use crate::cuda_context::Context;
use crate::{Function, Image, OCCUPANCY_THREADS};
use anyhow::Result;
use berth_libcuda::sys::{self, CUdevice_attribute::*, CUresult::*};
use berth_sys::address::{DeviceAddress, DeviceRange};
use std::ffi::CString;
use std::ptr::null_mut;

/// Does not unload its code.
pub(crate) struct Borrowed {
    pub context: Context,
    pub raw: usize,
}

impl Image for Borrowed {
    fn variable(&self, name: &str) -> Option<DeviceRange> {
        let (name, mut start, mut bytes) = (CString::new(name).ok()?, 0, 0);
        // SAFETY: the module is loaded, and the driver writes `start` and `bytes`.
        let find = || unsafe {
            sys::cuModuleGetGlobal_v2(&mut start, &mut bytes, self.raw as _, name.as_ptr())
        };
        (self.context.status(find) == CUDA_SUCCESS)
            .then_some(DeviceRange { start: DeviceAddress(start as usize), bytes })
    }

    fn function(&self, name: &str) -> Result<Option<Function>> {
        let (context, name, mut function) = (self.context, CString::new(name)?, null_mut());
        // SAFETY: the module is loaded, and the driver writes `function`.
        match context.status(|| unsafe {
            sys::cuModuleGetFunction(&mut function, self.raw as _, name.as_ptr())
        }) {
            CUDA_ERROR_NOT_FOUND => return Ok(None),
            status => berth_libcuda::check(status)?,
        }
        let (mut max_threads, mut blocks) = (0, 0);
        let most = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        // SAFETY: the function is loaded, and the driver writes `max_threads`.
        context.check(|| unsafe { sys::cuFuncGetAttribute(&mut max_threads, most, function) })?;
        let threads = OCCUPANCY_THREADS.min(max_threads as u32);
        // SAFETY: the function is loaded, and the driver writes `blocks`.
        context.check(|| unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function,
                threads as i32,
                0,
            )
        })?;
        Ok(Some(Function {
            handle: function as usize,
            max_threads: max_threads as u32,
            multiprocessors: context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            resident_threads: blocks as u32 * threads,
            resident_blocks: context
                .attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
            names: None,
        }))
    }
}
