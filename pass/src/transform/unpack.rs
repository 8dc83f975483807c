//! Gives a nest the fields of a structure, such as a lambda, as parameters of its own. The pointers
//! among them are then operands like any other.
//!
//! The nest must only load from the structure, at fixed offsets. The launch checks that it knows the
//! contents, and that no operand points into them.

use crate::llvm::{Builder, Module, Opcode, Type, Value};
use crate::remarks::variable_name;
use berth_summary::Field;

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

/// The loads from the structures that hold a pointer, in the order of the parameters and offsets.
fn field_loads(module: &Module, nest: Value) -> Vec<(Field, Value)> {
    let mut all = Vec::new();
    for (index, parameter) in nest.parameters().into_iter().enumerate() {
        let Some(size) = nest.parameter_attribute(index, "dereferenceable") else { continue };
        let loads = loads_through(module, parameter, 0).filter(|loads| {
            loads.iter().any(|(_, load)| load.type_of().is_pointer())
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

/// `None` if the pointer is used for anything but plain loads of words at fixed offsets.
fn loads_through(module: &Module, pointer: Value, offset: i64) -> Option<Vec<(i64, Value)>> {
    let mut loads = Vec::new();
    for user in pointer.users() {
        let is_word = module.word_for(user.type_of()).is_some();
        match user.opcode()? {
            Opcode::LLVMGetElementPtr => {
                let further = offset.checked_add(module.constant_offset(user)?)?;
                loads.extend(loads_through(module, user, further)?);
            }
            Opcode::LLVMLoad if is_word && !user.is_ordered() => loads.push((offset, user)),
            _ => return None,
        }
    }
    Some(loads)
}
