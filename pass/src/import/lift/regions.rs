//! The host's side of a parallel region: it asks the runtime whether its team is to run the lifted
//! copies of its functions, and has each thread join that team.
//!
//! A region is *serial* if its threads do nothing but its lifted loops. The thread that starts it
//! then runs the copy for all, and the runtime starts the others only for a loop on the host.

use super::analysis::marks::BARRIER;
use super::analysis::portable::{is_portable_call, sets_errno};
use super::analysis::{is_atomic, locks};
use super::functions::FORK;
use super::reductions::{self, COMBINE};
use super::team_copy::THREAD;
use crate::analysis::transfers::{LIFTED_END, LIFTED_LOOP, LIFTED_REGION};
use crate::llvm::{Builder, Module, Opcode, Predicate, Value};
use std::collections::HashSet;

const JOIN: &str = "__berth_join_team";
const LEAVE: &str = "__berth_leave_team";

/// Of a region's finished copy.
pub fn is_serial(copy: Value) -> bool {
    let next_after = copy.post_dominators();
    let reductions = copy.call_sites().into_iter().filter(|&call| reductions::is_lifted(call));
    let folds: HashSet<_> = reductions
        .flat_map(Value::users)
        .filter(|user| user.is(Opcode::LLVMSwitch))
        .flat_map(|switch| {
            let join = next_after.get(&switch.block()).copied();
            let default = switch.block().successors()[0];
            join.filter(|&join| join == default).map(|_| switch.block().blocks_up_to(join))
        })
        .flatten()
        .collect();
    let is_idle = |at: Value| match at.written() {
        _ if is_atomic(at) || locks::enters_critical(at) => false,
        Some(to) => to.underlying_object().is(Opcode::LLVMAlloca),
        None if at.is_call() => {
            (is_portable_call(at) && !sets_errno(at))
                || [LIFTED_LOOP, THREAD].iter().any(|name| at.calls(name))
                || at.callee_name().starts_with(COMBINE)
                || reductions::is_lifted(at)
        }
        None => !at.is(Opcode::LLVMFence),
    };
    copy.instructions().into_iter().all(|at| folds.contains(&at.block()) || is_idle(at))
}

/// Leaves out of a serial region's copy what its threads do for each other.
pub fn make_serial(module: &Module, copy: Value) {
    for call in copy.call_sites() {
        if reductions::is_lifted(call) {
            call.replace_with(module.int(1));
        } else if call.calls(BARRIER) || call.callee_name().starts_with("__kmpc_end_reduce") {
            call.erase();
        }
    }
}

/// For a region with nothing to lift, whose runs only the report counts.
pub fn count(module: &Module, fork: Value, site: Value) {
    Builder::before(module, fork).call_named(
        LIFTED_REGION,
        module.pointer(),
        &[site, module.int(0)],
    );
}

pub fn run_serially(module: &Module, fork: Value, site: Value, copy: Value) {
    let (team, clauses) = ask(module, fork, site);
    let builder = Builder::before(module, fork);
    let stays = builder.compare(Predicate::LLVMIntEQ, team, module.pointer().zero());
    let is_lifted = builder.is_not_zero(team);
    let builder = Builder::before(module, builder.if_then(is_lifted));
    builder.call_void(JOIN, &[team]);
    builder.call(copy, &[&[module.pointer().zero(); 2], &fork.arguments()[3..]].concat());
    builder.call_void(LEAVE, &[team]);
    builder.call_void(LIFTED_END, &[team]);
    let original = Builder::before(module, fork).if_then(stays);
    clauses.into_iter().chain([fork]).for_each(|call| call.move_before(original));
}

/// With no team, the runtime's calls do nothing.
pub fn run_in_team(module: &Module, fork: Value, site: Value) {
    let (region, mut arguments) = (fork.operand(2), fork.arguments());
    let types = region.parameters().into_iter().map(Value::type_of).chain([module.pointer()]);
    let member = module.define(&format!("{}.member", region.name()), &types.collect::<Vec<_>>());
    member.take_attributes_of(region);
    let (builder, mut parameters) = (Builder::at_start(module, member), member.parameters());
    let own_team = parameters.pop().expect("just added");
    builder.call_void(JOIN, &[own_team]);
    builder.call(region, &parameters);
    builder.call_void(LEAVE, &[own_team]);

    let (team, clauses) = ask(module, fork, site);
    clauses.into_iter().for_each(|call| call.move_before(fork));
    arguments.push(team);
    (arguments[1], arguments[2]) = (module.int(arguments.len() as u32 - 3), member);
    let builder = Builder::before(module, fork);
    builder.call(fork.called_operand(), &arguments);
    builder.call_void(LIFTED_END, &[team]);
    fork.erase();
}

/// Returns the team, and the calls that have to come after the question.
fn ask(module: &Module, fork: Value, site: Value) -> (Value, Vec<Value>) {
    let clauses = clauses_of(fork);
    let wanted = clauses.iter().find(|call| call.callee_name().contains("num_threads"));
    let arguments = [site, wanted.map_or(module.int(0), |call| call.operand(2))];
    (Builder::before(module, fork).call_named(LIFTED_REGION, module.pointer(), &arguments), clauses)
}

/// The calls for `num_threads` and `proc_bind`. libomp keeps what they say for the next region.
fn clauses_of(fork: Value) -> Vec<Value> {
    let starts_region = |one: &Value| one.calls(FORK) || one.calls("__kmpc_serialized_parallel");
    let leads_to_fork = |clause: &Value| {
        let (mut seen, mut pending) = (HashSet::new(), vec![*clause]);
        while let Some(from) = pending.pop() {
            match std::iter::successors(Some(from), |one| one.next()).find(starts_region) {
                Some(start) if start == fork => return true,
                Some(_) => {}
                None => pending.extend(
                    from.block()
                        .successors()
                        .into_iter()
                        .filter(|&next| seen.insert(next))
                        .map(|next| next.contents()[0]),
                ),
            }
        }
        false
    };
    let is_clause = |call: &Value| {
        ["__kmpc_push_num_threads", "__kmpc_push_proc_bind"]
            .iter()
            .any(|name| call.callee_name().starts_with(name))
    };
    fork.function().call_sites().into_iter().filter(is_clause).filter(leads_to_fork).collect()
}
