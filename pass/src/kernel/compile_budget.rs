//! Bounds what a file's merged, staged and specialised variants add to the time that it takes to
//! compile. That time goes with their instructions, most of it in LLVM's back end and in `ptxas`.

use crate::nest::Nest;
use crate::options::Options;
use berth_abi::Variants;
use std::cell::Cell;

/// A few seconds' worth, and a little more with every kernel.
const FOR_A_FILE: usize = 5000;
const FOR_A_KERNEL: usize = 20;
/// What a matrix product takes.
const OF_A_PRODUCT: usize = 400;
/// LLVM has yet to unroll the inner loops.
const UNROLLED: usize = 4;

/// In instructions.
pub struct CompileBudget {
    left: Cell<usize>,
    reserved: Cell<usize>,
}

impl CompileBudget {
    pub fn new(options: &Options) -> CompileBudget {
        let left = if options.variants == Variants::All { usize::MAX } else { FOR_A_FILE };
        CompileBudget { left: left.into(), reserved: 0.into() }
    }

    /// Deeper loops gain more, so some is kept for the later kernels that have them.
    pub fn add_kernel(&self, deeper_ones_later: usize) {
        self.reserved.set(deeper_ones_later * OF_A_PRODUCT);
        self.left.set(self.left.get().saturating_add(FOR_A_KERNEL));
    }

    /// What a kernel brings is too little for a variant by itself.
    pub fn is_left(&self) -> bool {
        self.left.get() > FOR_A_FILE / 10 + self.reserved.get()
    }

    pub fn spend(&self, variant: &Nest) {
        let weight = |one| if variant.is_in_inner_loop(one) { UNROLLED } else { 1 };
        let cost = variant.function.instructions().into_iter().map(weight).sum();
        self.left.set(self.left.get().saturating_sub(cost));
    }
}
