//! Which functions can come to make a certain kind of call.

use crate::llvm::{Module, Value};
use std::collections::{HashMap, HashSet};

/// The functions that make a `wanted` call, themselves or through direct calls.
pub fn functions_reaching(module: &Module, wanted: impl Fn(Value) -> bool) -> HashSet<Value> {
    functions_containing(module, |instruction| instruction.is_call() && wanted(instruction))
}

/// The functions that run a `wanted` instruction, themselves or through direct calls.
pub fn functions_containing(module: &Module, wanted: impl Fn(Value) -> bool) -> HashSet<Value> {
    let mut callers: HashMap<Value, Vec<Value>> = HashMap::new();
    let mut pending = Vec::new();
    for function in module.defined_functions() {
        for instruction in function.instructions() {
            if let Some(callee) = instruction.callee() {
                callers.entry(callee).or_default().push(function);
            }
            if wanted(instruction) {
                pending.push(function);
            }
        }
    }
    let mut found = HashSet::new();
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            pending.extend(callers.remove(&function).unwrap_or_default());
        }
    }
    found
}

pub fn calls_any(call: Value, functions: &HashSet<Value>) -> bool {
    call.callee().is_some_and(|callee| functions.contains(&callee))
}
