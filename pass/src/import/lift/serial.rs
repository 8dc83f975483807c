//! Makes a region's serial copy, with every call inlined and its loops marked, and checks that one
//! thread can stand for all outside those loops.

use super::analysis::carried::THREADS_SHOW;
use super::analysis::locks::enters_critical;
use super::analysis::marks::{self, BARRIER, BEGIN, END};
use super::analysis::one_thread::{self, ONCE};
use super::analysis::portable::{describe_call, is_portable_call};
use super::analysis::scratch::FRESH_MARK;
use super::analysis::stretch::Stretch;
use super::analysis::{Lifting, Refusal, derived_from, is_atomic};
use super::{loops, reductions};
use crate::calls::host_library::{self, Effect};
use crate::calls::inlining::inline_all;
use crate::calls::table::{Trait, call_has};
use crate::import::clang::worksharing;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use std::collections::HashSet;

/// Loops keep their tests at the top, where footprints expect them.
pub const SIMPLIFY: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,adce,simplifycfg,loop-simplify";
/// The largest variable that is likely to end up in registers.
const SMALL_BYTES: u64 = 128;
const MOST_INSTRUCTIONS: usize = 100_000;

/// It takes the region's parameters, and then the size that the team would have.
pub fn make(module: &Module, fork: Value, callees: &HashSet<Value>) -> Lifting<Value> {
    let region = fork.operand(2);
    let passed = fork.arguments().into_iter().skip(3).map(Value::type_of);
    if !(fork.is(Opcode::LLVMCall)
        && region.has_final_body()
        && passed.eq(region.parameters().into_iter().skip(2).map(Value::type_of)))
    {
        return Err("its code is not in sight".into());
    }
    let serial = region.clone_with_parameters(&[module.integer(32)]);
    serial.set_name(&format!("{}.serial", region.name()));
    ["optnone", "noinline"].into_iter().for_each(|name| serial.remove_attribute(name));
    inline_all(serial, callees);
    if serial.instructions().len() > MOST_INSTRUCTIONS {
        return Err("it is too large to copy".into());
    }
    serial.simplify("lower-invoke,unreachableblockelim");
    mark_fresh_variables(serial);
    serial.instructions().into_iter().for_each(|at| tidy(module, at));
    reductions::put_after_last(serial);
    loops::mark(module, serial)?;
    serial.simplify("sroa,lower-expect,lower-constant-intrinsics");
    check_variables(serial)?;
    one_thread::check(serial)?;
    loops::split_digits(module, serial)?;
    reductions::apply(module, serial)?;
    serial.call_sites().into_iter().for_each(|call| answer_as_one_thread(module, call));
    serial.simplify(SIMPLIFY);
    if serial.calls_to(BEGIN).is_empty() {
        return Err("it has no worksharing loop".into());
    }
    // LLVM makes some hints of its own.
    serial.call_sites().into_iter().for_each(|call| tidy(module, call));
    expose_globals(serial);
    split_at_synchronisation(serial);
    check_calls(serial).map(|()| serial)
}

/// An optimising Clang says where the life of each variable starts.
fn mark_fresh_variables(serial: Value) {
    let loops = Loops::of(serial);
    let is_in_iteration =
        |at: &Value| loops.around(at.block()).any(|around| worksharing::is_header(around.header()));
    for variable in serial.instructions().into_iter().filter(|at| at.is(Opcode::LLVMAlloca)) {
        let mut starts = variable.users();
        starts.retain(|user| user.starts_life());
        if !starts.is_empty() && starts.iter().all(is_in_iteration) {
            variable.mark(FRESH_MARK);
        }
    }
}

pub fn tidy(module: &Module, at: Value) {
    if at.starts_life() && at.operand(0).is(Opcode::LLVMAlloca) {
        // An iteration's own variable holds nothing from the one before.
        let (variable, holds) = (at.operand(0), at.operand(0).value_type());
        if let Some(bytes) = module.size_of_object(variable).filter(|&bytes| bytes <= SMALL_BYTES) {
            let whole =
                if holds.parts().is_empty() { holds } else { module.integer(8 * bytes as u32) };
            Builder::before(module, at)
                .store(whole.undefined(), variable)
                .set_alignment(variable.alignment());
        }
    }
    if call_has(at, Trait::Hint) {
        if !at.type_of().is_void() {
            at.replace_uses(at.type_of().undefined());
        }
        at.erase();
    } else if at.is(Opcode::LLVMSwitch) {
        // Clang leaves a scope through a switch whose default is never taken. That is no way out of
        // a loop.
        if let [default, case, ..] = at.block().successors()[..]
            && default.contents()[0].is(Opcode::LLVMUnreachable)
            && case.phis().is_empty()
        {
            at.set_operand(1, case);
        }
    }
}

fn check_variables(serial: Value) -> Lifting<()> {
    let mut variables = serial.instructions().into_iter().filter(|one| one.is(Opcode::LLVMAlloca));
    match variables.find(|&one| !crate::analysis::host_code::is_fixed_variable(one)) {
        Some(variable) => Err(Refusal::at(variable, "it has an array of variable length")),
        None => Ok(()),
    }
}

fn answer_as_one_thread(module: &Module, call: Value) {
    let name = call.callee_name();
    if name == "__kmpc_global_thread_num" {
        call.replace_with(module.int(0));
    } else if name.starts_with("omp_get_") && call.users().is_empty() && call.arguments().is_empty()
    {
        call.erase();
    } else if name.starts_with("__kmpc_")
        && call.arguments().get(1).is_some_and(|one| one.type_of() == module.integer(32))
    {
        call.set_operand(1, module.int(0));
        if ONCE.iter().any(|[start, _]| name == *start) {
            call.replace_uses(module.int(1));
        }
    }
}

/// Makes each global that the copy uses an operand by itself.
fn expose_globals(serial: Value) {
    let mut pending: Vec<_> = serial
        .instructions()
        .into_iter()
        .flat_map(Value::operands)
        .filter(|one| one.is_expression())
        .collect();
    let mut globals = Vec::new();
    while let Some(constant) = pending.pop() {
        match constant.is_global() {
            true => globals.extend((!globals.contains(&constant)).then_some(constant)),
            false => pending.extend(constant.operands()),
        }
    }
    globals.into_iter().for_each(|global| global.expand_constant_users(Some(serial)));
}

/// A stretch is whole blocks, and may end at any of these places.
fn split_at_synchronisation(serial: Value) {
    for at in serial.instructions() {
        if at.calls(BEGIN)
            || at.calls(END)
            || at.callee_name().starts_with("__kmpc_")
            || (is_atomic(at) && at.users().is_empty())
        {
            at.next().expect("no terminator").split_block();
        } else if at.is(Opcode::LLVMRet) {
            at.split_block();
        }
    }
}

fn check_calls(serial: Value) -> Lifting<()> {
    let once = blocks_for_one_thread(serial);
    let is_harmless = |call: Value| {
        let name = call.callee_name();
        is_portable_call(call)
            || name.starts_with(reductions::COMBINE)
            || ONCE.as_flattened().contains(&name.as_str())
            || (once.contains(&call.block()) && is_for_one_thread(call))
    };
    match serial.call_sites().into_iter().find(|&call| !is_harmless(call)) {
        Some(call) => Err(Refusal::at(call, &describe_call(call))),
        None => Ok(()),
    }
}

/// What every thread does outside the stretches must come to the same when it is done once.
pub fn check_outside(serial: Value, stretches: &[Stretch]) -> Lifting<()> {
    let once = blocks_for_one_thread(serial);
    let is_stored = |pointer: &Value| {
        pointer.users().iter().any(|user| user.is(Opcode::LLVMStore) && user.operand(0) == *pointer)
    };
    for at in serial.instructions() {
        let is_covered = once.contains(&at.block())
            || stretches.iter().any(|one| one.blocks.contains(&at.block()));
        if at.is(Opcode::LLVMAlloca) && derived_from(at).iter().any(is_stored) {
            return Err(Refusal::at(at, "it stores the address of a private variable"));
        } else if !is_covered && (is_atomic(at) || enters_critical(at)) {
            return Err(Refusal::at(at, THREADS_SHOW));
        }
    }
    Ok(())
}

fn blocks_for_one_thread(serial: Value) -> HashSet<Value> {
    let mut all = HashSet::new();
    for [start, end] in ONCE {
        let mut pending: Vec<_> =
            serial.calls_to(start).iter().flat_map(|call| call.block().successors()).collect();
        while let Some(block) = pending.pop() {
            if all.insert(block) && !block.contents().iter().any(|one| one.calls(end)) {
                pending.extend(block.successors());
            }
        }
    }
    all
}

/// The call does the same whichever thread makes it, leaves that thread's floating-point environment
/// alone, and throws nothing that the region could catch.
fn is_for_one_thread(call: Value) -> bool {
    let name = call.callee_name();
    let is_known = host_library::effects(call).is_some_and(|all| !all.contains(&Effect::New));
    is_known
        && !["feset", "feupdate", "fehold", "feenable", "fedisable"]
            .iter()
            .any(|start| name.starts_with(start))
        && (!name.starts_with("omp_")
            || ["omp_get_wtime", "omp_get_num_threads"].contains(&name.as_str()))
}

/// Once the loops are calls, takes out what only told them apart from the rest.
pub fn finish(module: &Module, serial: Value) {
    serial.simplify("unreachableblockelim");
    let team_size = *serial.parameters().last().expect("the team's size");
    for call in serial.call_sites() {
        let name = call.callee_name();
        if marks::is_mark(call) || ONCE.as_flattened().contains(&name.as_str()) || name == BARRIER {
            call.erase();
        } else if name == "omp_get_num_threads" {
            call.replace_with(team_size);
        }
    }
    name_the_thread(module, serial);
}

/// Gives the calls of libomp their thread's number again.
pub fn name_the_thread(module: &Module, function: Value) {
    for call in function.call_sites() {
        if call.callee_name().starts_with("__kmpc_") && call.arguments().len() > 1 {
            let builder = Builder::before(module, call);
            call.set_operand(
                1,
                builder.call_named(
                    "__kmpc_global_thread_num",
                    module.integer(32),
                    &[call.operand(0)],
                ),
            );
        }
    }
}
