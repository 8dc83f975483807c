//! Moves a GPU's arrays of variable length off its stack, which is small and unchecked, to `runtime/device/stack.c`.
//!
//! This runs after inlining, so a length that LLVM has found costs nothing. A function that may start a parallel region has
//! its turn earlier, since a team's workers cannot read their main thread's frame.

use crate::calls::call_graph::functions_reaching;
use crate::calls::library::is_unseen;
use crate::calls::openmp::{ALLOC_SHARED, FREE_SHARED};
use crate::llvm::{Builder, Module, Opcode, Value, parallel_call};
use crate::options::Options;
use anyhow::{Context, Result};
use std::cell::LazyCell;

const TAKE: &str = "__berth_stack_take";
const RESTORE: &str = "__berth_stack_restore";
/// Of the runtime's `Stack`, which starts with its level, and of the arrays' room in the frame.
const STACK_BYTES: u64 = 16;
const FRAME_BYTES: u64 = 1024;
const ALIGNMENT: u64 = 16;

/// Clang puts such an array on the heap if its address is taken, in case a parallel region shares it. This runs first, and
/// takes back those of a function that is seen to start none.
pub fn restore(module: &Module, _: &Options) -> Result<()> {
    let calls = module.function(ALLOC_SHARED).map(Value::users).unwrap_or_default();
    let forking = LazyCell::new(|| functions_reaching(module, |call| call.calls(parallel_call())));
    for call in calls
        .into_iter()
        .filter(|call| !call.operand(0).is_integer() && !forking.contains(&call.function()))
    {
        let builder = Builder::before(module, call);
        let level = builder.call_named("llvm.stacksave.p0", module.pointer(), &[]);
        for free in call.users().into_iter().filter(|user| user.calls(FREE_SHARED)) {
            Builder::before(module, free).call_void("llvm.stackrestore.p0", &[level]);
            free.erase();
        }
        call.replace_with(builder.variable_alloca(call.operand(0), ALIGNMENT));
    }
    Ok(())
}

/// Before the device runtime is linked.
pub fn run_shared(module: &Module, _: &Options) -> Result<()> {
    let mut functions = module.defined_functions();
    functions.retain(|function| function.instructions().into_iter().any(is_variable_array));
    if !functions.is_empty() {
        let forking =
            functions_reaching(module, |call| call.calls(parallel_call()) || is_unseen(call));
        functions.retain(|function| forking.contains(function));
    }
    functions.into_iter().for_each(|function| lower(module, function, true));
    Ok(())
}

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let functions = if module.is_nvptx() { module.defined_functions() } else { Vec::new() };
    functions.into_iter().for_each(|function| lower(module, function, false));
    if !module.function(TAKE).is_some_and(Value::is_declaration) {
        return Ok(());
    }
    module.link_library(options.runtime.as_deref().context("-berth-runtime is not set")?)?;
    let calls = |name| module.function(name).map(Value::users).unwrap_or_default();
    [TAKE, RESTORE].into_iter().flat_map(calls).for_each(|call| _ = call.inline());
    Ok(())
}

fn is_variable_array(at: Value) -> bool {
    at.is(Opcode::LLVMAlloca) && !at.operand(0).is_integer()
}

fn lower(module: &Module, function: Value, may_fork: bool) {
    let instructions = function.instructions();
    let named = |start: &'static str| {
        instructions.iter().copied().filter(move |at| at.callee_name().starts_with(start))
    };
    let (saves, restores): (Vec<_>, Vec<_>) =
        (named("llvm.stacksave").collect(), named("llvm.stackrestore").collect());
    let is_array = |at: &Value| {
        at.is(Opcode::LLVMAlloca)
            && (!at.operand(0).is_integer() || at.block() != function.entry_block())
    };
    let mut arrays: Vec<_> = instructions.iter().copied().filter(is_array).collect();
    // The scope that a `stacksave` opens is left before it runs again, so one piece of the frame serves.
    let has_own_scope = |array: Value| {
        let order = |at| instructions.iter().position(|&other| other == at);
        saves.iter().any(|&save| save.block() == array.block() && order(save) < order(array))
    };
    for array in
        arrays.extract_if(.., |array| array.operand(0).is_integer() && has_own_scope(*array))
    {
        array.move_before(function.entry_block().first_instruction());
    }
    if arrays.is_empty() {
        restores.into_iter().for_each(Value::erase);
        return saves.into_iter().for_each(|save| save.replace_with(save.type_of().zero()));
    }
    let start = Builder::before(module, function.entry_block().first_instruction());
    let (stack, frame, word) = (
        start.alloca(STACK_BYTES, ALIGNMENT),
        start.alloca(FRAME_BYTES, ALIGNMENT),
        module.integer(64),
    );
    start.clear_bytes(stack, STACK_BYTES);
    for at in restores
        .into_iter()
        .chain(instructions.iter().copied().filter(|at| at.is(Opcode::LLVMRet)).collect::<Vec<_>>())
    {
        let builder = Builder::before(module, at);
        let level = if at.is_call() {
            builder.cast(Opcode::LLVMPtrToInt, at.operand(0), word)
        } else {
            word.zero()
        };
        builder.call_void(RESTORE, &[stack, level]);
        at.is_call().then(|| at.erase());
    }
    for save in saves {
        let builder = Builder::before(module, save);
        save.replace_with(builder.cast(
            Opcode::LLVMIntToPtr,
            builder.load(word, stack),
            save.type_of(),
        ));
    }
    for array in arrays {
        array.users().into_iter().filter(|user| user.marks_life()).for_each(Value::erase);
        let builder = Builder::before(module, array);
        let bytes = builder.multiply(
            builder.resize(array.operand(0), word),
            module.size(module.size_of(array.value_type())),
        );
        let is_shared = match may_fork {
            true => builder.call_named("__berth_is_main", module.integer(1), &[]),
            false => module.integer(1).zero(),
        };
        array.replace_with(builder.call_named(
            TAKE,
            module.pointer(),
            &[stack, frame, bytes, module.size(array.alignment()), is_shared],
        ));
    }
}
