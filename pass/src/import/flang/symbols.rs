//! Which of a file's procedures and variables a device has.

use crate::import::corrections::device_symbols::LINK;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::remarks::line_of;
use anyhow::{Result, bail};
use berth_abi::LOCAL_VARIABLE_MARK;
use std::collections::HashSet;

/// Is in the name of a derived type's description.
const TYPE: &str = "XdtX";

/// The `declare target` variables of procedures and of the main program, each with a name that no other file has.
fn local_variables(code: &Module) -> Vec<(Value, String)> {
    let object = code.identity();
    let locals = code.device_variables().into_iter().filter(|variable| variable.is_local());
    locals.map(|one| (one, format!("{}{LOCAL_VARIABLE_MARK}{object:016x}", one.name()))).collect()
}

/// In the host's code.
pub fn add_entries(code: &Module) {
    for (variable, name) in local_variables(code) {
        code.remove_offload_entry(&variable.name());
        code.add_offload_entry(variable, &name, code.size_of(variable.value_type()));
    }
}

/// Returns what the device is to export, apart from its kernels.
pub fn for_device<'a>(
    code: &Module,
    procedures: impl Iterator<Item = &'a str>,
    is_gpu: bool,
) -> Vec<Value> {
    let declared = code.device_variables();
    local_variables(code).into_iter().for_each(|(variable, name)| variable.set_name(&name));
    let mut kept: Vec<_> =
        procedures.filter_map(|name| code.function(name)).filter(|one| !one.is_local()).collect();
    for variable in code.variables().into_iter().filter(|one| !one.is_declaration()) {
        let name = variable.name();
        if let Some(target) = variable.initializer().filter(|_| name.ends_with(LINK)) {
            variable.set_initializer(code.pointer().zero());
            reach_through(code, target, variable);
            kept.push(variable);
        } else if declared.contains(&variable) {
            // A clause may copy to a constant, and the CPU device's loader would protect it.
            if !is_gpu {
                variable.make_writable();
            }
            kept.push(variable);
        } else if name.starts_with(".gomp_critical_user_") && !name.ends_with(".reduction.var") {
            // As Clang names a GPU's.
            variable.set_name(&format!("_{}", name[1..].replace('.', "$")));
            kept.push(variable);
        } else if is_gpu && name.contains(TYPE) && leads_to_itself(variable) {
            // PTX cannot have that. Most kernels with such a type never read its description.
            variable.make_declaration();
        } else if name.starts_with("_Q") && variable.is_immutable() && !variable.is_discardable() {
            // Another file's kernels may read a module's named constants.
            kept.extend((!variable.value_type().can_hold_pointer()).then_some(variable));
        } else if !variable.is_discardable() && !name.starts_with('.') && !name.starts_with("llvm.")
        {
            // A copy would miss what the host writes. So a use is an error at the link.
            variable.make_declaration();
        }
    }
    kept.retain(|global| !global.is_declaration());
    kept
}

fn leads_to_itself(variable: Value) -> bool {
    let (mut pending, mut seen) = (Vec::from_iter(variable.initializer()), HashSet::new());
    while let Some(constant) = pending.pop() {
        if seen.insert(constant) && !constant.is_function() {
            pending.extend(constant.operands());
        }
    }
    seen.contains(&variable)
}

fn reach_through(code: &Module, variable: Value, pointer: Value) {
    variable.expand_constant_users(None);
    for user in variable.users().into_iter().filter(|user| user.is_instruction()) {
        let address = Builder::at_start(code, user.function()).load(code.pointer(), pointer);
        user.replace_operands(variable, address);
    }
}

/// A descriptor that the host has made has the host's addresses of a type's description and procedures.
pub fn check(device: &Module) -> Result<()> {
    let is_type = |value: Value| {
        let address = if value.is(Opcode::LLVMPtrToInt) { value.operand(0) } else { value };
        address.is_variable() && address.name().contains(TYPE)
    };
    for at in device.defined_functions().into_iter().flat_map(Value::instructions) {
        if at.is(Opcode::LLVMICmp) && at.operands().any(is_type) {
            bail!("{}: a kernel cannot ask for an object's dynamic type", line_of(at));
        } else if at.calls("__kmpc_taskloop") {
            // Flang gives the tasks their own copies of mapped variables.
            bail!("{}: a Fortran kernel cannot have 'taskloop'; use 'parallel do'", line_of(at));
        } else if at.is_call()
            && at.callee().is_none()
            && !at.function().parameters().contains(&at.called_operand())
        {
            bail!(
                "{}: a kernel cannot call through a procedure pointer or a polymorphic object",
                line_of(at)
            );
        }
    }
    Ok(())
}
