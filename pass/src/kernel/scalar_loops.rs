//! Keeps LLVM from vectorising a GPU's `simd` loops. A thread has no vectors to gain from, and LLVM would warn of
//! each loop that it leaves.

use crate::llvm::{Loops, Module};
use crate::options::Options;
use anyhow::Result;
use std::ffi::CStr;

const VECTORISE: &CStr = c"llvm.loop.vectorize.enable";

pub fn run(module: &Module, _: &Options) -> Result<()> {
    for function in module
        .defined_functions()
        .into_iter()
        .filter(|function| module.is_nvptx() && function.has_cycle())
    {
        let loops = Loops::of(function);
        let all = function
            .blocks()
            .into_iter()
            .filter_map(|block| loops.around(block).next().filter(|found| found.header() == block));
        all.filter(|found| found.has_hint(VECTORISE)).for_each(|found| found.hint(VECTORISE, 0));
    }
    Ok(())
}
