//! Corrects what Clang or libomp would get wrong, one fault to a file.

pub mod allocated_locals;
pub mod atomic_fences;
pub mod device_symbols;
pub mod host_constants;
pub mod last_assignments;
pub mod libomp_loops;
pub mod lone_team;
pub mod long_doubles;
pub mod loop_privates;
pub mod memory_spaces;
pub mod reduction_moves;
pub mod task_privates;
pub mod variable_reductions;
pub mod variable_rows;
pub mod virtual_tables;
