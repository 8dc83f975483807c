//! A device's pooled memory, and the leases on pieces of it.

use crate::managed_chunks;
use crate::pinning::PinnedBuffer;
use crate::pool::{self, ALIGNMENT, Pool};
use crate::slab::{self, Growth};
use anyhow::{Context, Result};
use berth_abi::Optimisation;
use berth_backend::{Allocation, Backend};
use berth_report as report;
use berth_sys::address::{DeviceAddress, DeviceRange};
use berth_sys::lock::{Mutex, rank};
use berth_sys::{foreign, pending, ranks, settings};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// What the pool may hold while foreign code that allocates on the GPU runs.
const IDLE_BESIDE_OTHERS: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// Pinned host memory, which kernels reach across the bus.
    Host,
    Managed,
}

pub struct Memory {
    pub(crate) backend: Arc<dyn Backend>,
    kind: Kind,
    /// How many devices the ranks of this machine spread over.
    device_count: usize,
    pool: Mutex<Pool<Box<dyn Allocation>>, rank::Pool>,
    growth: Mutex<Growth, rank::Pool>,
    /// In blocks that are no longer mapped.
    pub(crate) kept_bytes: AtomicUsize,
}

/// Goes back to the pool when it is dropped.
pub struct Lease {
    pub(crate) memory: Arc<Memory>,
    pub range: DeviceRange,
}

#[derive(Debug)]
pub struct OutOfMemory {
    capacity: usize,
}

/// Counts a chunk for the report.
struct Held(Box<dyn Allocation>, usize);

impl Memory {
    pub fn new(backend: Arc<dyn Backend>, kind: Kind, device_count: usize) -> Arc<Memory> {
        Arc::new(Memory {
            backend,
            kind,
            device_count,
            pool: Mutex::new(Pool::new()),
            growth: Mutex::default(),
            kept_bytes: 0.into(),
        })
    }

    pub fn lease(self: &Arc<Self>, bytes: usize) -> Result<Lease> {
        self.reserve(bytes).inspect(|lease| self.backend.note_use(lease.range.part(0, bytes)))
    }

    /// The caller tells the backend which of the bytes kernels may use.
    pub(crate) fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Lease> {
        let capacity = self.backend.memory_bytes();
        if bytes <= capacity {
            let rounded = bytes.next_multiple_of(if self.kind == Kind::Managed {
                managed_chunks::ALIGNMENT
            } else {
                ALIGNMENT
            });
            let pooled = self.pool.lock().take(rounded);
            if let Some(range) =
                pooled.map_or_else(|| self.grow(rounded), |range| Ok(Some(range)))?
            {
                return Ok(Lease { memory: self.clone(), range });
            }
        }
        Err(OutOfMemory { capacity }.into())
    }

    /// When the device is full, idle chunks go first, and then the new one is no larger than needed.
    fn grow(&self, bytes: usize) -> Result<Option<DeviceRange>> {
        let usual = if self.kind != Kind::Device || settings::is_on(Optimisation::Pool) {
            pool::chunk_for(bytes)
        } else {
            bytes
        };
        if let Some(range) = self.grow_by_slab(usual, bytes)? {
            return Ok(Some(range));
        }
        let (chunk, size) = match self.new_chunk(usual)? {
            Some(chunk) => (Some(chunk), usual),
            None => {
                self.trim(0);
                (self.new_chunk(bytes)?, bytes)
            }
        };
        Ok(chunk.map(|chunk| {
            let range = DeviceRange { start: chunk.start(), bytes: size };
            self.pool.lock().take_from_new(chunk, range, bytes)
        }))
    }

    fn grow_by_slab(&self, size: usize, bytes: usize) -> Result<Option<DeviceRange>> {
        if self.kind != Kind::Device || self.backend.driver_handles().is_none() {
            return Ok(None);
        }
        let room = self.most_idle_bytes().saturating_sub(self.pool.lock().idle_bytes());
        let count = self.growth.lock().chunks_to_take(size, room, self.backend.memory_bytes());
        let is_wanted = count > 1 && !foreign::abilities().shares_gpu;
        let slab = is_wanted.then(|| self.new_chunk(slab::bytes_for(count, size))).transpose()?;
        let Some(slab) = slab.flatten() else { return Ok(None) };
        let mut pool = self.pool.lock();
        for chunk in slab::cut(slab, count, size) {
            let range = DeviceRange { start: chunk.start(), bytes: size };
            let whole = pool.take_from_new(chunk, range, size);
            pool.give_back(whole);
        }
        Ok(pool.take(bytes))
    }

    fn new_chunk(&self, bytes: usize) -> Result<Option<Box<dyn Allocation>>> {
        let chunk = match self.kind {
            Kind::Device => self.backend.allocate(bytes)?,
            Kind::Managed => managed_chunks::new_chunk(&*self.backend, bytes)?,
            Kind::Host => {
                assert!(bytes <= PinnedBuffer::BYTES, "results are small");
                let buffer = PinnedBuffer::new(&self.backend);
                return Ok(Some(Box::new(buffer.context("cannot pin host memory for results")?)));
            }
        };
        Ok(chunk.map(|chunk| {
            report::HELD.raise(bytes);
            Box::new(Held(chunk, bytes)) as _
        }))
    }

    fn trim(&self, keep: usize) {
        let chunks = self.pool.lock().trim(keep);
        drop(chunks);
    }

    /// Before code that may come to allocate on the GPU.
    pub fn leave_room(&self) {
        self.trim(IDLE_BESIDE_OTHERS);
    }

    /// Once foreign code may run. The pool would never hear that its allocation has failed.
    pub fn share(&self) {
        let holds_much = self.pool.lock().idle_bytes() > IDLE_BESIDE_OTHERS;
        if holds_much && self.kind != Kind::Host && foreign::abilities().shares_gpu {
            self.leave_room();
        }
    }

    /// What the limit leaves beside the kept copies, unless they pass it.
    pub fn room_to_keep(&self) -> Option<usize> {
        let usual = || {
            self.backend.memory_bytes()
                / 4
                / (ranks::local_count() as usize).div_ceil(self.device_count.max(1))
        };
        let limit = settings::get().keep_limit.unwrap_or_else(usual);
        limit.checked_sub(self.kept_bytes.load(SeqCst))
    }

    fn most_idle_bytes(&self) -> usize {
        match self.kind {
            Kind::Host => usize::MAX,
            _ if !settings::is_on(Optimisation::Pool) => 0,
            _ => self.room_to_keep().unwrap_or(0),
        }
    }
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let advice = "map less at a time, or free what is no longer needed";
        write!(out, "out of device memory ({} bytes in all); {advice}", self.capacity)
    }
}

impl std::error::Error for OutOfMemory {}

impl Lease {
    #[inline]
    pub(crate) fn is_on_host(&self) -> bool {
        self.memory.kind == Kind::Host
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.memory.backend.note_release(self.range);
        self.memory.pool.lock().give_back(self.range);
        self.memory.trim(self.memory.most_idle_bytes());
        if !pending::has_work() {
            self.memory.share();
        }
    }
}

impl Allocation for Held {
    fn start(&self) -> DeviceAddress {
        self.0.start()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        report::HELD.lower(self.1);
    }
}
