//! Reads what a front end emits, and turns each parallel loop, however it is spelled, into a [nest](crate::nest).

pub mod c_library;
pub mod clang;
pub mod corrections;
pub mod flang;
pub mod lift;
pub mod other_files;
