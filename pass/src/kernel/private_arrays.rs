//! Unrolls the short loops that index a thread's own array, so that its elements can be registers.
//!
//! That is done only where every index of the array then is a constant. Otherwise it stays in memory anyway.

use super::mathematics::CLEAN_UP;
use crate::llvm::{Loop, Loops, Module, Opcode, Value};
use crate::nest::uses_through;
use crate::options::Options;
use crate::remarks::{self, Id, variable_name};
use anyhow::Result;
use berth_abi::Optimisation;
use std::collections::HashSet;

/// Of all the arrays of a function, which then take a third of a thread's registers.
const MOST_BYTES: u64 = 320;
const MOST_ITERATIONS: i64 = 64;
/// What the loops of one array may come to.
const MOST_INSTRUCTIONS: usize = 8000;
const UNROLL: &str = "loop-simplify,lcssa,loop(loop-unroll-full),instcombine<no-verify-fixpoint>";

pub fn run(module: &Module, options: &Options) -> Result<()> {
    for function in module.defined_functions() {
        if !options.disabled.for_program(Optimisation::Registers)
            && !function.has_attribute("optnone")
            && function.has_cycle()
            && mark_loops(module, function)
        {
            module.run_passes(function, &format!("{UNROLL},{CLEAN_UP}"))?;
        }
    }
    Ok(())
}

fn mark_loops(module: &Module, function: Value) -> bool {
    let mut arrays = function.entry_block().contents();
    arrays.retain(|at| at.is(Opcode::LLVMAlloca));
    if arrays.is_empty() {
        return false;
    }
    let (loops, mut room) = (Loops::of(function), MOST_BYTES);
    for array in arrays {
        let left = module.size_of_object(array).and_then(|bytes| room.checked_sub(bytes));
        if let Some((left, indexing)) =
            left.and_then(|left| Some((left, indexing_loops(&loops, array)?)))
        {
            room = left;
            indexing.into_iter().for_each(|short| short.hint(c"llvm.loop.unroll.full", 1));
            let name =
                variable_name(array).map_or("an array".to_owned(), |name| format!("'{name}'"));
            let message = format!("loops are unrolled to keep {name} in registers");
            remarks::done(function, None, Id::Registers, &message);
        }
    }
    room < MOST_BYTES
}

/// The loops whose counters decide its indices, if nothing else does.
fn indexing_loops(loops: &Loops, array: Value) -> Option<HashSet<Loop<'_>>> {
    let mut pending = Vec::new();
    for access in uses_through(array).into_iter().filter(|at| !at.marks_life()) {
        let pointers: &[usize] = match access.opcode()? {
            _ if access.is_ordered() => return None,
            Opcode::LLVMLoad => &[0],
            Opcode::LLVMStore if access.operand(0).underlying_object() != array => &[1],
            _ if (access.is_copy() || access.is_fill()) && access.operand(2).is_integer() => {
                &[0, 1]
            }
            _ => return None,
        };
        let operands = pointers.iter().map(|&index| access.operand(index));
        pending.extend(operands.filter(|pointer| pointer.underlying_object() == array));
    }
    let (mut seen, mut found) = (HashSet::from([array]), HashSet::new());
    while let Some(value) = pending.pop() {
        if value.is_constant() || !seen.insert(value) {
            continue;
        } else if value.is(Opcode::LLVMPHI) {
            let around = loops.holding(value).filter(|around| around.header() == value.block())?;
            iterations(loops, around)?;
            found.insert(around);
        } else if value.is(Opcode::LLVMLoad) {
            value.operand(0).underlying_object().is_immutable().then_some(())?;
        } else if !value.is_instruction() || value.is_call() || !value.is_pure() {
            return None;
        }
        pending.extend(value.operands());
    }
    let copies = |at: &Value| -> usize {
        let around = loops.around(at.block()).filter(|around| found.contains(around));
        around.filter_map(|around| iterations(loops, around)).fold(1, usize::saturating_mul)
    };
    let inside: HashSet<_> = found.iter().flat_map(|short| short.instructions()).collect();
    let size = inside.iter().map(copies).fold(0, usize::saturating_add);
    (1..=MOST_INSTRUCTIONS).contains(&size).then_some(found)
}

/// Unless the source says how to unroll it.
fn iterations(loops: &Loops, of: Loop) -> Option<usize> {
    let has_pragma = [c"llvm.loop.unroll.disable", c"llvm.loop.unroll.count"]
        .iter()
        .any(|name| of.has_hint(name));
    let repeats = loops.constant(loops.repeats(of, true)?)?;
    (!has_pragma && (0..MOST_ITERATIONS).contains(&repeats)).then_some(repeats as usize + 1)
}
