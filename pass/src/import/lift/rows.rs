//! Has a kernel find its rows through [`Table`]s of offsets. Every row of an array is then derived
//! from one parameter, so the array is an operand like any other.

use super::analysis::arrays::RowLoad;
use super::stops;
use crate::llvm::{Builder, Module, Opcode, Value};
use berth_abi::lifted::{Array, Table};
use std::collections::HashMap;

/// The instructions that stand for a load of a row's pointer.
pub struct Lookup {
    /// The array that holds the pointer.
    pub parent: usize,
    /// From the table's anchor to the pointer's place, as a difference of two `ptrtoint`s.
    pub distance: Value,
    pub pointer: Value,
}

/// Replaces the kernel, and notes the new parameters in the arrays. The last is for its [`stops`].
pub fn apply(
    module: &Module,
    kernel: Value,
    arrays: &mut [Array],
    loads: &[RowLoad],
) -> (Value, Vec<Lookup>) {
    let (first, mut names) = (kernel.parameters().len(), Vec::new());
    let mut add = |name: String| {
        names.push(name);
        first + names.len() - 1
    };
    for (index, array) in arrays.iter_mut().enumerate() {
        if let Some(rows) = &mut array.rows {
            rows.parameter = add(array.name.clone());
        }
        if loads.iter().any(|load| load.parent == index) {
            let anchor = array
                .rows
                .as_ref()
                .map_or_else(|| array.pointers[0].parameter, |rows| rows.parameter);
            array.table = Some(Table {
                anchor,
                parameter: add(format!("the table of {}", array.name)),
                limits: None,
            });
        }
    }
    if stops::has_any(kernel) {
        add("the flags of its error paths".to_owned());
    }
    let copy = kernel.clone_with_parameters(&vec![module.pointer(); names.len()]);
    let copies: HashMap<_, _> =
        kernel.instructions().into_iter().zip(copy.instructions()).collect();
    let (parameters, word) = (copy.parameters(), module.integer(64));
    parameters[first..].iter().zip(names).for_each(|(parameter, name)| parameter.set_name(&name));
    let mut lookups = Vec::new();
    for RowLoad { load, parent, array } in loads {
        let (load, table) = (copies[load], arrays[*parent].table.expect("just added"));
        let (builder, rows) = (
            Builder::before(module, load),
            arrays[*array].rows.as_ref().expect("it has this load"),
        );
        let [slot, anchor] = [load.operand(0), parameters[table.anchor]]
            .map(|one| builder.cast(Opcode::LLVMPtrToInt, one, word));
        let distance = builder.subtract(slot, anchor);
        let offset = builder.load(word, builder.add_bytes(parameters[table.parameter], distance));
        offset.mark("invariant.load");
        let pointer = builder.add_bytes(parameters[rows.parameter], offset);
        load.replace_with(pointer);
        lookups.push(Lookup { parent: *parent, distance, pointer });
    }
    kernel.erase_function();
    (copy, lookups)
}
