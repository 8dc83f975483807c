//! Has device code look up the virtual table that an object points to, which is the host's if the object
//! was mapped. The runtime gives the device's table in its place, or stops the program at the line.
//!
//! This runs after inlining, so a call whose target LLVM has found needs no look-up.

use crate::llvm::{Builder, Module, Opcode, Value, space};
use crate::options::Options;
use crate::remarks::line_of;
use anyhow::{Context, Result};
use berth_abi::VIRTUAL_TABLES_SYMBOL;

const LOOK_UP: &str = "__berth_virtual_table";

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let mut loads: Vec<_> =
        module.defined_functions().into_iter().flat_map(Value::instructions).collect();
    loads.retain(|&instruction| loads_table(module, instruction));
    if loads.is_empty() || module.function(LOOK_UP).is_some() {
        return Ok(());
    }
    let spans =
        module.define_variable(VIRTUAL_TABLES_SYMBOL, module.pointer().zero(), space::GENERIC);
    spans.export();
    for load in loads {
        let line = module.define_constant("berth.line", module.text(&line_of(load), true));
        let (builder, users) = (Builder::after(module, load), load.users());
        let arguments = [builder.load(module.pointer(), spans), load, line];
        let table = builder.call_named(LOOK_UP, module.pointer(), &arguments);
        users.into_iter().for_each(|user| user.replace_operands(load, table));
    }
    Ok(())
}

/// Apart from [`run`], so that the analyses between them see a call that touches none of the program's data.
pub fn link(module: &Module, options: &Options) -> Result<()> {
    if !module.is_nvptx() || !module.function(LOOK_UP).is_some_and(Value::is_declaration) {
        return Ok(());
    }
    module.link_library(options.runtime.as_deref().context("-berth-runtime is not set")?)
}

/// Clang names it so. LLVM adds numbers, and suffixes when it inlines or moves it.
fn loads_table(module: &Module, instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad) && instruction.type_of() == module.pointer() && {
        let name = instruction.name();
        let mut parts = name.split('.').map(|part| part.trim_end_matches(char::is_numeric));
        parts.next() == Some("vtable") && parts.all(|part| part != "copyload" && part != "val")
    }
}
