//! `requires unified_shared_memory`: kernels use the host's addresses, and maps copy nothing.
//!
//! The compiler has made the heap managed. The GPU cannot read other pageable memory, so a stack, a
//! global or a foreign block that a launch is seen to use is pinned in place for that launch.

use anyhow::{Result, ensure};
use berth_backend::Backend;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{Mutex, MutexGuard, rank};
use berth_sys::os;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What is said when a kernel fails.
pub const LIMITS: &str = "under unified_shared_memory this GPU reaches managed memory, the calling thread's stack, and what the construct names or points to, but no other memory: compile every file that allocates with --berth-memory=managed";

const LARGEST_REGION: usize = 1 << 30;

static REQUIRED: AtomicBool = AtomicBool::new(false);
/// Held while anything is pinned for a launch.
static PINNING: Mutex<(), rank::UnifiedPins> = Mutex::new(());

pub fn require() {
    REQUIRED.store(true, Relaxed);
}

#[inline]
pub fn is_required() -> bool {
    REQUIRED.load(Relaxed)
}

/// Unpins when it is dropped.
pub struct Reach<'a> {
    backend: &'a dyn Backend,
    pinned: Vec<HostAddress>,
    _alone: Option<MutexGuard<'static, ()>>,
}

/// Lets the device reach the memory around each address, which comes with its name.
pub fn reach<'a, 'n>(
    backend: &'a dyn Backend,
    addresses: impl Iterator<Item = (HostAddress, &'n str)>,
) -> Result<Reach<'a>> {
    let mut reach = Reach { backend, pinned: Vec::new(), _alone: None };
    if !is_required() || backend.reaches_all_memory() {
        return Ok(reach);
    }
    let alone = PINNING.lock();
    let mut regions = None;
    for (start, name) in addresses
        .filter(|&(start, _)| start.0 != 0 && !backend.is_known(HostRange { start, bytes: 1 }))
    {
        let regions = regions.get_or_insert_with(os::readable_regions);
        let Some(index) = regions.iter().position(|(region, _)| region.holds(start)) else {
            continue;
        };
        // A file's variables start in its last mapped page, and run on into an anonymous region.
        let (region, is_writable) = regions[index];
        let rest = regions.get(index + 1).map(|&(next, _)| next);
        let rest = rest
            .filter(|next| is_writable && next.start == region.end() && os::is_in_file(next.start));
        ensure!(
            region.bytes <= LARGEST_REGION && backend.pin_for_kernels(region, is_writable),
            "the GPU cannot reach {name} at {start}, in {} bytes of memory that cannot be pinned; {LIMITS}",
            region.bytes
        );
        reach.pinned.push(region.start);
        reach.pinned.extend(
            rest.filter(|&rest| backend.pin_for_kernels(rest, true)).map(|rest| rest.start),
        );
    }
    reach._alone = (!reach.pinned.is_empty()).then_some(alone);
    Ok(reach)
}

impl Drop for Reach<'_> {
    fn drop(&mut self) {
        self.pinned.iter().for_each(|&start| _ = self.backend.unpin(start));
    }
}
