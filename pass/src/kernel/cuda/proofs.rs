//! Adds to a CUDA kernel's signature the formulas that a launch evaluates: which bytes its threads may
//! touch, and when a thread is sure to write.
//!
//! It reads them from a copy of the model that takes the GPU's registers as parameters.

use crate::analysis::footprint::Model;
use crate::analysis::stores;
use crate::analysis::sure_paths::SurePaths;
use crate::device_code::Kernel;
use crate::import::clang::footprints::{MERGE, SIMPLIFY};
use crate::llvm::{Builder, Loop, Loops, Module, Value};
use crate::remarks::Id;
use anyhow::Result;
use berth_abi::Term;
use berth_abi::cuda::{Pointer, REGISTERS, SIZES, Signature};
use std::collections::HashSet;

/// With the number of a word, it names a call that stands beside each store through that word.
const WROTE: &str = "berth.wrote.";
const FOLD: &str = "simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg";
const MOST_PROOFS: usize = 4;

pub fn add(
    module: &Module,
    kernel: &Kernel,
    model: Value,
    signature: &mut Signature,
    sees_stores: bool,
) -> Result<()> {
    let first = model.parameters().len();
    let copy = model.clone_with_parameters(&[module.integer(32); REGISTERS.len()]);
    for (name, parameter) in REGISTERS.iter().zip(copy.parameters().split_off(first)) {
        for read in copy.calls_to(&format!("llvm.nvvm.read.ptx.sreg.{name}")) {
            read.replace_with(parameter);
        }
    }
    let sure = if sees_stores { stores::of(module, copy).unwrap_or_default() } else { Vec::new() };
    for store in sure.iter().filter(|store| store.length.is_none() && store.at.function() == copy) {
        if let Some(word) = store.parameter {
            Builder::before(module, store.at).call_void(&format!("{WROTE}{word}"), &[]);
        }
    }
    module.run_passes(copy, &format!("{SIMPLIFY},{MERGE}"))?;
    signature.reaches = Model::new(module, copy, &Loops::of(copy)).reaches();
    let over_threads = |word: usize| match word.checked_sub(first + SIZES) {
        // No loop has such a number.
        Some(place) => Term::Counter(usize::MAX - place, Term::Parameter(first + place).into()),
        None => Term::Parameter(word),
    };
    let addresses = signature.reaches.iter_mut().filter_map(|reach| reach.address.as_mut());
    addresses.for_each(|address| address.substitute(&over_threads));
    for pointer in &mut signature.pointers {
        add_sure_writes(module, kernel, copy, pointer)?;
    }
    copy.erase_function();
    Ok(())
}

fn add_sure_writes(
    module: &Module,
    kernel: &Kernel,
    copy: Value,
    pointer: &mut Pointer,
) -> Result<()> {
    let Some(mark) = pointer.word.map(|word| format!("{WROTE}{word}")) else { return Ok(()) };
    let Some(&first) = copy.calls_to(&mark).first() else { return Ok(()) };
    let proofs_in = |function: Value| -> Vec<_> {
        let loops = Loops::of(function);
        let paths = SurePaths::of(module, function, &loops);
        function.calls_to(&mark).iter().filter_map(|call| paths.to(call.block())).collect()
    };
    let first_rounds = cut_loops(module, copy, &mark)?;
    pointer.writes_if = [proofs_in(first_rounds), proofs_in(copy)].concat();
    first_rounds.erase_function();
    pointer.writes_if.sort_by_key(Vec::len);
    pointer.writes_if.dedup();
    pointer.writes_if.truncate(MOST_PROOFS);
    let name = &pointer.name;
    if pointer.writes_if.is_empty() {
        let message = format!(
            "memcuda update would wait for the kernel to tell whether '{name}' was written"
        );
        kernel.missed(Some(first), Id::Direction, &message);
    } else {
        kernel.done(
            Some(first),
            Id::Direction,
            &format!("a launch's arguments can prove that '{name}' is written"),
        );
    }
    Ok(())
}

/// A copy that returns where a loop around one of these calls would start its second round. Its
/// counters are then their first values.
fn cut_loops(module: &Module, function: Value, mark: &str) -> Result<Value> {
    let cut = function.clone_with_parameters(&[]);
    let loops = Loops::of(cut);
    let around = cut.calls_to(mark).into_iter().flat_map(|call| loops.around(call.block()));
    let latches: HashSet<_> = around.filter_map(Loop::latch).collect();
    drop(loops);
    latches.into_iter().for_each(|latch| latch.terminator().split_block().end_with_return());
    module.run_passes(cut, FOLD).map(|()| cut)
}
