//! Gives an atomic update on a GPU the order that its clause asks for. LLVM's code generator takes every
//! such update as relaxed, and Clang puts its own flush after a release, where it orders nothing.

use crate::llvm::{Builder, Module, Value};
use crate::options::Options;
use anyhow::Result;

/// As `__kmpc_flush`.
const FENCE: &str = "llvm.nvvm.membar.gl";

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let functions = module.defined_functions().into_iter().filter(|_| module.is_nvptx());
    for update in functions.flat_map(Value::instructions) {
        let (acquires, releases) = update.order_of_update();
        if releases {
            Builder::before(module, update).call_void(FENCE, &[]);
        }
        if acquires {
            Builder::after(module, update).call_void(FENCE, &[]);
        }
    }
    Ok(())
}
