//! Corrects `lastprivate(conditional:)`.
//!
//! Clang keeps the last assignment in two globals, the iteration and the value, which it never resets and
//! which all teams share. Here each thread keeps a record of its own, and a team compares its records
//! where the construct ends. With no assignment, the original keeps its value.

use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use anyhow::{Context, Result, ensure};

/// `Assignment` in the runtimes: the iteration, whether there is an assignment, and its value.
const RECORD_BYTES: u64 = 32;
const IS_MADE: u64 = 8;
const VALUE: u64 = 16;
const UNKNOWN_FORM: &str =
    "cannot compile this lastprivate(conditional:); use a max reduction of the iteration's number";

pub fn run(module: &Module, _: &Options) -> Result<()> {
    for value in module.variables().into_iter().filter(|it| it.name().starts_with("pl_cond")) {
        let name = value.name();
        let named = |name: String| module.variable(&name);
        let iteration = named(format!(".{name}.iv")).or_else(|| named(format!("_{name}$iv")));
        let Some(iteration) = iteration else { continue };
        ensure!(module.size_of(value.value_type()) <= RECORD_BYTES - VALUE, UNKNOWN_FORM);
        for function in module.defined_functions() {
            let uses = |global: Value| {
                let mut all = function.instructions();
                all.retain(|instruction| instruction.operands().any(|operand| operand == global));
                all
            };
            if value.users().iter().any(|user| user.function() == function) {
                keep_in_frame(module, [iteration, value].map(|global| (global, uses(global))))?;
            }
        }
    }
    Ok(())
}

/// Takes the two globals, each with its uses in one function.
fn keep_in_frame(module: &Module, globals: [(Value, Vec<Value>); 2]) -> Result<()> {
    let [(iteration, of_iteration), (value, of_value)] = globals;
    let function = of_value[0].function();
    let builder = Builder::before(module, function.blocks()[0].contents()[0]);
    let [own, last] = [(); 2].map(|()| builder.alloca(RECORD_BYTES, 16));
    clear(module, &Builder::at_start(module, function), own);
    of_iteration.into_iter().for_each(|access| access.replace_operands(iteration, own));
    for access in of_value {
        let builder = Builder::before(module, access);
        if access.is(Opcode::LLVMStore) {
            builder.store(module.size(1), builder.at_offset(own, IS_MADE));
            access.replace_operands(value, builder.at_offset(own, VALUE));
        } else {
            end_construct(module, access, own, last);
            let address = Builder::before(module, access).at_offset(last, VALUE);
            access.replace_operands(value, address);
            keep_original_unless_made(module, access, last)?;
        }
    }
    Ok(())
}

fn clear(module: &Module, builder: &Builder, record: Value) {
    builder.store(module.size(0), record);
    builder.store(module.size(0), builder.at_offset(record, IS_MADE));
}

/// `read` is the load of the result. A team's threads meet at a barrier before the one with the last
/// iteration goes there. A `simd` loop has one thread.
fn end_construct(module: &Module, read: Value, own: Value, last: Value) {
    let block = read.block();
    let before = block.predecessors().into_iter().flat_map(Value::contents);
    let barrier = before.rev().find(|call| call.calls("__kmpc_barrier"));
    let barrier = barrier.filter(|_| block.name().starts_with(".omp.lastprivate.then"));
    let builder = Builder::before(module, barrier.unwrap_or(read));
    builder.copy_bytes(own, last, RECORD_BYTES);
    clear(module, &builder, own);
    let Some(barrier) = barrier else { return };
    let mut arguments = vec![last];
    if !module.is_nvptx() {
        let (pointer, int) = (module.pointer(), module.integer(32));
        let types = [pointer, int, module.integer(64), pointer, pointer, int];
        arguments.push(barrier.operand(1));
        arguments.push(module.declare("__kmpc_copyprivate", module.void(), &types));
        arguments.extend(barrier.callee());
    }
    builder.call_void("__berth_last_of_team", &arguments);
}

/// Clang stores the result to the private copy, and then that to the original.
fn keep_original_unless_made(module: &Module, read: Value, last: Value) -> Result<()> {
    let following = std::iter::successors(Some(read), |instruction| instruction.next());
    let store = following.filter(|it| it.is(Opcode::LLVMStore)).nth(1).context(UNKNOWN_FORM)?;
    let builder = Builder::before(module, store);
    let is_made = builder.load(module.integer(64), builder.at_offset(last, IS_MADE));
    let (new, original) = (store.operand(0), store.operand(1));
    let old = builder.load(new.type_of(), original);
    store.set_operand(0, builder.select(builder.is_not_zero(is_made), new, old));
    Ok(())
}
