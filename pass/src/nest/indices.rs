//! Says how each address in a nest moves with a digit, and which digit should run along a warp.
//!
//! That an address does not depend on the digit is proved. How it moves is an estimate, which takes
//! every cast to keep its value, and no result depends on that.

use super::{Nest, address, moved};
use crate::llvm::{Evolution, Kind, Loop, Module, Opcode, Value};
use berth_abi::WARP;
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
        let moving = self.nest.loops.evolution(address).map(|all| self.classify(all));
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

    fn classify(&self, evolution: Evolution) -> Index {
        let node = self.nest.loops.node(evolution);
        let parts: Vec<_> = node.operands.iter().map(|&one| self.classify(one)).collect();
        let moving: Vec<_> = parts.iter().copied().filter(|&one| one != Index::Constant).collect();
        let number = |one: Evolution| self.nest.loops.node(one).value?.as_integer();
        match (node.kind, &moving[..]) {
            _ if self.digit.is_some() && node.value == self.digit => Index::Thread(Some(1)),
            (Kind::Recurrence, _) if node.in_loop == self.rounds_of => {
                Index::Thread(number(node.operands[1]))
            }
            _ if node.value.is_some_and(|one| self.dependents.contains(&one)) => Index::Unresolved,
            (_, []) => Index::Constant,
            _ if moving.contains(&Index::Unresolved) => Index::Unresolved,
            (Kind::Sum, _) => Index::Thread(moving.iter().try_fold(0, |sum: i64, one| match one {
                Index::Thread(step) => sum.checked_add((*step)?),
                _ => None,
            })),
            (Kind::Product, &[Index::Thread(step)]) => {
                let fixed = node.operands.iter().zip(&parts);
                let mut factors = fixed.filter(|(_, part)| **part == Index::Constant);
                let scale = |step| {
                    factors.try_fold(step, |step: i64, (&one, _)| step.checked_mul(number(one)?))
                };
                Index::Thread(step.and_then(scale))
            }
            (Kind::Recurrence, &[only]) if parts[0] == only => only,
            (Kind::Recurrence, _) => Index::Thread(None),
            // A greatest or a least is an index that is clamped at an edge.
            (kind, &[only]) if kind != Kind::Quotient && kind != Kind::Other => only,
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
