//! Decides whether a kernel's parallel reduction and teams reduction can be made one.
//!
//! Clang folds the threads' values into the team's copy after every chunk of a loop, then folds the
//! teams' copies. If both reductions have the same variables and operators, and nothing else looks
//! at the team's copies, each thread may keep a copy of its own until the end. That only reorders
//! the reduction.

use super::worksharing::is_header;
use crate::analysis::points_to::{Object, PointsTo, UseKind};
use crate::calls::openmp::{PARALLEL_REDUCE, TEAMS_REDUCE};
use crate::device_code::Kernel;
use crate::llvm::{Loops, Module, Opcode, Value, parallel_call};
use crate::nest::uses_through;

pub struct Fusion {
    pub inner: Value,
    pub outer: Value,
    /// The team's copies, which become each thread's.
    pub copies: Vec<Object>,
}

/// The blocks that run only on the thread that holds a reduction's result.
pub fn result_blocks(reduce: Value) -> Option<Vec<Value>> {
    let [test] = reduce.users()[..] else { return None };
    let [branch] = test.users()[..] else { return None };
    let is_plain = test.equals_constant() == Some(1) && branch.is(Opcode::LLVMBr);
    let root = is_plain.then(|| branch.block().successors()[0])?;
    (root.users() == [branch]).then(|| root.dominated_blocks())
}

/// `None` if the kernel does not have both kinds of reduction; else the fusion, or why not.
pub fn fusion(
    module: &Module,
    kernel: &Kernel,
    pointers: &PointsTo,
) -> Option<Result<Fusion, &'static str>> {
    let everywhere =
        |name| -> Vec<_> { pointers.functions.iter().flat_map(|one| one.calls_to(name)).collect() };
    let (inner, outer) = (everywhere(PARALLEL_REDUCE), kernel.function.calls_to(TEAMS_REDUCE));
    if inner.is_empty() || outer.is_empty() {
        return None;
    }
    let is_combined = kernel.environment().is_some_and(|environment| environment.is_spmd);
    Some(match (&inner[..], &outer[..], everywhere(parallel_call()).len()) {
        (&[inner], &[outer], 1) if is_combined => check(module, kernel, pointers, inner, outer),
        _ => Err("the team runs more than one parallel loop"),
    })
}

fn check(
    module: &Module,
    kernel: &Kernel,
    pointers: &PointsTo,
    inner: Value,
    outer: Value,
) -> Result<Fusion, &'static str> {
    const DIFFERENT: &str = "they differ in their variables or operators";
    const OBSERVED: &str = "the team's copy is used outside the reduction, or by a call";
    let copies = listed(module, pointers, outer.operand(4)).ok_or(DIFFERENT)?;
    let combiners = combiner(inner.operand(3)).zip(combiner(outer.operand(5)));
    if !combiners.is_some_and(|(first, second)| first.has_same_body_as(second)) {
        return Err(DIFFERENT);
    }
    let folding = result_blocks(inner).ok_or(OBSERVED)?;
    let finishing = result_blocks(outer).ok_or(OBSERVED)?;
    let mut folded = Vec::new();
    for one in &pointers.uses {
        for object in pointers.touched(one).filter(|object| copies.contains(object)) {
            let block = one.at.block();
            let initialises = one.at.is(Opcode::LLVMStore) && one.at.function() == kernel.function;
            if folding.contains(&block) {
                if one.kind == UseKind::Write && !folded.contains(&object) {
                    folded.push(object);
                }
            } else if !(initialises || one.at == outer || finishing.contains(&block)) {
                return Err(OBSERVED);
            }
        }
    }
    if copies.iter().any(|&copy| pointers.has_escaped(copy)) {
        return Err(OBSERVED);
    }
    if folded != copies {
        return Err(DIFFERENT);
    }
    Ok(Fusion { inner, outer, copies })
}

/// The one local variable that each element of a reduction's list points to.
fn listed(module: &Module, pointers: &PointsTo, list: Value) -> Option<Vec<Object>> {
    let bytes = list.is(Opcode::LLVMAlloca).then(|| module.size_of_object(list))??;
    let only_target = |offset| {
        let targets: Vec<_> =
            pointers.stored_at(&pointers.of(list), Some(offset)).into_keys().collect();
        matches!(targets[..], [Object::Stack(_) | Object::Heap(_)]).then(|| targets[0])
    };
    (0..bytes as i64).step_by(8).map(only_target).collect()
}

/// The function with the reduction's operators, which Clang's shuffle function calls.
pub fn combiner(shuffle: Value) -> Option<Value> {
    let calls = shuffle.is_function().then(|| shuffle.call_sites())?;
    calls.into_iter().filter_map(Value::callee).find(|callee| !callee.is_declaration())
}

/// Outside a region's loop, a write to a thread's part of a reduction besides the first. That could count the threads.
pub fn second_write(region: Value) -> Option<Value> {
    let loops = Loops::of(region);
    let lists = region.calls_to(PARALLEL_REDUCE).into_iter().map(|reduce| reduce.operand(2));
    let mut entries = lists.flat_map(uses_through).filter(|at| at.is(Opcode::LLVMStore));
    entries.find_map(|entry| {
        let mut uses = uses_through(entry.operand(0).underlying_object());
        uses.retain(|&at| {
            let may_write = !at.is(Opcode::LLVMLoad) && !at.marks_life();
            may_write
                && at != entry
                && !loops.around(at.block()).any(|around| is_header(around.header()))
        });
        uses.get(1).copied()
    })
}
