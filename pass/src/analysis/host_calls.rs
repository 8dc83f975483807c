//! Sorts the host's functions by what their callers can count on, and by who those callers may be.
//!
//! A *barrier* is an instruction after which new work may be pending: a construct, a call that may come to
//! one, or a way to hear from another thread. A function is *quiet* if it has none. Only a local function is
//! sure to be the one that a call of it runs.

use super::transfers::is_construct;
use crate::calls::call_graph::functions_containing;
use crate::calls::host_library::{self, Effect, mpi};
use crate::calls::openmp::is_for_directive;
use crate::llvm::{Module, Opcode, Value};
use std::collections::HashSet;

pub struct HostCalls {
    pub checked: HashSet<Value>,
    with_barriers: HashSet<Value>,
    /// Without OpenMP, another file's copy of an inline function may launch where this module's does not.
    has_openmp: bool,
}

/// Where a function returns to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Checked,
    /// libomp runs it as a region, a task or a reduction. A task's variables end with it, and take so many
    /// bytes at its second parameter.
    OpenMp {
        task_bytes: Option<Value>,
    },
    /// It has the name of a library's function, so its callers take it to be quiet.
    Unaware,
    Unknown,
}

impl HostCalls {
    pub fn of(module: &Module, checked: HashSet<Value>) -> HostCalls {
        let mut calls = HostCalls {
            checked,
            with_barriers: HashSet::new(),
            has_openmp: module.has_flag("openmp"),
        };
        calls.with_barriers = functions_containing(module, |at| calls.is_barrier(at));
        calls
    }

    pub fn is_quiet(&self, function: Value) -> bool {
        !self.with_barriers.contains(&function)
    }

    pub fn is_barrier(&self, at: Value) -> bool {
        use Opcode::*;
        match at.opcode() {
            Some(LLVMLoad) => at.is_ordered(),
            Some(LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence) => true,
            // An exception or a jump flushes.
            Some(LLVMCall | LLVMInvoke | LLVMCallBr) if never_returns(at) => false,
            Some(LLVMCall | LLVMInvoke | LLVMCallBr) => self.is_barrier_call(at),
            _ => false,
        }
    }

    fn is_barrier_call(&self, call: Value) -> bool {
        if is_construct(call) || mpi::effects(call).is_some() {
            true
        } else if let Some(effects) = host_library::checked_effects(call) {
            effects.contains(&Effect::Synchronise)
        } else if let Some(callee) = call.callee() {
            let runs_this_body = || match callee.is_inline() {
                true => self.has_openmp,
                false => callee.is_bound_here(),
            };
            let is_own = self.checked.contains(&callee) && runs_this_body();
            !(callee.is_intrinsic() || (is_own && self.is_quiet(callee)))
        } else {
            host_library::facet_of(call).is_none()
        }
    }

    /// The callee checks its own accesses, whatever the program is linked with.
    pub fn runs_checked_code(&self, call: Value) -> bool {
        let named = call.called_operand();
        self.checked.contains(&named) && named.is_local()
    }

    pub fn caller_of(&self, function: Value) -> Caller {
        if !function.is_local() {
            return if host_library::names(function) { Caller::Unaware } else { Caller::Unknown };
        }
        let mut caller = Caller::Checked;
        for user in function.users() {
            let name = user.callee_name();
            if is_for_directive(user) && self.checked.contains(&user.function()) {
                let is_task = name.ends_with("_task_alloc");
                caller = Caller::OpenMp { task_bytes: is_task.then(|| user.operand(3)) };
            } else if user.callee() != Some(function)
                || user.arguments().contains(&function)
                || user.must_be_tail_call()
                || !self.checked.contains(&user.function())
            {
                return Caller::Unknown;
            }
        }
        match caller {
            Caller::OpenMp { task_bytes: Some(bytes) } if !bytes.is_integer() => Caller::Unknown,
            caller => caller,
        }
    }
}

pub fn never_returns(call: Value) -> bool {
    let rest = call.next().unwrap_or_else(|| call.block().successors()[0].contents()[0]);
    rest.is(Opcode::LLVMUnreachable) && !call.is(Opcode::LLVMCallBr)
}
