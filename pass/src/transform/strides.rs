//! Tells the runtime where a strided section of a `target update` starts.
//!
//! For each dimension Clang passes an index, a count and a step in bytes, from which the start cannot
//! be worked out when the stride is not 1. It does store the start, and then overwrites it. This keeps
//! it in the index of the last dimension, which stands for the element and is otherwise 0.
//!
//! Clang passes the number of dimensions only if the section's size is a constant, so that goes in
//! the index of the first, negated.

use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use anyhow::Result;

const DIMENSION_BYTES: u64 = 24;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let updates = ["__tgt_target_data_update_mapper", "__tgt_target_data_update_nowait_mapper"];
    if updates.iter().all(|name| module.function(name).is_none()) {
        return Ok(());
    }
    for store in
        module.defined_functions().into_iter().flat_map(Value::instructions).collect::<Vec<_>>()
    {
        let Some(dimensions) =
            store.is(Opcode::LLVMStore).then(|| store.operand(0)).filter(is_dimensions)
        else {
            continue;
        };
        let builder = Builder::before(module, store);
        let bytes = module.size_of(dimensions.value_type());
        builder.store(module.size((bytes / DIMENSION_BYTES).wrapping_neg()), dimensions);
        let last = module.size(bytes - DIMENSION_BYTES);
        builder.store(
            builder.load(module.pointer(), store.operand(1)),
            builder.add_bytes(dimensions, last),
        );
    }
    Ok(())
}

fn is_dimensions(value: &Value) -> bool {
    value.is(Opcode::LLVMAlloca)
        && value
            .value_type()
            .element_name()
            .is_some_and(|name| name.starts_with("struct.descriptor_dim"))
}
