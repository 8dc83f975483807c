//! Makes kernels of pairs of nests: an iteration of the first goes at the start of the second's.
//!
//! Nothing here shows that a pair is ever launched together, or that it may be. The runtime proves that from the two
//! launches' footprints, so a fused kernel takes any of its pointers to alias any of the other nest's. Each value goes from
//! one nest to the other through memory, and so is rounded as before.

use super::reshape::{FINISH, nest_of};
use super::thread_map;
use crate::analysis::operands::Classification;
use crate::device_code::{Kernel, NestNote, parent_of};
use crate::llvm::{Builder, Module, Opcode, Type, Value};
use crate::nest::{Nest, address, indices, inner_loop, is_harmless, is_inert, moved};
use crate::options::Options;
use crate::remarks::Id;
use anyhow::{Context, Result};
use berth_abi::{Access, Layout, Levels, Optimisation, Tiling, Variant, Variants, fused_symbol};
use std::collections::HashSet;

/// A longer iteration gains little from the loads and the launch that it saves.
const MOST_INSTRUCTIONS: usize = 200;
/// Of one file. Each takes as long to compile as a variant.
const MOST_PAIRS: usize = 8;
/// A kernel with one of these would lose more than it gains. So would one with inner loops that is merged.
const BETTER_ALONE: [Optimisation; 3] =
    [Optimisation::Stage, Optimisation::Specialise, Optimisation::Divisors];

/// A copy of a kernel's nest, which is named as its summary's fusible variant.
pub struct Part {
    kernel: Kernel,
    function: Value,
    layout: Layout,
    axes: Vec<usize>,
    may_be_first: bool,
    reduces: bool,
    has_inner_loops: bool,
    /// An iteration touches one place in each array.
    is_elementwise: bool,
    /// Its function has no other kernel.
    is_helper: bool,
    /// The types that it loads and stores.
    moved: Vec<Type>,
    written: Vec<String>,
    used: Vec<String>,
}

/// What shows that a pair is likely, from the most to the least.
#[derive(Clone, Copy)]
enum Hint {
    /// They follow each other in one function, and share an array that one of them writes.
    Neighbours,
    /// The second reduces, as a dot product after an update does.
    Reduction,
    /// They are elementwise and in different functions, which any caller may call in turn.
    OtherFunction,
    /// They are one kernel, whose function may be called twice.
    Same,
    /// Nothing does.
    None,
}

/// Whether a nest with these variants may be a part of a fused kernel.
pub fn suits<'v>(
    nest: &Nest,
    note: &NestNote,
    classification: &Classification,
    mut variants: impl Iterator<Item = &'v Variant>,
) -> bool {
    let (body, is_plain) = (nest.body(), |variant: &Variant| {
        variant.tables.is_empty()
            && (variant.textures.is_empty() || variant.is_on_trial)
            && !BETTER_ALONE.iter().any(|better| variant.optimisations.contains(better))
            && (nest.inner_loops().is_empty()
                || !variant.optimisations.contains(&Optimisation::Merge))
    });
    note.sharing.is_free
        && note.sharing.levels != Levels::Nested
        && !classification.reads_elsewhere
        && classification.writes_elsewhere.is_none()
        && body.len() <= MOST_INSTRUCTIONS
        && body
            .into_iter()
            .all(|at| address(at).map_or_else(|| is_harmless(at), |_| !at.is_ordered()))
        && nest.parallel_loop().exiting() == Some(nest.next.block())
        && inner_loop::written_parallel(nest).is_empty()
        && variants.all(is_plain)
}

/// All its work is in its iterations, and none leaves anything to the next.
fn is_only_iterations(nest: &Nest) -> bool {
    let (parallel, blocks) = (nest.parallel_loop(), nest.function.blocks());
    let inside = parallel.blocks();
    let mut outside =
        blocks.into_iter().filter(|block| !inside.contains(block)).flat_map(Value::contents);
    nest.carried().is_empty()
        && parallel.latch().is_some_and(|latch| latch.successors().len() == 1)
        && outside.all(|at| {
            is_inert(at)
                || at.marks_life()
                || at.is(Opcode::LLVMAlloca)
                || (at.is(Opcode::LLVMLoad) && !at.is_ordered())
        })
}

impl Part {
    pub fn new(
        kernel: Kernel,
        (function, variant): (Value, Variant),
        classification: &Classification,
        is_helper: bool,
    ) -> Result<Part> {
        let nest = nest_of(function)?;
        let names = |is_wanted: fn(Access) -> bool| {
            let operands = classification.operands.iter().map(|found| &found.operand);
            operands
                .filter(|operand| is_wanted(operand.access))
                .map(|operand| operand.name.clone())
                .collect()
        };
        let reduces = kernel.shape()?.is_some_and(|shape| shape.reduction_bytes > 0);
        let places: HashSet<_> = nest.accesses().into_iter().filter_map(address).collect();
        let arrays: HashSet<_> = places.iter().map(|place| place.underlying_object()).collect();
        Ok(Part {
            is_elementwise: nest.inner_loops().is_empty() && places.len() == arrays.len(),
            is_helper,
            kernel,
            function,
            layout: variant.layout.context("a part has no layout")?,
            axes: indices::axes(&nest),
            may_be_first: !reduces && is_only_iterations(&nest),
            reduces,
            has_inner_loops: !nest.inner_loops().is_empty(),
            moved: nest.accesses().into_iter().map(|access| moved(access).type_of()).collect(),
            written: names(Access::may_write),
            used: names(|access| access != Access::Unused),
        })
    }

    /// In a reduction's grid, which fills the GPU once, an inner loop loses what the fusion gains.
    fn may_lead(&self, second: &Part) -> bool {
        self.may_be_first
            && self.axes == second.axes
            && !(self.has_inner_loops && second.reduces)
            && self.moved.iter().any(|moved| second.moved.contains(moved))
    }

    fn has(&self, hint: Hint, second: &Part, is_next: bool) -> bool {
        let symbols = [self, second].map(|part| part.function.name());
        let is_in_one_function = parent_of(&symbols[0]) == parent_of(&symbols[1]);
        let feeds = |from: &Part, to: &Part| from.written.iter().any(|name| to.used.contains(name));
        match hint {
            Hint::Neighbours => {
                is_in_one_function && is_next && (feeds(self, second) || feeds(second, self))
            }
            Hint::Reduction => second.reduces && (!is_in_one_function || feeds(self, second)),
            Hint::OtherFunction => {
                !is_in_one_function && self.is_elementwise && second.is_elementwise
            }
            Hint::None => true,
            Hint::Same => self.function == second.function && self.is_elementwise && self.is_helper,
        }
    }
}

/// The parts are in the source's order. They are erased.
pub fn apply(module: &Module, options: &Options, parts: &[Part]) -> Result<()> {
    let mut pairs = choose(options, parts);
    pairs.sort_unstable_by_key(|&(first, second)| (second, first));
    for ending_alike in pairs.chunk_by(|pair, next| pair.1 == next.1) {
        let second = &parts[ending_alike[0].1];
        let firsts = ending_alike.iter().map(|&(first, _)| &parts[first]);
        firsts.clone().try_for_each(|first| fuse(module, first, second))?;
        let names: Vec<_> = firsts.map(|first| first.kernel.name.as_str()).collect();
        let message = format!(
            "it is fused with a launch of {} just before it, if the two share elements only within an iteration",
            names.join(" or ")
        );
        second.kernel.done(None, Id::Fuse, &message);
    }
    parts.iter().for_each(|part| part.function.erase_function());
    Ok(())
}

fn choose(options: &Options, parts: &[Part]) -> Vec<(usize, usize)> {
    /// Pairs are looked for among so many parts on either side, the nearest first, which keeps the search linear.
    const NEAR: usize = 16;
    let (most, unlikely) = match options.variants {
        Variants::All => (usize::MAX, Some(Hint::None)),
        Variants::Auto => (MOST_PAIRS, None),
    };
    let mut pairs = Vec::new();
    for hint in [Hint::Neighbours, Hint::Reduction, Hint::OtherFunction, Hint::Same]
        .into_iter()
        .chain(unlikely)
    {
        let at_distance = |distance| {
            (distance..parts.len())
                .flat_map(move |late| [(late - distance, late), (late, late - distance)])
        };
        for (first, second) in (0..NEAR).flat_map(at_distance) {
            let is_wanted = pairs.len() < most
                && parts[first].may_lead(&parts[second])
                && parts[first].has(hint, &parts[second], first + 1 == second);
            if is_wanted && !pairs.contains(&(first, second)) {
                pairs.push((first, second));
            }
        }
    }
    pairs
}

fn fuse(module: &Module, first: &Part, second: &Part) -> Result<()> {
    let (own, taken) = (second.function.parameters().len(), first.function.parameters());
    let mut added: Vec<_> = taken.iter().map(|parameter| parameter.type_of()).collect();
    added.extend(vec![module.integer(64); Tiling::<Value>::word_count(second.axes.len())]);
    let function = second.function.clone_with_parameters(&added);
    function.set_name(&fused_symbol(&first.function.name(), &second.function.name()));
    function.remove_attribute("memory");
    (0..own).for_each(|index| function.remove_parameter_attribute(index, "noalias"));
    function.instructions().into_iter().for_each(|at| at.unmark("invariant.load"));

    let digits = nest_of(function)?.digits;
    let start = digits[0].next().context("a digit ends its block")?;
    let start = std::iter::successors(Some(start), |at| at.next()).find(|at| !digits.contains(at));
    let start = start.context("a block has no end")?;
    digits.iter().for_each(|digit| digit.move_before(start));
    let iteration = one_iteration(module, first)?;
    let arguments = [&function.parameters()[own..own + taken.len()], &digits].concat();
    Builder::before(module, start)
        .call(iteration, &arguments)
        .inline()
        .context("an iteration cannot be inlined")?;
    iteration.erase_function();
    module.run_passes(function, "loop-simplify")?;
    thread_map::apply(module, &nest_of(function)?, &second.axes, &second.layout);
    module.run_passes(function, FINISH)
}

/// A function that takes the digits after the nest's parameters.
fn one_iteration(module: &Module, part: &Part) -> Result<Value> {
    let function = part.function.clone_with_parameters(&vec![module.integer(32); part.axes.len()]);
    let nest = nest_of(function)?;
    let latch = nest.parallel_loop().latch().context("a part has no latch")?;
    let given = function.parameters().split_off(part.function.parameters().len());
    nest.digits.iter().zip(given).for_each(|(digit, parameter)| digit.replace_with(parameter));
    nest.next.replace_with(module.integer(1).constant(1));
    latch.end_with_return();
    // The other nest may write what this one only reads, and may give the same bytes another type.
    for at in function.instructions() {
        ["invariant.load", "tbaa", "tbaa.struct"].into_iter().for_each(|mark| at.unmark(mark));
    }
    Ok(function)
}
