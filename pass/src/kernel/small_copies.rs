//! Turns a nest's short `memcpy` and `memset` calls, such as assignments of structures, into loads and stores,
//! which can be placed and merged like any other.

use crate::llvm::{Builder, Module, Value};

const MOST_PIECES: u64 = 16;

pub fn apply(module: &Module, nest: Value) {
    nest.call_sites().into_iter().for_each(|call| _ = split(module, call));
}

fn split(module: &Module, call: Value) -> Option<()> {
    let name = call.callee_name();
    let is_fill = name.starts_with("llvm.memset.p");
    (is_fill || name.starts_with("llvm.memcpy.p")).then_some(())?;
    let bytes = call.operand(2).as_integer().filter(|_| call.operand(3).is_zero())? as u64;
    let alignments = [0, usize::from(!is_fill)].map(|index| call.argument_alignment(index).max(1));
    let alignment = alignments[0].min(alignments[1]);
    let unit = alignment.min(8).min(1 << bytes.trailing_zeros().min(3));
    (bytes / unit <= MOST_PIECES).then_some(())?;

    let (builder, piece) = (Builder::before(module, call), module.integer(8 * unit as u32));
    let place = |pointer, offset| builder.add_bytes(call.operand(pointer), module.size(offset));
    let align = |access: Value, offset: u64| {
        access.set_alignment(alignment.min(1 << offset.trailing_zeros().min(8)));
        access
    };
    let value = |offset| match is_fill {
        true => builder.multiply(
            builder.resize(call.operand(1), piece),
            piece.constant((u64::MAX / 0xff) >> (64 - 8 * unit)),
        ),
        false => align(builder.load(piece, place(1, offset)), offset),
    };
    let pieces: Vec<_> =
        (0..bytes).step_by(unit as usize).map(|offset| (offset, value(offset))).collect();
    for (offset, value) in pieces {
        align(builder.store(value, place(0, offset)), offset);
    }
    call.erase();
    Some(())
}
