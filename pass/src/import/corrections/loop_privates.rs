//! Keeps the iterations of a vectorised loop from sharing one copy of a private variable.
//!
//! In a `simd` or dynamic loop, Clang tells LLVM that no access depends on another iteration's. That is
//! false for a reduction's variable, a private one and a local of the body, since a thread has one of each for
//! all its iterations. It does no harm once they are in registers. For those that are still in memory, this
//! takes the claim back, and the vectoriser then looks for the loop's dependences itself.

use crate::llvm::{Loop, Loops, Module, Opcode, Value};
use crate::nest::{address, moved};
use crate::options::Options;
use anyhow::Result;
use std::collections::HashMap;

const INDEPENDENT: &str = "llvm.access.group";

pub fn run(module: &Module, _: &Options) -> Result<()> {
    for function in module.defined_functions() {
        let marked = function.instructions().into_iter().filter(|at| at.is_marked(INDEPENDENT));
        let accesses: Vec<_> = marked.filter_map(|at| Some((at, address(at)?))).collect();
        if accesses.is_empty() {
            continue;
        }
        let (loops, mut groups) = (Loops::of(function), HashMap::<_, Vec<_>>::new());
        for (access, pointer) in accesses {
            let object = pointer.underlying_object();
            if let Some(around) = loops.holding(access).filter(|_| may_be_private(function, object))
            {
                groups.entry((around, object)).or_default().push(access);
            }
        }
        for ((around, _), group) in groups {
            if may_depend(module, &loops, around, &group) {
                group.into_iter().for_each(|access| access.unmark(INDEPENDENT));
            }
        }
    }
    Ok(())
}

/// It is on the stack, or the OpenMP runtime gave it, or it is among a task's own variables.
fn may_be_private(function: Value, object: Value) -> bool {
    let is_task = || function.name().starts_with(".omp_task_entry.");
    object.is(Opcode::LLVMAlloca)
        || object.is_call() && object.callee_name().starts_with("__kmpc_")
        || is_task() && function.parameters().contains(&object)
}

/// Whether the order of these accesses to one object may matter across iterations. One store alone keeps its
/// order, and so does an array of which each iteration has one element.
fn may_depend(module: &Module, loops: &Loops, around: Loop, accesses: &[Value]) -> bool {
    let place = |&access: &Value| loops.evolution(address(access)?);
    let moving = place(&accesses[0]).and_then(|first| loops.recurrence(first));
    let step =
        moving.filter(|moving| moving.of == around).and_then(|moving| loops.constant(moving.step));
    let has_own_element = |access: &Value| {
        let bytes = module.stored_size_of(moved(*access).type_of());
        place(access) == place(&accesses[0])
            && step.is_some_and(|step| step.unsigned_abs() >= bytes)
    };
    accesses.len() > 1
        && accesses.iter().any(|access| access.is(Opcode::LLVMStore))
        && !accesses.iter().all(has_own_element)
}
