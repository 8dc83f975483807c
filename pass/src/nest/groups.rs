//! Proves that a *group* of threads, its *lanes*, can run one iteration together: they share the rounds of some inner
//! loops, and each repeats the code around those.
//!
//! The rounds must be [independent](super::inner_loop::are_independent), and hand on nothing but counters and
//! accumulators. A sum that may not be reordered has to be one that the lanes can add up in order. Around them all
//! lanes then hold the same values, so they take the same branches, and one can make the stores for all.

use super::accumulators::{self, Accumulator};
use super::inner_loop::{self, Promise};
use super::{Nest, address, is_branch, is_harmless, is_read_only, uses_through};
use crate::analysis::formula::{self, Leaf};
use crate::llvm::{Evolution, Loop, Module, Opcode, Value};
use std::collections::HashSet;

pub const IN_ORDER: &str = "its sum may not be reordered";

pub struct Group<'n> {
    pub loops: Vec<Shared<'n>>,
    /// The effects around the loops.
    pub effects: Vec<Value>,
    /// The loads there that decide a branch, and that another thread might change between two lanes' reads.
    pub steering: Vec<Value>,
    /// A lane may read what another has written.
    pub reads_own_writes: bool,
}

pub struct Shared<'n> {
    pub inner: Loop<'n>,
    /// The phis that count, each with its step.
    pub counters: Vec<(Value, Evolution<'n>)>,
    pub accumulators: Vec<Accumulator>,
    pub writes: bool,
    /// Its sums keep the source's order.
    pub is_ordered: bool,
}

/// `is_disjoint` if the launch checks that nothing written overlaps another operand. The error is why not.
pub fn prove<'n>(
    module: &Module,
    nest: &'n Nest,
    loops: &[Loop<'n>],
    is_disjoint: bool,
) -> Result<Group<'n>, &'static str> {
    let shared = loops.iter().map(|&inner| prove_loop(module, nest, inner, is_disjoint));
    let shared: Vec<_> = shared.collect::<Result<_, _>>()?;
    let inside: HashSet<_> = loops.iter().flat_map(|inner| inner.instructions()).collect();
    if shared.iter().any(|later| is_bounded_by_lane(nest, later, &inside)) {
        return Err("its bounds or its step come from another such loop");
    }
    let (body, mut variables) = (nest.body(), nest.function.instructions());
    variables.retain(|at| at.is(Opcode::LLVMAlloca));
    for &variable in &variables {
        check_variable(nest, loops, variable)?;
    }
    let is_private = |pointer: Value| match pointer.underlying_object() {
        object if object.is(Opcode::LLVMAlloca) => Ok(true),
        object if object.is_instruction() && !variables.is_empty() => {
            Err("a pointer may lead to an iteration's own array")
        }
        _ => Ok(false),
    };
    let (mut effects, mut steering) = (Vec::new(), Vec::new());
    for &at in body.iter().filter(|&&at| !inside.contains(&at) && !is_harmless(at)) {
        match at.written() {
            Some(pointer) if is_private(pointer)? => {}
            Some(_) if at.users().is_empty() => effects.push(at),
            None if at.is(Opcode::LLVMLoad) && !at.is_ordered() => {
                let may_change = !is_read_only(at) && is_private(at.operand(0)) != Ok(true);
                let steers = |user: &Value| {
                    is_branch(*user)
                        || user.is(Opcode::LLVMStore) && is_private(user.operand(1)) != Ok(false)
                };
                if may_change && nest.dependents([at]).iter().any(steers) {
                    module.word_for(at.type_of()).ok_or("a wide load decides a branch")?;
                    steering.push(at);
                }
            }
            _ => return Err("the iteration has a call with effects, or uses an atomic's value"),
        }
    }
    let reads_own_writes = body.iter().any(|&at| {
        address(at).is_none_or(|_| at.is(Opcode::LLVMLoad)) && !is_harmless(at) && !is_read_only(at)
    });
    Ok(Group { loops: shared, effects, steering, reads_own_writes })
}

fn prove_loop<'n>(
    module: &Module,
    nest: &'n Nest,
    inner: Loop<'n>,
    is_disjoint: bool,
) -> Result<Shared<'n>, &'static str> {
    inner
        .ends()
        .and(nest.loops.repeats(inner, true))
        .ok_or("its number of rounds is not known when it starts")?;
    let (promise, inside) = (Promise::of(inner), inner.instructions());
    let (mut counters, mut accumulators) = (Vec::new(), Vec::new());
    for phi in inner.header().phis() {
        match inner_loop::step(nest, inner, phi) {
            Some(step) => counters.push((phi, step)),
            None => accumulators.push(accumulators::of(inner, phi).ok_or(inner_loop::CARRIES)?),
        }
    }
    let is_ordered =
        promise == Promise::None && !accumulators.iter().all(|sum| sum.may_be_reordered);
    let blocks: HashSet<_> = inner.blocks().into_iter().collect();
    let is_left_behind = |&at: &Value| {
        at.users().iter().any(|user| !blocks.contains(&user.block()))
            && accumulators.iter().all(|sum| sum.result != at)
    };
    if inside.iter().any(is_left_behind) {
        return Err(inner_loop::CARRIES);
    }
    let is_shared_effect = |&at: &Value| match at.written() {
        Some(pointer) => !pointer.underlying_object().is(Opcode::LLVMAlloca),
        None => !is_harmless(at) && (!at.is(Opcode::LLVMLoad) || at.is_ordered()),
    };
    let writes = inside.iter().any(is_shared_effect);
    // A lane may then repeat an iteration.
    let only_loads = || {
        inside.iter().all(|&at| is_harmless(at) || (at.is(Opcode::LLVMLoad) && !at.is_ordered()))
    };
    if is_ordered && !(only_loads() && accumulators.iter().all(|sum| sum.only_link.is_some())) {
        return Err(IN_ORDER);
    } else if writes && !inner_loop::are_independent(module, nest, inner, is_disjoint) {
        return Err(inner_loop::CONFLICTS);
    }
    Ok(Shared { inner, counters, accumulators, writes, is_ordered })
}

/// Scalar evolution may rebuild an earlier loop's result from what is `inside` it, where each lane has other values.
fn is_bounded_by_lane(nest: &Nest, later: &Shared, inside: &HashSet<Value>) -> bool {
    let steps = later.counters.iter().map(|&(_, step)| step);
    let all = steps.chain(nest.loops.repeats(later.inner, true));
    all.flat_map(|evolution| formula::of(&nest.loops, evolution).parameters()).any(
        |leaf| match leaf {
            Leaf::Opaque(evolution) => {
                nest.loops.value(evolution).is_none_or(|value| inside.contains(&value))
            }
            Leaf::Done(of) => inside.contains(&of.header().terminator()),
        },
    )
}

/// Each lane has a copy of its own. That has to be a round's, or else be the same in all lanes and end with the
/// iteration.
fn check_variable(nest: &Nest, loops: &[Loop], variable: Value) -> Result<(), &'static str> {
    const SHARED: &str = "its rounds share an array of the iteration's";
    let uses = uses_through(variable);
    for around in loops.iter().copied().chain([nest.parallel_loop()]) {
        let blocks: HashSet<_> = around.blocks().into_iter().collect();
        let (within, outside): (Vec<Value>, Vec<_>) =
            uses.iter().partition(|at| blocks.contains(&at.block()));
        let is_written = within.iter().any(|&at| !at.is(Opcode::LLVMLoad) && !at.marks_life());
        // Within one run of a parallel loop, a round that read another's value would race.
        let parent = nest.loops.around(around.header()).nth(1);
        let lives_for_one_run = Promise::of(around) == Promise::Parallel
            && outside.iter().any(|&at| at.starts_life() && nest.loops.holding(at) == parent);
        let is_renewed = around == nest.parallel_loop()
            || lives_for_one_run
            || within.into_iter().any(Value::marks_life);
        (!is_written || (is_renewed && outside.into_iter().all(Value::marks_life)))
            .then_some(())
            .ok_or(SHARED)?;
    }
    Ok(())
}
