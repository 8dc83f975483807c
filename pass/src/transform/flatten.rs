//! Inlines into each GPU kernel the team-level functions that call the OpenMP runtime, so that the
//! kernel itself shows the team's variables and parallel regions.

use crate::analysis::call_graph::{calls_any, functions_reaching};
use crate::analysis::library::is_openmp_call;
use crate::kernel::{ALLOC_SHARED, FREE_SHARED, kernels};
use crate::llvm::{Module, Value};
use crate::options::Options;
use anyhow::Result;
use std::collections::HashSet;

/// Calls past this many stay calls, which bounds the growth of a kernel.
const INLINE_LIMIT: usize = 2000;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    for function in module.defined_functions() {
        module.run_passes(function, "sroa")?;
    }
    let is_wanted =
        |call: Value| is_openmp_call(call) && !call.calls(ALLOC_SHARED) && !call.calls(FREE_SHARED);
    let wanted = functions_reaching(module, is_wanted);
    for kernel in kernels(module) {
        inline_all(kernel.function, &wanted);
        module.run_passes(kernel.function, "sroa")?;
    }
    Ok(())
}

/// Inlines calls of `wanted` functions at any depth, short of recursion.
pub fn inline_all(kernel: Value, wanted: &HashSet<Value>) {
    let mut pending: Vec<_> =
        kernel.call_sites().into_iter().map(|call| (call, Vec::new())).collect();
    let mut budget = INLINE_LIMIT;
    while let Some((call, mut path)) = pending.pop().filter(|_| budget > 0) {
        let Some(callee) = call.callee().filter(|_| calls_any(call, wanted)) else { continue };
        if !callee.has_final_body() || path.contains(&callee) {
            continue;
        }
        path.push(callee);
        budget -= 1;
        pending.extend(call.inline().into_iter().flatten().map(|inner| (inner, path.clone())));
    }
}
