//! Turns the loads that are the same in all iterations into parameters, which the launch reads from
//! the host's memory. That brings the pointers in shared variables and structures into sight, and
//! the bounds of inner loops.
//!
//! A number is fetched only if the kernel writes nothing through the pointer that leads to it. The
//! launch checks that no other write can reach it.

use super::analysis::{derived_from, read_pointer, source_name};
use super::team_copy::SIMPLIFY;
use crate::analysis::footprint::Model;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use berth_abi::lifted::Fetch;
use std::collections::{HashMap, HashSet};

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
    hoist_bounds(kernel);
    (kernel, all)
}

/// Scalar evolution counts a loop only if its bound is computed before it, which `n / 2` is not yet.
fn hoist_bounds(kernel: Value) {
    let loops = Loops::of(kernel);
    for header in kernel.blocks() {
        let Some(of) = loops.around(header).next().filter(|of| of.header() == header) else {
            continue;
        };
        let (blocks, Some(preheader)) = (of.blocks(), of.preheader()) else { continue };
        let is_fixed = |value: Value| !value.is_instruction() || !blocks.contains(&value.block());
        for at in header.contents().into_iter().skip(header.phis().len()) {
            if at.next().is_some() && at.is_pure() && at.operands().all(is_fixed) {
                at.move_before(preheader.terminator());
            }
        }
    }
}

/// Each with its position among the kernel's instructions.
fn invariant_loads(module: &Module, kernel: Value) -> Vec<(usize, Value, Fetch)> {
    let (instructions, loops) = (kernel.instructions(), Loops::of(kernel));
    let model = Model::new(module, kernel, &loops);
    let written: HashSet<_> = instructions.iter().filter_map(|&at| at.written()).collect();
    let read = instructions.iter().filter_map(|&at| read_pointer(at));
    let indexed: HashSet<_> =
        read.filter(|&address| model.fixed_number(address).is_none()).collect();
    let roots = kernel.parameters().into_iter().filter(|one| one.type_of().is_pointer());
    let roots: HashMap<_, _> = roots.map(|root| (root, derived_from(root))).collect();
    let fetch = |load: Value| {
        let (loaded, derived) = (load.type_of(), roots.get(&load.operand(0).underlying_object())?);
        // An array's element may be current on the device alone, and only a bound is worth waiting
        // for.
        let is_worth_it = loaded.integer_bits().is_some() || derived.is_disjoint(&indexed);
        let is_wanted = loaded.is_pointer() || (derived.is_disjoint(&written) && is_worth_it);
        module.word_for(loaded).filter(|_| is_wanted && !load.is_ordered())?;
        let address = model.fixed_number(load.operand(0))?;
        Some(Fetch {
            address,
            bytes: module.stored_size_of(loaded) as usize,
            is_pointer: loaded.is_pointer(),
        })
    };
    let loads =
        instructions.iter().copied().enumerate().filter(|(_, one)| one.is(Opcode::LLVMLoad));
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
