//! Proves that what a stretch writes does not depend on how many threads share its loop.
//!
//! A value that a thread *carries* from one iteration to the next must not reach what an iteration
//! writes to shared memory, and a sum or a product must start from its neutral value. The tail may
//! write only what depends on such a value. It is taken to fold that in, as a reduction does.

use super::marks::{self, BARRIER};
use super::stretch::Stretch;
use super::{Lifting, Refusal, read_pointer, source_name, written_pointer};
use crate::llvm::{Loops, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// Tells whether the tail writes shared memory.
pub fn check(
    stretch: &Stretch,
    loops: &Loops,
    next_after: &HashMap<Value, Value>,
) -> Lifting<bool> {
    let parallel = stretch.marked.as_loop(loops).expect("checked with the stretch");
    let in_loop: HashSet<_> = parallel.blocks().into_iter().collect();
    let (in_iteration, in_tail): (Vec<_>, Vec<_>) =
        stretch.instructions.iter().partition(|one| in_loop.contains(&one.block()));
    let is_shared_write = |at: &&Value| {
        written_pointer(**at)
            .is_some_and(|pointer| !pointer.underlying_object().is(Opcode::LLVMAlloca))
    };
    let reads_of = |pointers: &HashSet<Value>, among: &[Value]| -> Vec<Value> {
        among
            .iter()
            .copied()
            .filter(|&at| read_pointer(at).is_some_and(|one| pointers.contains(&one)))
            .collect()
    };

    let mut carried = Vec::new();
    for phi in parallel.header().phis() {
        check_start(phi, &in_loop)?;
        carried.push((phi, vec![phi]));
    }
    for private in &stretch.privates {
        let keeps = |&at: &Value| private.reads_what_was_left(loops, at);
        if private.is_filled || stretch.instructions.iter().any(keeps) {
            carried.push((private.variable, reads_of(&private.pointers, &stretch.instructions)));
        }
    }
    let mut all = HashSet::new();
    for (variable, roots) in carried {
        let dependents = dependents(stretch, next_after, roots);
        if let Some(&write) =
            in_iteration.iter().filter(is_shared_write).find(|at| dependents.contains(at))
        {
            let name = source_name(variable);
            return Err(Refusal::at(
                write,
                &format!(
                    "an iteration may use the '{name}' that the same thread left from an earlier one"
                ),
            ));
        }
        all.extend(dependents);
    }
    for &write in in_tail.iter().filter(is_shared_write) {
        let later = write.block().blocks_up_to(Some(stretch.after));
        if !all.contains(&write) {
            return Err(Refusal::at(
                write,
                "each thread does something once, so the number of threads shows",
            ));
        } else if in_tail.iter().any(|one| one.calls(BARRIER) && later.contains(&one.block())) {
            return Err(Refusal::at(
                write,
                "threads wait for each other's results, and go on with their own",
            ));
        }
    }
    match in_iteration.iter().find(|&&one| one.calls(BARRIER) || is_awaited(loops, one)) {
        Some(&wait) => Err(Refusal::at(wait, "an iteration waits for other threads")),
        None => Ok(in_tail.iter().any(|at| is_shared_write(&at))),
    }
}

/// An atomic load that decides whether its loop goes on.
fn is_awaited(loops: &Loops, at: Value) -> bool {
    let Some(around) = loops.holding(at).filter(|_| at.is(Opcode::LLVMLoad) && at.is_ordered())
    else {
        return false;
    };
    let blocks = around.blocks();
    let leaves = |one: &Value| {
        one.next().is_none() && one.block().successors().iter().any(|next| !blocks.contains(next))
    };
    closure(at, Value::users, |one| blocks.contains(&one.block()) && !one.is(Opcode::LLVMPHI))
        .iter()
        .any(leaves)
}

/// Every thread brings the start along, so it has to change nothing.
fn check_start(phi: Value, in_loop: &HashSet<Value>) -> Lifting<()> {
    use Opcode::*;
    let is_inside = |one: &Value| one.is_instruction() && in_loop.contains(&one.block());
    let inputs = |one: Value| one.operands().skip(usize::from(one.is(LLVMSelect))).collect();
    let (feeding, fed) = (closure(phi, inputs, is_inside), closure(phi, Value::users, is_inside));
    let has = |opcodes: &[Opcode]| {
        feeding.intersection(&fed).any(|one| opcodes.iter().any(|&opcode| one.is(opcode)))
    };
    let fuses = feeding.intersection(&fed).any(|one| {
        ["llvm.fmuladd.", "llvm.fma."].iter().any(|name| one.callee_name().starts_with(name))
    });
    let (adds, multiplies) = (
        fuses || has(&[LLVMAdd, LLVMFAdd, LLVMSub, LLVMFSub, LLVMXor]),
        has(&[LLVMMul, LLVMFMul, LLVMShl]),
    );
    let is_neutral = |start: Value| (adds && start.is_zero()) || (multiplies && start.is_one());
    let mut entries =
        phi.block().predecessors().into_iter().filter(|block| !in_loop.contains(block));
    if !(adds || multiplies) || entries.all(|block| phi.incoming(block).is_some_and(is_neutral)) {
        return Ok(());
    }
    let name = source_name(phi);
    Err(Refusal::at(
        phi,
        &format!("each thread goes on from its own '{name}', so the number of threads shows"),
    ))
}

fn closure(
    root: Value,
    step: impl Fn(Value) -> Vec<Value>,
    is_wanted: impl Fn(&Value) -> bool,
) -> HashSet<Value> {
    let (mut found, mut pending) = (HashSet::from([root]), vec![root]);
    while let Some(one) = pending.pop() {
        pending.extend(step(one).into_iter().filter(&is_wanted).filter(|&next| found.insert(next)));
    }
    found
}

/// What the roots steer: through values, through private memory and through branches.
fn dependents(
    stretch: &Stretch,
    next_after: &HashMap<Value, Value>,
    mut pending: Vec<Value>,
) -> HashSet<Value> {
    let mut found: HashSet<_> = pending.iter().copied().collect();
    while let Some(at) = pending.pop() {
        let mut steered = at.users();
        if at.next().is_none() && at.block().successors().len() > 1 {
            let join = next_after.get(&at.block()).copied();
            let arms = at.block().successors().into_iter().flat_map(|arm| arm.blocks_up_to(join));
            steered.extend(
                arms.flat_map(Value::contents).chain(join.into_iter().flat_map(Value::phis)),
            );
        }
        for private in stretch.privates.iter().filter(|one| {
            written_pointer(at).is_some_and(|pointer| one.pointers.contains(&pointer))
        }) {
            let reads = |one: &&Value| {
                read_pointer(**one).is_some_and(|pointer| private.pointers.contains(&pointer))
            };
            steered.extend(stretch.instructions.iter().filter(reads));
        }
        steered.retain(|&one| stretch.blocks.contains(&one.block()) && !marks::is_mark(one));
        pending.extend(steered.into_iter().filter(|&one| found.insert(one)));
    }
    found
}
