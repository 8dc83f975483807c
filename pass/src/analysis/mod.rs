//! Analyses that several parts use. They only read the IR.

pub mod accesses;
pub mod call_roots;
mod flows;
pub mod footprint;
pub mod formula;
pub mod host_calls;
pub mod host_code;
pub mod operands;
pub mod points_to;
pub mod private_memory;
mod reads;
pub mod stores;
pub mod sure_paths;
pub mod sweeps;
pub mod transfers;
