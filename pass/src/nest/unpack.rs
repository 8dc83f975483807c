//! Gives a nest the fields of a structure, such as a lambda, as parameters of its own. The pointers
//! among them are then operands like any other.
//!
//! The nest must only load from the structure, at fixed offsets. The launch checks that it knows the
//! contents, and that no operand points into them. A structure that CUDA passes by value needs no such
//! check, and may keep its other loads.

use crate::device_code::is_cuda;
use crate::llvm::{Builder, Module, Opcode, Type, Value};
use crate::remarks::variable_name;
use berth_abi::Field;

const MOST_FIELDS: usize = 96;

/// Replaces the nest by one with a parameter for each field, if it has any.
pub fn apply(module: &Module, nest: Value) -> (Value, Vec<Field>) {
    let kind = |load: Value| module.word_for(load.type_of()).expect("a load of a word");
    let mut wanted: Vec<(Field, Type)> = Vec::new();
    for (field, load) in field_loads(module, nest) {
        wanted.extend((!wanted.contains(&(field, kind(load)))).then(|| (field, kind(load))));
    }
    if wanted.is_empty() || wanted.len() > MOST_FIELDS {
        return (nest, Vec::new());
    }
    let (fields, types): (Vec<_>, Vec<_>) = wanted.iter().copied().unzip();
    let unpacked = nest.clone_with_parameters(&types);
    let parameters = unpacked.parameters();
    let (own, words) = parameters.split_at(nest.parameters().len());
    nest.erase_function();
    for (field, load) in field_loads(module, unpacked) {
        let index = wanted.iter().position(|&one| one == (field, kind(load)));
        let word = words[index.expect("the copy has the same loads")];
        load.replace_with(Builder::before(module, load).out_of_word(word, load.type_of()));
    }
    for (word, field) in words.iter().zip(&fields) {
        let name = variable_name(own[field.parameter]).unwrap_or_default();
        word.set_name(&format!("{name}+{}", field.offset));
    }
    (unpacked, fields)
}

/// The loads from the structures that hold a pointer or are passed by value, in the order of the parameters and offsets.
fn field_loads(module: &Module, nest: Value) -> Vec<(Field, Value)> {
    let mut all = Vec::new();
    for (index, parameter) in nest.parameters().into_iter().enumerate() {
        let by_value = nest.type_by_value(index).map(|of| module.size_of(of));
        let by_reference =
            nest.parameter_attribute(index, "dereferenceable").filter(|_| !is_cuda(nest));
        let Some(size) = by_value.or(by_reference) else { continue };
        let loads = loads_through(module, parameter, Some(0), by_value.is_some()).filter(|loads| {
            (by_value.is_some() || loads.iter().any(|(_, load)| load.type_of().is_pointer()))
                && loads.iter().all(|&(offset, load)| {
                    (0..=size as i64 - module.size_of(load.type_of()) as i64).contains(&offset)
                })
        });
        all.extend(loads.into_iter().flatten().map(|(offset, load)| {
            let bytes = module.stored_size_of(load.type_of()) as usize;
            (Field { parameter: index, offset: offset as usize, bytes }, load)
        }));
    }
    all.sort_by_key(|(field, _)| (field.parameter, field.offset));
    all
}

/// A structure that is passed by value is only loaded from.
pub fn is_only_loaded(module: &Module, structure: Value) -> bool {
    loads_through(module, structure, Some(0), true).is_some()
}

/// The plain loads of words at fixed offsets. `None` if the pointer is used for anything else, but
/// for the other loads where those `may_stay`.
fn loads_through(
    module: &Module,
    pointer: Value,
    offset: Option<i64>,
    may_stay: bool,
) -> Option<Vec<(i64, Value)>> {
    let mut loads = Vec::new();
    for user in pointer.users() {
        let is_word = module.word_for(user.type_of()).is_some();
        match (user.opcode()?, offset) {
            (Opcode::LLVMGetElementPtr, _) => {
                let further = offset
                    .zip(module.constant_offset(user))
                    .and_then(|(at, by)| at.checked_add(by));
                loads.extend(loads_through(module, user, further, may_stay)?);
            }
            (Opcode::LLVMLoad, Some(offset)) if is_word && !user.is_ordered() => {
                loads.push((offset, user))
            }
            (Opcode::LLVMLoad, _) if may_stay => {}
            _ => return None,
        }
    }
    Some(loads)
}
