//! Moves bytes between host and device: straight, where the host's memory is pinned, and otherwise
//! through pinned buffers, on several threads if there is enough to move.

use crate::address::{DeviceAddress, DeviceRange, HostRange};
use crate::backend::{Backend, Queue};
use crate::memory::Lease;
use crate::pinning::{self, PinnedBuffer};
use crate::{os, report, settings};
use anyhow::{Context, Result};
use berth_summary::Optimisation;
use parking_lot::Mutex;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};

const BUFFER_BYTES: usize = os::HUGE_PAGE;
/// The device copies one piece of a buffer while the host fills the next.
const PIECE_BYTES: usize = 256 << 10;
/// Below this, staging costs less than finding the block that the memory is in.
const DIRECT_BYTES: usize = 16 << 10;
/// Each thread of a parallel copy moves at least this much.
const THREAD_BYTES: usize = 4 << 20;
const MOST_THREADS: usize = 8;
const HOST_ALIGNMENT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// A device's queues. A construct has one to itself, so constructs of different threads overlap.
pub struct Lanes {
    backend: Arc<dyn Backend>,
    idle: Mutex<Vec<Lane>>,
}

/// A queue, with the memory that its work passes through.
pub struct Lane {
    queue: Box<dyn Queue>,
    /// What kernels use as their launch's scratch memory.
    pub scratch: Option<Lease>,
    buffer: PinnedBuffer,
    buffer_used: usize,
    /// Pieces of the buffer that downloads fill, and where each belongs.
    arriving: Vec<(HostRange, HostRange)>,
    has_work: bool,
}

/// Goes back to its [`Lanes`] when it is dropped.
pub struct BorrowedLane<'a> {
    lanes: &'a Lanes,
    lane: Option<Lane>,
}

pub fn thread_count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS))
    });
    *COUNT
}

/// Adds a copy of the program's data to the report.
pub fn count(direction: Direction, bytes: usize) {
    report::COPIES.add(1);
    match direction {
        Direction::ToDevice => report::BYTES_TO_DEVICE.add(bytes),
        Direction::ToHost => report::BYTES_TO_HOST.add(bytes),
    }
}

impl Lanes {
    pub fn new(backend: Arc<dyn Backend>) -> Lanes {
        Lanes { backend, idle: Mutex::default() }
    }

    pub fn borrow(&self) -> Result<BorrowedLane<'_>> {
        let idle = self.idle.lock().pop();
        let lane = idle.map_or_else(|| Lane::new(&self.backend), Ok)?;
        Ok(BorrowedLane { lanes: self, lane: Some(lane) })
    }
}

impl BorrowedLane<'_> {
    /// Copies the program's data. The copy is complete after [`Lane::finish`].
    pub fn copy(
        &mut self,
        direction: Direction,
        host: HostRange,
        device: DeviceAddress,
    ) -> Result<()> {
        count(direction, host.bytes);
        let backend = &self.lanes.backend;
        // A program may also map memory from cudaMalloc, which the host cannot read.
        let is_direct = if host.bytes < DIRECT_BYTES {
            backend.is_known(host)
        } else {
            pinning::prepare(backend, host)
        };
        if is_direct {
            // The bus writes unaligned host memory a fifth slower, so the odd start goes apart.
            let is_long = direction == Direction::ToHost && host.bytes >= BUFFER_BYTES;
            let head = if is_long { host.start.0.wrapping_neg() % HOST_ALIGNMENT } else { 0 };
            if head > 0 {
                self.enqueue(direction, host.part(0, head), device)?;
            }
            return self.enqueue(direction, host.part(head, host.bytes), device + head);
        }
        report::BYTES_STAGED.add(host.bytes);
        let threads = thread_count().min(host.bytes / THREAD_BYTES);
        if threads < 2 || !settings::is_on(Optimisation::ParallelCopy) {
            return self.stage(direction, host, device);
        }
        self.finish()?;
        let lanes = self.lanes;
        let stage_part = move |part: HostRange| {
            let mut lane = lanes.borrow()?;
            lane.stage(direction, part, device + (part.start - host.start))?;
            lane.finish()
        };
        std::thread::scope(|scope| {
            let parts = host.pieces(host.bytes.div_ceil(threads).next_multiple_of(os::PAGE));
            let spawn = |part| {
                (part, std::thread::Builder::new().spawn_scoped(scope, move || stage_part(part)))
            };
            parts.map(spawn).collect::<Vec<_>>().into_iter().try_for_each(|(part, thread)| {
                match thread {
                    Ok(thread) => {
                        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    }
                    Err(_) => stage_part(part),
                }
            })
        })
    }
}

impl Lane {
    fn new(backend: &Arc<dyn Backend>) -> Result<Lane> {
        let buffer = PinnedBuffer::new(backend.clone(), BUFFER_BYTES)
            .context("cannot pin a 2 MiB buffer of host memory")?;
        Ok(Lane {
            queue: backend.new_queue()?,
            scratch: None,
            buffer,
            buffer_used: 0,
            arriving: Vec::new(),
            has_work: false,
        })
    }

    /// Writes bytes of the runtime's own, which the report does not count.
    pub fn write(&mut self, bytes: &[u8], to: DeviceAddress) -> Result<()> {
        self.stage(Direction::ToDevice, HostRange::of(bytes), to)
    }

    /// Reads bytes of the runtime's own, which the report does not count.
    pub fn read(&mut self, from: DeviceRange) -> Result<Vec<u8>> {
        let mut bytes = vec![0; from.bytes];
        self.stage(Direction::ToHost, HostRange::of_mut(&mut bytes), from.start)?;
        self.finish()?;
        Ok(bytes)
    }

    /// The queue, for work that [`Lane::finish`] must wait for.
    pub fn busy_queue(&mut self) -> &mut dyn Queue {
        self.has_work = true;
        self.queue.as_mut()
    }

    pub fn finish(&mut self) -> Result<()> {
        self.buffer_used = 0;
        let arriving = std::mem::take(&mut self.arriving);
        if std::mem::take(&mut self.has_work) {
            self.queue.wait()?;
        }
        arriving.into_iter().for_each(|(staged, host)| staged.copy_to(host.start));
        Ok(())
    }

    fn enqueue(
        &mut self,
        direction: Direction,
        pinned: HostRange,
        device: DeviceAddress,
    ) -> Result<()> {
        match direction {
            Direction::ToDevice => self.busy_queue().upload(pinned, device),
            Direction::ToHost => self.busy_queue().download(device, pinned),
        }
    }

    fn stage(
        &mut self,
        direction: Direction,
        host: HostRange,
        device: DeviceAddress,
    ) -> Result<()> {
        let piece_bytes = if direction == Direction::ToDevice { PIECE_BYTES } else { BUFFER_BYTES };
        for piece in host.pieces(piece_bytes) {
            if self.buffer_used + piece.bytes > BUFFER_BYTES {
                self.finish()?;
            }
            let staged = self.buffer.range().part(self.buffer_used, piece.bytes);
            self.buffer_used += piece.bytes.next_multiple_of(64);
            match direction {
                Direction::ToDevice => piece.copy_to(staged.start),
                Direction::ToHost => self.arriving.push((staged, piece)),
            }
            self.enqueue(direction, staged, device + (piece.start - host.start))?;
        }
        Ok(())
    }
}

impl Deref for BorrowedLane<'_> {
    type Target = Lane;

    fn deref(&self) -> &Lane {
        self.lane.as_ref().expect("held until dropped")
    }
}

impl DerefMut for BorrowedLane<'_> {
    fn deref_mut(&mut self) -> &mut Lane {
        self.lane.as_mut().expect("held until dropped")
    }
}

impl Drop for BorrowedLane<'_> {
    /// A lane with unfinished work is left after an error, and is not used again.
    fn drop(&mut self) {
        self.lanes.idle.lock().extend(self.lane.take().filter(|lane| !lane.has_work));
    }
}
