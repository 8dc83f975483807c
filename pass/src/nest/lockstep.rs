//! Proves that iterations which differ in some digits can run in lockstep, with *masked* ones among them.
//!
//! In lockstep they take the same branches, so each instruction can run for all before the next one
//! does. A masked one fills a gap at the edge: it repeats an iteration that another thread runs, and
//! its stores and its part of a reduction go nowhere. It may therefore load wrong values from memory that the kernel writes, and those
//! must not steer it. This relies on the read-only loads being marked, and so on the launch's check.

use super::{Nest, address, is_branch, is_read_only, uses_through};
use crate::llvm::{Opcode, Value};
use std::collections::HashSet;

/// The error is why not.
pub fn check(nest: &Nest, digits: &[usize]) -> Result<(), &'static str> {
    let (body, parallel) = (nest.body(), nest.parallel_loop());
    if !nest.is_plain() || parallel.exiting() != Some(parallel.header()) {
        return Err("it has an atomic or volatile access, or a call with effects");
    }
    if has_own_array(nest) {
        return Err("an iteration has an array of its own");
    }
    if nest.dependents(digits.iter().map(|&digit| nest.digits[digit])).into_iter().any(is_branch) {
        return Err("neighbouring iterations may take different branches");
    }
    let changing =
        body.iter().copied().filter(|&one| one.is(Opcode::LLVMLoad) && !is_read_only(one));
    let doubtful = nest.dependents(changing.chain(nest.carried()));
    match body.into_iter().filter_map(steering).any(|value| doubtful.contains(&value)) {
        true => Err("what it writes may steer a branch, an address or a division"),
        false => Ok(()),
    }
}

fn has_own_array(nest: &Nest) -> bool {
    let body: HashSet<_> = nest.body().into_iter().collect();
    let mut variables =
        nest.function.instructions().into_iter().filter(|at| at.is(Opcode::LLVMAlloca));
    let may_be_own = |access: &Value| {
        address(*access).is_some_and(|pointer| pointer.underlying_object().is_instruction())
    };
    variables.clone().next().is_some()
        && (body.iter().any(may_be_own)
            || variables.any(|variable| uses_through(variable).iter().any(|at| body.contains(at))))
}

/// The operand for which a wrong value would do harm.
fn steering(instruction: Value) -> Option<Value> {
    use Opcode::*;
    match instruction.opcode()? {
        LLVMBr | LLVMSwitch => Some(instruction.operand(0)),
        LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem => Some(instruction.operand(1)),
        LLVMCall if instruction.calls("llvm.assume") => Some(instruction.operand(0)),
        _ => address(instruction),
    }
}
