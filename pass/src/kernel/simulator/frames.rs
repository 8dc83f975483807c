//! Tells the simulator of calls, and of the local variables that a pointer may lead to.

use super::accesses::{converge, frame};
use super::sites::{Site, Sites};
use crate::llvm::{Builder, Module, Opcode, Value, demangled};
use anyhow::{Result, ensure};
use berth_abi::simulator::{GAP_BYTES, LOCAL_BYTES};

fn variables(function: Value) -> impl Iterator<Item = Value> {
    function.instructions().into_iter().filter(|at| at.is(Opcode::LLVMAlloca))
}

pub fn check_size(module: &Module, function: Value) -> Result<()> {
    let bytes: u64 =
        variables(function).filter_map(|variable| module.size_of_object(variable)).sum();
    ensure!(
        bytes <= LOCAL_BYTES,
        "{} has {bytes} bytes of local variables, and a GPU's thread has room for {LOCAL_BYTES}; map the large ones",
        demangled(&function.name())
    );
    Ok(())
}

/// Before the function's accesses are checked. Returns its variables whose addresses it passes on, with their sizes.
pub fn escaping(module: &Module, function: Value) -> Vec<(Value, Value)> {
    let mut found: Vec<_> = function
        .passed_by_value()
        .into_iter()
        .map(|(copy, bytes)| (copy, module.size(bytes)))
        .collect();
    for variable in variables(function).filter(|&variable| escapes(variable)) {
        let builder = Builder::before(module, variable);
        let each = module.size(module.size_of(variable.value_type()));
        found.push((variable, builder.multiply(builder.widen(variable.operand(0), false), each)));
    }
    found
}

fn escapes(pointer: Value) -> bool {
    pointer.users().into_iter().any(|user| match user.opcode() {
        Some(Opcode::LLVMLoad) => false,
        Some(Opcode::LLVMStore) => user.operand(0) == pointer,
        Some(Opcode::LLVMGetElementPtr) => escapes(user),
        _ => !(user.marks_life() || user.is_copy() || user.is_fill()),
    })
}

/// After its accesses are checked, since it gives each variable a gap.
pub fn enter(
    module: &Module,
    function: Value,
    variables: &[(Value, Value)],
    makes_calls: bool,
    sites: &mut Sites,
) {
    // The simulator tells calls apart by their frames.
    function.remove_attribute("alwaysinline");
    if !makes_calls && variables.is_empty() {
        return;
    }
    let start = function.start();
    let first = sites.call(start, "enter", Site::default(), module.void(), &[frame(module, start)]);
    for &(mut variable, bytes) in variables {
        let mut at = first.next().expect("a block goes on after a call");
        if variable.is_instruction() {
            let is_later =
                std::iter::successors(Some(first), |at| at.next()).any(|at| at == variable);
            if is_later || variable.block() != first.block() {
                at = variable.next().expect("a block goes on after a variable");
            }
            if let Some(bytes) = module.size_of_object(variable) {
                let padded = Builder::before(module, variable)
                    .alloca(bytes + GAP_BYTES, variable.alignment());
                variable.replace_with(padded);
                variable = padded;
            }
        }
        let address = Builder::before(module, at).to_space(variable, module.pointer());
        sites.call(at, "local", Site::default(), module.void(), &[address, bytes]);
    }
}

/// Tells whether it is a call of device code. A warp's threads meet before one, and an indirect one is checked.
pub fn check_call(module: &Module, at: Value, sites: &mut Sites) -> bool {
    let is_of_device_code = at.is_call()
        && !at.calls_assembly()
        && at.callee().is_none_or(|callee| !callee.is_declaration());
    if is_of_device_code {
        converge(module, at, sites);
    }
    if is_of_device_code && !at.called_operand().is_function() {
        sites.call(at, "indirect", Site::default(), module.void(), &[at.called_operand()]);
    }
    is_of_device_code
}
