//! Gives device code the constants that only a callee reads.
//!
//! Clang compiles a function for the device because a kernel calls it, but leaves out the variables that it names. A
//! constant has the same value everywhere, so the device gets its own copy of the host's.

use crate::llvm::{Module, Value, host_code};
use crate::options::Options;
use anyhow::Result;
use std::collections::HashSet;

const COPY: &str = "berth_host_constant_";

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let declared = module.device_variables();
    let mut wanted = module.variables();
    wanted.retain(|variable| {
        variable.is_declaration() && !declared.contains(variable) && !variable.users().is_empty()
    });
    let Some(path) = host_code().filter(|_| !wanted.is_empty()) else { return Ok(()) };
    let name_of_copy = |variable: Value| format!("{COPY}{}", variable.name());
    module.import(&path, |host| {
        let mut kept = Vec::new();
        for &variable in &wanted {
            if let Some(original) =
                host.variable(&variable.name()).filter(|&found| is_plain_constant(found))
            {
                original.set_name(&name_of_copy(variable));
                kept.push(original);
            }
        }
        Ok(kept)
    })?;
    for variable in wanted {
        if let Some(copy) = module.variable(&name_of_copy(variable)) {
            let name = variable.name();
            variable.replace_uses(copy.as_pointer(variable.type_of()));
            variable.erase_variable();
            copy.make_local();
            copy.set_name(&name);
        }
    }
    Ok(())
}

/// It and all that it points to are constants that this file defines for good.
fn is_plain_constant(variable: Value) -> bool {
    let (mut pending, mut seen) = (vec![variable], HashSet::new());
    while let Some(part) = pending.pop() {
        if !part.is_global() {
            pending.extend(part.operands().filter(|&operand| seen.insert(operand)));
        } else if part.is_variable()
            && part.is_immutable()
            && part.is_final()
            && !part.is_thread_local()
        {
            pending.extend(part.initializer());
        } else {
            return false;
        }
    }
    true
}
