//! Gives the constructors and destructors of a GPU's globals the device runtime's state. LLVM runs
//! them from a kernel of its own, on one thread, which sets up nothing.

use super::thread_state;
use crate::llvm::Module;
use crate::options::Options;
use anyhow::Result;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let lists = ["llvm.global_ctors", "llvm.global_dtors"]
        .into_iter()
        .filter_map(|name| module.variable(name)?.initializer());
    for function in
        lists.flat_map(|list| (0..).map_while(move |index| list.element(index)?.element(1)))
    {
        if function.is_function() && !function.is_declaration() {
            thread_state::start(module, function.start(), module.pointer().zero(), false);
        }
    }
    Ok(())
}
