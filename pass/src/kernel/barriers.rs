//! Removes a group's block barriers that order nothing.
//!
//! A barrier orders what comes before it and what comes after. So it can go if no path has an access between it and the
//! barrier before, or the kernel's start; or between it and the barrier after, or the kernel's end.

use crate::llvm::{Module, Value};
use crate::nest::{is_branch, is_inert};
use crate::options::Options;
use anyhow::Result;
use std::collections::HashSet;

/// For `opt`. A compilation leaves the program's own barriers alone.
pub fn run(module: &Module, _: &Options) -> Result<()> {
    module
        .defined_functions()
        .into_iter()
        .filter(|function| function.is_gpu_entry())
        .for_each(remove_idle);
    Ok(())
}

pub fn remove_idle(function: Value) {
    for barrier in function.call_sites().into_iter().filter(|call| call.is_block_barrier()) {
        if is_clear(barrier, before) || is_clear(barrier, after) {
            barrier.erase();
        }
    }
}

fn is_clear(barrier: Value, neighbours: fn(Value) -> Vec<Value>) -> bool {
    let (mut pending, mut seen) = (neighbours(barrier), HashSet::from([barrier]));
    while let Some(at) = pending.pop() {
        if !seen.insert(at) || at.is_block_barrier() {
            continue;
        }
        if !(is_inert(at)
            || (is_branch(at) && !at.is_call())
            || at.calls("llvm.nvvm.bar.warp.sync"))
        {
            return false;
        }
        pending.extend(neighbours(at));
    }
    true
}

fn before(at: Value) -> Vec<Value> {
    let ends = || at.block().predecessors().into_iter().map(Value::terminator).collect();
    at.previous().map_or_else(ends, |previous| vec![previous])
}

fn after(at: Value) -> Vec<Value> {
    let starts = || at.block().successors().into_iter().map(|block| block.contents()[0]).collect();
    at.next().map_or_else(starts, |next| vec![next])
}
