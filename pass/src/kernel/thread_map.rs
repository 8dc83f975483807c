//! Turns a nest into a kernel: its placeholders become the arithmetic of a [`Layout`], which takes a
//! place's number apart with shifts and multiplications.

use super::merge::SPACING;
use crate::llvm::{Builder, Module, Opcode, Predicate, Value};
use crate::nest::{MASKED, Nest};
use berth_abi::{Axis, Layout, Tiling, WARP};

/// The threads of a reduction take many places each, and issue the loads for so many together.
const REDUCTION_UNROLL: u32 = 4;
const SHORT_BODY: usize = 40;

/// The function's last parameters take the layout's [`Tiling`].
pub fn apply(module: &Module, nest: &Nest, axes: &[usize], layout: &Layout) {
    let (int, entry) = (module.integer(32), Builder::at_start(module, nest.function));
    let words = tiling_parameters(nest.function, axes.len());
    let words: Vec<_> = words.iter().map(|&word| entry.resize(word, int)).collect();
    let mut tiling = Tiling::from_words(&words).expect("a tiling's parameters");
    if layout.groups.is_none() {
        tiling.group_bits = int.zero();
    }
    if layout.is_warp_wide() {
        tiling.width_bits = module.int(WARP.ilog2());
    } else if axes.len() == 1 {
        tiling.width_bits = int.zero();
    }
    let (header, parallel) = (nest.next.block(), nest.parallel_loop());
    let exit = header.successors().into_iter().find(|block| !parallel.blocks().contains(block));
    let (exit, preheader) = exit.zip(parallel.preheader()).expect("a loop that tests first");
    let is_tiled = axes.len() > 1 || layout.is_warp_wide();
    let is_unrolled = !is_tiled && is_short_reduction(nest);
    let (place, has_place) = take_place(module, nest, &tiling, is_unrolled);

    let builder = Builder::before(module, nest.digits[0]);
    let mut positions = positions(module, &builder, place, &tiling, layout);
    let mut masked = [int.zero(); 2];
    if is_tiled {
        let mut is_outside = module.integer(1).zero();
        for (axis, position) in positions.iter_mut().enumerate().take(2) {
            let count = tiling.axes[axis].count;
            let stays_with_warp = axis == 0 && layout.by_warps;
            if !stays_with_warp {
                let is_past = builder.compare(Predicate::LLVMIntUGE, *position, count);
                is_outside = builder.binary(Opcode::LLVMOr, is_outside, is_past);
            }
            if stays_with_warp || layout.merged[axis] > 1 {
                // A member is outside for each whole spacing by which the one after the last is.
                let spacing = module.int(SPACING[axis]);
                let end = builder.add(*position, module.int(layout.merged[axis] * SPACING[axis]));
                let beyond = builder.subtract(end, builder.least(count, end));
                masked[axis] = builder.binary(Opcode::LLVMUDiv, beyond, spacing);
                *position = builder.subtract(*position, builder.multiply(masked[axis], spacing));
            }
        }
        skip_if(nest, builder, is_outside);
    } else if is_unrolled {
        nest.parallel_loop().hint(c"llvm.loop.unroll.count", REDUCTION_UNROLL);
    }

    if layout.is_single_pass {
        let ends = header.predecessors().into_iter().filter(|&block| block != preheader);
        ends.for_each(|block| block.jump_to(exit));
    }
    for call in nest.function.calls_to(MASKED) {
        call.replace_with(masked[call.operand(0).as_integer().expect("an axis") as usize]);
    }
    axes.iter()
        .zip(positions)
        .for_each(|(&digit, position)| nest.digits[digit].replace_with(position));
    nest.next.replace_with(has_place);
}

pub fn tiling_parameters(function: Value, axes: usize) -> Vec<Value> {
    let mut parameters = function.parameters();
    parameters.split_off(parameters.len() - Tiling::<Value>::word_count(axes))
}

/// In place of one that is outside, a thread takes its next place.
fn skip_if(nest: &Nest, builder: Builder, is_outside: Value) {
    let (header, skip) = (nest.next.block(), builder.if_then(is_outside).block());
    skip.jump_to(header);
    header.phis().into_iter().for_each(|phi| phi.add_incoming(phi, skip));
}

fn is_short_reduction(nest: &Nest) -> bool {
    !nest.carried().is_empty() && nest.inner_loops().is_empty() && nest.body().len() <= SHORT_BODY
}

/// The number of the place that this round of the loop is for, and whether there is such a place.
/// LLVM unrolls only a loop that `is_counted`, which costs a thread one division.
fn take_place(
    module: &Module,
    nest: &Nest,
    tiling: &Tiling<Value>,
    is_counted: bool,
) -> (Value, Value) {
    let slot = Builder::at_start(module, nest.function).alloca(4, 4);
    let start = Builder::after(module, tiling.axes.last().expect("an axis").shift);
    let threads = start.register("ntid.x");
    let block = start.multiply(start.register("ctaid.x"), threads);
    let in_groups = |threads| start.binary(Opcode::LLVMLShr, threads, tiling.group_bits);
    let own = start.add(tiling.first, in_groups(start.add(block, start.register("tid.x"))));
    let grid = in_groups(start.multiply(start.register("nctaid.x"), threads));
    start.store(if is_counted { module.int(0) } else { own }, slot);

    let builder = Builder::before(module, nest.next);
    let counter = builder.load(module.integer(32), slot);
    builder.store(builder.add(counter, if is_counted { module.int(1) } else { grid }), slot);
    if !is_counted {
        return (counter, builder.is_below(counter, tiling.end));
    }
    let left = start.subtract(tiling.end, start.least(own, tiling.end));
    let rounded_up = start.add(left, start.subtract(grid, module.int(1)));
    let rounds = start.binary(Opcode::LLVMUDiv, rounded_up, grid);
    (builder.add(own, builder.multiply(counter, grid)), builder.is_below(counter, rounds))
}

/// Where a place's first member lies along each axis.
fn positions(
    module: &Module,
    builder: &Builder,
    place: Value,
    tiling: &Tiling<Value>,
    layout: &Layout,
) -> Vec<Value> {
    let shifted = |value, bits| builder.binary(Opcode::LLVMShl, value, bits);
    let (mut rest, mut within) = (place, Vec::new());
    for bits in [tiling.width_bits, tiling.height_bits].into_iter().take(tiling.axes.len()) {
        let mask = builder.subtract(shifted(module.int(1), bits), module.int(1));
        within.push((builder.binary(Opcode::LLVMAnd, rest, mask), bits));
        rest = builder.binary(Opcode::LLVMLShr, rest, bits);
    }
    let position = |(index, axis): (usize, &Axis<Value>)| {
        let mut tile = rest;
        if index + 1 < tiling.axes.len() {
            rest = over_tiles(module, builder, rest, axis);
            tile = builder.subtract(tile, builder.multiply(rest, axis.tiles));
        }
        let Some(&(offset, bits)) = within.get(index) else { return tile };
        let (start, members) = (shifted(tile, bits), module.int(layout.merged[index]));
        match index {
            0 => builder.add(builder.multiply(start, members), offset),
            _ => builder.multiply(builder.add(start, offset), members),
        }
    };
    tiling.axes.iter().enumerate().map(position).collect()
}

fn over_tiles(module: &Module, builder: &Builder, number: Value, axis: &Axis<Value>) -> Value {
    let [number, multiplier, shift] =
        [number, axis.multiplier, axis.shift].map(|one| builder.widen(one, false));
    let quotient = builder.binary(Opcode::LLVMLShr, builder.multiply(number, multiplier), shift);
    builder.resize(quotient, module.integer(32))
}
