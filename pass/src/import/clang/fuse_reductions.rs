//! Replaces a block-wide reduction after every chunk of a loop with one at the end of the kernel.
//! [`super::reductions`] has the conditions.

use super::reductions::{self, Fusion};
use crate::analysis::operands::RESULT_MARK;
use crate::analysis::points_to::PointsTo;
use crate::calls::openmp::{GRID_REDUCE, TEAMS_REDUCE};
use crate::device_code::Kernel;
use crate::llvm::{Module, Opcode, Value};
use crate::options::Options;
use crate::remarks::Id;
use berth_abi::Optimisation;

pub fn choose(
    module: &Module,
    options: &Options,
    kernel: &Kernel,
    pointers: &PointsTo,
) -> Option<Fusion> {
    if options.disabled.for_kernel(Optimisation::FuseReductions, &kernel.name) {
        return None;
    }
    let refuse = |reason: &&str| {
        let message =
            format!("the threads' and the teams' reductions stay apart, because {reason}");
        kernel.missed(None, Id::FuseReductions, &message);
    };
    reductions::fusion(module, kernel, pointers)?.inspect_err(refuse).ok()
}

pub fn apply(module: &Module, kernel: &Kernel, fusion: &Fusion) {
    // Every thread now holds a result, which it folds into its own copy.
    fusion.inner.replace_with(fusion.inner.type_of().constant(1));
    let teams_reduce = fusion.outer.callee().expect("a direct call");
    fusion.outer.set_callee(module.declare_like(GRID_REDUCE, teams_reduce));
    kernel.done(None, Id::FuseReductions, "one reduction covers all threads and teams");
}

/// Marks the accesses that one thread of the whole launch makes to store a reduction's result.
pub fn mark_results(kernel: &Kernel) {
    let blocks =
        kernel.function.calls_to(TEAMS_REDUCE).into_iter().filter_map(reductions::result_blocks);
    let instructions = blocks.flatten().flat_map(Value::contents);
    for access in instructions.filter(|one| one.is(Opcode::LLVMLoad) || one.is(Opcode::LLVMStore)) {
        access.mark(RESULT_MARK);
    }
}
