//! Finds what lets code tell which thread or team runs it, or reach the others in its team.
//!
//! A loop without any of that gives the same results however its iterations are spread.

use crate::calls::call_graph::{calls_any, functions_containing};
use crate::calls::library::{is_in_libdevice, is_unseen};
use crate::calls::openmp::is_openmp_call;
use crate::calls::table::{Trait, call_has};
use crate::llvm::{Module, Value, space};
use std::collections::HashSet;

pub struct TeamUse(HashSet<Value>);

impl TeamUse {
    pub fn of(module: &Module) -> TeamUse {
        TeamUse(functions_containing(module, uses_team))
    }

    pub fn first_in(&self, function: Value) -> Option<Value> {
        function.instructions().into_iter().find(|&one| uses_team(one) || calls_any(one, &self.0))
    }
}

fn uses_team(instruction: Value) -> bool {
    let is_shared = |operand: Value| {
        operand.type_of().is_pointer()
            && operand.is_constant()
            && operand.underlying_object().type_of().address_space() == Some(space::SHARED)
    };
    instruction.operands().any(is_shared)
        || (instruction.is_call()
            && !is_in_libdevice(instruction.function())
            && calls_for_team(instruction))
}

pub fn is_framework(call: Value) -> bool {
    call_has(call, Trait::Framework)
}

fn calls_for_team(call: Value) -> bool {
    let name = call.callee_name();
    if is_openmp_call(call) || name.starts_with("__berth_") {
        return !is_framework(call);
    }
    let is_hardware =
        name.starts_with("llvm.nvvm.") && (name.contains(".sreg.") || !call.is_pure());
    is_hardware || call.callee().is_none() || is_unseen(call)
}
