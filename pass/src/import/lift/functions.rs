//! Sorts a module's functions by the part that they take in lifting. It reads them as Clang wrote them.

use super::analysis::portable::is_portable_call;
use super::analysis::workspaces::{Unshared, allocates, releases};
use super::late;
use crate::calls::call_graph::{calls_any, functions_containing, functions_reaching};
use crate::calls::openmp::is_openmp_call;
use crate::calls::table::{Trait, call_has};
use crate::device_code::is_in_target_region;
use crate::import::clang::worksharing::{distributes, starts_loop};
use crate::llvm::{Loops, Module, Opcode, Value};
use std::collections::HashSet;

pub const FORK: &str = "__kmpc_fork_call";
/// In the name of the callee that holds a region's code under `-g`.
pub const DEBUGGING: &str = "_debug__";
pub const TERMINATE: &str = "__clang_call_terminate";
/// A copy has these replaced by their results.
const FOLDED: [&str; 3] = ["llvm.expect", "llvm.is.constant", "llvm.objectsize"];
/// These mean something else in another function's frame.
const OF_FRAME: [&str; 3] = ["llvm.returnaddress", "llvm.frameaddress", "llvm.addressofreturn"];

pub struct Functions {
    /// The host's own, in the module's order.
    pub all: Vec<Value>,
    /// A copy of their code does the same in any caller.
    pub copyable: HashSet<Value>,
    /// Copyable, and they call only what a device has too, allocate, or end the program.
    pub computing: HashSet<Value>,
    /// They come to a worksharing loop of their caller's team.
    pub sharing: HashSet<Value>,
}

impl Functions {
    pub fn of(module: &Module) -> Functions {
        let mut all = module.defined_functions();
        let is_copyable = |function: &Value| {
            function.can_be_copied()
                && function.name() != TERMINATE
                && !function.call_sites().into_iter().any(is_tied_to_frame)
        };
        let copyable: HashSet<_> = all.iter().copied().filter(is_copyable).collect();
        let needs_host = functions_containing(module, |at| {
            at.is_call()
                && at.function().name() != TERMINATE
                && !(calls_any(at, &copyable)
                    || is_portable_call(at)
                    || call_has(at, Trait::Hint)
                    || at.calls(TERMINATE)
                    || FOLDED.iter().any(|name| at.callee_name().starts_with(name))
                    || allocates(at)
                    || releases(at)
                    || (at.callee().is_some_and(|callee| callee.has_attribute("noreturn"))))
        });
        all.retain(|&function| !is_in_target_region(function));
        Functions {
            all,
            computing: &copyable - &needs_host,
            sharing: functions_reaching(module, |call| starts_loop(&call) && !distributes(call)),
            copyable,
        }
    }

    /// Its loops are lifted in a copy of it.
    pub fn has_loops(&self, function: Value) -> bool {
        let calls = function.call_sites();
        (!is_outlined(function) || is_region(function) || late::is_copy(function))
            && calls.iter().any(|&call| starts_loop(&call) || self.joins_caller(call))
            && !calls.iter().any(|&call| starts_loop(&call) && distributes(call))
    }

    /// Before any function is copied.
    pub fn unshared_by(&self, function: Value) -> Unshared {
        let parts: Vec<_> = self
            .joining_calls(function)
            .into_iter()
            .filter_map(Value::callee)
            .filter(|&callee| is_outlined(callee))
            .chain([function])
            .collect();
        let forks: Vec<_> = function.users().into_iter().filter(|user| user.calls(FORK)).collect();
        Unshared::of(&parts, forks.first().copied().filter(|_| forks.len() == 1))
    }

    pub fn joining_calls(&self, function: Value) -> Vec<Value> {
        function.call_sites().into_iter().filter(|&call| self.joins_caller(call)).collect()
    }

    /// The callee's loops are lifted as the caller's own, since only that shows what they do with
    /// the caller's private variables. With `-g`, Clang also puts a region's code in such a callee.
    pub fn joins_caller(&self, call: Value) -> bool {
        let is_private = |argument: &Value| {
            argument.type_of().is_pointer() && argument.underlying_object().is(Opcode::LLVMAlloca)
        };
        call.callee().filter(|callee| self.sharing.contains(callee)).is_some_and(|callee| {
            match is_outlined(callee) {
                true => is_outlined(call.function()) && callee.name().contains(DEBUGGING),
                false => call.arguments().iter().any(is_private) && self.may_join(call),
            }
        })
    }

    /// Threads that come to a loop by different calls have to come to one copy of it.
    pub fn may_join(&self, call: Value) -> bool {
        let has_rival = |callee: Value| {
            let (loops, caller) = (Loops::of(call.function()), call.function());
            let others = callee
                .users()
                .into_iter()
                .filter(|&user| user != call && user.is_instruction() && user.function() == caller);
            others
                .into_iter()
                .any(|other| !loops.dominates(other, call) && !loops.dominates(call, other))
        };
        call.callee().is_some_and(|callee| {
            self.sharing.contains(&callee)
                && self.copyable.contains(&callee)
                && !is_outlined(callee)
                && is_for_same_processor(call)
                && !has_rival(callee)
        })
    }
}

/// A parallel region's threads start in it.
pub fn is_region(function: Value) -> bool {
    function.users().iter().any(|user| user.calls(FORK))
}

/// Clang has made it of a construct's code.
pub fn is_outlined(function: Value) -> bool {
    function.name().contains(".omp_outlined")
}

/// Otherwise the callee's code would round in another way in its caller, or not compile there.
pub fn is_for_same_processor(call: Value) -> bool {
    let features = |function: Value| function.note("target-features");
    call.callee().is_some_and(|callee| features(callee) == features(call.function()))
}

/// The program may have a pointer to it.
pub fn is_pointed_to(function: Value) -> bool {
    let only_runs = |user: Value| {
        user.is_call() && (!user.arguments().contains(&function) || is_openmp_call(user))
    };
    !function.users().into_iter().all(only_runs)
}

fn is_tied_to_frame(call: Value) -> bool {
    call.callee().is_some_and(|callee| {
        callee.has_attribute("returns_twice")
            || OF_FRAME.iter().any(|name| callee.name().starts_with(name))
    })
}
