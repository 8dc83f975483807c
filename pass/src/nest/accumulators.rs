//! Proves that a loop within a nest's iteration only accumulates into a value, with one operator.
//! Sharing its rounds among threads then only reorders a reduction.

use super::Nest;
use crate::llvm::{Builder, Loop, Module, Opcode, Value};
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

/// A phi of an inner loop's header, whose rounds only add to it or the like.
pub struct Accumulator {
    pub phi: Value,
    /// What a round hands to the next.
    pub result: Value,
    /// All that a round computes from the phi.
    pub chain: HashSet<Value>,
    /// The one instruction of an operator other than addition.
    operator: Option<Value>,
    /// Its arithmetic is exact, or has the flags for that.
    pub may_be_reordered: bool,
    /// Its one piece of arithmetic, if that takes the phi itself and the rest only choose between the two.
    pub only_link: Option<Value>,
}

pub fn of(inner: Loop, phi: Value) -> Option<Accumulator> {
    let (result, blocks) = (phi.incoming(inner.latch()?)?, inner.blocks());
    let (mut chain, mut pending) = (HashSet::from([phi]), vec![phi]);
    while let Some(value) = pending.pop() {
        let users = value.users().into_iter().filter(|user| blocks.contains(&user.block()));
        pending.extend(users.filter(|&user| chain.insert(user)));
    }
    let links = chain.iter().filter(|&&at| at != phi).map(|&at| Some((at, link(at, &chain)?)));
    let mut links: Vec<_> = links.collect::<Option<_>>()?;
    links.retain(|(_, link)| *link != Link::Neutral);
    let operator = links.iter().find(|(_, link)| *link == Link::Other).map(|&(at, _)| at);
    let of = phi.type_of();
    let is_exact = of.integer_bits().is_some_and(|bits| bits <= 64);
    let is_simple = (is_exact || of.is_float() || of.is_double())
        && chain.contains(&result)
        && operator.is_none_or(|at| links.len() == 1 && at.type_of() == of);
    let may_be_reordered = is_exact || links.iter().all(|(at, _)| at.may_be_reassociated());
    let is_choice = |at: &Value| {
        at.is(Opcode::LLVMPHI) || (at.is(Opcode::LLVMSelect) && !chain.contains(&at.operand(0)))
    };
    let only_link = match chain.iter().filter(|at| !is_choice(at)).collect::<Vec<_>>()[..] {
        [&link] if links.len() == 1 && links[0].0 == link => {
            link.operands().any(|operand| operand == phi).then_some(link)
        }
        _ => None,
    };
    is_simple.then_some(Accumulator { phi, result, chain, operator, may_be_reordered, only_link })
}

impl Accumulator {
    /// What a second part starts from. `None` if the first's start may count twice, as in a maximum.
    pub fn identity(&self, module: &Module, builder: &Builder) -> Option<Value> {
        use Opcode::*;
        let of = self.phi.type_of();
        match self.operator.and_then(Value::opcode) {
            None if of.is_floating_point() => {
                let negative_zero = module.size(1 << (8 * module.size_of(of) - 1));
                Some(builder.out_of_word(negative_zero, of))
            }
            None | Some(LLVMXor) => Some(of.zero()),
            Some(LLVMMul) => Some(of.constant(1)),
            Some(LLVMFMul) => Some(builder.cast(LLVMUIToFP, module.int(1), of)),
            _ => None,
        }
    }

    pub fn combine(&self, builder: &Builder, left: Value, right: Value) -> Value {
        let Some(operator) = self.operator else {
            let is_real = left.type_of().is_floating_point();
            return builder.binary(
                if is_real { Opcode::LLVMFAdd } else { Opcode::LLVMAdd },
                left,
                right,
            );
        };
        let copy_with = |original: Value, first: usize| {
            let copy = builder.copy(original);
            for index in [first, first + 1] {
                let is_own = self.chain.contains(&original.operand(index));
                copy.set_operand(index, if is_own { left } else { right });
            }
            copy
        };
        let test = operator.is(Opcode::LLVMSelect).then(|| copy_with(operator.operand(0), 0));
        let combined = copy_with(operator, usize::from(test.is_some()));
        test.into_iter().for_each(|test| combined.set_operand(0, test));
        combined
    }

    /// A maximum of real numbers is not, for zeros and what is not a number.
    pub fn is_commutative(&self) -> bool {
        self.operator.is_none() || !self.phi.type_of().is_floating_point()
    }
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
