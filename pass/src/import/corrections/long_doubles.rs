//! Works out a GPU's `long double` arithmetic where it is on constants, at every level of optimisation.
//!
//! The C++ library's `<random>` has such arithmetic in each distribution of reals. What is left is an error, in
//! [`crate::kernel::unsupported`].

use crate::calls::inlining::inline_all;
use crate::calls::library::is_in_libdevice;
use crate::llvm::{Loops, Module, Value};
use crate::options::Options;
use anyhow::Result;

const FOLD: &str = "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";
const UNROLL: &str = "loop(loop-rotate,indvars,loop-unroll-full)";

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let mut functions = module.defined_functions();
    let callees =
        functions.iter().copied().filter(|&function| !is_in_libdevice(function)).collect();
    functions.retain(|function| function.instructions().into_iter().any(Value::computes_wide_real));
    if functions.is_empty() {
        return Ok(());
    }
    for function in functions {
        function.remove_attribute("optnone");
        inline_all(function, &callees);
        module.run_passes(function, FOLD)?;
        for call in function.calls_to("llvm.log.f80") {
            call.operand(0).long_logarithm().inspect(|&value| call.replace_with(value));
        }
        module.run_passes(function, &format!("{FOLD},loop-simplify"))?;
        let loops = Loops::of(function);
        let left = function.instructions().into_iter().filter(|at| at.computes_wide_real());
        left.filter_map(|at| loops.holding(at))
            .for_each(|around| around.hint(c"llvm.loop.unroll.full", 1));
        drop(loops);
        module.run_passes(function, &format!("{UNROLL},{FOLD}"))?;
    }
    module.remove_dead_globals();
    Ok(())
}
