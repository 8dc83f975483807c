//! Spreads the loop within a nest's iteration over threads too, by giving it a digit.
//! [`crate::nest::inner_loop`] has the conditions.

use crate::llvm::{Builder, Module};
use crate::nest::inner_loop::Independent;
use crate::nest::{self, Nest};

pub fn apply(module: &Module, nest: &Nest, Independent { inner, counters, .. }: &Independent) {
    let (_, preheader, latch, exit) = inner.ends().expect("a loop whose rounds are known");
    let last = *nest.digits.last().expect("a nest has a digit");
    let digit = nest::digit(module, &Builder::after(module, last), nest.digits.len());
    let steps: Vec<_> =
        counters.iter().map(|&(_, step)| nest.loops.compute_before(step, *inner)).collect();
    let builder = Builder::before(module, preheader.terminator());
    for (&(counter, _), step) in counters.iter().zip(steps) {
        let start = counter.incoming(preheader).expect("a phi of the header");
        counter.replace_with(builder.advance(start, digit, step));
    }
    latch.jump_to(exit);
}
