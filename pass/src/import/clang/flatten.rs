//! Inlines into each GPU kernel the team-level functions that call the OpenMP runtime, so that the
//! kernel itself shows the team's variables and parallel regions.

use crate::calls::call_graph::functions_reaching;
use crate::calls::inlining::inline_all;
use crate::calls::openmp::{ALLOC_SHARED, FREE_SHARED, is_openmp_call};
use crate::device_code::kernels;
use crate::llvm::{Module, Value};
use crate::options::Options;
use anyhow::Result;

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
