//! What is done to host code, one transform to a file. [`crate::pipeline`] has their order.

pub mod allocator_calls;
pub mod cuda_sites;
pub mod default_device;
pub mod extents;
pub mod host_checks;
pub mod managed;
pub mod pin;
pub mod rounds;
mod scopes;
pub mod switches;
pub mod target_tasks;
