//! Memory on both sides: a device's pool and the blocks that hold the program's data, pins, staging, and
//! what is known of the host's allocations.

#![deny(unsafe_code)]

mod block;
pub mod copy;
pub mod extents;
pub mod interest;
mod lease;
pub mod managed;
mod managed_chunks;
mod packing;
pub mod pinning;
mod pool;
pub mod reach;
pub mod shadow;
mod slab;
mod staging;
pub mod transfer;
pub mod unified;

pub use block::{Block, mark_all_changed};
pub use lease::{Kind, Lease, Memory, OutOfMemory};
pub use packing::{Packing, Pieces};
pub use shadow::Stamp;
