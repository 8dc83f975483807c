//! Analyses. They only read the IR.

pub mod accesses;
mod accumulators;
pub mod call_graph;
pub mod clang_loops;
mod flows;
pub mod footprint;
pub mod host_calls;
pub mod host_code;
pub mod host_library;
pub mod indices;
pub mod inner_loop;
pub mod library;
pub mod lifting;
pub mod lockstep;
pub mod nest;
pub mod operands;
pub mod points_to;
pub mod private_memory;
mod prototype;
mod reads;
pub mod reductions;
pub mod stores;
pub mod sure_paths;
pub mod sweeps;
pub mod team_plan;
pub mod team_use;
pub mod transfers;
