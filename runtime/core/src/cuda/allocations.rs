//! The extents of a program's own device memory, for the checks of a launch.
//!
//! The driver knows them, but lays blocks end to end, so the start of one is also the end of another. A
//! kernel may count back from an end. So a block gets one byte more where its size would allow a
//! neighbour that close.

use berth_abi::Optimisation;
use berth_backend::cuda_program::{allocation_at, current_context};
use berth_memory::Block;
use berth_sys::address::{DeviceAddress, DeviceRange};
use berth_sys::lock::{Mutex, rank};
use berth_sys::settings;
use std::sync::Arc;

/// No block is aligned to less.
const ALIGNMENT: usize = 256;
/// One more byte than a multiple of this may take as much again, or twice that.
const COSTLY_MULTIPLE: usize = 1 << 20;
const MOST_COSTLY: usize = 64;

/// Some of these may be freed by now.
static COSTLY: Mutex<Vec<DeviceRange>, rank::CostlyPadding> = Mutex::new(Vec::new());

pub fn wants_padding(bytes: usize) -> bool {
    let may_touch =
        bytes > 0 && bytes.is_multiple_of(ALIGNMENT) && settings::is_on(Optimisation::ReadOnly);
    may_touch && (!bytes.is_multiple_of(COSTLY_MULTIPLE) || has_room_for_costly())
}

fn has_room_for_costly() -> bool {
    let mut costly = COSTLY.lock();
    if costly.len() >= MOST_COSTLY && current_context().is_some() {
        costly.retain(|&block| allocation_at(block.start) == Some(block));
    }
    costly.len() < MOST_COSTLY
}

/// `bytes` is what the program asked for.
pub fn note_padded(start: DeviceAddress, bytes: usize) {
    if bytes.is_multiple_of(COSTLY_MULTIPLE) {
        let mut costly = COSTLY.lock();
        costly.retain(|block| block.start != start);
        costly.push(DeviceRange { start, bytes: bytes + 1 });
    }
}

/// The program and its libraries write such a block unseen.
pub fn block_at(pointer: DeviceAddress) -> Option<Arc<Block>> {
    let may_be_end = |block: &DeviceRange| {
        block.start == pointer && allocation_at(DeviceAddress(pointer.0 - 1)).is_some()
    };
    let block = Block::borrowed(allocation_at(pointer).filter(|block| !may_be_end(block))?);
    block.expose();
    Some(Arc::new(block))
}
