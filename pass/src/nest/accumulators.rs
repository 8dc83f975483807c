//! Proves that a loop within a nest's iteration only accumulates into the values that a thread
//! carries, each with one operator. Sharing its rounds among threads then only reorders a reduction.

use super::Nest;
use crate::llvm::{Loop, Opcode, Value};
use std::collections::HashSet;

/// What an instruction does to the accumulator.
#[derive(PartialEq, Eq)]
enum Link {
    /// It hands it on, converts it, or compares it for a `select`.
    Neutral,
    Additive,
    /// Another associative operator. Two of them need not be associative together.
    Other,
}

/// Everything that is computed from the carried values.
pub fn through(nest: &Nest, inner: Loop) -> Option<HashSet<Value>> {
    let (header, preheader, latch, _) = inner.ends()?;
    let inside: HashSet<_> = inner.instructions().into_iter().collect();
    let mut all = HashSet::new();
    for carried in nest.carried() {
        let chain = nest.dependents([carried]);
        let own: Vec<_> = header.phis().into_iter().filter(|phi| chain.contains(phi)).collect();
        let [accumulator] = own[..] else { return None };
        let result = accumulator.incoming(latch)?;
        let crosses = |one: Value| {
            one.users()
                .iter()
                .any(|user| *user != accumulator && inside.contains(user) != inside.contains(&one))
        };
        let is_closed = accumulator.incoming(preheader) == Some(carried)
            && chain.iter().all(|&one| (one == result || !crosses(one)) && all.insert(one));
        let links = chain.iter().filter(|&&one| one != carried).map(|&one| {
            link(one, &chain).filter(|_| inside.contains(&one) || one.is(Opcode::LLVMPHI))
        });
        let mut links: Vec<_> = links.collect::<Option<_>>()?;
        links.retain(|link| *link != Link::Neutral);
        (is_closed && (links.len() == 1 || !links.contains(&Link::Other))).then_some(())?;
    }
    Some(all)
}

fn link(at: Value, chain: &HashSet<Value>) -> Option<Link> {
    use Opcode::*;
    let operands: Vec<_> = if at.is_call() { at.arguments() } else { at.operands().collect() };
    let own: Vec<_> =
        (0..operands.len()).filter(|&index| chain.contains(&operands[index])).collect();
    let calls = |names: &[&str]| names.iter().any(|name| at.callee_name().starts_with(name));
    match (at.opcode()?, &own[..]) {
        (LLVMPHI | LLVMFPExt | LLVMFPTrunc, _) if own.len() == operands.len() => {
            Some(Link::Neutral)
        }
        (LLVMSelect, [1, 2]) | (LLVMICmp | LLVMFCmp, [_]) => Some(Link::Neutral),
        (LLVMAdd | LLVMFAdd, [_]) | (LLVMSub | LLVMFSub, [0]) => Some(Link::Additive),
        (LLVMCall, [2]) if calls(&["llvm.fmuladd.", "llvm.fma."]) => Some(Link::Additive),
        (LLVMMul | LLVMFMul | LLVMAnd | LLVMOr | LLVMXor, [_]) => Some(Link::Other),
        (LLVMCall, [_])
            if calls(&[
                "llvm.smax.",
                "llvm.smin.",
                "llvm.umax.",
                "llvm.umin.",
                "llvm.max",
                "llvm.min",
            ]) =>
        {
            Some(Link::Other)
        }
        (LLVMSelect, [0, _]) => is_extreme(at).then_some(Link::Other),
        _ => None,
    }
    .filter(|_| !is_comparison(at) || at.users().into_iter().all(is_extreme))
}

fn is_comparison(at: Value) -> bool {
    at.is(Opcode::LLVMICmp) || at.is(Opcode::LLVMFCmp)
}

/// A `select` of one of the two values that its condition compares.
fn is_extreme(at: Value) -> bool {
    at.is(Opcode::LLVMSelect) && is_comparison(at.operand(0)) && {
        let [left, right] = [0, 1].map(|index| at.operand(0).operand(index));
        [[left, right], [right, left]].contains(&[at.operand(1), at.operand(2)])
    }
}
