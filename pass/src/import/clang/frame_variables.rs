//! Moves variables from the device heap back to the frame.
//!
//! Clang allocates any variable of a device function whose address is taken, in case workers use it.
//! That can happen only on a main thread, and only while the function starts a parallel region.

use super::team_plan::{Callees, variable_size};
use crate::calls::openmp::FREE_SHARED;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use anyhow::Result;

/// The driver reserves the largest frame for every thread that the GPU can hold.
const FRAME_BYTES: u64 = 64 << 10;
/// What Clang assumes of its allocations.
const ALLOCATION_ALIGNMENT: u64 = 16;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let callees = Callees::of(module);
    for function in module.defined_functions() {
        for call in function
            .call_sites()
            .into_iter()
            .filter(|call| !call.calls(FREE_SHARED))
            .collect::<Vec<_>>()
        {
            match variable_size(call).filter(|&bytes| bytes <= FRAME_BYTES) {
                Some(bytes) if callees.may_fork(function) => {
                    choose_at_run_time(module, call, bytes)
                }
                Some(bytes) => move_to_frame(module, call, bytes),
                None => {}
            }
        }
    }
    Ok(())
}

fn frame_slot(module: &Module, allocation: Value, bytes: u64) -> Value {
    let first = allocation.function().blocks()[0].contents()[0];
    Builder::before(module, first).alloca(bytes, ALLOCATION_ALIGNMENT)
}

pub fn move_to_frame(module: &Module, allocation: Value, bytes: u64) {
    replace_variable(allocation, frame_slot(module, allocation, bytes));
}

fn choose_at_run_time(module: &Module, allocation: Value, bytes: u64) {
    for free in allocation.users().into_iter().filter(|user| user.calls(FREE_SHARED)) {
        Builder::before(module, free).call_void("__berth_free_unless_frame", &free.arguments());
    }
    let arguments = [frame_slot(module, allocation, bytes), module.size(bytes)];
    let chosen = Builder::before(module, allocation).call_named(
        "__berth_frame_or_heap",
        module.pointer(),
        &arguments,
    );
    replace_variable(allocation, chosen);
}

/// Of an `alloca` or one of Clang's allocations.
pub fn alignment_of(variable: Value) -> u64 {
    if variable.is_call() { ALLOCATION_ALIGNMENT } else { variable.alignment() }
}

/// Erases an `alloca` or an allocation, with the calls that mark its life.
pub fn replace_variable(variable: Value, home: Value) {
    let marks_life = |user: &Value| user.calls(FREE_SHARED) || user.marks_life();
    variable.users().into_iter().filter(marks_life).for_each(Value::erase);
    let name = variable.name();
    variable.replace_with(home);
    if home.is(Opcode::LLVMAlloca) {
        home.set_name(&name);
    }
}
