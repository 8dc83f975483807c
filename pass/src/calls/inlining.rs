//! Brings what a function calls into sight, by inlining.

use super::call_graph::calls_any;
use super::library;
use super::table::Known;
use crate::llvm::{Builder, Module, Opcode, Value};
use std::collections::HashSet;

/// Calls past this many stay calls, which bounds the growth of a kernel.
const INLINE_LIMIT: usize = 2000;

/// Inlines calls of `wanted` functions at any depth, short of recursion.
pub fn inline_all(kernel: Value, wanted: &HashSet<Value>) {
    inline_calls(kernel.call_sites(), |call| calls_any(call, wanted));
}

/// Inlines those of the calls that are wanted, and then those that come with them.
pub fn inline_calls(calls: Vec<Value>, is_wanted: impl Fn(Value) -> bool) {
    let mut pending: Vec<_> = calls.into_iter().map(|call| (call, Vec::new())).collect();
    let mut budget = INLINE_LIMIT;
    while let Some((call, mut path)) = pending.pop().filter(|_| budget > 0) {
        let Some(callee) = call.callee().filter(|_| is_wanted(call)) else { continue };
        if !callee.has_final_body() || path.contains(&callee) {
            continue;
        }
        path.push(callee);
        budget -= 1;
        pending.extend(call.inline().into_iter().flatten().map(|inner| (inner, path.clone())));
    }
}

/// Turns a call that starts a parallel region into a call of the region.
pub fn call_region(module: &Module, call: Value) {
    let (Some(Known::Fork { region, .. }) | Some(Known::ForkWithArray { region, .. })) =
        library::known(call)
    else {
        return;
    };
    let region = call.operand(region);
    if !region.is_function() || !call.is(Opcode::LLVMCall) {
        return;
    }
    let (builder, parameters) = (Builder::before(module, call), region.parameters());
    let thread = Builder::at_start(module, call.function()).alloca(4, 4);
    builder.store(module.integer(32).zero(), thread);
    let values = match library::known(call) {
        Some(Known::ForkWithArray { values, .. }) => {
            region_values(module, &builder, region, call.operand(values))
        }
        _ => call.arguments().split_off(3),
    };
    let arguments: Vec<_> = [thread, thread].into_iter().chain(values).collect();
    if arguments.iter().map(|one| one.type_of()).eq(parameters.iter().map(|one| one.type_of())) {
        builder.call(region, &arguments);
        call.erase();
    }
}

/// Loads from an array what a region takes after its thread numbers.
pub fn region_values(
    module: &Module,
    builder: &Builder,
    region: Value,
    array: Value,
) -> Vec<Value> {
    let load = |(index, parameter): (usize, Value)| {
        let slot = builder.add_bytes(array, module.size(8 * index as u64));
        let value = builder.load(module.pointer(), slot);
        match parameter.type_of() {
            wanted if wanted.is_pointer() => value,
            wanted => builder.cast(Opcode::LLVMPtrToInt, value, wanted),
        }
    };
    region.parameters().into_iter().skip(2).enumerate().map(load).collect()
}
