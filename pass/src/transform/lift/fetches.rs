//! Turns the loads that are the same in all iterations into parameters, which the launch reads from the
//! host's memory. That brings the pointers in shared variables and structures into sight, and the
//! bounds of inner loops.
//!
//! A number is fetched only if the kernel writes nothing through the pointer that leads to it. The launch
//! checks that no other write can reach it.

use super::serial::SIMPLIFY;
use crate::analysis::footprint::Model;
use crate::analysis::lifting::{derived_from, source_name, written_pointer};
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use berth_summary::lifted::Fetch;
use std::collections::HashSet;

/// Each round follows one more pointer.
const ROUNDS: usize = 8;
const MOST_NUMBERS: usize = 128;

/// Replaces the kernel.
pub fn apply(module: &Module, mut kernel: Value) -> (Value, Vec<Fetch>) {
    let mut all: Vec<Fetch> = Vec::new();
    let given = kernel.parameters().len();
    for _ in 0..ROUNDS {
        let (mut types, mut loads) = (Vec::new(), Vec::new());
        for (position, load, fetch) in invariant_loads(module, kernel) {
            let known = all.iter().position(|one| *one == fetch);
            if known.is_none() && (fetch.is_pointer || all.len() < MOST_NUMBERS) {
                types.extend(module.word_for(load.type_of()));
                all.push(fetch.clone());
            }
            loads.extend(
                all.iter().position(|one| *one == fetch).map(|index| (position, given + index)),
            );
        }
        if loads.is_empty() {
            break;
        }
        let copy = kernel.clone_with_parameters(&types);
        std::mem::replace(&mut kernel, copy).erase_function();
        let (instructions, parameters) = (kernel.instructions(), kernel.parameters());
        for (position, index) in loads {
            let (load, word) = (instructions[position], parameters[index]);
            name(word, load.operand(0));
            load.replace_with(Builder::at_start(module, kernel).out_of_word(word, load.type_of()));
        }
        kernel.simplify(SIMPLIFY);
    }
    (kernel, all)
}

/// Each with its position among the kernel's instructions.
fn invariant_loads(module: &Module, kernel: Value) -> Vec<(usize, Value, Fetch)> {
    let (instructions, loops) = (kernel.instructions(), Loops::of(kernel));
    let written: HashSet<_> = instructions.iter().filter_map(|&at| written_pointer(at)).collect();
    let pointers: Vec<_> =
        kernel.parameters().into_iter().filter(|one| one.type_of().is_pointer()).collect();
    let unwritten: Vec<_> =
        pointers.iter().copied().filter(|&one| derived_from(one).is_disjoint(&written)).collect();
    let model = Model::new(module, kernel, &loops);
    let fetch = |load: Value| {
        let (loaded, root) = (load.type_of(), load.operand(0).underlying_object());
        module.word_for(loaded)?;
        (!load.is_ordered()
            && if loaded.is_pointer() { &pointers } else { &unwritten }.contains(&root))
        .then_some(())?;
        let address = model.fixed_number(load.operand(0))?;
        Some(Fetch {
            address,
            bytes: module.stored_size_of(loaded) as usize,
            is_pointer: loaded.is_pointer(),
        })
    };
    let loads = instructions.into_iter().enumerate().filter(|(_, one)| one.is(Opcode::LLVMLoad));
    loads.filter_map(|(position, load)| Some((position, load, fetch(load)?))).collect()
}

/// A variable's value takes the name from its address.
fn name(word: Value, address: Value) {
    if word.name().is_empty() {
        let name = source_name(address);
        if !address.is_instruction() {
            address.set_name(&format!("{name}.address"));
        }
        word.set_name(&if address.is_instruction() { format!("{name}[]") } else { name });
    }
}
