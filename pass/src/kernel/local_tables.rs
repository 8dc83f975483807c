//! Moves a local array that only ever gets constants to a constant of the module, which all threads read.
//!
//! Each byte may be given one value, at a fixed offset. A read before that would be of an undefined value, so the
//! order does not matter.

use crate::llvm::{Builder, Module, Opcode, Value, space};
use crate::nest::uses_through;
use crate::options::Options;
use crate::remarks::{self, Id, variable_name};
use berth_abi::Optimisation;
use xxhash_rust::xxh3::xxh3_64;

const MOST_BYTES: u64 = 16 << 10;
const ALIGNMENT: u64 = 16;

pub fn run(module: &Module, options: &Options) {
    for function in module.defined_functions() {
        if function.has_attribute("optnone")
            || options.disabled.for_program(Optimisation::Registers)
        {
            continue;
        }
        let mut arrays = function.entry_block().contents();
        arrays.retain(|at| at.is(Opcode::LLVMAlloca) && at.alignment() <= ALIGNMENT);
        for (array, bytes) in
            arrays.into_iter().filter_map(|array| Some((array, contents(module, array)?)))
        {
            let name =
                variable_name(array).map_or("an array".to_owned(), |name| format!("'{name}'"));
            remarks::done(
                function,
                None,
                Id::Registers,
                &format!("{name} is one constant table for all threads"),
            );
            uses_through(array)
                .into_iter()
                .filter(|at| !at.is(Opcode::LLVMLoad))
                .for_each(Value::erase);
            array.replace_with(module.generic_address(table(module, &bytes)));
        }
    }
}

/// Copies of one function get the same.
fn table(module: &Module, bytes: &[u8]) -> Value {
    let (name, contents) = (format!("berth.table.{:x}", xxh3_64(bytes)), module.bytes(bytes));
    module.variable(&name).filter(|known| known.initializer() == Some(contents)).unwrap_or_else(
        || {
            let table = module.define_variable(&name, contents, space::GLOBAL);
            table.make_immutable();
            table.set_alignment(ALIGNMENT);
            table
        },
    )
}

fn contents(module: &Module, array: Value) -> Option<Vec<u8>> {
    let size = module.size_of_object(array).filter(|&bytes| bytes <= MOST_BYTES)?;
    is_only_indexed(array).then_some(())?;
    let mut bytes = vec![None; size as usize];
    for write in
        uses_through(array).into_iter().filter(|at| !at.is(Opcode::LLVMLoad) && !at.marks_life())
    {
        let start = usize::try_from(offset_in(module, array, write.written()?)?).ok()?;
        let values = match write.is_fill() {
            true => vec![
                write.operand(1).as_integer()? as u8;
                write.operand(2).as_integer()?.min(size as i64 + 1).try_into().ok()?
            ],
            false => bytes_of(module, write)?,
        };
        for (index, value) in values.into_iter().enumerate() {
            (*bytes.get_mut(start + index)?.get_or_insert(value) == value).then_some(())?;
        }
    }
    bytes
        .iter()
        .any(Option::is_some)
        .then(|| bytes.into_iter().map(Option::unwrap_or_default).collect())
}

/// No pointer into it may lead elsewhere when something is written, and none is compared or passed on.
fn is_only_indexed(pointer: Value) -> bool {
    pointer.users().into_iter().all(|user| match user.opcode() {
        Some(Opcode::LLVMGetElementPtr) => is_only_indexed(user),
        Some(Opcode::LLVMSelect | Opcode::LLVMPHI) => is_only_read(user),
        Some(Opcode::LLVMLoad) => !user.is_ordered(),
        Some(Opcode::LLVMStore) => !user.is_ordered() && user.operand(0) != pointer,
        _ => user.marks_life() || user.is_fill(),
    })
}

fn is_only_read(pointer: Value) -> bool {
    pointer.users().into_iter().all(|user| match user.opcode() {
        Some(Opcode::LLVMGetElementPtr) => is_only_read(user),
        _ => user.is(Opcode::LLVMLoad) && !user.is_ordered(),
    })
}

fn offset_in(module: &Module, array: Value, pointer: Value) -> Option<i64> {
    if pointer == array {
        return Some(0);
    }
    let offset =
        pointer.is(Opcode::LLVMGetElementPtr).then(|| module.constant_offset(pointer))??;
    offset.checked_add(offset_in(module, array, pointer.operand(0))?)
}

/// What a store of a number stores.
fn bytes_of(module: &Module, store: Value) -> Option<Vec<u8>> {
    let value = store
        .is(Opcode::LLVMStore)
        .then(|| store.operand(0))
        .filter(|value| value.is_constant())?;
    let size = module.stored_size_of(value.type_of()) as usize;
    let is_number = module.word_for(value.type_of()).is_some() && !value.type_of().is_pointer();
    // A builder makes no instruction of a constant.
    let word = is_number.then(|| Builder::before(module, store).to_word(value))?.as_integer()?;
    Some(word.to_le_bytes()[..size].to_vec())
}
