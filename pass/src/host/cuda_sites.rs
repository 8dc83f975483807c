//! Tells the runtime the line of each CUDA launch and the names of its pointers, for errors and for the
//! report, and whether the program has `memcuda` directives at all.

use crate::analysis::transfers::{STUB, has_directives};
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use crate::remarks::{own_line, variable_name};
use anyhow::Result;
use std::collections::HashMap;
use std::path::Path;

/// It comes before the stub, which may be called through a pointer.
const CONFIGURE: &str = "__cudaPushCallConfiguration";

pub fn run(module: &Module, _: &Options) -> Result<()> {
    if has_directives(module) {
        let constructor = module.define_constructor("berth.directives");
        Builder::at_start(module, constructor).call_void("__berth_cuda_directives", &[]);
    }
    let text = |text: &str| module.define_constant("berth.site", module.text(text, true));
    let mut sources = HashMap::new();
    let functions = module.defined_functions().into_iter().filter(|one| !one.name().contains(STUB));
    for call in functions.flat_map(Value::call_sites) {
        let callee = call.callee_name();
        let is_stub = callee.contains(STUB);
        let launches = is_stub
            || callee == CONFIGURE
            || (callee.starts_with("cudaLaunch") && callee.contains("Kernel"));
        let Some((file, line)) = launches.then(|| own_line(call)).flatten() else { continue };
        let builder = Builder::before(module, call);
        builder.call_void("__berth_cuda_site", &[text(&format!("{file}:{line}"))]);
        let path = Path::new(&call.source_folder()).join(file);
        let source =
            sources.entry(path).or_insert_with_key(|path| std::fs::read(path).unwrap_or_default());
        let source = source.split(|&byte| byte == b'\n').nth(line as usize - 1).unwrap_or_default();
        let pointers =
            call.arguments().into_iter().filter(|one| is_stub && one.type_of() == module.pointer());
        for pointer in pointers {
            if let Some(name) = name_of(pointer) {
                builder.call_void("__berth_cuda_name", &[text(as_written(&name, source)), pointer]);
            }
        }
    }
    Ok(())
}

/// Of the variable or the member that a pointer is taken from.
fn name_of(pointer: Value) -> Option<String> {
    let is_member =
        || !["add.ptr", "array", "incdec"].iter().any(|one| pointer.name().starts_with(one));
    match pointer.opcode() {
        _ if pointer.name().contains(".tmp") => None,
        Some(Opcode::LLVMGetElementPtr) if is_member() && !pointer.name().is_empty() => {
            variable_name(pointer)
        }
        Some(Opcode::LLVMLoad | Opcode::LLVMGetElementPtr) => name_of(pointer.operand(0)),
        _ if pointer.is_call() => pointer.arguments().first().and_then(|&object| name_of(object)),
        _ => variable_name(pointer),
    }
}

/// LLVM adds digits to a name that a function has twice. The line of source tells them from the user's.
fn as_written<'n>(name: &'n str, line: &[u8]) -> &'n str {
    let words =
        || line.split(|&byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && byte != b'_');
    let shortest = name.trim_end_matches(|one: char| one.is_ascii_digit()).len().max(1);
    let mut candidates = (shortest..=name.len()).rev().map(|length| &name[..length]);
    candidates.find(|one| words().any(|word| word == one.as_bytes())).unwrap_or(name)
}
