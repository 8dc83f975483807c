//! Makes each kernel's variants and its summary, one transform to a file. [`variants`] has their order.

mod compile_budget;
mod constant;
pub mod cuda;
mod fields;
mod group;
mod lanes;
mod merge;
mod placement;
pub mod posted_atomics;
mod read_only;
mod reshape;
pub mod runtime_link;
pub mod scalar_loops;
pub mod simulator;
mod small_copies;
mod specialise;
mod spread;
mod stage;
pub mod summarise;
mod texture;
mod thread_map;
pub mod variants;
