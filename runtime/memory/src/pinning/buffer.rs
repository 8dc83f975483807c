//! Pinned memory of the runtime's own, which the budget does not count.

use berth_backend::{Allocation, Backend};
use berth_sys::address::{DeviceAddress, HostRange};
use berth_sys::lock::{Mutex, rank};
use berth_sys::os::{HUGE_PAGE, Pages};
use std::sync::Arc;

/// The driver takes little longer to pin this many buffers than one.
const BUFFERS_PER_SLAB: usize = 8;

/// Each serves only the device that pinned it, since a reset of that one ends the pin.
static SPARE: Mutex<Vec<PinnedBuffer>, rank::SpareBuffers> = Mutex::new(Vec::new());

struct Slab {
    backend: Arc<dyn Backend>,
    pages: Pages,
}

pub struct PinnedBuffer {
    slab: Arc<Slab>,
    pub range: HostRange,
}

impl PinnedBuffer {
    pub const BYTES: usize = HUGE_PAGE;

    pub fn new(backend: &Arc<dyn Backend>) -> Option<PinnedBuffer> {
        let mut spare = SPARE.lock();
        let is_own = |buffer: &PinnedBuffer| Arc::ptr_eq(&buffer.slab.backend, backend);
        if !spare.iter().any(is_own) {
            let pages = Pages::new(BUFFERS_PER_SLAB * Self::BYTES)?;
            let whole = pages.range;
            let slab =
                backend.pin(whole).then(|| Arc::new(Slab { backend: backend.clone(), pages }))?;
            let buffer = |range| PinnedBuffer { slab: slab.clone(), range };
            spare.extend(whole.pieces(Self::BYTES).map(buffer));
        }
        spare.iter().rposition(is_own).map(|index| spare.remove(index))
    }
}

impl Allocation for PinnedBuffer {
    fn start(&self) -> DeviceAddress {
        DeviceAddress(self.range.start.0)
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        self.backend.unpin(self.pages.range.start);
    }
}
