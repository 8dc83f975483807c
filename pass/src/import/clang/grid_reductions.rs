//! Makes a reduction among one team's threads into one among the whole grid's, for a nest of `target parallel for`.
//!
//! Clang gives such a kernel no records for teams, and no functions that fill them.

use super::reductions::{combiner, second_write};
use crate::calls::openmp::{GRID_REDUCE, PARALLEL_REDUCE};
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::nest::refusal::{Cause, Refusal};
use crate::nest::uses_through;

const LIST: usize = 2;
const SHUFFLE: usize = 3;
const GATHER: usize = 4;
/// Of each variable in a record.
const ALIGNMENT: u64 = 16;

/// `region` is a copy whose loop is still as Clang wrote it.
pub fn widen(module: &Module, region: Value) -> Result<(), Refusal> {
    let reduce = match region.calls_to(PARALLEL_REDUCE)[..] {
        [] => return Ok(()),
        [reduce] => reduce,
        _ => return Err(Cause::UnknownForm.into()),
    };
    second_write(region).map_or(Ok(()), |_| Err(Cause::EffectOutside))?;
    let sizes = listed_sizes(module, reduce.operand(LIST)).ok_or(Cause::UnknownForm)?;
    let combine = combiner(reduce.operand(SHUFFLE)).ok_or(Cause::UnknownForm)?;
    let record = Record { module, sizes };
    let store = record.function("berth.store_record", |builder, parts, _| {
        parts.iter().for_each(|part| builder.copy_bytes(part.own, part.stored, part.bytes));
    });
    let load = record.function("berth.load_record", |builder, parts, _| {
        parts.iter().for_each(|part| builder.copy_bytes(part.stored, part.own, part.bytes));
    });
    let fold = record.function("berth.fold_record", |builder, parts, list| {
        let stored = builder.alloca(8 * parts.len() as u64, 8);
        for (part, index) in parts.iter().zip(0..) {
            builder.store(part.stored, builder.at_offset(stored, 8 * index));
        }
        builder.call(combine, &[list, stored]);
    });
    let builder = Builder::before(module, reduce);
    let buffer = builder.call_named("__kmpc_reduction_get_fixed_buffer", module.pointer(), &[]);
    let [place, list, shuffle, gather] =
        [0, LIST, SHUFFLE, GATHER].map(|index| reduce.operand(index));
    let (unused, bytes) = (module.pointer().zero(), module.size(record.bytes()));
    let arguments =
        [place, buffer, module.int(0), bytes, list, shuffle, gather, store, unused, load, fold];
    reduce.replace_with(builder.call_named(GRID_REDUCE, reduce.type_of(), &arguments));
    Ok(())
}

/// The scratch memory that a nest needs for each block.
pub fn record_bytes(nest: Value) -> u64 {
    let sizes =
        nest.calls_to(GRID_REDUCE).into_iter().filter_map(|call| call.operand(3).as_integer());
    sizes.max().unwrap_or(0) as u64
}

/// Each element of the list must be a whole variable of fixed size.
fn listed_sizes(module: &Module, list: Value) -> Option<Vec<u64>> {
    let list = Some(list.underlying_object()).filter(|list| list.is(Opcode::LLVMAlloca))?;
    let mut sizes = vec![None; (module.size_of_object(list)? / 8) as usize];
    for store in uses_through(list).into_iter().filter(|at| at.is(Opcode::LLVMStore)) {
        let (variable, slot) = (store.operand(0), store.operand(1));
        let offset = if slot == list {
            0
        } else {
            module.constant_offset(slot).filter(|_| slot.operand(0) == list)?
        };
        let is_aligned = variable.is(Opcode::LLVMAlloca) && variable.alignment() <= ALIGNMENT;
        *sizes.get_mut(offset as usize / 8)? =
            is_aligned.then(|| module.size_of_object(variable))?;
    }
    sizes.into_iter().collect()
}

struct Record<'m> {
    module: &'m Module,
    sizes: Vec<u64>,
}

/// A variable, as the thread has it and as a record has it.
struct Part {
    own: Value,
    stored: Value,
    bytes: u64,
}

impl Record<'_> {
    fn bytes(&self) -> u64 {
        self.sizes.iter().map(|bytes| bytes.next_multiple_of(ALIGNMENT)).sum()
    }

    /// One that takes the records, the number of one, and the thread's list.
    fn function(&self, name: &str, fill: impl Fn(&Builder, &[Part], Value)) -> Value {
        let module = self.module;
        let function =
            module.define(name, &[module.pointer(), module.integer(32), module.pointer()]);
        let (builder, [records, number, list]) = (
            Builder::at_start(module, function),
            [0, 1, 2].map(|index| function.parameters()[index]),
        );
        let mut stored = builder.add_bytes(
            records,
            builder.multiply(builder.widen(number, false), module.size(self.bytes())),
        );
        let mut parts = Vec::new();
        for (&bytes, index) in self.sizes.iter().zip(0..) {
            let own = builder.load(module.pointer(), builder.at_offset(list, 8 * index));
            parts.push(Part { own, stored, bytes });
            stored = builder.at_offset(stored, bytes.next_multiple_of(ALIGNMENT));
        }
        fill(&builder, &parts, list);
        function
    }
}
