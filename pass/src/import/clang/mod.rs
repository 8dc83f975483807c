//! OpenMP's device code as Clang emits it, and so OpenACC's too.

pub mod constructors;
pub mod flatten;
pub mod footprints;
pub mod frame_variables;
mod fuse_reductions;
pub mod grid_reductions;
mod guards;
mod loops;
pub mod nests;
pub mod parallel_calls;
mod reductions;
mod regions;
pub mod shared_cells;
pub mod team_code;
mod team_memory;
pub mod team_plan;
mod team_use;
pub mod thread_state;
mod ties;
pub mod worksharing;
