//! Gives a launch's only team all of a combined loop as one chunk, unless the source names a chunk size.
//!
//! Clang starts the parallel region anew for each chunk, with fresh copies of what it passes by value. One thread of
//! one team may carry a value from iteration to iteration in such a variable, and would lose it.

use crate::device_code::kernels;
use crate::import::clang::worksharing::{distributes, has_default_chunk, starts_loop};
use crate::llvm::{Builder, Module};
use crate::options::Options;
use anyhow::Result;

/// The arguments that point to the last iteration's number, and that give the chunk size.
const UPPER: usize = 5;
const CHUNK: usize = 8;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let calls = kernels(module).into_iter().flat_map(|kernel| kernel.function.call_sites());
    for start in
        calls.filter(|call| starts_loop(call) && distributes(*call) && has_default_chunk(*call))
    {
        let (builder, chunk) = (Builder::before(module, start), start.operand(CHUNK));
        let all = builder
            .add(builder.load(chunk.type_of(), start.operand(UPPER)), chunk.type_of().constant(1));
        let is_alone = builder.is_below(builder.register("nctaid.x"), module.int(2));
        start.set_operand(CHUNK, builder.select(is_alone, all, chunk));
    }
    Ok(())
}
