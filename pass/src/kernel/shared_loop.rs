//! A loop that a group is to share, as the analyses see it before any branch changes.

use crate::llvm::{Builder, Module, Value};
use crate::nest::Nest;
use crate::nest::groups::Shared;

pub struct SharedLoop {
    pub blocks: Vec<Value>,
    pub header: Value,
    pub preheader: Value,
    pub latch: Value,
    pub exit: Value,
    /// The number of its last iteration, in 32 bits or more.
    pub last: Value,
    /// One for each counter.
    pub steps: Vec<Value>,
}

impl SharedLoop {
    pub fn of(module: &Module, nest: &Nest, Shared { inner, counters, .. }: &Shared) -> SharedLoop {
        let (header, preheader, latch, exit) = inner.ends().expect("a loop whose rounds are known");
        let steps =
            counters.iter().map(|&(_, step)| nest.loops.compute_before(step, *inner)).collect();
        let mut last = nest.loops.compute_repeats(*inner);
        if last.type_of().integer_bits() < Some(32) {
            last = Builder::before(module, preheader.terminator()).resize(last, module.integer(32));
        }
        SharedLoop { blocks: inner.blocks(), header, preheader, latch, exit, last, steps }
    }

    /// For each accumulator, what uses its result after the loop.
    pub fn later_users(&self, shared: &Shared) -> Vec<Vec<Value>> {
        let is_later = |user: &Value| !self.blocks.contains(&user.block());
        shared
            .accumulators
            .iter()
            .map(|sum| sum.result.users().into_iter().filter(is_later).collect())
            .collect()
    }
}
