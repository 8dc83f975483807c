//! Estimates how an iteration's work varies between the runs of a loop. No result depends on it.

use super::marks::Marked;
use crate::analysis::footprint::Model;
use crate::llvm::{Loops, Module, Value};
use berth_abi::Term;

const MOST_NESTS: usize = 8;

/// How often its deepest inner loops run, as far as the parameters say. `None` if they say nothing.
pub fn of(module: &Module, kernel: Value) -> Option<Term> {
    let loops = Loops::of(kernel);
    let model = Model::new(module, kernel, &loops);
    let mut nests = Vec::new();
    for inner in loops.within(Marked::of_kernel(kernel).as_loop(&loops)?) {
        let counts: Vec<_> = loops.around(inner.header()).filter_map(|of| model.runs(of)).collect();
        if counts.iter().any(|count| !count.parameters().is_empty()) && !nests.contains(&counts) {
            nests.push(counts);
        }
    }
    nests.sort_by_key(|counts| std::cmp::Reverse(counts.len()));
    let products: Vec<_> = nests.into_iter().take(MOST_NESTS).map(Term::Product).collect();
    (!products.is_empty()).then_some(Term::Sum(products))
}
