//! Moves bytes between host and device: straight, where the host's memory is pinned, and otherwise
//! through pinned buffers, on several threads if there is enough to move.

use crate::Lease;
use crate::pinning::{self, PinnedBuffer};
use crate::staging::{MOST_BUFFERS, Ring};
use crate::transfer::Transfer;
use anyhow::{Context, Result};
use berth_abi::Optimisation;
use berth_backend::replay::Replaying;
use berth_backend::{Backend, Direction, Piece, Queue};
use berth_report::timeline::{self, Work};
use berth_report::watched::{self, Copies};
use berth_report::{self as report, Row};
use berth_sys::address::{DeviceAddress, DeviceRange, HostRange};
use berth_sys::lock::{Mutex, rank};
use berth_sys::settings;
use berth_sys::threads::copying_threads;
use std::collections::HashSet;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub const BUFFER_BYTES: usize = PinnedBuffer::BYTES;
/// The device copies one piece of a buffer while the host fills the next.
const PIECE_BYTES: usize = 256 << 10;
/// Below this, staging costs less than finding the block that the memory is in.
const DIRECT_BYTES: usize = 16 << 10;
/// A smaller copy takes the device less time than a call takes the driver.
const BATCHED_BYTES: usize = 128 << 10;
/// Each thread of a parallel copy moves at least this much.
const THREAD_BYTES: usize = 4 << 20;
const HOST_ALIGNMENT: usize = 256;

/// A device's queues. A construct has one to itself, so constructs of different threads overlap.
pub struct Streams {
    backend: Arc<dyn Backend>,
    idle: Mutex<Vec<Stream>, rank::IdleStreams>,
    /// The buffers of rings that have ended.
    ring_buffers: Mutex<Vec<PinnedBuffer>, rank::IdleStreams>,
}

/// A queue, with the memory that its work passes through.
pub struct Stream {
    queue: Box<dyn Queue>,
    /// In a watched run, what tells the queue which copy its next pieces belong to.
    copies: Option<Copies>,
    /// What kernels use as their launch's scratch memory.
    pub scratch: Option<Lease>,
    buffer: PinnedBuffer,
    buffer_used: usize,
    /// Pieces of the buffer that downloads fill, and where each belongs.
    arriving: Vec<(HostRange, HostRange)>,
    /// Small copies that go to the queue together, and where they go.
    batch: Vec<Piece>,
    batch_targets: HashSet<usize>,
    has_work: bool,
}

/// Goes back to its [`Streams`] when it is dropped.
pub struct BorrowedStream<'a> {
    streams: &'a Streams,
    stream: Option<Stream>,
}

impl Streams {
    pub fn new(backend: Arc<dyn Backend>) -> Streams {
        Streams { backend, idle: Mutex::default(), ring_buffers: Mutex::default() }
    }

    pub fn borrow(&self) -> Result<BorrowedStream<'_>> {
        let idle = self.idle.lock().pop();
        let stream = idle.map_or_else(|| Stream::new(&self.backend), Ok)?;
        Ok(BorrowedStream { streams: self, stream: Some(stream) })
    }
}

impl BorrowedStream<'_> {
    /// Makes the copy that was just counted, as [`BorrowedStream::copy_of`] does.
    pub fn copy(
        &mut self,
        direction: Direction,
        host: HostRange,
        device: DeviceAddress,
    ) -> Result<bool> {
        self.copy_of(Row::latest, direction, host, device)
    }

    /// Copies the program's data, and tells whether the device itself will touch `host` for that.
    /// The copy is complete after [`Stream::finish`].
    pub fn copy_of(
        &mut self,
        row: impl FnOnce() -> Row,
        direction: Direction,
        host: HostRange,
        device: DeviceAddress,
    ) -> Result<bool> {
        let Some(copies) = &self.copies else {
            let is_direct = self.prepare(host);
            match is_direct {
                true => self.copy_directly(direction, host, device)?,
                false => self.stage_on_threads(None, direction, host, device)?,
            }
            return Ok(is_direct);
        };
        let row = row();
        let is_direct = row.pinning(host, || self.prepare(host));
        if is_direct {
            copies.expect(row.work(direction, host, false), device, host.bytes);
            self.copy_directly(direction, host, device)?;
        } else {
            row.staging(host.bytes, || self.stage_on_threads(Some(row), direction, host, device))?;
        }
        Ok(is_direct)
    }

    /// Tells whether the device can reach the memory.
    fn prepare(&self, host: HostRange) -> bool {
        let backend = &self.streams.backend;
        // A program may also map memory from cudaMalloc, which the host cannot read.
        if host.bytes < DIRECT_BYTES {
            backend.is_known(host)
        } else {
            pinning::prepare(backend, host)
        }
    }

    fn copy_directly(
        &mut self,
        direction: Direction,
        host: HostRange,
        device: DeviceAddress,
    ) -> Result<()> {
        // The bus writes unaligned host memory a fifth slower, so the odd start goes apart.
        let is_long = direction == Direction::ToHost && host.bytes >= BUFFER_BYTES;
        let head = if is_long { host.start.0.wrapping_neg() % HOST_ALIGNMENT } else { 0 };
        if head > 0 {
            self.enqueue(direction, host.part(0, head), device)?;
        }
        self.enqueue(direction, host.part(head, host.bytes), device + head)
    }

    /// Copies runs of a mirror's rows, as [`Stream::copy_together`] does.
    pub fn copy_runs(&mut self, runs: &[&[Transfer]]) -> Result<()> {
        let bytes = runs.iter().copied().flatten().map(|one| one.host.bytes).sum();
        report::BYTES_STAGED.add(bytes);
        report::ROWS_HANDLED.add(runs.iter().map(|run| run.len()).sum());
        let copy = |stream: &mut Stream, runs: &[&[Transfer]]| {
            runs.iter().try_for_each(|run| stream.copy_together(run))
        };
        match threads_for(bytes) {
            Some(threads) => self.on_threads(runs.chunks(runs.len().div_ceil(threads)), copy),
            None => copy(self, runs),
        }
    }

    /// There is a `row` in a watched run.
    #[inline(always)]
    fn stage_on_threads(
        &mut self,
        row: Option<Row>,
        direction: Direction,
        host: HostRange,
        device: DeviceAddress,
    ) -> Result<()> {
        report::BYTES_STAGED.add(host.bytes);
        if let Some((row, copies)) = row.zip(self.copies.as_ref()) {
            copies.expect(row.work(direction, host, true), device, host.bytes);
        }
        let Some(threads) = threads_for(host.bytes) else {
            return self.stage(direction, host, device);
        };
        let Streams { backend, ring_buffers, .. } = self.streams;
        let mut buffers = std::mem::take(&mut *ring_buffers.lock());
        let missing = (host.bytes / THREAD_BYTES).min(MOST_BUFFERS).saturating_sub(buffers.len());
        buffers.extend(std::iter::from_fn(|| PinnedBuffer::new(backend)).take(missing));
        if buffers.is_empty() {
            return self.stage(direction, host, device);
        }
        self.finish()?;
        Ring::new(direction, host, &buffers).run(self.busy_queue()?, device, threads)?;
        ring_buffers.lock().append(&mut buffers);
        self.finish()
    }

    /// Copies each part on a thread and a stream of its own, after this stream's work, and waits for all.
    fn on_threads<Part: Copy + Send>(
        &mut self,
        parts: impl Iterator<Item = Part>,
        copy: impl Fn(&mut Stream, Part) -> Result<()> + Sync,
    ) -> Result<()> {
        self.finish()?;
        let streams = self.streams;
        let copy_part = &|part| {
            let mut stream = streams.borrow()?;
            copy(&mut stream, part)?;
            stream.finish()
        };
        std::thread::scope(|scope| {
            let spawn = |part| {
                let help = move || timeline::as_helper(|| copy_part(part));
                (part, std::thread::Builder::new().spawn_scoped(scope, help))
            };
            parts.map(spawn).collect::<Vec<_>>().into_iter().try_for_each(|(part, thread)| {
                match thread {
                    Ok(thread) => {
                        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    }
                    Err(_) => copy_part(part),
                }
            })
        })
    }
}

/// The transfers that one copy can make: packed rows that follow each other, and fit a stream's buffer.
pub fn runs(transfers: &[Transfer]) -> impl Iterator<Item = &[Transfer]> {
    let mut first = None;
    transfers.chunk_by(move |one, next| {
        let start = *first.get_or_insert(one.device);
        let joins = Arc::ptr_eq(&one.block, &next.block)
            && one
                .block
                .packing()
                .is_some_and(|packing| packing.are_neighbours(one.host, next.host))
            && next.device - start + next.host.bytes <= BUFFER_BYTES;
        first = first.filter(|_| joins);
        joins
    })
}

/// `None` if one thread is best.
fn threads_for(bytes: usize) -> Option<usize> {
    Some(copying_threads().min(bytes / THREAD_BYTES))
        .filter(|&threads| threads > 1 && settings::is_on(Optimisation::ParallelCopy))
}

impl Stream {
    fn new(backend: &Arc<dyn Backend>) -> Result<Stream> {
        let buffer = PinnedBuffer::new(backend).context("cannot pin 16 MiB of host memory")?;
        let queue = Box::new(Replaying::new(backend.new_queue()?));
        let (queue, copies) = watched::watch(queue, &**backend);
        Ok(Stream {
            queue,
            copies,
            scratch: None,
            buffer,
            buffer_used: 0,
            arriving: Vec::new(),
            batch: Vec::new(),
            batch_targets: HashSet::new(),
            has_work: false,
        })
    }

    /// Writes bytes of the runtime's own, which the report does not count. One that goes into what
    /// an earlier copy writes needs a [`Stream::flush`] first.
    pub fn write(&mut self, bytes: &[u8], to: DeviceAddress) -> Result<()> {
        self.stage(Direction::ToDevice, HostRange::of(bytes), to)
    }

    /// Makes transfers as one copy. On the device only padding lies between them, and they fit a buffer.
    fn copy_together(&mut self, transfers: &[Transfer]) -> Result<()> {
        let [first, .., last] = transfers else { return Ok(()) };
        let staged = self.take_buffer(last.device - first.device + last.host.bytes)?;
        for one in transfers {
            self.pass_through(
                one.direction,
                one.host,
                staged.part(one.device - first.device, one.host.bytes),
            );
        }
        if let Some(copies) = &self.copies {
            // The next piece holds these rows, with the padding between them.
            let work = first.row.work(first.direction, first.host, true);
            let bytes = transfers.iter().map(|one| one.host.bytes).sum();
            copies.expect(Work { bytes, ..work }, first.device, staged.bytes);
        }
        self.enqueue(first.direction, staged, first.device)
    }

    pub fn copy_within(&mut self, from: DeviceRange, to: DeviceAddress) -> Result<()> {
        self.busy_queue()?.copy_many(&[Piece { from: from.start.0, to: to.0, bytes: from.bytes }])
    }

    /// Reads bytes of the runtime's own, which the report does not count.
    pub fn read(&mut self, from: DeviceRange) -> Result<Vec<u8>> {
        let mut bytes = vec![0; from.bytes];
        self.stage(Direction::ToHost, HostRange::of_mut(&mut bytes), from.start)?;
        self.finish()?;
        Ok(bytes)
    }

    /// As [`Queue::is_lazy`].
    pub fn is_lazy(&self) -> bool {
        self.queue.is_lazy()
    }

    /// The queue, for work that [`Stream::finish`] must wait for.
    #[inline]
    pub fn busy_queue(&mut self) -> Result<&mut dyn Queue> {
        self.flush()?;
        self.has_work = true;
        Ok(self.queue.as_mut())
    }

    /// Hands the batch to the queue, so that later copies come after it.
    pub fn flush(&mut self) -> Result<()> {
        if !self.batch.is_empty() {
            report::COPIES_BATCHED.add(if self.batch.len() > 1 { self.batch.len() } else { 0 });
            self.queue.copy_many(&self.batch)?;
            self.batch.clear();
            self.batch_targets.clear();
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.flush()?;
        self.buffer_used = 0;
        let arriving = std::mem::take(&mut self.arriving);
        if std::mem::take(&mut self.has_work) {
            self.queue.finish(&arriving)?;
        }
        Ok(())
    }

    fn enqueue(
        &mut self,
        direction: Direction,
        pinned: HostRange,
        device: DeviceAddress,
    ) -> Result<()> {
        let (from, to) = match direction {
            Direction::ToDevice => (pinned.start.0, device.0),
            Direction::ToHost => (device.0, pinned.start.0),
        };
        let piece = Piece { from, to, bytes: pinned.bytes };
        if piece.bytes >= BATCHED_BYTES || !settings::is_on(Optimisation::Batch) {
            return self.busy_queue()?.copy_many(&[piece]);
        }
        if self.batch_targets.contains(&to) {
            self.flush()?;
        }
        self.has_work = true;
        self.batch_targets.insert(to);
        self.batch.push(piece);
        Ok(())
    }

    fn take_buffer(&mut self, bytes: usize) -> Result<HostRange> {
        if self.buffer_used + bytes > BUFFER_BYTES {
            self.finish()?;
        }
        let staged = self.buffer.range.part(self.buffer_used, bytes);
        self.buffer_used += bytes.next_multiple_of(64);
        Ok(staged)
    }

    fn pass_through(&mut self, direction: Direction, host: HostRange, staged: HostRange) {
        match direction {
            Direction::ToDevice => host.copy_to(staged.start),
            Direction::ToHost => self.arriving.push((staged, host)),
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
            let staged = self.take_buffer(piece.bytes)?;
            self.pass_through(direction, piece, staged);
            self.enqueue(direction, staged, device + (piece.start - host.start))?;
        }
        Ok(())
    }
}

impl Deref for BorrowedStream<'_> {
    type Target = Stream;

    #[inline]
    fn deref(&self) -> &Stream {
        self.stream.as_ref().expect("held until dropped")
    }
}

impl DerefMut for BorrowedStream<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Stream {
        self.stream.as_mut().expect("held until dropped")
    }
}

impl Drop for BorrowedStream<'_> {
    /// A stream with unfinished work is left after an error, and is not used again.
    fn drop(&mut self) {
        self.streams.idle.lock().extend(self.stream.take().filter(|stream| !stream.has_work));
    }
}
