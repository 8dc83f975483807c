//! A kernel's own scalars, which its teams and threads reach through the structures that start their regions.

use super::worksharing::{is_composite, is_fork, is_teams};
use crate::calls::openmp::FORK_TEAMS;
use crate::device_code::is_in_target_region;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::nest::uses_through;
use crate::remarks::line_of;
use anyhow::{Result, ensure};

const MOST_BYTES: u64 = 8;
/// These let threads take turns with a variable.
const ORDERING: [&str; 4] = ["__kmpc_critical", "__kmpc_flush", "__kmpc_ordered", "_lock"];

/// Where a region's pointer has come from.
struct Capture {
    variable: Value,
    /// The code around the region does no more than set the variable and hand it on.
    is_only_handed_on: bool,
    crosses_teams: bool,
}

fn fork_of(region: Value) -> Option<Value> {
    region.users().into_iter().find(|&user| is_fork(user) || user.calls(FORK_TEAMS))
}

fn capture(module: &Module, pointer: Value) -> Option<Capture> {
    let region = pointer.is(Opcode::LLVMLoad).then(|| pointer.function())?;
    let (fork, slot) = (fork_of(region)?, pointer.operand(0));
    (region.parameters().last() == Some(&slot.underlying_object())).then_some(())?;
    let offset = |slot: Value| {
        if slot.is(Opcode::LLVMGetElementPtr) { module.constant_offset(slot) } else { Some(0) }
    };
    let fills_slot = |at: &Value| at.is(Opcode::LLVMStore) && offset(at.operand(1)) == offset(slot);
    let store = uses_through(fork.arguments().pop()?).into_iter().find(fills_slot)?;
    let outer = store.operand(0);
    let own = || Capture { variable: outer, is_only_handed_on: true, crosses_teams: false };
    let mut found = if outer.is(Opcode::LLVMAlloca) { own() } else { capture(module, outer)? };
    let sets = |at: Value| {
        at.written() == Some(outer) || (at.is(Opcode::LLVMStore) && at.operand(1) == outer)
    };
    found.is_only_handed_on &= outer.users().into_iter().all(|user| user == store || sets(user));
    found.crosses_teams |= fork.calls(FORK_TEAMS);
    Some(found)
}

/// In `teams loop`, Flang leaves the counters of inner loops shared. So each team or thread gets its own copy of a scalar that
/// it assigns to, where sharing that could only be a race.
pub fn privatise_counters(module: &Module, region: Value) {
    let orders =
        |at: Value| at.is_ordered() || ORDERING.iter().any(|name| at.callee_name().contains(name));
    let is_counter = |&pointer: &Value| {
        let users = pointer.users();
        let is_reduced = users.iter().any(|user| user.block().name().starts_with("reduce."));
        users.iter().any(|user| user.is(Opcode::LLVMStore) && user.operand(1) == pointer)
            && !is_reduced
    };
    if !is_in_target_region(region) || !(is_teams(region) || is_composite(region)) {
        return;
    }
    let instructions = region.instructions();
    let takes_turns = instructions.iter().any(|&at| at.is_call() && orders(at));
    for pointer in instructions.into_iter().filter(is_counter) {
        let Some(found) = capture(module, pointer).filter(|found| found.is_only_handed_on) else {
            continue;
        };
        let Some(bytes) =
            module.size_of_object(found.variable).filter(|&bytes| bytes <= MOST_BYTES)
        else {
            continue;
        };
        if !pointer.users().into_iter().any(orders) && (!takes_turns || counts_loop(pointer)) {
            let own = Builder::at_start(module, region).alloca(bytes, MOST_BYTES);
            pointer.replace_uses(own);
            Builder::after(module, pointer).copy_bytes(pointer, own, bytes);
        }
    }
}

/// Flang keeps no variable in a phi but the counter of a `do` loop.
fn counts_loop(pointer: Value) -> bool {
    pointer
        .users()
        .into_iter()
        .any(|user| user.is(Opcode::LLVMStore) && user.operand(0).is(Opcode::LLVMPHI))
}

/// As opposed to one that is mapped.
pub fn is_kernels_own(module: &Module, pointer: Value) -> bool {
    capture(module, pointer).is_some()
}

/// On a GPU, each team has its own copy of a kernel's variables.
pub fn check_atomics(module: &Module, function: Value) -> Result<()> {
    for at in function.instructions() {
        if at.is(Opcode::LLVMAtomicRMW) || at.is(Opcode::LLVMAtomicCmpXchg) {
            ensure!(
                !capture(module, at.operand(0)).is_some_and(|found| found.crosses_teams),
                "{}: a GPU's teams cannot share a scalar that is not mapped; name it in a 'map' clause",
                line_of(at)
            );
        }
    }
    Ok(())
}
