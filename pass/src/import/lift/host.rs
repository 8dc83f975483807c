//! The host's side of a lifted region: the choice between the serial copy and the original, the
//! calls that stand for the loops, and each loop's code for the host's threads.

use super::analysis::Refusal;
use super::analysis::marks::{self, COUNT, END};
use super::{FORK, Lifted, LiftedLoop, counters, lift_all, serial};
use crate::analysis::transfers::{LIFTED_LOOP, LIFTED_REGION};
use crate::device_code;
use crate::llvm::{Builder, Module, Predicate, Value, space};
use crate::remarks::{self, Id};
use anyhow::Result;
use berth_abi::lifted::{COUNTS, Region, VERSION};
use std::collections::HashSet;

/// What `-ffast-math` leaves on a function. It also links in code that flushes subnormal numbers.
const FAST_MATH: [&str; 3] = ["no-infs-fp-math", "no-nans-fp-math", "no-signed-zeros-fp-math"];

pub fn run(module: &Module) -> Result<()> {
    let regions = lift_all(module);
    for (fork, outcome) in &regions {
        let (function, name) =
            (fork.function(), device_code::names_for(fork.function(), *fork, 0).1);
        let ignores_subnormals =
            FAST_MATH.iter().all(|flag| function.note(flag).is_some_and(|value| value == "true"));
        let mut region = Region {
            version: VERSION,
            name: name.clone(),
            refusal: None,
            ignores_subnormals,
            loops: Vec::new(),
        };
        match outcome {
            Ok(lifted) => {
                region.loops = lifted.loops.iter().map(|one| one.description.clone()).collect();
                let kernels: Vec<_> = region.loops.iter().map(|one| one.name.as_str()).collect();
                let message = format!(
                    "region {name} can run on the device, as kernel {}",
                    kernels.join(" and kernel ")
                );
                remarks::done(function, Some(*fork), Id::Lift, &message);
                connect(module, *fork, lifted, site(module, &region)?);
            }
            Err(Refusal(reason)) => {
                remarks::missed(
                    function,
                    Some(*fork),
                    Id::Lift,
                    &format!("region {name} stays on the host, because {reason}"),
                );
                region.refusal = Some(reason.clone());
                Builder::before(module, *fork).call_named(
                    LIFTED_REGION,
                    module.integer(32),
                    &[site(module, &region)?, module.int(0)],
                );
            }
        }
    }
    if !regions.is_empty() {
        module.remove_dead_globals();
    }
    Ok(())
}

/// The runtime's `Site`: a word of its own, and the region's description.
fn site(module: &Module, region: &Region) -> Result<Value> {
    let text =
        module.define_constant("berth.region", module.text(&serde_json::to_string(region)?, true));
    Ok(module.define_variable(
        "berth.site",
        module.constant_structure(&[module.pointer().zero(), text]),
        space::GENERIC,
    ))
}

fn connect(module: &Module, fork: Value, Lifted { serial, loops }: &Lifted, site: Value) {
    let team_size = *serial.parameters().last().expect("the team's size");
    for (one, index) in loops.iter().zip(0..) {
        replace_loop(module, one, [site, module.int(index), team_size]);
    }
    serial::finish(module, *serial);

    let clauses = clauses_of(fork);
    let wanted = clauses.iter().find(|call| call.callee_name().contains("num_threads"));
    let builder = Builder::before(module, fork);
    let team_size = builder.call_named(
        LIFTED_REGION,
        module.integer(32),
        &[site, wanted.map_or(module.int(0), |call| call.operand(2))],
    );
    let (is_lifted, stays) = (
        builder.is_not_zero(team_size),
        builder.compare(Predicate::LLVMIntEQ, team_size, module.int(0)),
    );
    let arguments = [&[module.pointer().zero(); 2], &fork.arguments()[3..], &[team_size]].concat();
    Builder::before(module, builder.if_then(is_lifted)).call(*serial, &arguments);
    let original = Builder::before(module, fork).if_then(stays);
    clauses.into_iter().chain([fork]).for_each(|call| call.move_before(original));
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

/// `place` is the site, the loop's number in it and the team's size.
fn replace_loop(module: &Module, lifted: &LiftedLoop, place: [Value; 3]) {
    let LiftedLoop { stretch, inputs, description, .. } = lifted;
    let (begin, builder) = (stretch.begin, Builder::before(module, stretch.begin));
    let words = Builder::at_start(module, begin.function()).alloca(8 * description.given as u64, 8);
    let counts = marks::beside(begin, COUNT).into_iter().map(|count| count.operand(1));
    let fixed: [_; COUNTS] = [module.size(0), begin.operand(2), module.size(0)];
    for (value, index) in fixed.into_iter().chain(counts).chain(inputs.iter().copied()).zip(0..) {
        builder.store(builder.to_word(value), builder.at_offset(words, 8 * index));
    }
    builder.call_void(
        LIFTED_LOOP,
        &[
            &place[..],
            &[for_threads(module, lifted), stretch.marked.end.operand(3), words, begin.operand(4)],
        ]
        .concat(),
    );
    begin.block().jump_to(stretch.after);
    stretch.handed_on.iter().for_each(|&(phi, value)| phi.add_incoming(value, begin.block()));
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
    let end = body.calls_to(END)[0];
    counters::in_chunks(module, body, traits);
    if !end.operand(2).is_zero() {
        Builder::before(module, end).call_void("__berth_fold", &[parameters[0], end.operand(1)]);
    }
    end.erase();
    serial::name_the_thread(module, body);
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
