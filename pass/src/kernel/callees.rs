//! Inlines the calls that LLVM has left in a kernel, as a nest's importer does.
//!
//! A call on a GPU costs registers, passes structures through memory, and hides from the callee where its pointers
//! lead.

use super::mathematics::CLEAN_UP;
use crate::device_code::Kernel;
use crate::llvm::{Module, Value};
use crate::options::Options;
use anyhow::Result;
use berth_abi::Optimisation;

/// What inlining may add to a kernel. It bounds recursion too.
const MOST_INSTRUCTIONS: usize = 5000;

pub fn inline(module: &Module, options: &Options, kernel: &Kernel) -> Result<()> {
    if !kernel.is_optimised() || options.disabled.for_program(Optimisation::Inline) {
        return Ok(());
    }
    let (mut pending, mut left) = (kernel.function.call_sites(), MOST_INSTRUCTIONS);
    while let Some(call) = pending.pop() {
        let callee = call.callee().filter(|&callee| may_be_inlined(callee));
        if let Some(rest) = callee.and_then(|callee| left.checked_sub(callee.instructions().len()))
            && let Some(calls) = call.inline()
        {
            pending.extend(calls);
            left = rest;
        }
    }
    match left == MOST_INSTRUCTIONS {
        true => Ok(()),
        false => module.run_passes(kernel.function, CLEAN_UP),
    }
}

fn may_be_inlined(callee: Value) -> bool {
    callee.has_final_body()
        && callee.can_be_copied()
        && !callee.has_attribute("noinline")
        && callee.call_sites().iter().all(|call| call.callee() != Some(callee))
}
