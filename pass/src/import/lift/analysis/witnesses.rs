//! Finds [`Witness`]es for the arrays of a lifted kernel whose indices are loaded, as in `x[column[k]]`.
//!
//! A witness is an access in the first iteration of each inner loop around it. Its address, and every branch that leads
//! there, depend only on the parameters, the digits and loads that nothing in the iteration can have changed. It assumes
//! that inner loops end.

use super::arrays::Arrays;
use super::guards::{add_conditions, dominator};
use super::marks::{DIGIT, Marked, STOP};
use super::{closure, read_pointer};
use crate::analysis::footprint::Model;
use crate::llvm::{Builder, Loop, Loops, Module, Opcode, Value};
use berth_abi::lifted::{Fetch, Reach, Witness};
use berth_abi::{Access, Term};
use std::collections::{HashMap, HashSet};

/// For each array.
const MOST_TRIES: usize = 16;
const MOST_WITNESSES: usize = 2;
const MOST_INSTRUCTIONS: usize = 200;

/// An access with the branches that lead to it, and the loads that they need, each after those that it needs itself.
struct Found {
    array: usize,
    pointer: Value,
    tests: Vec<(Value, bool)>,
    loads: Vec<Value>,
}

struct Kernel<'k> {
    loops: &'k Loops,
    parallel: Loop<'k>,
    arrays: &'k Arrays,
    next_after: HashMap<Value, Value>,
}

pub fn find(module: &Module, function: Value, arrays: &Arrays, reaches: &[Reach]) -> Vec<Witness> {
    let lacks_formula = |index: &usize| {
        let array = &arrays.all[*index];
        array.pointers.len() == 1
            && array.rows.is_none()
            && !array.is_variables()
            && reaches.iter().any(|reach| reach.array == *index && reach.address.is_none())
    };
    // On the host, an error may keep later iterations from running at all.
    if !function.calls_to(STOP).is_empty() {
        return Vec::new();
    }
    let loops = &Loops::of(function);
    let parallel = Marked::of_kernel(function).as_loop(loops).expect("checked when it was cut");
    let kernel = Kernel { loops, parallel, arrays, next_after: function.post_dominators() };
    let (instructions, mut found) = (parallel.instructions(), Vec::new());
    for array in (0..arrays.all.len()).filter(lacks_formula) {
        let access = |&at: &Value| {
            let pointer = read_pointer(at).or(at.written()).filter(|_| !at.is_call())?;
            (arrays.of(pointer) == Some(array)).then_some((at, pointer))
        };
        let accesses = instructions.iter().filter_map(access).take(MOST_TRIES);
        let witnesses = accesses.filter_map(|(at, pointer)| kernel.witness(array, at, pointer));
        found.extend(witnesses.take(MOST_WITNESSES));
    }
    if found.is_empty() { Vec::new() } else { describe(module, function, &found) }
}

impl Kernel<'_> {
    fn witness(&self, array: usize, at: Value, pointer: Value) -> Option<Found> {
        let around: Vec<_> = self.loops.around(at.block()).collect();
        around.iter().all(|of| of.exiting() == Some(of.header())).then_some(())?;
        let (mut block, mut tests) = (at.block(), Vec::new());
        while block != self.parallel.header().successors()[0] {
            let above = dominator(self.loops, block)?;
            if self.next_after.get(&above) != Some(&block) {
                let test = above.condition().filter(|_| block.predecessors() == [above])?;
                tests.push((test, above.successors()[0] == block));
            }
            block = above;
        }
        let (mut seen, mut loads) = (HashSet::new(), Vec::new());
        for value in tests.iter().map(|&(test, _)| test).chain([pointer]) {
            self.follow(value, &around, &mut seen, &mut loads)?;
        }
        Some(Found { array, pointer, tests, loads })
    }

    /// Fails unless the value is known in the first iteration of each loop `around` the access.
    fn follow(
        &self,
        value: Value,
        around: &[Loop],
        seen: &mut HashSet<Value>,
        loads: &mut Vec<Value>,
    ) -> Option<()> {
        if !value.is_instruction() || value.callee_name().starts_with(DIGIT) || !seen.insert(value)
        {
            return Some(());
        }
        let holder = self.loops.holding(value);
        (seen.len() <= MOST_INSTRUCTIONS && holder.is_none_or(|of| around.contains(&of)))
            .then_some(())?;
        if value.is(Opcode::LLVMPHI) {
            let inner = holder.filter(|&of| of != self.parallel && of.header() == value.block())?;
            return self.follow(value.incoming(inner.preheader()?)?, around, seen, loads);
        }
        let is_load = value.is(Opcode::LLVMLoad);
        (if is_load { self.is_unchanged(value) } else { value.is_pure() }).then_some(())?;
        value.operands().try_for_each(|operand| self.follow(operand, around, seen, loads))?;
        loads.extend(is_load.then_some(value));
        Some(())
    }

    /// It loads an integer that the kernel only reads, before the iteration has written any array, which might be the same.
    fn is_unchanged(&self, load: Value) -> bool {
        let before = |block: Value| {
            let entered = self.loops.around(load.block()).find(|of| of.header() == block);
            match entered {
                Some(of) if of == self.parallel => Vec::new(),
                Some(of) => {
                    of.preheader().map_or_else(|| block.predecessors(), |block| vec![block])
                }
                None => block.predecessors(),
            }
        };
        let blocks = closure(before(load.block()), before).into_iter().flat_map(Value::contents);
        let mut earlier = std::iter::successors(load.previous(), |at| at.previous()).chain(blocks);
        let array = self.arrays.of(load.operand(0)).map(|array| &self.arrays.all[array]);
        array.is_some_and(|array| array.access == Access::Read)
            && load.type_of().integer_bits().is_some_and(|bits| bits <= 64)
            && !load.is_ordered()
            && !earlier.any(|at| at.written().is_some_and(|to| self.arrays.of(to).is_some()))
    }
}

/// Reads the terms off a copy of the kernel in which parameters stand for the digits and the loads, and no loop counts.
fn describe(module: &Module, kernel: Value, found: &[Found]) -> Vec<Witness> {
    let digits = Marked::of_kernel(kernel).digits;
    let mut replaced = digits.clone();
    for &load in found.iter().flat_map(|witness| &witness.loads) {
        replaced.extend((!replaced.contains(&load)).then_some(load));
    }
    let function = kernel.clone_with_parameters(&vec![module.integer(64); replaced.len()]);
    let copies: HashMap<_, _> =
        kernel.instructions().into_iter().zip(function.instructions()).collect();
    let first = kernel.parameters().len();
    // This has a user that the replacements reach, and is an instruction even for a parameter.
    let anchored = |value: Value, before: Value| {
        let value = copies.get(&value).copied().unwrap_or_else(|| {
            kernel
                .parameters()
                .iter()
                .position(|&own| own == value)
                .map_or(value, |index| function.parameters()[index])
        });
        Builder::before(module, before).at_offset(value, 0)
    };
    let end = Marked::of_kernel(function).next.block().terminator();
    let place = |value: Value| copies.get(&value).map_or(end, |copy| copy.block().terminator());
    let pointers = found
        .iter()
        .map(|witness| witness.pointer)
        .chain(replaced[digits.len()..].iter().map(|load| load.operand(0)));
    let addresses: HashMap<_, _> =
        pointers.map(|pointer| (pointer, anchored(pointer, place(pointer)))).collect();
    for (value, parameter) in
        replaced.iter().map(|value| copies[value]).zip(function.parameters().split_off(first))
    {
        value.replace_uses(Builder::before(module, value).resize(parameter, value.type_of()));
    }
    let loops = Loops::of(function);
    let starts = function.blocks().into_iter().flat_map(Value::phis).filter_map(|phi| {
        let preheader = loops.holding(phi).filter(|of| of.header() == phi.block())?.preheader()?;
        Some((phi, phi.operand_from(preheader)?))
    });
    starts
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|(phi, start)| phi.replace_uses(phi.operand(start)));

    let loops = Loops::of(function);
    let model = Model::new(module, function, &loops);
    let witness = |Found { array, pointer, tests, loads }: &Found| {
        let renumbered = |mut term: Term| {
            term.substitute(&|index| {
                let load = index
                    .checked_sub(first)
                    .and_then(|added| loads.iter().position(|&load| load == replaced[added]));
                Term::Parameter(load.map_or(index, |load| first + digits.len() + load))
            });
            term
        };
        let address = |pointer: Value| model.fixed_number(addresses[&pointer]).map(renumbered);
        let mut conditions = Vec::new();
        for &(test, result) in tests {
            let test = *copies.get(&test)?;
            let builder = Builder::before(module, test.block().terminator());
            add_conditions(&model, &builder, test, result, &mut conditions).then_some(())?;
        }
        for side in conditions.iter_mut().flat_map(|both| [&mut both.left, &mut both.right]) {
            *side = renumbered(side.clone());
        }
        let fetch = |load: &Value| {
            let bytes = module.stored_size_of(load.type_of()) as usize;
            Some(Fetch { address: address(load.operand(0))?, bytes, is_pointer: false })
        };
        let loads = loads.iter().map(fetch).collect::<Option<_>>()?;
        Some(Witness { array: *array, loads, conditions, address: address(*pointer)? })
    };
    let witnesses = found.iter().filter_map(witness).collect();
    drop(loops);
    function.erase_function();
    witnesses
}
