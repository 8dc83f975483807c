//! The driver's objects that a CUDA program owns, and the runtime only borrows.
//!
//! All but [`current_context`] are for a thread that has a context, and work in that one.

pub use crate::cuda_context::beside_captures;

use crate::cuda_context::Context;
use crate::cuda_image::Borrowed;
use crate::cuda_stream::Stream;
use crate::{Function, Image, Queue};
use anyhow::Result;
use berth_libcuda::check;
use berth_libcuda::sys::{self, CUresult::*};
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

/// The calling thread's context.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Current {
    /// A primary context keeps this through `cudaDeviceReset`, and gets a new `id`.
    pub handle: usize,
    pub id: u64,
}

/// A `CUstream`. It is never null, so it says which default stream it means.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct ProgramStream(pub usize);

/// A `CUfunction` that the CUDA runtime has loaded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct ProgramFunction(pub usize);

/// A `CUmodule` that the CUDA runtime has loaded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProgramImage(usize);

/// What stands between `<<<` and `>>>`, but for the stream.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
}

/// Loads nothing: until the driver is started there is no context.
pub fn current_context() -> Option<Current> {
    berth_libcuda::is_started().then_some(())?;
    let (mut context, mut id) = (null_mut(), 0);
    // SAFETY: the driver writes `context` and `id`.
    unsafe {
        (sys::cuCtxGetCurrent(&mut context) == CUDA_SUCCESS && !context.is_null()).then_some(())?;
        // `primary_of` refuses a driver that is too old to give the ID.
        let status = sys::cuCtxGetId(context, &mut id);
        matches!(status, CUDA_SUCCESS | CUDA_ERROR_NOT_SUPPORTED)
            .then_some(Current { handle: context as usize, id })
    }
}

impl Current {
    /// The GPU's number, if this is its primary context.
    pub fn primary_of(self) -> Result<Option<(usize, Context)>> {
        berth_libcuda::FOR_CUDA_PROGRAMS.check()?;
        let (mut device, mut flags, mut is_active) = (0, 0, 0);
        // SAFETY: the driver writes all three.
        unsafe {
            check(sys::cuCtxGetDevice(&mut device))?;
            check(sys::cuDevicePrimaryCtxGetState(device, &mut flags, &mut is_active))?;
        }
        let context = (is_active != 0).then(|| Context::retain(device as usize)).transpose()?;
        Ok(context
            .filter(|one| one.handles().context == self.handle)
            .map(|one| (device as usize, one)))
    }
}

/// The block from `cudaMalloc` or `cudaMallocManaged` that an address is in. Memory that a program
/// maps for itself is left out, since it may have two addresses.
pub fn allocation_at(address: DeviceAddress) -> Option<DeviceRange> {
    use sys::CUpointer_attribute::*;
    let mut wanted = [
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
    ];
    let mut values = [0_usize; 4];
    let mut results = values.each_mut().map(|value| std::ptr::from_mut(value).cast::<c_void>());
    // SAFETY: no result is larger than a word. They stay 0 for memory that the driver does not know.
    unsafe {
        sys::cuPointerGetAttributes(4, wanted.as_mut_ptr(), results.as_mut_ptr(), address.0 as u64)
    };
    let [start, bytes, is_plain, is_managed] = values;
    (is_plain | is_managed != 0).then_some(DeviceRange { start: DeviceAddress(start), bytes })
}

/// Reads a variable that no kernel writes, and waits for none.
pub fn read_constant(range: DeviceRange) -> Result<Vec<u8>> {
    let (mut bytes, mut stream) = (vec![0; range.bytes], null_mut());
    let to = HostRange::of_mut(&mut bytes).start.as_ptr();
    // SAFETY: the vector has the range's size, and outlives the copy.
    unsafe {
        check(sys::cuStreamCreate(
            &mut stream,
            sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32,
        ))?;
        check(sys::cuMemcpyDtoHAsync_v2(to, range.start.0 as u64, range.bytes, stream))?;
        check(sys::cuStreamSynchronize(stream))?;
        check(sys::cuStreamDestroy_v2(stream))?;
    }
    Ok(bytes)
}

impl ProgramStream {
    /// The default stream that waits for all blocking streams, and that they wait for.
    pub const LEGACY: ProgramStream = ProgramStream(1);
    /// Stands for another stream on each thread.
    pub const PER_THREAD: ProgramStream = ProgramStream(2);

    pub fn is_captured(self) -> bool {
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the driver writes `status`.
        let is_told = unsafe { sys::cuStreamIsCapturing(self.0 as _, &mut status) } == CUDA_SUCCESS;
        !is_told || status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE
    }

    pub fn is_idle(self) -> bool {
        // SAFETY: the program is about to use the stream.
        unsafe { sys::cuStreamQuery(self.0 as _) == CUDA_SUCCESS }
    }

    /// A kernel's failure stays for the program to find.
    pub fn wait(self) {
        // SAFETY: the program has just used the stream.
        unsafe { sys::cuStreamSynchronize(self.0 as _) };
    }

    /// No other stream ever has it.
    pub fn id(self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: the driver writes `id`.
        check(unsafe { sys::cuStreamGetId(self.0 as _, &mut id) }).map(|()| id)
    }

    pub fn queue(self, context: Context) -> impl Queue {
        Stream::borrowed(context, self.0)
    }

    /// Launches a copy of one of the program's kernels. Each argument is the address of a value.
    pub fn launch(
        self,
        function: &Function,
        geometry: Geometry,
        arguments: &mut [HostAddress],
    ) -> Result<()> {
        let Geometry { grid: [x, y, z], block: [width, height, depth], shared_bytes } = geometry;
        let (function, values) = (function.handle as _, arguments.as_mut_ptr().cast());
        // SAFETY: there is a value for each of the function's parameters, which the driver copies.
        check(unsafe {
            sys::cuLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_bytes as u32,
                self.0 as _,
                values,
                null_mut(),
            )
        })
    }
}

impl Geometry {
    pub fn threads(self) -> u64 {
        self.grid
            .iter()
            .chain(&self.block)
            .fold(1, |threads, &size| threads.saturating_mul(size.into()))
    }

    /// A copy of a kernel may need more registers, and gets as much shared memory as the program has
    /// allowed the `original`.
    pub fn suits(self, copy: &Function, original: ProgramFunction) -> bool {
        let most = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let allowed = |function: usize| {
            let mut bytes = 0;
            // SAFETY: the function is loaded, and the driver writes `bytes`.
            unsafe { sys::cuFuncGetAttribute(&mut bytes, most, function as _) };
            bytes
        };
        let has_room =
            |function| self.shared_bytes == 0 || self.shared_bytes <= allowed(function) as usize;
        // SAFETY: the function is loaded.
        let allow = || unsafe { sys::cuFuncSetAttribute(copy.handle as _, most, allowed(original.0)) } == CUDA_SUCCESS;
        let threads = Geometry { grid: [1; 3], ..self }.threads();
        self.threads() > 0
            && threads <= copy.max_threads.into()
            && has_room(original.0)
            && (has_room(copy.handle) || allow())
    }
}

impl ProgramFunction {
    pub fn symbol(self) -> Option<String> {
        let mut name = std::ptr::null();
        // SAFETY: the function is loaded, and its name is a C string.
        unsafe {
            check(sys::cuFuncGetName(&mut name, self.0 as _)).ok()?;
            Some(CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }

    pub fn parameter_bytes(self) -> Vec<usize> {
        let bytes_of = |index| {
            let (mut offset, mut bytes) = (0, 0);
            // SAFETY: the driver writes both, and refuses an index past the last.
            let status =
                unsafe { sys::cuFuncGetParamInfo(self.0 as _, index, &mut offset, &mut bytes) };
            (status == CUDA_SUCCESS).then_some(bytes)
        };
        (0..).map_while(bytes_of).collect()
    }

    pub fn image(self) -> Result<ProgramImage> {
        let mut module = null_mut();
        // SAFETY: the function is loaded, and the driver writes `module`.
        check(unsafe { sys::cuFuncGetModule(&mut module, self.0 as _) })?;
        Ok(ProgramImage(module as usize))
    }
}

impl ProgramImage {
    pub fn in_context(self, context: Context) -> Arc<dyn Image> {
        Arc::new(Borrowed { context, raw: self.0 })
    }
}
