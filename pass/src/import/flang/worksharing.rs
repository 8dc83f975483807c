//! Reads what a worksharing loop is to do from the code that Flang has emitted for it.
//!
//! Only its body is kept. For a loop that both teams and threads share, Flang has every team run every iteration unless the
//! schedule is the default, and it loses iterations under `dist_schedule`.

use crate::calls::openmp::FORK_TEAMS;
use crate::import::clang::worksharing::{DISTRIBUTE_IN_CHUNKS, distributes, starts_loop};
use crate::llvm::{Module, Opcode, Value};
use crate::remarks::line_of;
use anyhow::{Context, Result};
use berth_abi::lifted::schedules::STATIC_CHUNKED;

pub const FORKS: [&str; 2] = ["__kmpc_fork_call", "__kmpc_fork_call_if"];

pub struct SharedLoop {
    /// The first of the calls that start it.
    pub start: Value,
    /// How teams share it: in chunks of this size, or else in one chunk each.
    pub teams: Option<Option<Value>>,
    pub threads: Option<Schedule>,
    /// Where libomp tells a thread whether it has the last iteration.
    pub is_last: Value,
    pub iterations: Value,
    /// The number of an iteration, from 0.
    pub iteration: Value,
    /// The first and the last block of an iteration, and the block after the loop.
    pub body: Value,
    pub latch: Value,
    pub exit: Value,
}

#[derive(Clone, Copy)]
pub enum Schedule {
    Blocks,
    Chunks(Value),
    Dispatched { kind: Value, chunk: Value },
}

pub fn is_fork(call: Value) -> bool {
    FORKS.iter().any(|name| call.calls(name))
}

/// The code of each team's initial thread.
pub fn is_teams(function: Value) -> bool {
    function.users().iter().any(|user| user.calls(FORK_TEAMS))
}

/// The region of `distribute parallel do`, in which Flang also puts the code for `distribute`.
pub fn is_composite(function: Value) -> bool {
    function.users().into_iter().any(is_fork)
        && function.blocks().into_iter().any(|block| block.name().starts_with("distribute.body"))
}

pub fn loops(module: &Module, function: Value) -> Result<Vec<SharedLoop>> {
    let mut found = Vec::new();
    for block in function.blocks() {
        let starts: Vec<_> = block.contents().into_iter().filter(starts_loop).collect();
        if let Some(&start) = starts.first() {
            let unknown = || format!("{}: Berth does not know this kind of loop", line_of(start));
            let is_second = !found.is_empty() && is_composite(function);
            found.push(read(module, &starts).filter(|_| !is_second).with_context(unknown)?);
        }
    }
    Ok(found)
}

fn read(module: &Module, starts: &[Value]) -> Option<SharedLoop> {
    let start = starts[0];
    let is_dispatched = start.callee_name().contains("dispatch");
    let onward =
        || std::iter::successors(Some(start.block()), |block| block.successors().first().copied());
    let first_test = onward().find(|block| block.condition().is_some())?;
    let is_counter =
        |phi: &Value| phi.name().contains(".iv") && !phi.name().starts_with("omp_dispatch");
    let counter =
        onward().take(MOST_BLOCKS).find_map(|block| block.phis().into_iter().find(is_counter))?;
    let header = counter.block();
    let body = *header.successors().first()?.successors().first()?;
    let steps = |block: &Value| {
        counter.incoming(*block).is_some_and(|next| next.operands().any(|one| one == counter))
    };
    let latch = header.predecessors().into_iter().find(steps)?;

    let (iteration, iterations, is_last) = if is_dispatched {
        let next = first_test.contents().into_iter().find(|one| one.is_call())?;
        (counter, start.operand(4), next.operand(2))
    } else {
        let iteration = counter.users().into_iter().find(|user| user.block() == body)?;
        let iterations = match first_test.name().starts_with("omp_dispatch") {
            // It counts its chunks with `iterations <= first ? 0 : ...`.
            true => first_test.condition()?.operand(1).operand(0).operand(0),
            false => one_past_bound(module, start)?,
        };
        (iteration, iterations, start.operand(3))
    };
    let chunk_of = |call: Value| call.arguments().pop();
    let of_teams = starts.iter().copied().find(|&call| distributes(call));
    let in_chunks =
        of_teams.filter(|call| call.operand(2).as_integer() == Some(DISTRIBUTE_IN_CHUNKS));
    let is_composite = is_composite(start.function());
    let threads = match start.operand(2).as_integer()? {
        _ if distributes(start) => is_composite.then_some(Schedule::Blocks),
        // For `loop bind(parallel)` with no parallel region, libomp would take the teams for the threads.
        _ if is_teams(start.function()) => None,
        _ if is_dispatched => {
            Some(Schedule::Dispatched { kind: start.operand(2), chunk: chunk_of(start)? })
        }
        kind if kind as i32 == STATIC_CHUNKED => Some(Schedule::Chunks(chunk_of(start)?)),
        _ => Some(Schedule::Blocks),
    };
    Some(SharedLoop {
        start,
        teams: (is_composite || of_teams.is_some()).then(|| in_chunks.and_then(chunk_of)),
        threads,
        is_last,
        iterations,
        iteration,
        body,
        latch,
        exit: first_test.successors()[1],
    })
}

/// From a loop's start to its header.
const MOST_BLOCKS: usize = 16;

fn one_past_bound(module: &Module, start: Value) -> Option<Value> {
    let last = crate::import::clang::worksharing::last_iteration(start)?;
    match last.as_integer() {
        Some(last_number) => Some(last.type_of().constant((last_number as u64).wrapping_add(1))),
        None => last.is(Opcode::LLVMSub).then(|| last.operand(0)),
    }
    .filter(|count| module.size_of(count.type_of()) <= 8)
}
