//! Proves that what `master` or `single` leaves in a private variable shows in no other code. Only
//! one thread would have that value, where a serial copy gives it to all.

use super::{Lifting, Refusal, closure, derived_from, read_pointer, source_name};
use crate::llvm::{Opcode, Value};
use std::collections::HashSet;

/// What starts and ends code for one thread.
pub const ONCE: [[&str; 2]; 2] =
    [["__kmpc_master", "__kmpc_end_master"], ["__kmpc_single", "__kmpc_end_single"]];

/// SROA must have run, and the branches must be as Clang wrote them.
pub fn check(serial: Value) -> Lifting<()> {
    let (mut blocks, mut left) = (HashSet::new(), Vec::new());
    for start in ONCE.iter().flat_map(|[start, _]| serial.calls_to(start)) {
        let [body, join] = start.block().successors()[..] else {
            return Err(Refusal::at(start, "it has code for one thread in an unusual form"));
        };
        blocks.extend(body.blocks_up_to(Some(join)));
        left.extend(join.phis());
    }
    let is_outside = |at: &Value| !blocks.contains(&at.block());
    let shows = |variable: Value, at: Value| {
        let name = source_name(variable);
        Err(Refusal::at(
            at,
            &format!("one thread sets its private '{name}', which all threads use"),
        ))
    };
    let instructions = serial.instructions();
    for phi in left {
        let users = closure([phi], |value| value.users().into_iter().filter(is_outside).collect());
        let acts = |at: &&Value| {
            users.contains(at) && is_outside(at) && (at.next().is_none() || !at.is_pure())
        };
        if let Some(&at) = instructions.iter().find(acts) {
            return shows(phi, at);
        }
    }
    for &variable in instructions.iter().filter(|at| at.is(Opcode::LLVMAlloca)) {
        let pointers = derived_from(variable);
        // A call of a library may read and write what it is given.
        let uses = |at: Value, pointer: Option<Value>| match at.is_call() && at.written().is_none()
        {
            true => at.operands().any(|operand| pointers.contains(&operand)),
            false => pointer.is_some_and(|pointer| pointers.contains(&pointer)),
        };
        let is_set = instructions.iter().any(|&at| !is_outside(&at) && uses(at, at.written()));
        let read = instructions
            .iter()
            .find(|&&at| is_set && is_outside(&at) && uses(at, read_pointer(at)));
        if let Some(&at) = read {
            return shows(variable, at);
        }
    }
    Ok(())
}
