//! Corrects loop schedules and teams where libomp runs them: on the CPU device, and on the host.

use crate::device_code::is_device_code;
use crate::import::clang::worksharing;
use crate::llvm::{Builder, Loops, Module, Opcode, Predicate, Value};
use crate::options::Options;
use anyhow::Result;
use berth_abi::lifted::schedules::{
    DYNAMIC, MONOTONIC, NONMONOTONIC, STATIC_CHUNKED, STATIC_SIMD, is_runtime, unmodified,
};

/// `omp_sched_dynamic`, with no modifier.
const SCHED_DYNAMIC: u64 = 2;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    for function in module.defined_functions() {
        keep_chunks_in_order(function);
        let calls = function.call_sites();
        let has_last_value = calls.iter().copied().any(asks_if_last);
        let sizes_teams =
            calls.iter().any(|call| call.callee_name().starts_with("__kmpc_push_num_teams"));
        for call in calls {
            let name = call.callee_name();
            if name.starts_with("__kmpc_for_static_init_") && is_balanced(call) {
                end_after_one_chunk(module, call);
            } else if name.starts_with("__kmpc_for_static_init_") && has_outer_chunk(function) {
                step_one_by_one(module, call);
            } else if name.starts_with("__kmpc_dispatch_init_") && has_last_value {
                forbid_stealing(module, call);
            } else if name == "__kmpc_fork_teams" && !is_device_code(module) {
                if !sizes_teams {
                    ask_for_default_teams(module, call);
                }
                reduce_alone_in_one_team(module, call.operand(2));
            }
        }
    }
    Ok(())
}

/// `distribute` passes the bounds of a team's chunk after the thread's two numbers.
fn has_outer_chunk(function: Value) -> bool {
    let parameters = function.parameters();
    parameters
        .get(2..4)
        .is_some_and(|bounds| bounds.iter().all(|bound| bound.type_of().integer_bits() == Some(64)))
}

/// Whether the call gets a chunk, and the program reads whether that is the last.
fn asks_if_last(call: Value) -> bool {
    call.callee_name().starts_with("__kmpc_dispatch_next")
        && call.operand(2).users().iter().any(|user| user.is(Opcode::LLVMLoad))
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
    for header in function.blocks().into_iter().filter(|&block| worksharing::is_header(block)) {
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

fn is_balanced(start: Value) -> bool {
    start.operand(2).as_integer().is_some_and(|kind| unmodified(kind as i32) == STATIC_SIMD)
}

/// Under `schedule(simd: static, n)` libomp gives a thread one chunk and sets no stride, so Clang's loop would
/// go on to run that chunk again, one iteration further.
fn end_after_one_chunk(module: &Module, call: Value) {
    let [upper, stride, step] = [5, 6, 7].map(|index| call.operand(index));
    let last = Builder::before(module, call).load(step.type_of(), upper);
    let builder = Builder::after(module, call);
    builder.store(builder.add(last, step), stride);
}

/// For `distribute parallel for schedule(static, 1)`, Clang's loop runs one iteration and then adds
/// the stride. To a team of one thread libomp hands out the whole range as one chunk, so all
/// iterations but the first would be skipped.
fn step_one_by_one(module: &Module, call: Value) {
    let [schedule, lower, upper, stride, chunk] = [2, 4, 5, 6, 8].map(|index| call.operand(index));
    let kind = schedule.as_integer().map(|kind| unmodified(kind as i32));
    if kind == Some(STATIC_CHUNKED) && chunk.as_integer() == Some(1) {
        let builder = Builder::after(module, call);
        let threads = builder.call_named("omp_get_num_threads", module.integer(32), &[]);
        builder.store(builder.cast(Opcode::LLVMZExt, threads, chunk.type_of()), stride);
        builder.store(builder.load(chunk.type_of(), lower), upper);
    }
}

/// A thread that has served in teams keeps their size, and libomp then aborts when it starts teams of its own.
fn ask_for_default_teams(module: &Module, fork: Value) {
    let (builder, at) = (Builder::before(module, fork), fork.operand(0));
    let thread = builder.call_named("__kmpc_global_thread_num", module.integer(32), &[at]);
    builder.call_void("__kmpc_push_num_teams", &[at, thread, module.int(0), module.int(0)]);
}

/// For one team within a parallel region, libomp has the reduction wait for that region's threads. A thread that is
/// alone needs no help to add its part.
fn reduce_alone_in_one_team(module: &Module, teams: Value) {
    let callees = teams.call_sites().into_iter().filter_map(Value::callee);
    let with_debugging = callees.filter(|callee| callee.name().contains("_debug__"));
    for call in with_debugging.chain([teams]).flat_map(Value::call_sites) {
        let name = call.callee_name();
        if name.starts_with("__kmpc_reduce") || name.starts_with("__kmpc_end_reduce") {
            let builder = Builder::before(module, call);
            let [teams, threads] = ["omp_get_num_teams", "omp_get_num_threads"]
                .map(|query| builder.call_named(query, module.integer(32), &[]));
            let has_company =
                builder.compare(Predicate::LLVMIntNE, builder.add(teams, threads), module.int(2));
            match name.starts_with("__kmpc_reduce") {
                true => call.replace_with(
                    builder.value_if(has_company, module.int(1), |then| then.copy(call)),
                ),
                false => call.move_before(builder.if_then(has_company)),
            }
        }
    }
}

/// Under a nonmonotonic schedule, the thread that ran the last iteration may go on to steal earlier
/// ones, and `lastprivate` and `linear` then get no value.
fn forbid_stealing(module: &Module, call: Value) {
    let (int, chunk) = (module.integer(32), call.operand(6));
    let Some(schedule) = call.operand(2).as_integer().map(|kind| kind as i32) else { return };
    let monotonic = |schedule: i32| int.constant((unmodified(schedule) | MONOTONIC) as u64);
    if is_runtime(schedule) {
        // libomp takes the modifier from `OMP_SCHEDULE`, whatever the call says.
        let builder = Builder::before(module, call);
        let [kind, size] =
            [(); 2].map(|()| Builder::at_start(module, call.function()).alloca(4, 4));
        builder.call_void("omp_get_schedule", &[kind, size]);
        let kind = builder.load(int, kind);
        let is_dynamic = builder.compare(Predicate::LLVMIntEQ, kind, int.constant(SCHED_DYNAMIC));
        let size =
            builder.multiply(builder.resize(builder.load(int, size), chunk.type_of()), chunk);
        call.set_operand(2, builder.select(is_dynamic, monotonic(DYNAMIC), call.operand(2)));
        call.set_operand(6, builder.select(is_dynamic, size, chunk));
    } else if schedule & NONMONOTONIC != 0 {
        call.set_operand(2, monotonic(schedule));
    }
}
