//! Keeps LLVM from warning of each `simd` loop of a target region that it does not vectorise.
//!
//! A GPU's thread has no vectors to gain from. On a processor, LLVM still vectorises such a loop where that pays.

use crate::device_code::{is_device_code, parent_of};
use crate::llvm::{Loops, Module, Value};
use crate::options::Options;
use anyhow::Result;
use std::ffi::CStr;

const VECTORISE: &CStr = c"llvm.loop.vectorize.enable";

pub fn run(module: &Module, _: &Options) -> Result<()> {
    // The host's copy of a region, and the regions within it, are named after the kernel.
    let is_of_kernel = |function: &Value| {
        module.is_nvptx()
            || is_device_code(module)
            || parent_of(function.name().split('.').next().unwrap_or_default()).is_some()
    };
    for function in module
        .defined_functions()
        .into_iter()
        .filter(is_of_kernel)
        .filter(|function| function.has_cycle())
    {
        let loops = Loops::of(function);
        let all = function
            .blocks()
            .into_iter()
            .filter_map(|block| loops.around(block).next().filter(|found| found.header() == block));
        for found in all.filter(|found| found.has_hint(VECTORISE)) {
            if module.is_nvptx() { found.hint(VECTORISE, 0) } else { found.drop_hint(VECTORISE) }
        }
    }
    Ok(())
}
