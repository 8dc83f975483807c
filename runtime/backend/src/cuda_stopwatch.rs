//! Times work in a program's stream, and waits for nothing. It is for a thread that has that context.

use crate::cuda_program::ProgramStream;
use berth_libcuda::sys::{self, CUresult::CUDA_SUCCESS};

pub struct Stopwatch([Mark; 2]);

struct Mark(usize);

impl Mark {
    fn in_stream(stream: ProgramStream) -> Option<Mark> {
        let mut event = std::ptr::null_mut();
        // SAFETY: the driver writes `event`, and the program is using the stream.
        unsafe {
            let mark =
                (sys::cuEventCreate(&mut event, 0) == CUDA_SUCCESS).then(|| Mark(event as _))?;
            (sys::cuEventRecord(event, stream.0 as _) == CUDA_SUCCESS).then_some(mark)
        }
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        // SAFETY: this owns the event.
        unsafe { sys::cuEventDestroy_v2(self.0 as _) };
    }
}

impl Stopwatch {
    /// There is none once the GPU has failed, which is for the program to find.
    pub fn around<T>(stream: ProgramStream, queue: impl FnOnce() -> T) -> (Option<Stopwatch>, T) {
        let (start, result, end) = (Mark::in_stream(stream), queue(), Mark::in_stream(stream));
        (start.zip(end).map(|marks| Stopwatch(marks.into())), result)
    }

    /// `None` until the work is done.
    pub fn seconds(&self) -> Option<f32> {
        let (mut milliseconds, [start, end]) = (0.0, &self.0);
        // SAFETY: both are live, and the driver writes `milliseconds`.
        let status =
            unsafe { sys::cuEventElapsedTime(&mut milliseconds, start.0 as _, end.0 as _) };
        (status == CUDA_SUCCESS).then_some(milliseconds / 1000.0)
    }
}
