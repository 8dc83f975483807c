//! A heap of managed memory, which the host and the GPU reach at the same addresses.
//!
//! Its blocks come back through `free`, so every `free` in the program asks [`owns`], which takes no
//! lock.

pub use crate::managed_chunks::ALIGNMENT;

use crate::interest::Interest;
use crate::{Kind, Lease, Memory, managed_chunks};
use anyhow::{Context, Result};
use berth_backend::Backend;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{Mutex, rank};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

static MEMORY: OnceLock<Arc<Memory>> = OnceLock::new();
static BLOCKS: LazyLock<Mutex<HashMap<HostAddress, Lease>, rank::ManagedBlocks>> =
    LazyLock::new(Mutex::default);

#[inline]
pub fn owns(address: HostAddress) -> bool {
    Interest::Managed.holds() && managed_chunks::hold(address)
}

/// `None` if there is no device, so that ordinary memory will do. `alignment` is a power of two.
/// Until there is a heap, it asks for a `device` to make one on, and for the number of devices.
pub fn allocate(
    bytes: usize,
    alignment: usize,
    device: impl FnOnce() -> Result<Option<(Arc<dyn Backend>, usize)>>,
) -> Result<Option<HostAddress>> {
    let memory = match MEMORY.get() {
        Some(memory) => memory,
        None => {
            let Some((backend, device_count)) = device()? else {
                return Ok(None);
            };
            Interest::Managed.begin();
            MEMORY.get_or_init(|| Memory::new(backend, Kind::Managed, device_count))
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
