//! Turns a kernel's parallel loop, however it is spelled, into a [nest](crate::analysis::nest).

pub mod clang;
mod refusal;
mod ties;

pub use refusal::{Cause, Refusal};
pub use ties::{Ties, carried_state};
