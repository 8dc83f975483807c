//! Bounds what a file's merged, staged and specialised variants add to the time that it takes to
//! compile. That time goes with their instructions, most of it in LLVM's back end and in `ptxas`.

use crate::nest::Nest;
use crate::options::Options;
use berth_abi::Variants;
use std::cell::Cell;

/// A few seconds' worth, and a little more with every kernel.
const FOR_A_FILE: usize = 5000;
const FOR_A_KERNEL: usize = 20;
/// LLVM has yet to unroll the inner loops.
const UNROLLED: usize = 4;

/// In instructions.
pub struct CompileBudget(Cell<usize>);

impl CompileBudget {
    pub fn new(options: &Options) -> CompileBudget {
        CompileBudget(Cell::new(if options.variants == Variants::All {
            usize::MAX
        } else {
            FOR_A_FILE
        }))
    }

    pub fn add_kernel(&self) {
        self.0.set(self.0.get().saturating_add(FOR_A_KERNEL));
    }

    /// What a kernel brings is too little for a variant by itself.
    pub fn is_left(&self) -> bool {
        self.0.get() > FOR_A_FILE / 10
    }

    pub fn spend(&self, variant: &Nest) {
        let weight = |one| if variant.is_in_inner_loop(one) { UNROLLED } else { 1 };
        let cost = variant.function.instructions().into_iter().map(weight).sum();
        self.0.set(self.0.get().saturating_sub(cost));
    }
}
