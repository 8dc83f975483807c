//! How often each instruction of a kernel runs, and which operands are the same across a warp.
//!
//! Both are estimates that guide placement; no result depends on them. LLVM gives the frequencies
//! and the uniformity inside each function, and this joins them along calls.

use super::points_to::{Object, PointsTo};
use crate::llvm::{Opcode, Value};
use std::collections::{HashMap, HashSet};

/// Calls deeper than this add nothing to the estimate, which ends recursion.
const CALL_DEPTH: usize = 16;

pub struct Reads {
    frequencies: HashMap<Value, f64>,
    divergent: HashSet<(Value, usize)>,
}

impl Reads {
    pub fn of(kernel: Value, pointers: &PointsTo) -> Reads {
        Reads { frequencies: frequencies(kernel, pointers), divergent: divergent_uses(pointers) }
    }

    /// For one thread, in one launch.
    pub fn frequency(&self, instruction: Value) -> f64 {
        self.frequencies.get(&instruction.block()).copied().unwrap_or_default()
    }

    pub fn is_uniform(&self, instruction: Value, operand: usize) -> bool {
        !self.divergent.contains(&(instruction, operand))
    }
}

fn frequencies(kernel: Value, pointers: &PointsTo) -> HashMap<Value, f64> {
    let functions = &pointers.functions;
    let local: HashMap<_, _> = functions.iter().flat_map(|one| one.block_frequencies()).collect();
    let mut entries = HashMap::from([(kernel, 1.0)]);
    for _ in 0..CALL_DEPTH {
        let mut deeper = HashMap::from([(kernel, 1.0)]);
        for call in &pointers.calls {
            let callers = entries.get(&call.at.function()).unwrap_or(&0.0);
            *deeper.entry(call.callee).or_default() += callers * local[&call.at.block()];
        }
        entries = deeper;
    }
    let blocks = entries.iter().flat_map(|(function, &calls)| {
        function.blocks().into_iter().map(move |block| (block, calls))
    });
    blocks.map(|(block, calls)| (block, calls * local[&block])).collect()
}

fn divergent_uses(pointers: &PointsTo) -> HashSet<(Value, usize)> {
    let mut divergent = HashSet::new();
    let mut parameters = HashSet::new();
    let mut pending: Vec<_> = pointers.functions.iter().rev().copied().collect();
    while let Some(function) = pending.pop() {
        let varying = function.instructions().into_iter().filter(|&one| varies(one, pointers));
        let passed = function.parameters().into_iter().filter(|one| parameters.contains(one));
        divergent.extend(function.divergent_uses(varying.chain(passed).collect()));
        for call in pointers.calls.iter().filter(|call| call.at.function() == function) {
            for &(operand, parameter) in &call.bindings {
                let is_new =
                    divergent.contains(&(call.at, operand)) && parameters.insert(parameter);
                if is_new && !pending.contains(&call.callee) {
                    pending.push(call.callee);
                }
            }
        }
    }
    divergent
}

/// The result may differ among threads even when the operands do not.
fn varies(instruction: Value, pointers: &PointsTo) -> bool {
    if instruction.is_call() {
        let name = instruction.callee_name();
        let is_thread = name.contains("sreg.tid") || name.contains("sreg.lane");
        let is_arithmetic = name.starts_with("llvm.") && !instruction.accesses_memory();
        return !instruction.type_of().is_void() && (is_thread || !is_arithmetic);
    }
    let in_own_frame = |object: &Object| matches!(object, Object::Stack(slot) if slot.function() == instruction.function());
    match instruction.opcode() {
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => true,
        Some(Opcode::LLVMLoad) => pointers.of(instruction.operand(0)).keys().any(in_own_frame),
        _ => false,
    }
}
