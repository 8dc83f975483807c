//! Imports OpenMP's loops as Clang emits them, and so OpenACC's too.
//!
//! In a nest each thread takes iterations by itself, so the loops over chunks go.

use super::grid_reductions;
use super::worksharing::{self, DISTRIBUTE_IN_CHUNKS, Digits, distributes, starts_loop};
use crate::analysis::footprint::Model;
use crate::calls::inlining::{call_region, inline_all};
use crate::calls::openmp::{GRID_LOOP, GRID_REDUCE, TEAMS_REDUCE};
use crate::device_code::{Kernel, TeamCount};
use crate::llvm::{Builder, Loop, Loops, Module, Opcode, Type, Value, parallel_call};
use crate::nest::inner_loop::Promise;
use crate::nest::refusal::{Cause, Refusal};
use crate::nest::{DIGIT, NEXT, digit, placeholder};
use anyhow::Result;
use berth_abi::{Condition, Execution, Levels, Term};
use std::collections::HashSet;

pub const SIMPLIFY: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,sroa,simplifycfg,early-cse<memssa>,instcombine<no-verify-fixpoint>";
/// Takes a digit's number, and the iterations that one round of the loop around that digit's has.
pub const WEIGHT: &str = "__berth_nest_weight";
/// Takes what a `num_threads` clause asks for.
const THREADS: &str = "__berth_nest_threads";
/// Stands for what a nest cannot supply, so it has to be unused.
const LOST: &str = "__berth_nest_lost";
/// Of libomp's schedules. The higher bits are modifiers.
const SCHEDULE_BITS: i64 = 0xff;
const STATIC_IN_CHUNKS: i64 = 33;
const ORDERED_SCHEDULES: std::ops::Range<i64> = 65..91;

/// How a kernel with one parallel loop has written it.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub levels: Levels,
    /// Neighbouring threads need not have neighbouring iterations, as under a dynamic schedule.
    pub is_scattered: bool,
    /// Threads take the iterations in turn. That is `schedule(static, 1)`, and Clang's default too.
    pub is_cyclic: bool,
    pub has_team_count: bool,
}

pub fn spelling(kernel: &Kernel) -> Result<Option<Spelling>> {
    let Some(shape) = kernel.shape()?.filter(|shape| shape.team_bytes == 0) else {
        return Ok(None);
    };
    let regions = kernel.function.calls_to(parallel_call()).into_iter().map(|fork| fork.operand(5));
    let of_threads: Vec<_> =
        regions.filter(|region| region.is_function()).flat_map(starts).collect();
    let of_teams = starts(kernel.function);
    let teams = kernel.team_count()?;
    let has_one_team = teams == Some(TeamCount::One);
    let shares_grid = of_threads.iter().any(|start| start.calls(GRID_LOOP));
    let teams_reduce =
        [TEAMS_REDUCE, GRID_REDUCE].iter().any(|name| !kernel.function.calls_to(name).is_empty());
    let levels = match shape.execution {
        // A nest has one reduction, which covers the grid.
        _ if shares_grid && teams_reduce => return Ok(None),
        Execution::Spmd if shape.loop_on_threads && shares_grid => Levels::Both,
        Execution::Spmd if shape.loop_on_threads && !of_teams.is_empty() => Levels::Both,
        Execution::Spmd if shape.loop_on_threads && has_one_team && !of_threads.is_empty() => {
            Levels::Threads
        }
        Execution::Serial if !has_one_team && of_teams.iter().any(|&start| distributes(start)) => {
            Levels::Teams
        }
        _ => return Ok(None),
    };
    let is_cyclic = of_threads.iter().any(|&start| schedule(start) == Some(STATIC_IN_CHUNKS));
    let is_scattered = shares_grid || of_threads.into_iter().any(dispatches);
    Ok(Some(Spelling {
        levels,
        is_scattered,
        is_cyclic,
        has_team_count: teams == Some(TeamCount::Written),
    }))
}

/// Of a kernel as Clang wrote it, whose teams share a loop and start parallel loops of their own.
pub fn nested_spelling(kernel: &Kernel) -> Option<Spelling> {
    let teams = kernel.environment()?.teams;
    let forks = kernel.function.calls_to(parallel_call());
    let has_own_loop = |fork: &Value| {
        let region = fork.operand(5);
        region.is_function() && !takes_chunk(region) && !starts(region).is_empty()
    };
    let is_nested = teams != TeamCount::One
        && starts(kernel.function).into_iter().any(distributes)
        && !forks.is_empty()
        && forks.iter().all(has_own_loop);
    let has_team_count = teams == TeamCount::Written;
    is_nested.then_some(Spelling {
        levels: Levels::Nested,
        is_scattered: false,
        is_cyclic: false,
        has_team_count,
    })
}

/// The region of `distribute parallel for`.
fn takes_chunk(region: Value) -> bool {
    region.parameters().get(2).is_some_and(|bound| bound.name() == ".previous.lb.")
}

/// Turns a copy of the kernel into a nest, with its calls of `inlined` functions inlined.
pub fn open(
    module: &Module,
    nest: Value,
    levels: Levels,
    inlined: &HashSet<Value>,
) -> Result<(), Refusal> {
    match levels {
        Levels::Teams | Levels::Nested => open_teams(module, nest),
        Levels::Threads | Levels::Both => open_region(module, nest, levels),
    }?;
    inline_all(nest, inlined);
    Ok(())
}

/// Each thread will stand for a team.
fn open_teams(module: &Module, nest: Value) -> Result<(), Refusal> {
    let start = only_start(nest)?;
    check_schedule(start)?;
    for reduce in nest.calls_to(TEAMS_REDUCE) {
        reduce.set_callee(module.declare_like(GRID_REDUCE, reduce.called_operand()));
    }
    let opened = weigh_whole(module, start).and_then(|()| open_loop(module, start));
    Ok(opened.ok_or(Cause::UnknownForm)?)
}

fn open_region(module: &Module, nest: Value, levels: Levels) -> Result<(), Refusal> {
    let [fork] = nest.calls_to(parallel_call())[..] else { return Err(Cause::UnknownForm.into()) };
    let written = fork.operand(5);
    check_schedule(only_start(written)?)?;
    let is_in_chunks = levels == Levels::Both && written.calls_to(GRID_LOOP).is_empty();
    if is_in_chunks {
        check_schedule(only_start(nest)?)?;
        run_one_chunk(module, fork).ok_or(Cause::UnknownForm)?;
        // These order a team's own reads before its chunks, while other teams write anyway.
        nest.calls_to("__berth_block_barrier").into_iter().for_each(Value::erase);
    } else if levels == Levels::Threads {
        check_threads(module, fork)?;
    }

    let region = written.clone_with_parameters(&[]);
    let start = starts(region)[0];
    let weighed = match is_in_chunks {
        true => Ok(()),
        false => grid_reductions::widen(module, region)
            .and(weigh_whole(module, start).ok_or(Cause::UnknownForm.into())),
    };
    let opened = weighed.and_then(|()| open_loop(module, start).ok_or(Cause::UnknownForm.into()));
    if opened.is_ok() {
        fork.set_operand(5, region);
        call_region(module, fork);
        inline_all(nest, &HashSet::from([region]));
    }
    if region.users().is_empty() {
        region.erase_function();
    }
    opened
}

/// One thread is a promise of order. A number that is not a constant is left to the launch.
pub fn check_threads(module: &Module, fork: Value) -> Result<(), Refusal> {
    let count = fork.operand(3);
    (fork.operand(2).is_one() && !count.is_one())
        .then_some(())
        .ok_or(Cause::MayBeOneThread.at(fork))?;
    if !count.is_constant() {
        Builder::before(module, fork).call_void(THREADS, &[count]);
    }
    Ok(())
}

/// That no region asks for one thread, once the nest is simplified.
pub fn conditions(module: &Module, nest: Value) -> Result<Vec<Condition>, Refusal> {
    let (calls, loops) = (nest.calls_to(THREADS), Loops::of(nest));
    let model = Model::new(module, nest, &loops);
    let is_several = |&call: &Value| {
        let left = model.fixed_number(call.operand(0)).ok_or(Cause::MayBeOneThread.at(call))?;
        Ok(Condition { left, right: Term::Constant(1), holds_if: [false, false, true] })
    };
    let conditions = calls.iter().map(is_several).collect::<Result<_, Refusal>>()?;
    calls.into_iter().for_each(Value::erase);
    Ok(conditions)
}

/// Makes a nest of a copy of a region by itself, to see what its threads could tell.
pub fn open_alone(module: &Module, region: Value) -> Result<(), Refusal> {
    let start = only_start(region)?;
    check_schedule(start)?;
    open_loop(module, start).ok_or(Cause::UnknownForm)?;
    region.calls_to(WEIGHT).into_iter().for_each(Value::erase);
    Ok(())
}

/// Has one thread run all of a region's loop, as one chunk.
pub fn run_whole(module: &Module, region: Value) -> Option<()> {
    let start = only_start(region).ok()?;
    let counter = leave_one_chunk(start)?;
    Promise::mark_parallel(Loops::of(region).holding(counter)?);
    let first_and_last = [start.operand(3), start.operand(4)];
    for call in chunk_calls(start) {
        let (builder, is_last) = (Builder::before(module, call), is_last_at(call));
        builder.store(module.int(1), call.operand(is_last));
        for (bound, index) in first_and_last.into_iter().zip(1..).filter(|_| dispatches(start)) {
            builder.store(bound, call.operand(is_last + index));
        }
    }
    erase_calls(module, start);
    Some(())
}

fn starts(function: Value) -> Vec<Value> {
    function.call_sites().into_iter().filter(starts_loop).collect()
}

fn only_start(function: Value) -> Result<Value, Cause> {
    <[_; 1]>::try_from(starts(function)).map(|[start]| start).or(Err(Cause::UnknownForm))
}

fn dispatches(start: Value) -> bool {
    start.callee_name().contains("dispatch")
}

fn schedule(start: Value) -> Option<i64> {
    Some(start.operand(2).as_integer()? & SCHEDULE_BITS)
}

/// One thread runs a chunk in order, which a program may count on. Clang passes 1 where none is written.
fn check_schedule(start: Value) -> Result<(), Refusal> {
    let schedule = schedule(start).ok_or(Cause::UnknownForm)?;
    let chunk = *start.arguments().last().ok_or(Cause::UnknownForm)?;
    if ORDERED_SCHEDULES.contains(&schedule) {
        Err(Cause::Ordered.at(start))
    } else if (chunk.is_one() && schedule != DISTRIBUTE_IN_CHUNKS)
        || worksharing::has_default_chunk(start)
    {
        Ok(())
    } else {
        Err(Cause::Chunk.at(start))
    }
}

/// Notes how many iterations there are, at the call that is given them all.
fn weigh_whole(module: &Module, start: Value) -> Option<()> {
    let last =
        if dispatches(start) { start.operand(4) } else { worksharing::last_iteration(start)? };
    let builder = Builder::before(module, start);
    let last = builder.widen(last, worksharing::is_signed(start));
    builder.call_void(WEIGHT, &[module.int(0), builder.add(last, module.size(1))]);
    Some(())
}

/// Has a team start its parallel region once, and not for each chunk of `distribute`.
fn run_one_chunk(module: &Module, fork: Value) -> Option<()> {
    let start = only_start(fork.function()).ok().filter(|&start| distributes(start))?;
    let loops = Loops::of(fork.function());
    let [chunks] = loops.around(fork.block()).collect::<Vec<_>>()[..] else { return None };
    (takes_chunk(fork.operand(5)) && worksharing::is_header(chunks.header())).then_some(())?;
    weigh_whole(module, start)?;
    remove_start(module, start);
    run_once(chunks, chunks.header())
}

/// `test` is the block that decides whether the loop goes on.
fn run_once(chunks: Loop, test: Value) -> Option<()> {
    let (&[body, exit], latch) = (&test.successors()[..], chunks.latch()?) else { return None };
    exit.phis().is_empty().then_some(())?;
    let (blocks, after) = (chunks.blocks(), exit.blocks_up_to(None));
    let mut results = Vec::new();
    for phi in chunks.header().phis() {
        let mut users = phi.users();
        users.retain(|user| after.contains(&user.block()) && !blocks.contains(&user.block()));
        results.push((phi, phi.incoming(latch)?, users));
    }
    for (phi, result, users) in results {
        users.into_iter().for_each(|user| user.replace_operands(phi, result));
    }
    test.jump_to(body);
    latch.jump_to(exit);
    Some(())
}

/// The blocks from a loop's start up to its header, and its counter.
fn way_into(start: Value) -> Option<(Vec<Value>, Value)> {
    let is_counter = |phi: &Value| phi.name().starts_with(".omp.iv");
    let mut way = vec![start.block()];
    loop {
        let next = *way.last()?.successors().first().filter(|next| !way.contains(next))?;
        if worksharing::is_header(next) {
            return Some((way, next.phis().into_iter().find(is_counter)?));
        }
        way.push(next);
    }
}

/// Removes the loop over chunks, if there is one. Returns the counter of the loop within.
fn leave_one_chunk(start: Value) -> Option<Value> {
    let (way, counter) = way_into(start)?;
    let loops = Loops::of(start.function());
    let test = way.windows(2).find(|pair| pair[1].name().starts_with("omp.dispatch.body"));
    match (&loops.around(counter.block()).collect::<Vec<_>>()[..], test) {
        ([_], None) => {}
        (&[_, chunks], Some(pair)) if way[1..].contains(&chunks.header()) => {
            run_once(chunks, pair[0])?
        }
        _ => return None,
    }
    Some(counter)
}

/// Gives a loop the placeholders in place of its counter.
fn open_loop(module: &Module, start: Value) -> Option<()> {
    let counter = leave_one_chunk(start)?;
    let header = counter.block();
    let body = Some(header.successors()[0]).filter(|body| body.phis().is_empty())?;

    let (within, unknown) = (body.dominated_blocks(), lost(module, start, counter.type_of()));
    for user in counter.users().into_iter().filter(|user| !within.contains(&user.block())) {
        user.replace_operands(counter, unknown);
    }
    let Digits { counters, divisions } = worksharing::digits(counter);
    for (division, index) in divisions.into_iter().zip(1..) {
        let builder = Builder::before(module, division);
        let weight = builder.widen(division.operand(1), division.is(Opcode::LLVMSDiv));
        builder.call_void(WEIGHT, &[module.int(index), weight]);
    }
    let builder = Builder::before(module, body.contents()[0]);
    for (index, copies) in counters.into_iter().enumerate() {
        let digit = digit(module, &builder, index);
        copies.into_iter().for_each(|one| one.replace_uses(builder.resize(digit, one.type_of())));
    }
    counter.replace_uses(unknown);
    let next = placeholder(module, NEXT, module.integer(1), &[]);
    header
        .terminator()
        .set_operand(0, Builder::before(module, header.terminator()).call(next, &[]));
    remove_start(module, start);
    Some(())
}

/// The calls would have said whether the thread has the last iteration, and which is its first.
fn remove_start(module: &Module, start: Value) {
    let index = start.arguments().last().expect("a chunk size").type_of();
    for call in chunk_calls(start) {
        let (builder, is_last) = (Builder::before(module, call), is_last_at(call));
        builder.store(lost(module, call, module.integer(32)), call.operand(is_last));
        builder.store(lost(module, call, index), call.operand(is_last + 1));
    }
    erase_calls(module, start);
}

/// Those that give a thread its chunk.
fn chunk_calls(start: Value) -> Vec<Value> {
    let mut calls = start.function().call_sites();
    calls.retain(|&call| match dispatches(start) {
        true => call.callee_name().starts_with("__kmpc_dispatch_next"),
        false => call == start,
    });
    calls
}

/// The argument that points to the flag for the last chunk. Those for the chunk's bounds follow.
fn is_last_at(call: Value) -> usize {
    if dispatches(call) { 2 } else { 3 }
}

fn erase_calls(module: &Module, start: Value) {
    if dispatches(start) {
        chunk_calls(start).into_iter().for_each(|call| call.replace_with(module.int(1)));
        start.function().calls_to("__kmpc_dispatch_deinit").into_iter().for_each(Value::erase);
    }
    start.erase();
}

fn lost(module: &Module, before: Value, of: Type) -> Value {
    let function = module.declare(LOST, module.integer(64), &[]);
    ["memory", "willreturn"].into_iter().for_each(|name| function.add_attribute(name));
    let builder = Builder::before(module, before);
    builder.resize(builder.call(function, &[]), of)
}

/// How far each digit counts, once the nest is simplified.
pub fn counts(module: &Module, nest: Value) -> Result<Vec<Term>, Cause> {
    if !nest.calls_to(LOST).is_empty() {
        return Err(Cause::LastIteration);
    }
    let (mut calls, loops) = (nest.calls_to(WEIGHT), Loops::of(nest));
    calls.sort_by_key(|call| call.operand(0).as_integer());
    let model = Model::new(module, nest, &loops);
    let weights = calls.iter().map(|call| model.fixed_number(call.operand(1)));
    let weights: Vec<_> = (weights.collect::<Option<_>>())
        .filter(|_| !calls.is_empty() && calls.len() == nest.calls_to(DIGIT).len())
        .ok_or(Cause::Bounds)?;
    calls.into_iter().for_each(Value::erase);
    let over_next = |pair: &[Term]| Term::Quotient(pair[0].clone().into(), pair[1].clone().into());
    Ok(weights.windows(2).map(over_next).chain(weights.last().cloned()).collect())
}
