//! Pinned memory of the runtime's own, which the budget does not count.

use crate::address::{DeviceAddress, HostRange};
use crate::backend::{Allocation, Backend};
use crate::os::{HUGE_PAGE, Pages};
use parking_lot::Mutex;
use std::sync::Arc;

/// The driver takes little longer to pin this many buffers than one.
const BUFFERS_PER_SLAB: usize = 8;

/// A pin holds for every device.
static SPARE: Mutex<Vec<PinnedBuffer>> = Mutex::new(Vec::new());

struct Slab {
    backend: Arc<dyn Backend>,
    pages: Pages,
}

pub struct PinnedBuffer {
    _slab: Arc<Slab>,
    pub range: HostRange,
}

impl PinnedBuffer {
    pub const BYTES: usize = HUGE_PAGE;

    pub fn new(backend: &Arc<dyn Backend>) -> Option<PinnedBuffer> {
        let mut spare = SPARE.lock();
        if spare.is_empty() {
            let pages = Pages::new(BUFFERS_PER_SLAB * Self::BYTES)?;
            let whole = pages.range;
            let slab =
                backend.pin(whole).then(|| Arc::new(Slab { backend: backend.clone(), pages }))?;
            let buffer = |range| PinnedBuffer { _slab: slab.clone(), range };
            spare.extend(whole.pieces(Self::BYTES).map(buffer));
        }
        spare.pop()
    }

    /// Their pins ended with their context.
    pub fn abandon_spare() {
        std::mem::forget(std::mem::take(&mut *SPARE.lock()));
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
