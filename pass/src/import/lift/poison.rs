//! Checks at run time that an iteration reads only what it has itself written of a private variable, where that is
//! not [proved](super::analysis::scratch).
//!
//! The variable is filled with a *poison* word when the iteration starts, and a load that finds that word is a
//! [failure](super::failures). If the program's own data has the same word, the host runs the loop needlessly.

use super::analysis::families::is_division;
use super::analysis::marks::{self, Marked};
use super::analysis::scratch::{FRESH_MARK, POISONED_MARK, Scratch};
use super::analysis::stretch::ALONE_MARK;
use super::analysis::variables::Variable;
use super::analysis::{closure, source_name};
use super::failures::FAILED;
use crate::llvm::{Builder, Loops, Module, Opcode, Predicate, Value};
use berth_abi::lifted::Fault;

/// As a `double` it is a signalling NaN, and so is its low half as a `float`.
const POISON: u64 = 0xfff5_b3e7_ffa5_c9d1;

/// Takes each variable that could be checked and has no proof for one that is new in each iteration. Tells whether
/// there are any.
pub fn mark_unproved(module: &Module, kernel: Value) -> bool {
    let loops = Loops::of(kernel);
    let parallel = Marked::of_kernel(kernel).as_loop(&loops).expect("checked when it was cut");
    for variable in Variable::all(module, kernel) {
        let Variable { slot, accesses, .. } = &variable;
        let is_unproved = || {
            let scratch = Scratch::new(module, &loops, parallel, *slot);
            accesses.iter().any(|&at| variable.is_read_by(at) && !scratch.covers(at))
        };
        if slot.is_marked(ALONE_MARK)
            && !slot.is_marked(FRESH_MARK)
            && accesses.iter().all(|&at| marks::is_in_iteration(&loops, at))
            && variable.word_bytes(module).is_some()
            && is_unproved()
        {
            [FRESH_MARK, POISONED_MARK].into_iter().for_each(|mark| slot.mark(mark));
        }
    }
    has_any(kernel)
}

fn is_marked(slot: Value) -> bool {
    slot.is_marked(POISONED_MARK)
}

pub fn has_any(kernel: Value) -> bool {
    kernel.instructions().into_iter().any(is_marked)
}

pub fn notes(kernel: Value) -> impl Iterator<Item = String> {
    let names = kernel.instructions().into_iter().filter(|&at| is_marked(at)).map(source_name);
    names.map(|name| format!("checks that each iteration writes what it reads of '{name}'"))
}

/// For the variables that are marked, in each iteration of the kernel's loop.
pub fn check_marked(module: &Module, kernel: Value) {
    let start = marks::start_of_iteration(kernel);
    let marked = kernel.instructions().into_iter().filter(|&at| is_marked(at));
    check(module, kernel, &marked.map(|slot| (slot, start)).collect::<Vec<_>>());
}

/// Fills each variable before its instruction. Leaves calls of [`FAILED`].
pub fn check(module: &Module, kernel: Value, fills: &[(Value, Value)]) {
    if fills.is_empty() {
        return;
    }
    let (fault, bit) = (module.size(Fault::Unwritten as u64), module.integer(1));
    let found = (!is_steered_by_data(kernel)).then(|| note_at_end(module, kernel));
    for variable in Variable::all(module, kernel) {
        let starts = fills.iter().filter(|&&(slot, _)| slot == variable.slot);
        let Some(first) = variable.accesses.first().filter(|_| starts.clone().count() > 0) else {
            continue;
        };
        let moved = if first.is(Opcode::LLVMLoad) { *first } else { first.operand(0) };
        let bytes = module.stored_size_of(moved.type_of());
        let poison =
            module.integer(8 * bytes as u32).constant(POISON & u64::MAX >> (64 - 8 * bytes));
        for &load in variable.accesses.iter().filter(|at| at.is(Opcode::LLVMLoad)) {
            let builder = Builder::after(module, load);
            let word = builder.resize(builder.to_word(load), poison.type_of());
            let is_poison = builder.compare(Predicate::LLVMIntEQ, word, poison);
            match found {
                Some(flag) => builder.store(
                    builder.binary(Opcode::LLVMOr, builder.load(bit, flag), is_poison),
                    flag,
                ),
                None => builder.call_void(FAILED, &[is_poison, fault]),
            };
        }
        for &(_, start) in starts {
            repeat(module, start, variable.bytes / bytes, |builder, index| {
                let offset = builder.multiply(index, module.size(bytes));
                builder
                    .store(poison, builder.add_bytes(variable.slot, offset))
                    .set_alignment(bytes);
            });
        }
    }
}

/// Otherwise a kernel that goes on with a poison word can only store wrong numbers, which are undone.
fn is_steered_by_data(kernel: Value) -> bool {
    let loads = kernel.instructions().into_iter().filter(|at| at.is(Opcode::LLVMLoad));
    closure(loads, Value::users).into_iter().any(|at| {
        at.next().is_none()
            || at.type_of().is_pointer()
            || (at.is_call() && !at.is_pure())
            || is_division(at)
    })
}

/// Returns a variable that fails the iteration at its end if it is set. That spares a branch for each load.
fn note_at_end(module: &Module, kernel: Value) -> Value {
    let (loops, bit) = (Loops::of(kernel), module.integer(1));
    let parallel = Marked::of_kernel(kernel).as_loop(&loops).expect("checked when it was cut");
    let flag = Builder::at_start(module, kernel).alloca(1, 1);
    Builder::after(module, flag).store(bit.zero(), flag);
    let builder =
        Builder::before(module, parallel.latch().expect("a simplified loop").terminator());
    builder.call_void(FAILED, &[builder.load(bit, flag), module.size(Fault::Unwritten as u64)]);
    flag
}

/// Builds a loop before an instruction, for a count that is not 0.
fn repeat(module: &Module, before: Value, count: u64, body: impl FnOnce(&Builder, Value)) {
    let earlier = before.block();
    let block = before.split_block();
    let after = before.split_block();
    let builder = Builder::before(module, block.terminator());
    let index = builder.phi(module.integer(64), &[(module.size(0), earlier)]);
    body(&builder, index);
    let next = builder.add_counts(index, module.size(1));
    index.add_incoming(next, block);
    block.branch_on(builder.is_below(next, module.size(count)), block, after);
}
