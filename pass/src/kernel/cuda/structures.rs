//! Gives a copy of a CUDA kernel the fields of the structures that it takes by value, as parameters.
//! The launch has their values, and nothing else can change them.

use crate::device_code::Holder;
use crate::llvm::{Module, Opcode, Value};
use crate::nest::unpack::{self, FixedLoad, MOST_FIELDS, Unpacked};
use berth_abi::Field;

/// Replaces the function by one with a parameter for each field, if it has any.
pub fn unpack(module: &Module, function: Value) -> (Value, Vec<Field<usize>>) {
    let loads = function.instructions().into_iter().filter_map(|at| unpack::fixed_load(module, at));
    let mut loads: Vec<_> = loads.collect();
    let mut structures = function.passed_by_value();
    structures.retain(|&(structure, bytes)| {
        let is_outside =
            |load: &FixedLoad| load.offset as u64 + module.size_of(load.at.type_of()) > bytes;
        is_only_loaded(structure)
            && !loads.iter().any(|load| load.holder == structure && is_outside(load))
    });
    loads.retain(|load| structures.iter().any(|&(structure, _)| structure == load.holder));
    let Some(Unpacked { function: copy, fields }) =
        unpack::apply(module, function, &loads, MOST_FIELDS)
    else {
        return (function, Vec::new());
    };
    function.erase_function();
    let numbered = |Field { holder, offset, bytes }| match holder {
        Holder::Parameter(holder) => Field { holder, offset, bytes },
        Holder::Global(_) => unreachable!("only parameters are passed by value"),
    };
    (copy, fields.into_iter().map(numbered).collect())
}

pub fn is_only_loaded(address: Value) -> bool {
    address.users().into_iter().all(|user| {
        user.is(Opcode::LLVMLoad) || (user.is(Opcode::LLVMGetElementPtr) && is_only_loaded(user))
    })
}
