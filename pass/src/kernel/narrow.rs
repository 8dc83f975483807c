//! Tells LLVM that a nest's bounds of 64 bits fit 31, so that it computes indices from them in 32.
//!
//! The launch checks that. A nest has fewer than 2^31 iterations, so the check hardly ever costs it a variant: only
//! a parameter is narrowed with which the iterations grow, and only if no loop starts at a parameter.

use crate::llvm::{Builder, Module, Opcode, Value};
use berth_abi::{Condition, MOST_PLACES, Term};

/// What the other parameters are taken to be, while one is tried.
const USUAL: usize = 1000;

/// The numbers of the parameters to narrow.
pub fn choose(nest: Value, counts: &[Term]) -> Vec<usize> {
    let parameters = nest.parameters();
    let most_with = |index: usize, value: usize| {
        let mut values = vec![USUAL; parameters.len()];
        values[index] = value;
        counts.iter().filter_map(|count| count.value(&values)).max().unwrap_or(0) as u64
    };
    let mut bounds: Vec<_> = counts.iter().flat_map(Term::parameters).collect();
    bounds.sort_unstable();
    bounds.dedup();
    let are_ends =
        bounds.iter().all(|&index| most_with(index, USUAL * USUAL) > most_with(index, USUAL));
    bounds.retain(|&index| {
        are_ends
            && parameters[index].type_of().integer_bits() == Some(64)
            && most_with(index, 1 << 32) > MOST_PLACES
    });
    bounds
}

/// Returns what the launch has to check.
pub fn apply(module: &Module, nest: Value, index: usize) -> Condition {
    let parameter = nest.parameters()[index];
    let (users, builder) = (parameter.users(), Builder::at_start(module, nest));
    let low = builder.binary(Opcode::LLVMAnd, parameter, module.size(MOST_PLACES - 1));
    users.into_iter().for_each(|user| user.replace_operands(parameter, low));
    let left = Term::Unsigned(MOST_PLACES.ilog2(), Term::Parameter(index).into());
    Condition { left, right: Term::Parameter(index), holds_if: [false, true, false] }
}
