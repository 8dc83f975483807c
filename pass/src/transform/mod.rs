//! Transforms, one to a file. [`crate::pipeline`] has their order.

pub mod allocated_locals;
mod announce;
mod constant;
pub mod constructors;
pub mod defer;
pub mod flatten;
pub mod footprints;
pub mod frame_variables;
mod fuse_reductions;
mod guards;
mod host_loops;
pub mod libomp_loops;
pub mod managed;
pub mod memory_spaces;
pub mod parallel_calls;
pub mod pin;
pub mod placement;
mod read_only;
pub mod reduction_moves;
pub mod runtime_link;
pub mod strides;
pub mod summarise;
pub mod switches;
pub mod team_code;
mod team_memory;
mod texture;
pub mod thread_state;
