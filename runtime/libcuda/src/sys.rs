//! The driver's types, and every entry point that Berth calls. Each is looked up at its first call, or sooner.
//! One that the driver lacks returns `CUDA_ERROR_NOT_SUPPORTED`.

#![allow(non_upper_case_globals)]

pub use cudarc::driver::sys::{
    CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_PORTABLE, CU_MEMHOSTREGISTER_READ_ONLY,
    CU_TRSF_READ_AS_INTEGER, CUDA_KERNEL_NODE_PARAMS, CUDA_RESOURCE_DESC, CUDA_RESOURCE_VIEW_DESC,
    CUDA_TEXTURE_DESC, CUarray_format, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr,
    CUevent, CUevent_flags, CUfunction, CUfunction_attribute, CUgraph, CUgraphExec, CUgraphNode,
    CUjit_option, CUjitInputType, CUlimit, CUlinkState, CUmemAttach_flags, CUmodule,
    CUpointer_attribute, CUresourcetype, CUresult, CUstream, CUstream_flags, CUstreamCaptureMode,
    CUstreamCaptureStatus, CUtexObject,
};

use std::ffi::{c_char, c_int, c_void};
use std::sync::LazyLock;

/// Defines the entry points, and a list of each group's names.
macro_rules! entry_points {
    ($($(#[$about:meta])* $group:ident { $($name:ident($($parameter:ty),*);)* })*) => {$(
        $(#[$about])*
        pub const $group: &[&str] = &[$(stringify!($name)),*];
        $(pub static $name: LazyLock<unsafe extern "C" fn($($parameter),*) -> CUresult> =
            LazyLock::new(|| {
                extern "C" fn missing($(_: $parameter),*) -> CUresult {
                    CUresult::CUDA_ERROR_NOT_SUPPORTED
                }
                // SAFETY: cuda.h gives the function this type.
                unsafe { find(stringify!($name)) }.unwrap_or(missing as _)
            });
        )*)*

        /// Looks them all up now, so that no later call waits for the loader's lock.
        pub fn look_up_all() {
            $($(LazyLock::force(&$name);)*)*
        }
    };
}

entry_points! {
    /// A driver that lacks one of these is refused.
    FOR_ALL {
        cuCtxGetCurrent(*mut CUcontext);
        cuCtxGetDevice(*mut CUdevice);
        cuCtxGetId(CUcontext, *mut u64);
        cuCtxGetLimit(*mut usize, CUlimit);
        cuCtxPopCurrent_v2(*mut CUcontext);
        cuCtxPushCurrent_v2(CUcontext);
        cuCtxSetLimit(CUlimit, usize);
        cuDeviceGet(*mut CUdevice, c_int);
        cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGetName(*mut c_char, c_int, CUdevice);
        cuDevicePrimaryCtxGetState(CUdevice, *mut u32, *mut c_int);
        cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
        cuDeviceTotalMem_v2(*mut usize, CUdevice);
        cuDriverGetVersion(*mut c_int);
        cuEventCreate(*mut CUevent, u32);
        cuEventDestroy_v2(CUevent);
        cuEventElapsedTime(*mut f32, CUevent, CUevent);
        cuEventQuery(CUevent);
        cuEventSynchronize(CUevent);
        cuEventRecord(CUevent, CUstream);
        cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
        cuFuncGetModule(*mut CUmodule, CUfunction);
        cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
        cuGetErrorString(CUresult, *mut *const c_char);
        cuGraphAddKernelNode_v2(
            *mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const CUDA_KERNEL_NODE_PARAMS
        );
        cuGraphCreate(*mut CUgraph, u32);
        cuGraphDestroy(CUgraph);
        cuGraphExecDestroy(CUgraphExec);
        cuGraphExecKernelNodeSetParams_v2(CUgraphExec, CUgraphNode, *const CUDA_KERNEL_NODE_PARAMS);
        cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
        cuGraphLaunch(CUgraphExec, CUstream);
        cuInit(u32);
        cuLaunchKernel(
            CUfunction, u32, u32, u32, u32, u32, u32, u32,
            CUstream, *mut *mut c_void, *mut *mut c_void
        );
        cuLinkAddData_v2(
            CUlinkState, CUjitInputType, *mut c_void, usize, *const c_char, u32, *mut CUjit_option,
            *mut *mut c_void
        );
        cuLinkComplete(CUlinkState, *mut *mut c_void, *mut usize);
        cuLinkCreate_v2(u32, *mut CUjit_option, *mut *mut c_void, *mut CUlinkState);
        cuLinkDestroy(CUlinkState);
        cuMemAllocManaged(*mut CUdeviceptr, usize, u32);
        cuMemAlloc_v2(*mut CUdeviceptr, usize);
        cuMemFree_v2(CUdeviceptr);
        cuMemGetInfo_v2(*mut usize, *mut usize);
        cuMemHostRegister_v2(*mut c_void, usize, u32);
        cuMemHostUnregister(*mut c_void);
        cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, CUstream);
        cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
        cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
        cuModuleGetGlobal_v2(*mut CUdeviceptr, *mut usize, CUmodule, *const c_char);
        cuModuleLoadData(*mut CUmodule, *const c_void);
        cuModuleUnload(CUmodule);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, CUfunction, c_int, usize);
        cuPointerGetAttributes(u32, *mut CUpointer_attribute, *mut *mut c_void, CUdeviceptr);
        cuStreamCreate(*mut CUstream, u32);
        cuStreamDestroy_v2(CUstream);
        cuStreamGetId(CUstream, *mut u64);
        cuStreamIsCapturing(CUstream, *mut CUstreamCaptureStatus);
        cuCtxSynchronize();
        cuStreamQuery(CUstream);
        cuStreamSynchronize(CUstream);
        cuStreamWaitEvent(CUstream, CUevent, u32);
        cuTexObjectCreate(
            *mut CUtexObject, *const CUDA_RESOURCE_DESC, *const CUDA_TEXTURE_DESC,
            *const CUDA_RESOURCE_VIEW_DESC
        );
        cuTexObjectDestroy(CUtexObject);
        cuThreadExchangeStreamCaptureMode(*mut CUstreamCaptureMode);
    }
    /// These describe a kernel that the CUDA runtime has loaded.
    FOR_CUDA_PROGRAMS {
        cuFuncGetName(*mut *const c_char, CUfunction);
        cuFuncGetParamInfo(CUfunction, usize, *mut usize, *mut usize);
    }
    /// These only save time, so a caller needs another way where the driver [`has`] none.
    OPTIONAL {
        // From CUDA 13 on. Takes targets, sources, sizes and their count; attributes, their first
        // copies and their count.
        cuMemcpyBatchAsync_v2(
            *const usize, *const usize, *const usize, usize,
            *const [u32; 6], *const usize, usize, CUstream
        );
    }
}

pub fn has(name: &str) -> bool {
    // SAFETY: the function is not called.
    unsafe { find::<unsafe extern "C" fn()>(name) }.is_some()
}

/// # Safety
/// `F` is the type of a pointer to that function.
unsafe fn find<F>(name: &str) -> Option<F> {
    // SAFETY: the caller's promise, and the driver stays open.
    unsafe { crate::library::driver().as_ref().ok()?.function(name) }
}
