//! Gives a `nowait` construct the values that its `firstprivate` structures and arrays had when it was met.
//!
//! Clang lists the originals' addresses for the launch, which may come after they have changed or ended. So the task
//! gets room for a copy of each, and the list names that.

use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use anyhow::Result;
use berth_abi::MapType;

/// Of the arguments that allocate a task.
const BYTES: usize = 3;
const ENTRY: usize = 5;
const WORD: u64 = 8;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let functions = module.defined_functions().into_iter();
    for task in functions.flat_map(|function| function.calls_to("__kmpc_omp_target_task_alloc")) {
        copy_privates(module, task);
    }
    Ok(())
}

fn copy_privates(module: &Module, task: Value) -> Option<()> {
    let types = map_types(task.operand(ENTRY))?;
    let [bases, starts, sizes] = ["baseptrs", "ptrs", "sizes"].map(|name| list(task, name));
    let (bases, starts, sizes) = (bases?, starts?, sizes?);
    let (before, after) = (Builder::before(module, task), Builder::after(module, task));
    let slot = |list: Value, index: usize| before.add_bytes(list, module.size(WORD * index as u64));
    let is_copied = |kind: MapType| {
        kind.contains(MapType::PRIVATE | MapType::TO)
            && !kind.intersects(MapType::ATTACH | MapType::POINTER_AND_OBJECT | MapType::LITERAL)
    };
    for index in (0..types.len()).filter(|&index| is_copied(types[index])) {
        let original = before.load(module.pointer(), slot(starts, index));
        let bytes = before.load(module.integer(64), slot(sizes, index));
        let copy = after.add_bytes(task, task.operand(BYTES));
        let words = before.binary(
            Opcode::LLVMUDiv,
            before.add(bytes, module.size(WORD - 1)),
            module.size(WORD),
        );
        task.set_operand(
            BYTES,
            before.add(task.operand(BYTES), before.multiply(words, module.size(WORD))),
        );
        after
            .call_void("llvm.memcpy.p0.p0.i64", &[copy, original, bytes, module.integer(1).zero()]);
        after.store(copy, slot(starts, index));
        // A lambda's captures are listed by their addresses in it.
        for member in
            (0..types.len()).filter(|&other| other == index || types[other].parent() == Some(index))
        {
            let base = before.load(module.pointer(), slot(bases, member));
            let [base, original] = [base, original]
                .map(|address| before.cast(Opcode::LLVMPtrToInt, address, module.integer(64)));
            after
                .store(after.add_bytes(copy, before.subtract(base, original)), slot(bases, member));
        }
    }
    Some(())
}

/// The launch is one call below the task's entry, or in it.
fn map_types(entry: Value) -> Option<Vec<MapType>> {
    let callees = entry.call_sites().into_iter().filter_map(Value::callee);
    let mut operands =
        callees.chain([entry]).flat_map(Value::instructions).flat_map(Value::operands);
    let types = operands
        .find(|used| used.is_variable() && used.name().starts_with(".offload_maptypes"))?
        .initializer()?;
    let bits = (0..).map_while(|index| types.element(index)?.as_integer());
    Some(bits.map(|bits| MapType::from_bits_retain(bits as u64)).collect())
}

/// One of the lists that Clang copies into the task, once that is allocated.
fn list(task: Value, name: &str) -> Option<Value> {
    let blocks = task.block().dominated_blocks();
    let copies = blocks.into_iter().flat_map(Value::contents).filter(|at| {
        at.callee_name().starts_with("llvm.memcpy") && at.operand(0).underlying_object() == task
    });
    copies
        .map(|copy| copy.operand(1).underlying_object())
        .find(|from| from.name().starts_with(&format!(".offload_{name}")))
}
