//! Has host code call the allocator through the global offset table, and not through a stub.
//!
//! The runtime stands in front of `malloc` and `free`, which costs each call a jump. This saves it one.

use crate::calls::library::{allocator_prototype, is_operator_delete, is_operator_new};
use crate::llvm::{Module, Value};
use crate::options::Options;
use anyhow::Result;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let is_allocator = |&function: &Value| {
        function.is_function()
            && (allocator_prototype(&function.name()).is_some()
                || is_operator_new(function)
                || is_operator_delete(function))
    };
    for function in module.external_symbols().into_iter().filter(is_allocator) {
        function.add_attribute("nonlazybind");
    }
    Ok(())
}
