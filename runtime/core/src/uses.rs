//! The memory that a piece of queued work reads and writes.

use berth_abi::Touch;
use berth_backend::Direction;
use berth_memory::Block;
use berth_memory::transfer::Transfer;
use berth_sys::address::{DeviceRange, HostRange};
use std::ops::Range;
use std::sync::Arc;

/// A part of a block, and what a kernel does to it.
pub struct Touched {
    pub block: Arc<Block>,
    pub range: DeviceRange,
    pub touch: Touch,
}

#[derive(Clone)]
pub struct Use {
    pub(crate) span: Range<usize>,
    pub(crate) writes: bool,
}

impl Use {
    pub const EVERYTHING: Use = Use { span: 0..usize::MAX, writes: true };

    pub fn device(range: DeviceRange, writes: bool) -> Use {
        Use { span: range.start.0..range.end().0, writes }
    }

    pub fn host(range: HostRange, writes: bool) -> Use {
        Use { span: range.start.0..range.end().0, writes }
    }

    pub(crate) fn of(transfer: &Transfer) -> [Use; 2] {
        let is_upload = transfer.direction == Direction::ToDevice;
        let device = DeviceRange { start: transfer.device, bytes: transfer.host.bytes };
        [Use::device(device, is_upload), Use::host(transfer.host, !is_upload)]
    }
}
