//! A GPU's queue, which is one of the driver's streams.

use crate::cuda_context::{Context, addresses_of};
use crate::cuda_graph::Chain;
use crate::{Event, Function, Graph, Grid, Launch, Moment, Piece, Point, Queue, cuda_clock};
use anyhow::{Context as _, Result};
use berth_libcuda::sys;
use berth_sys::lock::{Mutex, rank};
use std::any::Any;
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock};

/// `CUmemcpyAttributes`: sources are read in the stream's order, with no hints and no flags.
const IN_STREAM_ORDER: [u32; 6] = [1, 0, 0, 0, 0, 0];

pub(crate) static HAS_COPY_BATCH: LazyLock<bool> =
    LazyLock::new(|| sys::has("cuMemcpyBatchAsync_v2"));

struct Mark {
    context: Context,
    raw: usize,
}

impl Drop for Mark {
    fn drop(&mut self) {
        // SAFETY: this owns the event. The driver keeps one that is still waited for.
        self.context.status(|| unsafe { sys::cuEventDestroy_v2(self.raw as _) });
    }
}

/// The work that an event of a GPU stands for is done.
pub fn has_happened(event: &Event) -> bool {
    // SAFETY: the event is live.
    let query = |mark: &Mark| mark.context.status(|| unsafe { sys::cuEventQuery(mark.raw as _) });
    (&**event as &dyn Any).downcast_ref().map(query) == Some(sys::CUresult::CUDA_SUCCESS)
}

pub struct Stream {
    context: Context,
    raw: usize,
    is_borrowed: bool,
}

impl Stream {
    /// It keeps its order with the default stream, where the program's CUDA calls go.
    pub fn new(context: Context) -> Result<Stream> {
        let (mut stream, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_DEFAULT);
        // SAFETY: the driver writes `stream`.
        context.check(|| unsafe { sys::cuStreamCreate(&mut stream, flags as u32) })?;
        Ok(Stream { context, raw: stream as usize, is_borrowed: false })
    }

    /// One of the program's.
    pub fn borrowed(context: Context, raw: usize) -> Stream {
        Stream { context, raw, is_borrowed: true }
    }

    /// A kernel gets more than 48 KiB only if it asks first.
    fn allow_shared_memory(&self, function: sys::CUfunction, bytes: u32) -> Result<()> {
        // The limit must not fall while another thread launches.
        static RAISING: Mutex<(), rank::SharedMemoryLimit> = Mutex::new(());
        let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let (mut allowed, _alone) = (0, RAISING.lock());
        // SAFETY: the function is loaded, and the driver writes `allowed`.
        self.context.check(|| unsafe { sys::cuFuncGetAttribute(&mut allowed, limit, function) })?;
        if bytes <= allowed as u32 {
            return Ok(());
        }
        // SAFETY: the function is loaded.
        let raise = || unsafe { sys::cuFuncSetAttribute(function, limit, bytes as i32) };
        self.context.check(raise).with_context(|| {
            format!("a team cannot have {bytes} bytes of shared memory; lower ompx_dyn_cgroup_mem")
        })
    }

    fn copy(&self, Piece { from, to, bytes }: Piece) -> Result<()> {
        // SAFETY: the caller keeps both ranges alive until `wait`.
        self.context
            .check(|| unsafe { sys::cuMemcpyAsync(to as u64, from as u64, bytes, self.raw as _) })
    }
}

impl Queue for Stream {
    fn handle(&self) -> usize {
        self.raw
    }

    fn copy_many(&mut self, copies: &[Piece]) -> Result<()> {
        if copies.len() <= 2 || !*HAS_COPY_BATCH {
            return copies.iter().try_for_each(|&one| self.copy(one));
        }
        let column = |field: fn(&Piece) -> usize| copies.iter().map(field).collect::<Vec<_>>();
        let (to, from, bytes) =
            (column(|one| one.to), column(|one| one.from), column(|one| one.bytes));
        // SAFETY: the arrays have one length, and the caller keeps the ranges alive until `wait`.
        self.context.check(|| unsafe {
            sys::cuMemcpyBatchAsync_v2(
                to.as_ptr(),
                from.as_ptr(),
                bytes.as_ptr(),
                copies.len(),
                &IN_STREAM_ORDER,
                &0,
                1,
                self.raw as _,
            )
        })
    }

    fn launch(&mut self, function: &Function, grid: Grid, arguments: &[usize]) -> Result<()> {
        let mut addresses = addresses_of(arguments);
        let (function, stream) = (function.handle as _, self.raw as _);
        if grid.shared_bytes > 0 {
            self.allow_shared_memory(function, grid.shared_bytes)?;
        }
        let [blocks, threads] = grid.dimensions();
        // SAFETY: there is one word for each of the kernel's parameters, which the driver copies.
        self.context.check(|| unsafe {
            sys::cuLaunchKernel(
                function,
                blocks[0],
                blocks[1],
                blocks[2],
                threads[0],
                threads[1],
                threads[2],
                grid.shared_bytes,
                stream,
                addresses.as_mut_ptr(),
                null_mut(),
            )
        })
    }

    fn record(&self, launches: &[Launch]) -> Option<Box<dyn Graph>> {
        Some(Box::new(Chain::new(self.context, launches).ok()?))
    }

    fn mark(&mut self) -> Result<Event> {
        let (mut event, flags) = (null_mut(), sys::CUevent_flags::CU_EVENT_DISABLE_TIMING);
        // SAFETY: the driver writes `event`.
        self.context.check(|| unsafe { sys::cuEventCreate(&mut event, flags as u32) })?;
        let mark = Mark { context: self.context, raw: event as usize };
        // SAFETY: both are live.
        self.context.check(|| unsafe { sys::cuEventRecord(event, self.raw as _) })?;
        Ok(Arc::new(mark))
    }

    fn follow(&mut self, event: &Event) -> Result<()> {
        let mark: &Mark =
            (&**event as &dyn Any).downcast_ref().context("an event of another device")?;
        // SAFETY: both are live.
        self.context.check(|| unsafe { sys::cuStreamWaitEvent(self.raw as _, mark.raw as _, 0) })
    }

    fn stamp(&mut self, at_exit: extern "C" fn()) -> Option<Arc<dyn Moment>> {
        cuda_clock::stamp(self.context, self.raw, at_exit)
    }

    fn wait(&mut self) -> Result<()> {
        // SAFETY: the stream is live.
        self.context.check(|| unsafe { sys::cuStreamSynchronize(self.raw as _) })
    }
}

impl Point for Mark {
    fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.context.check(|| unsafe { sys::cuEventSynchronize(self.raw as _) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.is_borrowed {
            // SAFETY: this owns the stream.
            self.context.status(|| unsafe { sys::cuStreamDestroy_v2(self.raw as _) });
        }
    }
}
