//! The chunks of managed memory. Each has whole huge pages of the address space to itself, and a bit for
//! each says so.

use anyhow::Result;
use berth_backend::{Allocation, Backend};
use berth_sys::address::{DeviceAddress, HostAddress};
use berth_sys::os::HUGE_PAGE;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What `malloc` guarantees.
pub const ALIGNMENT: usize = 16;
const ADDRESS_BITS: usize = 47;
const WORDS: usize = (1 << ADDRESS_BITS) / HUGE_PAGE / 64;

/// Takes no memory where it is never written.
static OWNED: [AtomicU64; WORDS] = [const { AtomicU64::new(0) }; WORDS];

/// Takes no lock.
#[inline]
pub fn hold(address: HostAddress) -> bool {
    let page = address.0 / HUGE_PAGE;
    OWNED.get(page / 64).is_some_and(|word| word.load(Relaxed) >> (page % 64) & 1 != 0)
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
