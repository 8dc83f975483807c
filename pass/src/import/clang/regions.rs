//! Imports the parallel loops within a nest's iterations, as plain loops that promise to be parallel.
//!
//! One thread is a valid team for a region that cannot count its threads. So the copy is right as it stands, and
//! later transforms spread those loops anew.

use super::frame_variables::move_to_frame;
use super::loops::{self, SIMPLIFY};
use super::reductions::second_write;
use super::team_memory::ARRAY_MARK;
use super::team_plan::variable_size;
use super::ties::{Ties, carried_state};
use crate::calls::inlining::{call_region, inline_all};
use crate::calls::openmp::PARALLEL_REDUCE;
use crate::llvm::{Loops, Module, Value, parallel_call};
use crate::nest::refusal::{Cause, Refusal};
use anyhow::Result;
use std::collections::HashSet;

/// More than this is a tile or a table, which a block keeps better in shared memory.
const MOST_FRAME_BYTES: u64 = 256;
/// Beside those, a scalar still goes to each thread's frame.
const SCALAR_BYTES: u64 = 16;

/// A team's arrays are only marked, for [`super::team_memory::place_in_nest`].
///
/// The copies that it makes are left in `scratch`, since a refusal may point into one.
pub fn serialise(
    module: &Module,
    nest: Value,
    ties: &Ties,
    inlined: &HashSet<Value>,
    scratch: &mut Vec<Value>,
) -> Result<Result<(), Refusal>> {
    let variables: Vec<_> = nest
        .call_sites()
        .into_iter()
        .filter_map(|call| Some((call, variable_size(call)?)))
        .collect();
    let all_fit = variables.iter().map(|(_, bytes)| bytes).sum::<u64>() <= MOST_FRAME_BYTES;
    for (call, bytes) in variables {
        match all_fit || bytes <= SCALAR_BYTES {
            true => move_to_frame(module, call, bytes),
            false => call.mark(ARRAY_MARK),
        }
    }
    for fork in nest.calls_to(parallel_call()) {
        if !fork.operand(5).is_function() {
            return Ok(Err(Cause::UnknownForm.at(fork)));
        }
        let [probe, region] = [(); 2].map(|()| alone(fork.operand(5)));
        scratch.extend([probe, region]);
        let opened = check_fork(module, fork).and_then(|()| loops::open_alone(module, probe));
        if opened.is_ok() {
            inline_all(probe, inlined);
            module.run_passes(probe, SIMPLIFY)?;
        }
        let tie = opened.err().or_else(|| carried_state(probe)).or_else(|| ties.first_in(probe));
        if let Some(refusal) = tie {
            return Ok(Err(refusal));
        }
        if loops::run_whole(module, region).is_none() {
            return Ok(Err(Cause::UnknownForm.into()));
        }
        region
            .calls_to(PARALLEL_REDUCE)
            .into_iter()
            .for_each(|call| call.replace_with(module.int(1)));
        fork.set_operand(5, region);
        call_region(module, fork);
        inline_all(nest, &HashSet::from([region]));
    }
    Ok(Ok(()))
}

fn check_fork(module: &Module, fork: Value) -> Result<(), Refusal> {
    let is_in_loop = Loops::of(fork.function()).holding(fork).is_some();
    is_in_loop.then_some(()).ok_or(Cause::EffectOutside.at(fork))?;
    loops::check_threads(module, fork)?;
    let has_count = fork.operand(3).as_integer() != Some(-1);
    let counting = has_count.then(|| second_write(fork.operand(5))).flatten();
    counting.map_or(Ok(()), |at| Err(Cause::EffectOutside.at(at)))
}

/// A copy of a region for one thread, which waits for no other.
fn alone(region: Value) -> Value {
    let copy = region.clone_with_parameters(&[]);
    copy.calls_to("__kmpc_barrier").into_iter().for_each(Value::erase);
    copy
}
