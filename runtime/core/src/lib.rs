//! What the runtime decides.
//!
//! A call finds its [`device`] in the [`program`], changes the [`mapping`] table, and has the copies and the
//! [`launch`] carried out: at once, or when [`coherence`] finds that it has to. A [`cuda`] program's calls, a
//! [`lifted`] loop and [`openacc`]'s directives come to the same modules.

#![deny(unsafe_code)]

mod arena;
pub mod blame;
pub mod check;
pub mod coherence;
pub mod cuda;
pub mod default_device;
pub mod device;
pub mod directive;
mod globals;
pub mod launch;
pub mod library;
pub mod lifted;
pub mod mapping;
pub mod module;
pub mod openacc;
pub mod program;
mod recent_footprints;
pub mod short_lists;
pub mod source_text;
pub mod start_ahead;
pub mod tuning;
pub mod uses;
pub mod virtual_tables;
