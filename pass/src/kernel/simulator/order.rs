//! The order in which a warp whose threads have diverged runs their code, so that they meet again as soon as they can.

use crate::llvm::{Loop, Loops, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// In reverse post-order, with the blocks of each loop together. Those that nothing leads to come last.
pub fn of_blocks(function: Value) -> Vec<Value> {
    let (mut seen, mut left) = (HashSet::from([function.entry_block()]), HashMap::new());
    let mut path = vec![(function.entry_block(), function.entry_block().successors())];
    while let Some((block, successors)) = path.last_mut() {
        match successors.pop() {
            Some(next) if seen.insert(next) => path.push((next, next.successors())),
            Some(_) => {}
            None => {
                left.insert(*block, left.len() + 1);
                path.pop();
            }
        }
    }
    let (loops, mut blocks) = (Loops::of(function), function.blocks());
    blocks.sort_by_cached_key(|&block| {
        let nest: Vec<_> =
            [block].into_iter().chain(loops.around(block).map(Loop::header)).collect();
        let place = |block| usize::MAX - left.get(block).unwrap_or(&0);
        nest.iter().rev().map(place).collect::<Vec<_>>()
    });
    blocks
}

/// The blocks that lead back over an access or a call. Threads wait for each other there, or else some would start
/// the next iteration while others finish this one.
pub fn latches(blocks: &[Value]) -> HashSet<Value> {
    let places: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
    let may_wait = |at: &Value| match at.opcode() {
        Some(Opcode::LLVMLoad) => !at.operand(0).is(Opcode::LLVMAlloca),
        Some(Opcode::LLVMStore) => !at.operand(1).is(Opcode::LLVMAlloca),
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => true,
        _ => at.is_call() && at.accesses_memory(),
    };
    let (mut last_waiting, mut found) = (None, HashSet::new());
    for (place, &block) in blocks.iter().enumerate() {
        last_waiting = block.contents().iter().any(may_wait).then_some(place).or(last_waiting);
        if block.successors().iter().any(|next| Some(places[next]) <= last_waiting) {
            found.insert(block);
        }
    }
    found
}
