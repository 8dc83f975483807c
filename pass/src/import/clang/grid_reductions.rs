//! Makes a reduction among one team's threads into one among the whole grid's, for a nest of `target parallel for`, or of
//! a loop that the whole grid shares.
//!
//! Clang gives such a kernel no records for teams, and no functions that fill them.

use super::reductions::{combiner, second_write};
use crate::calls::openmp::{GRID_LOOP, GRID_REDUCE, PARALLEL_REDUCE};
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::nest::refusal::{Cause, Refusal};
use crate::nest::uses_through;

/// On the calls that take and give back the lock under which a team adds its result to the others'.
pub const LOCK_MARK: &str = "berth.reduction-lock";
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
    if region.calls_to(GRID_LOOP).is_empty() {
        second_write(region).map_or(Ok(()), |_| Err(Cause::EffectOutside))?;
    }
    let sizes = listed_sizes(module, reduce.operand(LIST)).ok_or(Cause::UnknownForm)?;
    let combine = combiner(reduce.operand(SHUFFLE)).ok_or(Cause::UnknownForm)?;
    let (list, movers) =
        (reduce.operand(LIST), [SHUFFLE, GATHER].map(|index| reduce.operand(index)));
    reduce.replace_with(Record { module, sizes }.reduce(
        GRID_REDUCE,
        reduce,
        list,
        movers,
        combine,
    ));
    region.call_sites().into_iter().filter(|call| call.is_marked(LOCK_MARK)).for_each(Value::erase);
    Ok(())
}

/// The scratch memory that a nest needs for each block.
pub fn record_bytes(nest: Value) -> u64 {
    let sizes =
        nest.calls_to(GRID_REDUCE).into_iter().filter_map(|call| call.operand(3).as_integer());
    sizes.max().unwrap_or(0) as u64
}

/// Each element of the list must be a whole variable of fixed size.
pub fn listed_sizes(module: &Module, list: Value) -> Option<Vec<u64>> {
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

/// What a team leaves of its variables for the last team.
pub struct Record<'m> {
    pub module: &'m Module,
    pub sizes: Vec<u64>,
}

/// A variable, as the thread has it and as a record has it.
struct Part {
    own: Value,
    stored: Value,
    bytes: u64,
}

impl Record<'_> {
    /// Calls a reduction among teams before `at`, a call whose first argument is its place in the source.
    pub fn reduce(
        &self,
        name: &str,
        at: Value,
        list: Value,
        [shuffle, gather]: [Value; 2],
        combine: Value,
    ) -> Value {
        let module = self.module;
        let store = self.function("berth.store_record", |builder, parts, _| {
            parts
                .iter()
                .for_each(|part| builder.copy_aligned((part.own, 1), (part.stored, 8), part.bytes));
        });
        let load = self.function("berth.load_record", |builder, parts, _| {
            parts
                .iter()
                .for_each(|part| builder.copy_aligned((part.stored, 8), (part.own, 1), part.bytes));
        });
        let fold = self.function("berth.fold_record", |builder, parts, list| {
            let stored = builder.alloca(8 * parts.len() as u64, 8);
            for (part, index) in parts.iter().zip(0..) {
                builder.store(part.stored, builder.at_offset(stored, 8 * index));
            }
            builder.call(combine, &[list, stored]);
        });
        let builder = Builder::before(module, at);
        let buffer = builder.call_named("__kmpc_reduction_get_fixed_buffer", module.pointer(), &[]);
        let (unused, bytes) = (module.pointer().zero(), module.size(self.bytes()));
        let arguments = [
            at.operand(0),
            buffer,
            module.int(0),
            bytes,
            list,
            shuffle,
            gather,
            store,
            unused,
            load,
            fold,
        ];
        builder.call_named(name, at.type_of(), &arguments)
    }

    pub fn bytes(&self) -> u64 {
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
