//! The host's side of lifting: the choice between a function's copy and the original, the calls that
//! stand for the loops, and each loop's code for the host's threads.

use super::analysis::marks::{self, COUNT, END};
use super::analysis::variables::Variable;
use super::functions::{FORK, is_region};
use super::outcomes::Outcomes;
use super::{Lifted, LiftedLoop, counters, late, lift_all, prepare, regions, stops, team_copy};
use crate::analysis::transfers::LIFTED_LOOP;
use crate::device_code::is_in_target_region;
use crate::llvm::{Builder, Module, Opcode, Value, space};
use crate::options::Options;
use anyhow::Result;
use berth_abi::kept_code::Stage;
use berth_abi::lifted::{COUNTS, PRIVATE_ALIGNMENT};
use serde::Serialize;
use std::collections::HashMap;

const LARGE_BYTES: u64 = 32 << 10;

pub fn run(module: &Module, options: &Options) -> Result<()> {
    // The link's second object is still empty, so it describes no region again.
    let own =
        module.defined_functions().into_iter().filter(|&function| !is_in_target_region(function));
    let forks: Vec<_> = own.flat_map(|function| function.calls_to(FORK)).collect();
    let (functions, file) = prepare(module, options)?;
    let plan = late::plan(module, options, &functions, file);
    let all = lift_all(module, &functions, file);
    let mut outcomes = Outcomes::new(module, &all, &plan);
    let described: Vec<_> = forks.iter().map(|&fork| outcomes.of_region(fork)).collect();
    outcomes.remark_on_the_rest(options.link == Some(Stage::Lift));

    let (mut serial, mut preferred) = (HashMap::new(), Vec::new());
    for Lifted { function, copy, loops, refused } in &all {
        if late::is_copy(*function) {
            let reasons: Vec<_> = refused.iter().map(|(_, refusal)| &refusal.0).collect();
            late::publish_refusals(module, *function, &reasons)?;
        }
        let late = plan.copy_of(module, *function);
        if let Some(copy) = *copy {
            loops.iter().try_for_each(|lifted| replace_loop(module, lifted))?;
            team_copy::finish(module, copy);
            let has_totals = loops.iter().any(|lifted| lifted.description.has_totals);
            if is_region(*function) && late.is_none() && !has_totals && regions::is_serial(copy) {
                regions::make_serial(module, copy);
                serial.insert(*function, copy);
            } else {
                preferred.push((*function, copy));
            }
        }
        preferred.extend(late.map(|late| (*function, late)));
    }
    for (&fork, (mut region, waiting)) in forks.iter().zip(described) {
        let copy = serial.get(&fork.operand(2)).filter(|_| region.has_lifted_loops);
        region.is_serial = copy.is_some();
        let late: Vec<_> =
            waiting.iter().filter_map(|&function| plan.refusals_of(module, function)).collect();
        let site = site(module, &region, &late)?;
        // A copy has the function's regions too.
        for fork in [fork].into_iter().chain(copies_of(fork)) {
            match copy {
                Some(&copy) => regions::run_serially(module, fork, site, copy),
                None if region.has_lifted_loops || !late.is_empty() => {
                    regions::run_in_team(module, fork, site)
                }
                None => regions::count(module, fork, site),
            }
        }
    }
    preferred.into_iter().for_each(|(function, copy)| prefer_copy(module, function, copy));
    plan.keep(module)?;
    if !(all.is_empty() && forks.is_empty()) {
        module.remove_dead_globals();
    }
    Ok(())
}

/// The other calls that start the same region.
fn copies_of(fork: Value) -> Vec<Value> {
    let region = fork.operand(2);
    let is_copy = |user: &Value| *user != fork && user.calls(FORK) && user.operand(2) == region;
    region.users().into_iter().filter(|user| region.is_local() && is_copy(user)).collect()
}

/// The runtime's `RawSite`: a word of its own, a description, and what the link says of a region's
/// awaited functions.
fn site(module: &Module, description: &impl Serialize, late: &[Value]) -> Result<Value> {
    let text = module.text(&serde_json::to_string(description)?, true);
    let fields =
        [&[module.pointer().zero(), module.define_constant("berth.description", text)], late]
            .concat();
    Ok(module.define_variable("berth.site", module.constant_structure(&fields), space::GENERIC))
}

/// A thread that has joined a team runs the copy, if there is one.
fn prefer_copy(module: &Module, function: Value, copy: Value) {
    let forward = |end: Value, callee: Value| {
        let result = Builder::before(module, end).call(callee, &function.parameters());
        end.block().end_with_result(Some(result).filter(|result| !result.type_of().is_void()));
    };
    // The stack may have no room for both frames.
    if function.can_be_copied() && Variable::all(module, function).iter().any(is_large) {
        let original = function.clone_with_parameters(&[]);
        original.make_local();
        for callee in [original, copy] {
            callee.remove_attribute("alwaysinline");
            callee.add_attribute("noinline");
        }
        function.start().split_block();
        forward(function.entry_block().terminator(), original);
        function.simplify("unreachableblockelim,adce");
    }
    let builder = Builder::at_start(module, function);
    let is_member =
        builder.is_not_zero(builder.call_named("__berth_in_team", module.integer(32), &[]));
    let is_wanted = builder.binary(Opcode::LLVMAnd, is_member, builder.is_not_zero(copy));
    forward(builder.if_then(is_wanted), copy);
}

fn is_large(variable: &Variable) -> bool {
    variable.bytes > LARGE_BYTES
}

fn replace_loop(module: &Module, lifted: &LiftedLoop) -> Result<()> {
    let LiftedLoop { stretch, inputs, description, .. } = lifted;
    let (begin, builder) = (stretch.begin, Builder::before(module, stretch.begin));
    let words = Builder::at_start(module, begin.function()).alloca(8 * description.given as u64, 8);
    let counts = marks::beside(begin, COUNT).into_iter().map(|count| count.operand(1));
    let fixed: [_; COUNTS] = [module.size(0), begin.operand(2), module.size(0)];
    for (value, index) in fixed.into_iter().chain(counts).chain(inputs.iter().copied()).zip(0..) {
        builder.store(builder.to_word(value), builder.at_offset(words, 8 * index));
    }
    let (site, body) = (site(module, description, &[])?, for_threads(module, lifted));
    let (combine, chunk) = (stretch.marked.end.operand(3), begin.operand(4));
    builder.call_void(LIFTED_LOOP, &[site, body, combine, words, chunk]);
    begin.block().jump_to(stretch.after);
    stretch.handed_on.iter().for_each(|&(phi, value)| phi.add_incoming(value, begin.block()));
    Ok(())
}

/// The frame of the function's copy may have these variables too, and the stack may have no room for both.
fn leave_stack(module: &Module, body: Value) {
    let mut large = Variable::all(module, body);
    large.retain(|found| is_large(found) && found.slot.alignment() <= PRIVATE_ALIGNMENT);
    for (variable, number) in large.iter().zip(0..) {
        let arguments = [body.parameters()[0], module.size(number), module.size(variable.bytes)];
        let memory = Builder::at_start(module, body).call_named(
            "__berth_private",
            module.pointer(),
            &arguments,
        );
        memory.add_result_attribute("noalias");
        variable.slot.replace_with(memory);
    }
}

/// What libomp calls on each thread: with two thread numbers, the runtime's state and the words.
fn for_threads(
    module: &Module,
    &LiftedLoop { body, ref inputs, traits, .. }: &LiftedLoop,
) -> Value {
    let parameters = body.parameters();
    for (parameter, &global) in
        parameters.iter().rev().zip(inputs.iter().rev()).filter(|(_, input)| input.is_global())
    {
        parameter.replace_uses(global);
    }
    stops::tell_of_errors(module, body);
    leave_stack(module, body);
    let end = body.calls_to(END)[0];
    counters::in_chunks(module, body, traits);
    if !end.operand(2).is_zero() {
        Builder::before(module, end).call_void("__berth_fold", &[parameters[0], end.operand(1)]);
    }
    end.erase();
    team_copy::name_the_thread(module, body);
    // LLVM would forget what the parameters point to.
    body.add_attribute("noinline");
    body.remove_attribute("alwaysinline");

    let entry = module.define("berth.threads", &[module.pointer(); 4]);
    let (builder, [state, words]) =
        (Builder::at_start(module, entry), [2, 3].map(|index| entry.parameters()[index]));
    let loaded = parameters
        .iter()
        .zip(0..)
        .skip(1)
        .map(|(one, index)| builder.load(one.type_of(), builder.at_offset(words, 8 * index)));
    builder.call(body, &[state].into_iter().chain(loaded).collect::<Vec<_>>());
    entry
}
