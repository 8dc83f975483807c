//! A heap of managed memory, which the host and the GPU reach at the same addresses.
//!
//! Its blocks come back through `free`, so every `free` in the program asks [`owns`], which takes no
//! lock: a chunk has whole huge pages of the address space to itself, and a bit for each says so.

use crate::address::{DeviceAddress, HostAddress, HostRange};
use crate::backend::{Allocation, Backend};
use crate::memory::{Kind, Lease, Memory};
use crate::os::HUGE_PAGE;
use crate::program;
use anyhow::{Context, Result};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

/// What `malloc` guarantees.
pub const ALIGNMENT: usize = 16;
const ADDRESS_BITS: usize = 47;
const WORDS: usize = (1 << ADDRESS_BITS) / HUGE_PAGE / 64;

/// Takes no memory where it is never written.
static OWNED: [AtomicU64; WORDS] = [const { AtomicU64::new(0) }; WORDS];
static MEMORY: OnceLock<Arc<Memory>> = OnceLock::new();
static BLOCKS: LazyLock<Mutex<HashMap<HostAddress, Lease>>> = LazyLock::new(Mutex::default);

pub fn is_in_use() -> bool {
    MEMORY.get().is_some()
}

pub fn owns(address: HostAddress) -> bool {
    let page = address.0 / HUGE_PAGE;
    is_in_use()
        && OWNED.get(page / 64).is_some_and(|word| word.load(Relaxed) >> (page % 64) & 1 != 0)
}

/// `None` if there is no device, so that ordinary memory will do. `alignment` is a power of two.
pub fn allocate(bytes: usize, alignment: usize) -> Result<Option<HostAddress>> {
    let memory = match MEMORY.get() {
        Some(memory) => memory,
        None => {
            let Some(device) = program::device_for_construct(program::UNNAMED_DEVICE)? else {
                return Ok(None);
            };
            MEMORY.get_or_init(|| Memory::new(device.backend.clone(), Kind::Managed))
        }
    };
    let lease = memory.lease(bytes.max(1).saturating_add(alignment.saturating_sub(ALIGNMENT)));
    let lease =
        lease.with_context(|| format!("cannot allocate {bytes} bytes of managed memory"))?;
    let start = HostAddress(lease.range.start.0.next_multiple_of(alignment.max(1)));
    BLOCKS.lock().insert(start, lease);
    Ok(Some(start))
}

/// The bytes that may be used from the start of a block.
pub fn block(start: HostAddress) -> Result<HostRange> {
    let end = BLOCKS.lock().get(&start).map(|lease| HostAddress(lease.range.end().0));
    Ok(HostRange { start, bytes: end.with_context(|| not_a_block(start))? - start })
}

pub fn free(start: HostAddress) -> Result<()> {
    let lease = BLOCKS.lock().remove(&start);
    lease.map(drop).with_context(|| not_a_block(start))
}

fn not_a_block(start: HostAddress) -> String {
    format!("{start} is in managed memory, but is not the start of a block, or is already freed")
}

struct Chunk {
    pages: std::ops::Range<usize>,
    _allocation: Box<dyn Allocation>,
}

pub fn new_chunk(backend: &dyn Backend, bytes: usize) -> Result<Option<Box<dyn Allocation>>> {
    let count = bytes.div_ceil(HUGE_PAGE);
    Ok(backend.allocate_managed((count + 1) * HUGE_PAGE)?.map(|allocation| {
        let first = allocation.start().0.div_ceil(HUGE_PAGE);
        let chunk = Chunk { pages: first..first + count, _allocation: allocation };
        chunk.toggle_owned();
        Box::new(chunk) as _
    }))
}

impl Chunk {
    fn toggle_owned(&self) {
        self.pages
            .clone()
            .for_each(|page| _ = OWNED[page / 64].fetch_xor(1 << (page % 64), Relaxed));
    }
}

impl Allocation for Chunk {
    fn start(&self) -> DeviceAddress {
        DeviceAddress(self.pages.start * HUGE_PAGE)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.toggle_owned();
    }
}
