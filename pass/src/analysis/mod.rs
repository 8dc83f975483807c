//! Analyses. They only read the IR.

pub mod call_graph;
mod flows;
pub mod library;
pub mod operands;
pub mod points_to;
mod reads;
pub mod reductions;
pub mod team_plan;
pub mod transfers;
