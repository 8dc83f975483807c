//! CUDA programs. The CUDA runtime goes on loading their code and running their calls, and the link puts
//! `runtime/wrappers/cuda.c` in front of those that matter here.
//!
//! A plain program's [`copies`] are pinned, and each [`launch`] takes the best variant that its
//! pointers allow. With [`directives`] or `--berth-auto` a launch also takes host pointers, whose blocks
//! are in the mapping table or are mirrors, and are kept coherent as for OpenMP.

pub mod allocations;
mod bindings;
pub mod client;
pub mod copies;
pub mod directives;
mod kernel;
pub mod launch;
mod mirrors;
mod parameters;
mod queueing;
pub mod shortcut;
pub mod site;
pub mod watching;

/// A `cudaError_t`.
pub type Status = i32;
const SUCCESS: Status = 0;
