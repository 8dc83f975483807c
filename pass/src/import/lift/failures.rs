//! How an iteration of a lifted kernel gives up, so that the host runs the loop instead.

use super::analysis::locks::{self, Section};
use super::analysis::marks::Marked;
use crate::llvm::{Builder, Loops, Module, Value};

/// Takes whether the iteration has failed, and its [`Fault`](berth_abi::lifted::Fault).
pub const FAILED: &str = "berth.failed";

/// A thread that fails runs what `note` builds for the fault, leaves its critical sections, and goes
/// on with its next iteration. After its last it ends.
pub fn branch(module: &Module, function: Value, note: impl Fn(&Builder, Value)) {
    function.simplify("loop-simplify,reg2mem");
    let (marked, loops) = (Marked::of_kernel(function), Loops::of(function));
    let parallel = marked.as_loop(&loops).expect("checked when the kernel was cut");
    let (in_loop, latch) = (parallel.blocks(), parallel.latch().expect("a simplified loop"));
    let failures = function.calls_to(FAILED).into_iter();
    let failures: Vec<_> = failures.map(|call| (call, in_loop.contains(&call.block()))).collect();
    let (sections, next_iteration) = (locks::sections(function), latch.terminator().split_block());
    for (call, is_in_loop) in failures {
        let end = Builder::before(module, call).if_then(call.operand(0));
        let builder = Builder::before(module, end);
        note(&builder, call.operand(1));
        let held = sections.iter().filter(|section| section.instructions.contains(&call));
        held.filter_map(|&Section { leave, .. }| leave).for_each(|leave| _ = builder.copy(leave));
        if is_in_loop {
            end.block().jump_to(next_iteration)
        } else {
            end.block().end_with_return()
        }
        call.erase();
    }
    function.simplify("sroa,early-cse,instcombine<no-verify-fixpoint>,adce,loop-simplify");
}

pub fn set_flag(module: &Module, builder: &Builder, flags: Value, fault: Value) {
    builder
        .store(module.size(1), builder.add_bytes(flags, builder.multiply(fault, module.size(8))));
}
