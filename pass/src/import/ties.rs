//! Finds what makes the number of a nest's threads matter, though no iteration can ask for it.

use super::{Cause, Refusal};
use crate::analysis::call_graph::{calls_any, functions_containing};
use crate::analysis::library::{self, Known, is_device_mathematics};
use crate::analysis::nest::{NEXT, is_inert};
use crate::analysis::reductions::result_blocks;
use crate::analysis::team_plan::variable_size;
use crate::analysis::team_use::is_framework;
use crate::kernel::GRID_REDUCE;
use crate::llvm::{Loops, Module, Opcode, Value};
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
        let parallel = nest.calls_to(NEXT).first().and_then(|&next| loops.holding(next));
        // Those that end the kernel, as after a failed assertion, count too.
        let body = parallel.map(|parallel| parallel.header().successors()[0].dominated_blocks());
        let mut exempt: HashSet<_> = body.into_iter().flatten().collect();
        exempt.extend(nest.calls_to(GRID_REDUCE).into_iter().filter_map(result_blocks).flatten());
        nest.instructions().into_iter().find_map(|at| {
            let is_repeated = || loops.around(at.block()).count() > 1;
            if allocates(at) || calls_any(at, &self.allocating) {
                Some(Cause::Allocates.at(at))
            } else if (polls(at) && is_repeated()) || calls_any(at, &self.polling) {
                Some(Cause::MayWait.at(at))
            } else {
                (!exempt.contains(&at.block()) && has_effect(at))
                    .then(|| Cause::EffectOutside.at(at))
            }
        })
    }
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

/// That another thread could see.
fn has_effect(at: Value) -> bool {
    let is_own = |pointer: Value| {
        let object = pointer.underlying_object();
        object.is(Opcode::LLVMAlloca) || variable_size(object).is_some()
    };
    let name = at.callee_name();
    match at.opcode() {
        Some(Opcode::LLVMLoad) => at.is_ordered(),
        Some(Opcode::LLVMStore) => !is_own(at.operand(1)),
        _ if name.starts_with("llvm.mem") => !is_own(at.operand(0)),
        _ => {
            let is_harmless = is_inert(at)
                || is_framework(at)
                || name.starts_with("llvm.lifetime.")
                || at.callee().is_some_and(is_device_mathematics);
            !is_harmless
        }
    }
}
