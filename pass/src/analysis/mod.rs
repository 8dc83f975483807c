//! Analyses. They only read the IR.

pub mod accesses;
pub mod call_graph;
mod flows;
pub mod footprint;
pub mod host_code;
pub mod host_library;
pub mod library;
pub mod operands;
pub mod points_to;
mod reads;
pub mod reductions;
pub mod sweeps;
pub mod team_plan;
pub mod transfers;
