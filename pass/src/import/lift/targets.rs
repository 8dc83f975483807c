//! Gives a loop's call through a pointer a direct call for each function of the module that it may lead to. Any
//! other target is an [error path](super::stops).

use super::functions::{Functions, is_pointed_to};
use super::stops::ERROR_MARK;
use crate::llvm::{Module, Value};

/// With more, a kernel would be mostly code that it never runs.
const MOST_TARGETS: usize = 4;

/// Returns the direct calls.
pub fn guess(module: &Module, functions: &Functions, call: Value) -> Vec<Value> {
    if call.callee().is_some() || call.calls_assembly() {
        return Vec::new();
    }
    let fits = |&function: &Value| {
        functions.computing.contains(&function)
            && call.may_call(function)
            && is_pointed_to(function)
    };
    let targets: Vec<_> = module.defined_functions().into_iter().filter(fits).collect();
    if !(1..=MOST_TARGETS).contains(&targets.len()) {
        return Vec::new();
    }
    let direct = targets.into_iter().map(|target| call.try_target(target)).collect();
    call.mark(ERROR_MARK);
    direct
}
