//! Berth's LLVM plugin. [`pipeline`] shows what it does, and in which order.

#![deny(unsafe_code)]

mod analysis;
mod calls;
mod device_code;
mod host;
mod import;
mod kernel;
#[allow(unsafe_code)]
mod llvm;
mod nest;
mod options;
mod pipeline;
#[allow(unsafe_code)]
mod plugin;
mod remarks;
