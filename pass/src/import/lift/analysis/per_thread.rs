//! Finds what a kernel takes from the thread that launches it, where each thread of the team has its own.
//!
//! One launch stands for all threads only if they give it the same, and for one thread's share only if its
//! iterations are independent. The runtime checks both each time, so this proves nothing. It only refuses the
//! loops for which they are bound to fail.

use super::marks::DIGIT;
use super::portable::{THREAD_LOCAL, THREAD_NUMBER};
use super::workspaces::{THREAD_LOCAL_ADDRESS, allocates};
use super::{Lifting, Refusal, closure, is_atomic};
use crate::llvm::{Module, Opcode, Value};
use berth_abi::lifted::Alike;
use std::collections::HashSet;

const ALLOCATED: &str =
    "it uses memory that each thread has allocated for itself, and that other code may read";

/// One of a kernel's parameters that it has a use for.
pub struct Given {
    pub word: usize,
    pub parameter: Value,
    pub input: Value,
}

pub fn alike(module: &Module, given: &[Given]) -> Lifting<Vec<Alike>> {
    let alike = |&Given { word, input, .. }: &Given| match input.is(Opcode::LLVMAlloca) {
        _ if difference(input) == Some(THREAD_LOCAL) => Err(Refusal::at(input, THREAD_LOCAL)),
        true => match module.size_of_object(input) {
            Some(bytes) => Ok(Alike { word, bytes: Some(bytes as usize) }),
            None => Err(Refusal::at(input, "it has an array of variable length")),
        },
        false => Ok(Alike { word, bytes: None }),
    };
    given.iter().filter(|one| !one.input.is_constant()).map(alike).collect()
}

/// The kernel's values that are computed from what is sure to differ between the threads.
pub fn own_values(given: &[Given]) -> HashSet<Value> {
    closure(
        given.iter().filter(|one| difference(one.input).is_some()).map(|one| one.parameter),
        Value::users,
    )
}

/// A thread's iterations may not all write the same place.
pub fn check_writes(
    kernel: Value,
    given: &[Given],
    is_private: impl Fn(Value) -> bool,
) -> Lifting<()> {
    let digits =
        kernel.call_sites().into_iter().filter(|call| call.callee_name().starts_with(DIGIT));
    let of_iteration = closure(digits, Value::users);
    for one in given {
        let Some(reason) = difference(one.input) else { continue };
        let own = closure([one.parameter], Value::users);
        let is_shared =
            |to: Value| own.contains(&to) && !of_iteration.contains(&to) && !is_private(to);
        if let Some(write) = kernel
            .instructions()
            .into_iter()
            .find(|&at| !is_atomic(at) && at.written().is_some_and(is_shared))
        {
            return Err(Refusal::at(write, reason));
        }
    }
    Ok(())
}

pub fn differs(value: Value) -> bool {
    difference(value).is_some()
}

fn difference(input: Value) -> Option<&'static str> {
    let sources = |value: Value| match value.is_instruction() && !value.is_call() {
        true => value.operands().collect(),
        false => Vec::new(),
    };
    let sources = closure([input], sources);
    let has = |is_wanted: &dyn Fn(Value) -> bool| {
        sources.iter().any(|&source| source.is_instruction() && is_wanted(source))
    };
    Some(match () {
        () if has(&|at| at.callee_name().starts_with(THREAD_LOCAL_ADDRESS))
            && input.type_of().is_pointer() =>
        {
            THREAD_LOCAL
        }
        () if has(&|at| at.calls("omp_get_thread_num")) => THREAD_NUMBER,
        () if has(&|at| at.is_call() && allocates(at)) => ALLOCATED,
        () => return None,
    })
}
