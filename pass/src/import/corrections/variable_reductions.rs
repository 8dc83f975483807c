//! Refuses a GPU's reduction over an array of variable length that `frontend/openmp/variable_reductions.cpp` has left.
//!
//! Clang's functions that move its values take it for one element, and the one that combines them uses a value of the
//! function with the construct. No pass may see that IR.

use crate::llvm::{Module, Value};
use crate::options::Options;
use crate::remarks::line_of;
use anyhow::{Result, bail};

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let functions = module.defined_functions();
    for combiner in functions.iter().filter(|function| function.name().contains("reduction_func")) {
        let mut used = combiner.instructions().into_iter().flat_map(Value::operands);
        if let Some(length) =
            used.find(|value| value.is_instruction() && value.function() != *combiner)
        {
            let line = line_of(length);
            // LLVM goes on after an error.
            functions
                .iter()
                .filter(|function| function.name().contains("reduction_func"))
                .for_each(|function| function.drop_body());
            module.defined_functions().into_iter().for_each(Value::drop_body);
            bail!(
                "{line}: on a GPU, a reduction over an array of variable length may only add to its elements, or use &=, |= or ^=; give the array a constant length, or update its elements with 'atomic'"
            );
        }
    }
    Ok(())
}
