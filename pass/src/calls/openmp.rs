//! The entry points of OpenMP's runtime that passes look for or call. Every front end for LLVM emits these.

use crate::llvm::Value;

pub const TARGET_INIT: &str = "__kmpc_target_init";
pub const FORK_TEAMS: &str = "__kmpc_fork_teams";
pub const PARALLEL_REDUCE: &str = "__kmpc_nvptx_parallel_reduce_nowait_v2";
pub const TEAMS_REDUCE: &str = "__kmpc_nvptx_teams_reduce_nowait_v2";
/// Berth's own, to which every thread of every team brings a value.
pub const GRID_REDUCE: &str = "__berth_reduce_grid";
/// Berth's own too, which gives a thread its part of a loop that all threads of all teams share.
pub const GRID_LOOP: &str = "__kmpc_for_static_init_grid_8";
pub const ALLOC_SHARED: &str = "__kmpc_alloc_shared";
pub const FREE_SHARED: &str = "__kmpc_free_shared";

pub const TASK_ALLOC: &str = "__kmpc_omp_task_alloc";
pub const TARGET_TASK_ALLOC: &str = "__kmpc_omp_target_task_alloc";
pub const END_UNDEFERRED_TASK: &str = "__kmpc_omp_task_complete_if0";
/// The calls for a task group's reductions start so.
pub const TASK_REDUCTION: &str = "__kmpc_taskred";

/// The host's calls for constructs start so, and those for data constructs so.
pub const CONSTRUCT: &str = "__tgt_target_";
pub const DATA_CONSTRUCT: &str = "__tgt_target_data_";
pub const LAUNCH: &str = "__tgt_target_kernel";
pub const INTEROP_INIT: &str = "__tgt_interop_init";

/// A call that a compiler makes of libomp for a directive.
pub fn is_for_directive(call: Value) -> bool {
    call.callee_name().starts_with("__kmpc_")
}

/// Or a routine that the program calls.
pub fn is_openmp_call(call: Value) -> bool {
    is_for_directive(call) || call.callee_name().starts_with("omp_")
}
