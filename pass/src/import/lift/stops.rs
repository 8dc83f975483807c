//! Takes the error paths out of a lifted kernel: those that never come back to the loop, such as a
//! failed `assert` or a message and `exit`, those that write to the standard error stream, and calls of an
//! [unexpected target](super::targets).
//!
//! An iteration that would take one sets a flag and ends there. The runtime then undoes the launch,
//! and the host runs the loop, error path and all.

use super::analysis::marks::{NEXT, STOP};
use super::analysis::portable::is_portable_call;
use super::analysis::scratch::FRESH_MARK;
use super::analysis::stretch::Stretch;
use super::analysis::workspaces::Workspace;
use super::analysis::{Lifting, Refusal, closure, per_thread};
use super::failures::{self, FAILED};
use super::functions::TERMINATE;
use super::{buffers, poison};
use crate::calls::host_library::checked_effects;
use crate::calls::library::is_unseen;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use crate::nest::placeholder;
use berth_abi::lifted::Fault;
use std::collections::HashSet;

/// On a call that starts an error path from which the loop goes on.
pub const ERROR_MARK: &str = "berth.error";
const ERROR_STREAMS: [&str; 3] = ["stderr", "_ZSt4cerr", "_ZSt4clog"];

/// Leaves a [`STOP`] where each began.
pub fn cut_off(module: &Module, kernel: Value) {
    let leads_there = |block: Value, doomed: &HashSet<Value>| {
        !doomed.contains(&block) && block.successors().iter().any(|next| doomed.contains(next))
    };
    let error_paths = || error_paths_of(kernel).unwrap_or_default();
    let doomed = error_paths();
    if doomed.is_empty() {
        return;
    }
    let is_switch = |block: Value| block.terminator().is(Opcode::LLVMSwitch);
    if kernel.blocks().into_iter().any(|block| is_switch(block) && leads_there(block, &doomed)) {
        kernel.simplify("lower-switch");
    }
    let doomed = error_paths();
    for block in kernel.blocks().into_iter().filter(|&block| leads_there(block, &doomed)) {
        let (Some(test), &[then, otherwise]) = (block.condition(), &block.successors()[..]) else {
            continue;
        };
        let builder = Builder::before(module, block.terminator());
        let (has_failed, goes_on) = match doomed.contains(&then) {
            true => (test, otherwise),
            false => (builder.binary(Opcode::LLVMXor, test, test.type_of().constant(1)), then),
        };
        builder.call_void(FAILED, &[has_failed, module.size(Fault::ErrorPath as u64)]);
        block.jump_to(goes_on);
    }
    // All that can still throw is an allocation, which the kernel will not make.
    kernel.simplify("lower-invoke,unreachableblockelim");
    let stop = placeholder(module, STOP, module.void(), &[]);
    failures::branch(module, kernel, |builder, _| _ = builder.call(stop, &[]));
}

/// `None` if the function never returns.
pub fn error_paths_of(function: Value) -> Option<HashSet<Value>> {
    let instructions = function.instructions();
    let end = instructions.iter().find(|at| at.is(Opcode::LLVMRet))?;
    Some(error_paths(&instructions, end.block()))
}

/// Of a stretch or a function: the blocks from which it cannot come to its end, but by an error or to a call
/// that only the host has. There are none if an iteration could not avoid them.
pub fn error_paths(instructions: &[Value], end: Value) -> HashSet<Value> {
    let errors: HashSet<_> =
        instructions.iter().copied().filter(|&at| is_error(at)).map(Value::block).collect();
    let before = |block: Value| {
        block.predecessors().into_iter().filter(|before| !errors.contains(before)).collect()
    };
    let ending = closure([end], before);
    let needs_host =
        |at: &Value| at.is_call() && !ending.contains(&at.block()) && !is_portable_call(*at);
    let calls = instructions.iter().copied().filter(needs_host).map(Value::block);
    let outside =
        |blocks: Vec<Value>| blocks.into_iter().filter(|block| !ending.contains(block)).collect();
    let leading = closure(calls, |block| outside(block.predecessors()));
    let all = closure(leading, |block| outside(block.successors()));
    let starts_iteration = |block: &Value| {
        let tests = block.predecessors().into_iter().filter_map(Value::condition);
        block.predecessors().is_empty() || tests.into_iter().any(|test| test.calls(NEXT))
    };
    match all.iter().any(starts_iteration) {
        true => HashSet::new(),
        false => errors.into_iter().flat_map(Value::dominated_blocks).chain(all).collect(),
    }
}

/// No proof looks at the error paths, which the host's code for the loop has. So one that goes on may use nothing
/// that a thread keeps. Returns whether any could show which thread takes it, or in which order.
pub fn check(
    loops: &Loops,
    stretch: &Stretch,
    workspaces: &[Workspace],
    error_paths: &HashSet<Value>,
) -> Lifting<bool> {
    let ending = closure([stretch.after], Value::predecessors);
    let kept_variables =
        stretch.privates.iter().filter(|private| !private.variable.is_marked(FRESH_MARK));
    let kept = (kept_variables.map(|private| &private.pointers)).chain(
        workspaces
            .iter()
            .filter(|workspace| !workspace.is_fresh(loops))
            .map(|workspace| &workspace.pointers),
    );
    let kept: HashSet<_> = kept.flatten().collect();
    let mut is_opaque = false;
    for &at in stretch.instructions.iter().filter(|at| error_paths.contains(&at.block())) {
        let goes_on = ending.contains(&at.block());
        if goes_on && at.operands().any(|operand| kept.contains(&operand)) {
            return Err(Refusal::at(
                at,
                "after an error message, it uses what the same thread left from earlier iterations",
            ));
        }
        let is_own_code = at.is_call()
            && !at.calls(TERMINATE)
            && at.callee().is_none_or(|callee| {
                !callee.is_declaration()
                    || (is_unseen(at)
                        && !callee.has_attribute("noreturn")
                        && checked_effects(at).is_none())
            });
        is_opaque |= goes_on || is_own_code || at.operands().any(per_thread::differs);
    }
    Ok(is_opaque)
}

/// Before a stretch is cut, and its streams become parameters.
pub fn mark_errors(instructions: &[Value]) {
    instructions.iter().filter(|&&at| is_error(at)).for_each(|call| call.mark(ERROR_MARK));
}

pub fn is_error(at: Value) -> bool {
    let is_stream = |argument: Value| {
        let named = if argument.is(Opcode::LLVMLoad) { argument.operand(0) } else { argument };
        ERROR_STREAMS.contains(&named.name().as_str()) && named.is_global()
    };
    at.is_call()
        && (at.calls("perror")
            || at.is_marked(ERROR_MARK)
            || at.arguments().into_iter().any(is_stream))
}

/// Has the host's code for a loop call this on the error paths that go on. The device would only have to undo
/// such a loop.
pub fn tell_of_errors(module: &Module, body: Value) {
    for at in body.instructions().into_iter().filter(|&at| is_error(at)) {
        Builder::before(module, at).call_void("__berth_error_path", &[body.parameters()[0]]);
    }
}

pub fn has_any(kernel: Value) -> bool {
    !kernel.calls_to(STOP).is_empty() || buffers::has_any(kernel) || poison::has_any(kernel)
}

/// Also checks its [`buffers`]. A kernel with any of them must have the address of the flags as its last parameter. Returns its number.
pub fn set_flags(module: &Module, kernel: Value) -> Option<usize> {
    let (parameters, fault) = (kernel.parameters(), module.size(Fault::ErrorPath as u64));
    let number = has_any(kernel).then(|| parameters.len() - 1)?;
    for stop in kernel.calls_to(STOP) {
        failures::set_flag(module, &Builder::before(module, stop), parameters[number], fault);
        stop.erase();
    }
    buffers::check_bounds(module, kernel);
    Some(number)
}
