//! Turns a nest into a kernel: its placeholders become the arithmetic of a [`Layout`], which takes a
//! place's number apart with shifts and multiplications.

use super::merge::SPACING;
use crate::analysis::nest::{GHOSTS, Nest};
use crate::llvm::{Builder, Module, Opcode, Predicate, Value};
use berth_summary::{Axis, Layout, Tiling, WARP};

/// `words` are the parameters that take the layout's [`Tiling`].
pub fn apply(module: &Module, nest: &Nest, axes: &[usize], layout: &Layout, words: &[Value]) {
    let (int, entry) = (module.integer(32), Builder::at_start(module, nest.function));
    let words: Vec<_> = words.iter().map(|&word| entry.resize(word, int)).collect();
    let mut tiling = Tiling::from_words(&words).expect("a tiling's parameters");
    if layout.is_warp_wide() {
        tiling.width_bits = module.int(WARP.ilog2());
    } else if axes.len() == 1 {
        tiling.width_bits = int.zero();
    }
    let place = take_place(module, nest, &tiling);

    let builder = Builder::before(module, nest.digits[0]);
    let mut positions = positions(module, &builder, place, &tiling, layout);
    let is_tiled = axes.len() > 1 || layout.is_warp_wide();
    let mut is_outside = module.integer(1).zero();
    let mut ghosts = [int.zero(); 2];
    for (axis, position) in positions.iter_mut().enumerate().take(2).filter(|_| is_tiled) {
        let count = tiling.axes[axis].count;
        let stays = axis == 0 && layout.by_warps;
        if !stays {
            let is_past = builder.compare(Predicate::LLVMIntUGE, *position, count);
            is_outside = builder.binary(Opcode::LLVMOr, is_outside, is_past);
        }
        if stays || layout.merged[axis] > 1 {
            // A member is outside for each whole spacing by which the one after the last is.
            let spacing = module.int(SPACING[axis]);
            let end = builder.add(*position, module.int(layout.merged[axis] * SPACING[axis]));
            let beyond = builder.subtract(end, builder.least(count, end));
            ghosts[axis] = builder.binary(Opcode::LLVMUDiv, beyond, spacing);
            *position = builder.subtract(*position, builder.multiply(ghosts[axis], spacing));
        }
    }
    let (header, preheader) =
        (nest.next.block(), nest.parallel_loop().preheader().expect("a simplified loop"));
    let exit =
        header.successors().into_iter().find(|one| !nest.parallel_loop().blocks().contains(one));
    let skip = builder.if_then(is_outside).block();
    match exit.filter(|_| layout.has_lockstep()) {
        Some(exit) => {
            let ends = header.predecessors().into_iter().filter(|&one| one != preheader);
            ends.chain([skip]).for_each(|block| block.jump_to(exit));
        }
        None => {
            skip.jump_to(header);
            header.phis().into_iter().for_each(|phi| phi.add_incoming(phi, skip));
        }
    }

    for call in nest.function.calls_to(GHOSTS) {
        call.replace_with(ghosts[call.operand(0).as_integer().expect("an axis") as usize]);
    }
    axes.iter()
        .zip(positions)
        .for_each(|(&digit, position)| nest.digits[digit].replace_with(position));
    nest.next.replace_with(Builder::before(module, nest.next).is_below(place, tiling.end));
}

/// The number of the place that this round of the loop is for.
fn take_place(module: &Module, nest: &Nest, tiling: &Tiling<Value>) -> Value {
    let slot = Builder::at_start(module, nest.function).alloca(4, 4);
    let start = Builder::after(module, tiling.axes.last().expect("an axis").shift);
    let threads = start.register("ntid.x");
    let own =
        start.add(start.multiply(start.register("ctaid.x"), threads), start.register("tid.x"));
    start.store(start.add(tiling.first, own), slot);
    let grid = start.multiply(start.register("nctaid.x"), threads);

    let builder = Builder::before(module, nest.next);
    let place = builder.load(module.integer(32), slot);
    builder.store(builder.add(place, grid), slot);
    place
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
