//! Finds what makes the number of a nest's threads matter, though no iteration can ask for it.

use super::reductions::result_blocks;
use super::team_plan::variable_size;
use super::team_use::is_framework;
use crate::calls::call_graph::{calls_any, functions_containing};
use crate::calls::library::{self, is_device_mathematics};
use crate::calls::openmp::{GRID_REDUCE, PARALLEL_REDUCE};
use crate::calls::table::Known;
use crate::llvm::{Loops, Module, Opcode, Value};
use crate::nest::refusal::{Cause, Refusal};
use crate::nest::{NEXT, is_inert, iteration_blocks, uses_through};
use std::collections::HashSet;

pub struct Ties {
    allocating: HashSet<Value>,
    polling: HashSet<Value>,
}

impl Ties {
    pub fn of(module: &Module) -> Ties {
        Ties {
            allocating: functions_containing(module, allocates),
            polling: functions_containing(module, polls),
        }
    }

    pub fn first_in(&self, nest: Value) -> Option<Refusal> {
        let loops = Loops::of(nest);
        let mut exempt = iteration_blocks(nest);
        let reductions = [GRID_REDUCE, PARALLEL_REDUCE].map(|name| nest.calls_to(name)).concat();
        exempt.extend(reductions.iter().filter_map(|&call| result_blocks(call)).flatten());
        nest.instructions().into_iter().find_map(|at| {
            let is_repeated = || loops.around(at.block()).count() > 1;
            if allocates(at) || calls_any(at, &self.allocating) {
                Some(Cause::Allocates.at(at))
            } else if (polls(at) && is_repeated()) || calls_any(at, &self.polling) {
                Some(Cause::MayWait.at(at))
            } else {
                (!exempt.contains(&at.block()) && has_effect(at) && !reductions.contains(&at))
                    .then(|| Cause::EffectOutside.at(at))
            }
        })
    }
}

/// A variable that a thread sets before the loop, changes in it and drops after it, such as a cursor or a flag for
/// its first iteration. That can tell which iterations the thread has, and their order.
pub fn carried_state(nest: Value) -> Option<Refusal> {
    let header = nest.calls_to(NEXT).first()?.block();
    let &[_, exit] = &header.successors()[..] else { return None };
    let body = iteration_blocks(nest);
    let after = exit.blocks_up_to(Some(header));
    let is_after = |at: &Value| after.contains(&at.block());
    let is_in_body = |at: &Value| body.contains(&at.block());

    let in_register = header.phis().into_iter().filter_map(|phi| {
        let mut entries = header.predecessors().into_iter().filter(|from| !body.contains(from));
        let is_set =
            entries.any(|from| phi.incoming(from).is_some_and(|start| !start.is_undefined()));
        let users = phi.users();
        users.iter().copied().find(is_in_body).filter(|_| is_set && !users.iter().any(is_after))
    });
    let in_memory =
        nest.instructions().into_iter().filter(|&at| is_variable(at)).filter_map(|variable| {
            let mut uses = uses_through(variable);
            uses.retain(|&at| !at.marks_life() && !is_framework(at));
            let mut writes = uses.iter().copied().filter(|at| !at.is(Opcode::LLVMLoad));
            let is_set = writes.clone().any(|at| !is_in_body(&at));
            writes.find(is_in_body).filter(|_| is_set && !uses.iter().any(is_after))
        });
    in_register.chain(in_memory).next().map(|at| Cause::CarriesState.at(at))
}

fn is_variable(object: Value) -> bool {
    object.is(Opcode::LLVMAlloca) || variable_size(object).is_some()
}

fn allocates(at: Value) -> bool {
    use Known::{Allocate, AllocateInto, Reallocate};
    at.is_call()
        && matches!(library::known(at), Some(Allocate { .. } | AllocateInto | Reallocate))
        && variable_size(at).is_none()
}

/// It reads what another thread may be writing.
fn polls(at: Value) -> bool {
    match at.opcode() {
        Some(Opcode::LLVMLoad) => at.is_ordered(),
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => !at.users().is_empty(),
        _ => false,
    }
}

/// It points into a variable, also as the cursor with which Clang fills a private array.
fn is_own(pointer: Value) -> bool {
    let object = pointer.underlying_object();
    let is_start_or_step =
        |from: Value| from.underlying_object() == object || is_variable(from.underlying_object());
    is_variable(object) || (object.is(Opcode::LLVMPHI) && object.operands().all(is_start_or_step))
}

/// That another thread could see.
fn has_effect(at: Value) -> bool {
    match at.opcode() {
        Some(Opcode::LLVMLoad) => at.is_ordered(),
        Some(Opcode::LLVMStore) => !is_own(at.operand(1)),
        _ if at.is_copy() || at.is_fill() => !is_own(at.operand(0)),
        _ => {
            let is_harmless = is_inert(at)
                || is_framework(at)
                || at.marks_life()
                || at.callee().is_some_and(is_device_mathematics);
            !is_harmless
        }
    }
}
