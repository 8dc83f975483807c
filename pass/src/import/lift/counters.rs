//! Replaces the marks of a cut loop by counters: for a device's threads, for the host's, and
//! for a nest.

use super::analysis::marks::{Marked, Traits};
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use crate::nest;
use berth_abi::lifted::{COUNTS, FIRST};

/// The runtime's `Chunk`: the first iteration, the end, and words of its own.
const CHUNK_BYTES: u64 = 40;

/// A thread takes the iteration `first`, and every one `step` further on. `counts` are the numbers of the
/// parameters for the digits.
pub fn stride(
    module: &Module,
    kernel: Value,
    counts: &[usize],
    traits: Traits,
    place: impl FnOnce(&Builder) -> [Value; 2],
) {
    let (marked, entry) = (Marked::of_kernel(kernel), Builder::at_start(module, kernel));
    let (slot, [first, step]) = (entry.alloca(8, 8), place(&entry));
    let counts: Vec<_> = counts.iter().map(|&count| kernel.parameters()[count]).collect();
    let end = counts.iter().fold(module.size(1), |all, &count| entry.multiply(all, count));
    entry.store(first, slot);
    let builder = Builder::before(module, marked.next);
    let iteration = builder.load(module.integer(64), slot);
    builder.store(builder.add(iteration, step), slot);
    take_apart(module, &marked, &counts, iteration, traits, true);
    marked.next.replace_with(builder.is_below(iteration, end));
    kernel.simplify("sroa");
}

/// A host thread asks the runtime for one chunk after another. Within a chunk the loop is as
/// Clang's was, so that LLVM vectorises it alike.
pub fn in_chunks(module: &Module, function: Value, traits: Traits) {
    function.simplify("reg2mem,loop-simplify");
    let marked = Marked::of_kernel(function);
    let (header, counter) = (marked.next.block(), marked.digits[0].type_of());
    let loops = Loops::of(function);
    let preheader =
        marked.as_loop(&loops).and_then(|one| one.preheader()).expect("a simplified loop");
    let exit = header.successors()[1];
    let entry = Builder::at_start(module, function);
    let [chunk, slot] = [CHUNK_BYTES, 8].map(|bytes| entry.alloca(bytes, 8));
    (0..CHUNK_BYTES)
        .step_by(8)
        .for_each(|offset| _ = entry.store(module.size(0), entry.at_offset(chunk, offset)));

    // After the last chunk comes an empty one, so that the tail has its values from the loop's
    // header.
    let ask = preheader.terminator().split_block();
    let builder = Builder::before(module, ask.terminator());
    let has_chunk = builder.is_not_zero(builder.call_named(
        "__berth_chunk",
        module.integer(32),
        &[function.parameters()[0], chunk],
    ));
    let [first, end] = [0, 8].map(|offset| {
        builder.resize(builder.load(module.integer(64), builder.at_offset(chunk, offset)), counter)
    });
    let end = builder.select(has_chunk, end, first);
    builder.store(first, slot);
    let tail = exit.contents()[0].split_block();
    exit.branch_on(has_chunk, ask, tail);

    let builder = Builder::before(module, marked.next);
    let iteration = builder.load(counter, slot);
    marked.next.replace_with(builder.is_below(iteration, end));
    let builder = Builder::before(module, marked.digits[0]);
    builder.store(add(&builder, traits, iteration, counter.constant(1)), slot);
    let counts = &function.parameters()[COUNTS..][..marked.digits.len()];
    take_apart(module, &marked, counts, iteration, traits, false);
    function.simplify("sroa");
}

pub fn as_nest(module: &Module, function: Value, traits: Traits) {
    let marked = Marked::of_kernel(function);
    let builder = Builder::before(module, marked.digits[0]);
    let mut digits: Vec<_> =
        (0..marked.digits.len()).map(|index| nest::digit(module, &builder, index)).collect();
    digits.iter_mut().for_each(|digit| *digit = builder.resize(*digit, marked.digits[0].type_of()));
    digits[0] = add(
        &builder,
        traits,
        digits[0],
        builder.resize(function.parameters()[FIRST], digits[0].type_of()),
    );
    marked.digits.iter().zip(digits).for_each(|(old, new)| old.replace_with(new));
    let next = nest::placeholder(module, nest::NEXT, module.integer(1), &[]);
    marked.next.replace_with(Builder::before(module, marked.next).call(next, &[]));
}

/// Replaces the digits by those of an iteration's number, which may count from the parameter
/// [`FIRST`].
fn take_apart(
    module: &Module,
    marked: &Marked,
    counts: &[Value],
    iteration: Value,
    traits: Traits,
    from_first: bool,
) {
    let (builder, counter) =
        (Builder::before(module, marked.digits[0]), marked.digits[0].type_of());
    let parameters = marked.end.function().parameters();
    let (mut rest, mut digits) = (builder.resize(iteration, counter), Vec::new());
    for inner in 1..counts.len() {
        let weight = counts[inner..]
            .iter()
            .map(|&count| builder.resize(count, counter))
            .reduce(|all, count| builder.multiply(all, count));
        let weight = weight.expect("an inner loop");
        digits.push(builder.binary(Opcode::LLVMUDiv, rest, weight));
        rest = builder.subtract(rest, builder.multiply(digits[inner - 1], weight));
    }
    digits.push(rest);
    if from_first {
        digits[0] = add(&builder, traits, digits[0], builder.resize(parameters[FIRST], counter));
    }
    marked.digits.iter().zip(digits).for_each(|(old, new)| old.replace_with(new));
}

fn add(builder: &Builder, traits: Traits, left: Value, right: Value) -> Value {
    if traits.contains(Traits::SIGNED) {
        builder.add_counts(left, right)
    } else {
        builder.add(left, right)
    }
}
