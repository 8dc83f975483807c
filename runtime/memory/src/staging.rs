//! Moves a large range of unpinned memory through a ring of pinned buffers.
//!
//! One thread keeps the bus busy, with a copy for each buffer, while helpers fill or drain the buffers piece by piece.
//! Helpers that made their own copies would wait for each other in the driver.

use crate::pinning::PinnedBuffer;
use anyhow::Result;
use berth_backend::{Direction, Piece, Queue};
use berth_sys::address::{DeviceAddress, HostRange};
use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// With fewer, the bus waits whenever a helper is late.
pub const MOST_BUFFERS: usize = 16;
const PIECE_BYTES: usize = 512 << 10;
const PIECES_PER_BUFFER: usize = PinnedBuffer::BYTES / PIECE_BYTES;

/// The range is cut into *loads* of a buffer each, which take the buffers in turn.
pub struct Ring<'a> {
    direction: Direction,
    host: HostRange,
    buffers: &'a [PinnedBuffer],
    /// The first piece that no thread has taken.
    next_piece: AtomicUsize,
    /// The host may copy the pieces of so many loads.
    open_loads: AtomicUsize,
    /// The bytes of each load that it has copied.
    copied: Vec<AtomicUsize>,
}

impl<'a> Ring<'a> {
    pub fn new(direction: Direction, host: HostRange, buffers: &'a [PinnedBuffer]) -> Ring<'a> {
        let copied = host.pieces(PinnedBuffer::BYTES).map(|_| 0.into()).collect();
        let ring =
            Ring { direction, host, buffers, next_piece: 0.into(), open_loads: 0.into(), copied };
        ring.note_landed(0);
        ring
    }

    /// The device's range is idle. All has arrived when this returns, even if no thread could be started.
    pub fn run(&self, queue: &mut dyn Queue, device: DeviceAddress, helpers: usize) -> Result<()> {
        std::thread::scope(|scope| {
            let start_helpers = || {
                let start = |_| std::thread::Builder::new().spawn_scoped(scope, || self.help());
                (0..helpers).map(start).for_each(drop);
            };
            self.drive(queue, device, start_helpers)
                .inspect_err(|_| self.next_piece.store(usize::MAX, Relaxed))
        })
    }

    fn drive(
        &self,
        queue: &mut dyn Queue,
        device: DeviceAddress,
        start_helpers: impl FnOnce(),
    ) -> Result<()> {
        let (loads, mut start_helpers) = (self.copied.len(), Some(start_helpers));
        let (mut sent, mut on_bus) = (0, VecDeque::new());
        while sent < loads || !on_bus.is_empty() {
            while sent < loads && self.may_send(sent) {
                queue.copy_many(&[self.copy_of(sent, device)])?;
                on_bus.push_back(queue.mark()?);
                sent += 1;
            }
            start_helpers.take().into_iter().for_each(|start| start());
            if let Some(landing) = on_bus.pop_front() {
                landing.wait()?;
                self.note_landed(sent - on_bus.len());
            } else if !self.copy_piece() {
                std::thread::yield_now();
            }
        }
        self.help();
        Ok(())
    }

    fn note_landed(&self, loads: usize) {
        let empty = if self.direction == Direction::ToDevice { self.buffers.len() } else { 0 };
        self.open_loads.store(loads + empty, Release);
    }

    /// An upload needs its buffer filled, and a download needs the load before it in that buffer drained.
    fn may_send(&self, load: usize) -> bool {
        let awaited = match self.direction {
            Direction::ToDevice => Some(load),
            Direction::ToHost => load.checked_sub(self.buffers.len()),
        };
        awaited.is_none_or(|load| self.copied[load].load(Acquire) == self.places(load)[0].bytes)
    }

    /// In the program's memory, and in its buffer.
    fn places(&self, load: usize) -> [HostRange; 2] {
        let host = self.host.part(load * PinnedBuffer::BYTES, PinnedBuffer::BYTES);
        [host, self.buffers[load % self.buffers.len()].range.part(0, host.bytes)]
    }

    fn copy_of(&self, load: usize, device: DeviceAddress) -> Piece {
        let [host, staged] = self.places(load);
        let (device, bytes) = (device + (host.start - self.host.start), host.bytes);
        match self.direction {
            Direction::ToDevice => Piece { from: staged.start.0, to: device.0, bytes },
            Direction::ToHost => Piece { from: device.0, to: staged.start.0, bytes },
        }
    }

    fn piece_count(&self) -> usize {
        self.host.bytes.div_ceil(PIECE_BYTES)
    }

    fn help(&self) {
        while self.next_piece.load(Relaxed) < self.piece_count() {
            if !self.copy_piece() {
                std::thread::yield_now();
            }
        }
    }

    /// Tells whether there was one to take.
    fn copy_piece(&self) -> bool {
        let end = self.piece_count().min(self.open_loads.load(Acquire) * PIECES_PER_BUFFER);
        let take = |piece| (piece < end).then(|| piece + 1);
        let Ok(piece) = self.next_piece.fetch_update(Relaxed, Relaxed, take) else { return false };
        let (load, offset) = (piece / PIECES_PER_BUFFER, piece % PIECES_PER_BUFFER * PIECE_BYTES);
        let [host, staged] = self.places(load).map(|whole| whole.part(offset, PIECE_BYTES));
        match self.direction {
            Direction::ToDevice => host.copy_to(staged.start),
            Direction::ToHost => staged.copy_to(host.start),
        }
        self.copied[load].fetch_add(host.bytes, Release);
        true
    }
}
