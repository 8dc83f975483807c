//! Says how each address in a nest moves with a digit, and which digit should run along a warp.
//!
//! That an address does not depend on the digit is proved. How it moves is an estimate, which takes
//! every cast to keep its value, and no result depends on that.

use super::{Nest, address, moved};
use crate::analysis::formula::{self, Formula, Leaf};
use crate::llvm::{Loop, Module, Opcode, Value};
use berth_abi::{Term, WARP};
use std::collections::HashSet;

/// Memory moves in pieces of this size.
const SECTOR_BYTES: u64 = 32;
/// The cache makes up for scattered loads more than for scattered stores.
const STORE_WEIGHT: f64 = 2.0;
/// The source's order stays unless another needs less than this share of its sectors.
const WORTH_REORDERING: f64 = 0.8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Index {
    /// The same whatever the digit, and throughout an iteration.
    Constant,
    /// The same whatever the digit, and moved by a loop within the iteration.
    Loop,
    /// It moves with the digit by so many bytes, or by a stride that only the launch knows.
    Thread(Option<i64>),
    Unresolved,
}

/// The indices of a nest's accesses, for one digit or for the rounds of one inner loop.
pub struct Indices<'n> {
    nest: &'n Nest,
    digit: Option<Value>,
    rounds_of: Option<Loop<'n>>,
    dependents: HashSet<Value>,
}

impl<'n> Indices<'n> {
    pub fn along(nest: &'n Nest, digit: usize) -> Indices<'n> {
        let digit = nest.digits[digit];
        Indices { nest, digit: Some(digit), rounds_of: None, dependents: nest.dependents([digit]) }
    }

    pub fn along_loop(nest: &'n Nest, inner: Loop<'n>) -> Indices<'n> {
        Indices {
            nest,
            digit: None,
            rounds_of: Some(inner),
            dependents: nest.dependents(inner.header().phis()),
        }
    }

    pub fn of(&self, access: Value) -> Index {
        let address = address(access).expect("a load or a store");
        if !self.dependents.contains(&address) {
            let moves = address.is_instruction() && self.nest.is_in_inner_loop(address);
            return if moves { Index::Loop } else { Index::Constant };
        }
        let moving = self
            .nest
            .loops
            .evolution(address)
            .map(|all| self.classify(&formula::of(&self.nest.loops, all)));
        moving.filter(|&index| index != Index::Constant).unwrap_or(Index::Unresolved)
    }

    /// How many sectors a warp touches, if its threads lie along the digit.
    pub fn sectors(&self, access: Value) -> u64 {
        match self.of(access) {
            Index::Constant | Index::Loop => 1,
            Index::Thread(Some(bytes)) => {
                bytes.unsigned_abs().clamp(1, SECTOR_BYTES) * u64::from(WARP) / SECTOR_BYTES
            }
            Index::Thread(None) | Index::Unresolved => WARP.into(),
        }
    }

    /// A warp needs no more than it asks for. Fields of small structures, which share sectors, count.
    pub fn is_coalesced(&self, module: &Module, access: Value) -> bool {
        let bytes = module.size_of(moved(access).type_of());
        self.sectors(access) < WARP.into() || self.of(access) == Index::Thread(Some(bytes as i64))
    }

    fn classify(&self, formula: &Formula) -> Index {
        let moving = |parts: &[Formula]| -> Vec<_> {
            let all = parts.iter().map(|part| self.classify(part));
            all.filter(|&index| index != Index::Constant).collect()
        };
        let only = |moving: Vec<Index>| match moving[..] {
            [] => Index::Constant,
            [only] => only,
            _ => Index::Unresolved,
        };
        match formula {
            &Term::Parameter(leaf) => self.classify_leaf(leaf),
            Term::Signed(_, inner) | Term::Unsigned(_, inner) => self.classify(inner),
            // An index that is clamped at an edge.
            Term::Greatest(parts) | Term::Least(parts) => only(moving(parts)),
            Term::Sum(parts) => {
                moving(parts).into_iter().reduce(Index::plus).unwrap_or(Index::Constant)
            }
            Term::Product(factors) => match only(moving(factors)) {
                Index::Thread(step) => {
                    let fixed =
                        factors.iter().filter(|factor| self.classify(factor) == Index::Constant);
                    Index::Thread(fixed.fold(step, |step, factor| match factor {
                        &Term::Constant(number) => step?.checked_mul(number),
                        _ => None,
                    }))
                }
                other => other,
            },
            _ if formula
                .parameters()
                .into_iter()
                .all(|leaf| self.classify_leaf(leaf) == Index::Constant) =>
            {
                Index::Constant
            }
            _ => Index::Unresolved,
        }
    }

    fn classify_leaf(&self, leaf: Leaf) -> Index {
        match leaf {
            Leaf::Done(of) if Some(of) == self.rounds_of => Index::Thread(Some(1)),
            Leaf::Done(_) => Index::Constant,
            Leaf::Opaque(evolution) => match self.nest.loops.value(evolution) {
                Some(value) if Some(value) == self.digit => Index::Thread(Some(1)),
                Some(value) if !self.dependents.contains(&value) => Index::Constant,
                _ => Index::Unresolved,
            },
        }
    }
}

impl Index {
    fn plus(self, other: Index) -> Index {
        match (self, other) {
            (Index::Thread(left), Index::Thread(right)) => {
                Index::Thread(left.zip(right).and_then(|(left, right)| left.checked_add(right)))
            }
            _ => Index::Unresolved,
        }
    }
}

/// The digits by axis: the one for neighbouring threads first, then the others from the inside out.
/// A digit along which the remaining accesses are contiguous comes second.
pub fn axes(nest: &Nest) -> Vec<usize> {
    let (frequencies, accesses) = (nest.function.block_frequencies(), nest.accesses());
    let sectors = |digit| {
        let indices = Indices::along(nest, digit);
        let weight = |one: Value| if one.is(Opcode::LLVMStore) { STORE_WEIGHT } else { 1.0 };
        let cost =
            |&one: &Value| frequencies[&one.block()] * weight(one) * indices.sectors(one) as f64;
        accesses.iter().map(cost).sum()
    };
    let costs: Vec<f64> = (0..nest.digits.len()).map(sectors).collect();
    let mut axes: Vec<_> = (0..costs.len()).rev().collect();
    for place in 0..axes.len().min(2) {
        let cost = |index: usize| costs[axes[index]];
        let cheapest = (place..axes.len()).min_by(|&one, &other| cost(one).total_cmp(&cost(other)));
        if let Some(index) = cheapest.filter(|&one| cost(one) < WORTH_REORDERING * cost(place)) {
            axes[place..=index].rotate_right(1);
        }
    }
    axes
}

/// An access outside the inner loops is scattered along the first axis and contiguous along the second.
pub fn transposes(module: &Module, nest: &Nest, axes: &[usize]) -> bool {
    let &[first, second, ..] = axes else { return false };
    let (first, second) = (Indices::along(nest, first), Indices::along(nest, second));
    nest.accesses().into_iter().any(|one| {
        !nest.is_in_inner_loop(one)
            && !first.is_coalesced(module, one)
            && second.is_coalesced(module, one)
            && matches!(second.of(one), Index::Thread(_))
    })
}
