//! Corrects loop schedules where libomp runs them: on the CPU device, and on the host.

use crate::analysis::clang_loops;
use crate::kernel::{is_device_code, is_in_target_region};
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use crate::options::Options;
use anyhow::Result;
use berth_summary::lifted::schedules::is_runtime;

const STATIC_CHUNKED: i64 = 33;
const MONOTONIC: i64 = 1 << 29;
const NONMONOTONIC: i64 = 1 << 30;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let mut functions = module.defined_functions();
    functions.iter().copied().for_each(keep_chunks_in_order);
    functions.retain(|&function| is_device_code(module) || is_in_target_region(function));
    for call in functions.into_iter().flat_map(Value::call_sites).collect::<Vec<_>>() {
        let name = call.callee_name();
        if name.starts_with("__kmpc_for_static_init_") {
            step_one_by_one(module, call);
        } else if name.starts_with("__kmpc_dispatch_init_") {
            forbid_stealing(call);
        }
    }
    Ok(())
}

/// Clang tells LLVM that the iterations of a dynamic or guided loop are independent, also within a
/// chunk, whose order the program may rely on. This takes that back.
pub fn keep_chunks_in_order(function: Value) {
    let has_chunks = |start: &Value| {
        let is_set_later =
            start.operand(2).as_integer().is_none_or(|schedule| is_runtime(schedule as i32));
        is_set_later || !start.operand(6).is_one()
    };
    let mut starts = function.call_sites();
    starts.retain(|call| call.callee_name().starts_with("__kmpc_dispatch_init"));
    if !starts.iter().any(has_chunks) {
        return;
    }
    let loops = Loops::of(function);
    let asks_for_chunk = |at: &Value| at.callee_name().starts_with("__kmpc_dispatch_next");
    for header in function.blocks().into_iter().filter(|&block| clang_loops::is_header(block)) {
        if loops
            .around(header)
            .nth(1)
            .is_some_and(|outer| outer.header().contents().iter().any(asks_for_chunk))
        {
            header
                .predecessors()
                .into_iter()
                .for_each(|before| before.terminator().unmark("llvm.loop"));
        }
    }
}

/// For `distribute parallel for schedule(static, 1)`, Clang's loop runs one iteration and then adds
/// the stride. To a team of one thread libomp hands out the whole range as one chunk, so all
/// iterations but the first would be skipped.
fn step_one_by_one(module: &Module, call: Value) {
    let [schedule, lower, upper, stride, chunk] = [2, 4, 5, 6, 8].map(|index| call.operand(index));
    let kind = schedule.as_integer().map(|kind| kind & !(MONOTONIC | NONMONOTONIC));
    if kind == Some(STATIC_CHUNKED) && chunk.as_integer() == Some(1) {
        let builder = Builder::after(module, call);
        let threads = builder.call_named("omp_get_num_threads", module.integer(32), &[]);
        builder.store(builder.cast(Opcode::LLVMZExt, threads, chunk.type_of()), stride);
        builder.store(builder.load(chunk.type_of(), lower), upper);
    }
}

/// Under a nonmonotonic schedule, the thread that ran the last iteration may go on to steal earlier
/// ones, and `lastprivate` then gets their value.
fn forbid_stealing(call: Value) {
    let schedule = call.operand(2);
    if let Some(kind) = schedule.as_integer().filter(|kind| kind & NONMONOTONIC != 0) {
        call.set_operand(2, schedule.type_of().constant((kind ^ NONMONOTONIC | MONOTONIC) as u64));
    }
}
