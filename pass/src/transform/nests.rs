//! Gives each kernel that is one combined loop a copy as a [nest](crate::analysis::nest), from which
//! [`super::variants`] later makes its fast variants.
//!
//! In the copy each thread takes iterations by itself, so the loop over the team's chunks goes.

use super::flatten::inline_all;
use super::footprints::call_region;
use super::unpack;
use crate::analysis::clang_loops::{self, Digits, distributes, starts_loop};
use crate::analysis::footprint::Model;
use crate::analysis::nest::{DIGIT, NEXT};
use crate::analysis::team_use::TeamUse;
use crate::kernel::{Kernel, NestNote, kernels};
use crate::llvm::{Builder, Loops, Module, Opcode, Type, Value, parallel_call};
use crate::options::Options;
use crate::remarks::Id;
use anyhow::Result;
use berth_abi::{Execution, MOST_PLACES, Optimisation, Term};
use std::collections::HashSet;

/// Takes a digit's number, and the iterations that one round of the loop around that digit's has.
const WEIGHT: &str = "__berth_nest_weight";
/// Stands for what a nest cannot supply, so it has to be unused.
const LOST: &str = "__berth_nest_lost";
const MOST_INSTRUCTIONS: usize = 20_000;
const SIMPLIFY: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,sroa,simplifycfg,early-cse<memssa>,instcombine<no-verify-fixpoint>";

type Refusal = &'static str;
const UNUSUAL: Refusal = "it has a schedule or a clause that needs them";

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let team_use = TeamUse::of(module);
    let mut inlined: HashSet<_> = module.defined_functions().into_iter().collect();
    inlined.retain(|one| !one.name().starts_with("__nv_") && !one.has_attribute("noinline"));
    for kernel in kernels(module) {
        let is_one_loop = kernel.shape()?.is_some_and(|shape| {
            shape.execution == Execution::Spmd && shape.loop_on_threads && shape.team_bytes == 0
        });
        let is_on = |optimisation| !options.disabled.for_kernel(optimisation, &kernel.name);
        let is_distributed = kernel.function.call_sites().iter().any(starts_loop);
        if !(is_one_loop
            && is_distributed
            && kernel.is_optimised()
            && is_on(Optimisation::Coalesce))
        {
            continue;
        }
        let mut nest = kernel.function.clone_with_parameters(&[]);
        let mut outcome = open(module, nest, &inlined, &team_use).map(|()| NestNote::default());
        if let Ok(note) = &mut outcome {
            module.run_passes(nest, SIMPLIFY)?;
            if is_on(Optimisation::Unpack) {
                (nest, note.fields) = unpack::apply(module, nest);
            }
        }
        match outcome.and_then(|note| Ok(NestNote { counts: counts(module, nest)?, ..note })) {
            Ok(note) => kernel.set_nest(nest, &note)?,
            Err(reason) => refuse(&kernel, nest, reason),
        }
    }
    Ok(())
}

pub fn refuse(kernel: &Kernel, nest: Value, reason: &str) {
    let message = format!("threads take the iterations in the source's order, because {reason}");
    kernel.missed(None, Id::Coalesce, &message);
    nest.erase_function();
}

/// Turns a copy of a kernel into a nest, with all its calls inlined.
fn open(
    module: &Module,
    nest: Value,
    inlined: &HashSet<Value>,
    team_use: &TeamUse,
) -> Result<(), Refusal> {
    let [fork] = nest.calls_to(parallel_call())[..] else { return Err(UNUSUAL) };
    let region = fork.operand(5);
    let takes_chunk = region.parameters().get(2).is_some_and(|one| one.name() == ".previous.lb.");
    takes_chunk.then(|| run_one_chunk(module, fork)).flatten().ok_or(UNUSUAL)?;
    // These order a team's own reads before its chunks.
    nest.calls_to("__berth_block_barrier").into_iter().for_each(Value::erase);

    let region = region.clone_with_parameters(&[]);
    let is_open = open_loop(module, region).is_some();
    if is_open {
        fork.set_operand(5, region);
        call_region(module, fork);
        inline_all(nest, &HashSet::from([region]));
        inline_all(nest, inlined);
    }
    if region.users().is_empty() {
        region.erase_function();
    }
    match is_open {
        false => Err(UNUSUAL),
        true if team_use.is_in(nest) => {
            Err("it may ask about its thread or team, share a team's memory, or call unseen code")
        }
        true => Ok(()),
    }
}

/// Leaves the one loop around `fork` after its first round.
fn run_one_chunk(module: &Module, fork: Value) -> Option<()> {
    let loops = Loops::of(fork.function());
    let [chunks] = loops.around(fork.block()).collect::<Vec<_>>()[..] else { return None };
    let (header, latch) = (chunks.header(), chunks.latch()?);
    let start = only_start(fork.function()).filter(|&start| distributes(start))?;
    let &[_, exit] = &header.successors()[..] else { return None };
    let is_plain = clang_loops::is_header(header) && chunks.exiting() == Some(header);
    (is_plain && exit.phis().is_empty()).then_some(())?;

    let builder = Builder::before(module, start);
    let last = builder.widen(clang_loops::last_iteration(start)?, clang_loops::is_signed(start));
    builder.call_void(WEIGHT, &[module.int(0), builder.add(last, module.size(1))]);
    remove_start(module, start);
    header.terminator().set_operand(0, module.integer(1).constant(1));
    latch.jump_to(exit);
    Some(())
}

/// Gives a region's loop the placeholders in place of its counter.
fn open_loop(module: &Module, region: Value) -> Option<()> {
    let start = only_start(region).filter(|start| start.callee_name().contains("static"))?;
    let is_counter = |one: &Value| one.is(Opcode::LLVMPHI) && one.name().starts_with(".omp.iv");
    let counter = region.instructions().into_iter().find(is_counter)?;
    let header = Some(counter.block()).filter(|&block| clang_loops::is_header(block))?;
    let is_outermost = Loops::of(region).around(header).count() == 1;
    let body =
        Some(header.successors()[0]).filter(|body| is_outermost && body.phis().is_empty())?;

    let (within, unknown) = (body.dominated_blocks(), lost(module, start, counter.type_of()));
    for user in counter.users().into_iter().filter(|user| !within.contains(&user.block())) {
        user.replace_operands(counter, unknown);
    }
    let Digits { counters, divisions } = clang_loops::digits(counter);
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

fn only_start(function: Value) -> Option<Value> {
    let starts: Vec<_> = function.call_sites().into_iter().filter(starts_loop).collect();
    <[_; 1]>::try_from(starts).ok().map(|[start]| start)
}

/// The call would also have said whether the thread has the last iteration.
fn remove_start(module: &Module, start: Value) {
    Builder::before(module, start).store(lost(module, start, module.integer(32)), start.operand(3));
    start.erase();
}

fn lost(module: &Module, before: Value, of: Type) -> Value {
    let function = module.declare(LOST, module.integer(64), &[]);
    ["memory", "willreturn"].into_iter().for_each(|name| function.add_attribute(name));
    let builder = Builder::before(module, before);
    builder.resize(builder.call(function, &[]), of)
}

/// A function whose calls LLVM neither moves nor copies.
pub fn placeholder(module: &Module, name: &str, result: Type, parameters: &[Type]) -> Value {
    let function = module.declare(name, result, parameters);
    ["noduplicate", "nosync", "willreturn"]
        .into_iter()
        .for_each(|name| function.add_attribute(name));
    function.keep_to_own_state();
    function
}

pub fn digit(module: &Module, builder: &Builder, index: usize) -> Value {
    let function = placeholder(module, DIGIT, module.integer(32), &[module.integer(32)]);
    function.bound_result(MOST_PLACES);
    builder.call(function, &[module.int(index as u32)])
}

/// How far each digit counts.
fn counts(module: &Module, nest: Value) -> Result<Vec<Term>, Refusal> {
    if !nest.calls_to(LOST).is_empty() {
        return Err("it needs to know its last iteration");
    }
    if nest.instructions().len() > MOST_INSTRUCTIONS {
        return Err("it is too large to copy");
    }
    let (mut calls, loops) = (nest.calls_to(WEIGHT), Loops::of(nest));
    calls.sort_by_key(|call| call.operand(0).as_integer());
    let model = Model::new(module, nest, &loops);
    let weights = calls.iter().map(|call| model.fixed_number(call.operand(1)));
    let weights: Vec<_> = (weights.collect::<Option<_>>())
        .filter(|_| !calls.is_empty() && calls.len() == nest.calls_to(DIGIT).len())
        .ok_or("its bounds are not simple formulas of the kernel's arguments")?;
    calls.into_iter().for_each(Value::erase);
    let over_next = |pair: &[Term]| Term::Quotient(pair[0].clone().into(), pair[1].clone().into());
    Ok(weights.windows(2).map(over_next).chain(weights.last().cloned()).collect())
}
