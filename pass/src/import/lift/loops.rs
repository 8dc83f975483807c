//! Turns the worksharing loops of a function's copy, whatever their schedule, into
//! [marked](super::analysis::marks) loops.

use super::analysis::marks::{self, BEGIN, COUNT, DIGIT, END, LAST, NEXT, Traits};
use super::analysis::{Refusal, closure};
use super::team_copy::Refusals;
use crate::import::clang::worksharing::{self, Digits, starts_loop};
use crate::llvm::{Builder, Loops, Module, Opcode, Predicate, Type, Value};
use crate::nest::placeholder;

const UNUSUAL: &str = "it has a loop of a kind that is not lifted";
/// Takes a loop's number and its first iteration, until that is seen to be 0.
const FIRST: &str = "berth.lift.first";

/// The variables that Clang gives the runtime for one loop.
struct Bounds {
    is_last: Value,
    lower: Value,
    first: Value,
    last: Value,
    chunk: Value,
}

/// Leaves those that are refused as they are. The variables must still be in memory, as Clang leaves
/// them.
pub fn mark(module: &Module, copy: Value, refusals: &mut Refusals) {
    let mut open: Vec<_> = starts(copy).into_iter().enumerate().collect();
    open.retain(|(number, _)| !refusals.contains_key(number));
    for (number, start) in open {
        if start.callee_name().contains("static") && start.operand(4).name().contains("sections") {
            refusals.insert(number, Refusal::at(start, "it has sections"));
        } else if mark_one(module, start, module.int(number as u32)).is_none() {
            refusals.insert(number, Refusal::at(start, UNUSUAL));
        }
    }
    copy.simplify("unreachableblockelim");
}

/// The call that starts each loop.
pub fn starts(function: Value) -> Vec<Value> {
    function.call_sites().into_iter().filter(starts_loop).collect()
}

/// Clang's own arithmetic on an iteration's number ends where it stores the program's counters.
/// Inlining may have folded the steps between, so this puts one back: a division that the program
/// makes must not pass for one of Clang's.
pub fn keep_apart(module: &Module, at: Value) {
    use Opcode::*;
    if at.is(LLVMStore) && at.operand(0).type_of().integer_bits().is_some() {
        let stored = at.operand(0);
        if matches!(stored.opcode(), Some(LLVMLoad | LLVMSDiv | LLVMUDiv | LLVMSub))
            && stored.is_instruction()
        {
            at.set_operand(0, Builder::before(module, at).add(stored, stored.type_of().zero()));
        }
    }
}

fn mark_one(module: &Module, start: Value, number: Value) -> Option<()> {
    let Bounds { is_last, lower, first, last, chunk } = bounds(module, start)?;
    let is_start_of_chunk = |one: &Value| {
        one.is(Opcode::LLVMStore)
            && one.operand(0).is(Opcode::LLVMLoad)
            && one.operand(0).operand(0) == lower
    };
    let instructions = start.function().instructions();
    let counter = instructions.iter().find(|one| is_start_of_chunk(one))?.operand(1);
    let mut headers: Vec<_> = counter
        .users()
        .into_iter()
        .map(Value::block)
        .filter(|&one| worksharing::is_header(one))
        .collect();
    headers.dedup();
    let [header] = headers[..] else { return None };
    let [body, exit] = header.successors()[..] else { return None };
    (body.phis().is_empty() && exit.phis().is_empty()).then_some(())?;
    run_one_chunk(module, start, header)?;

    let is_signed = worksharing::is_signed(start);
    let mut traits = Traits::empty();
    traits.set(Traits::SIGNED, is_signed || last.type_of() == module.integer(64));
    traits.set(Traits::NEEDS_LAST, is_last.users().iter().any(|one| one.is(Opcode::LLVMLoad)));
    let (builder, null) = (Builder::before(module, start), module.pointer().zero());
    builder.call_void(FIRST, &[number, builder.widen(first, false)]);
    call(
        module,
        &builder,
        COUNT,
        module.void(),
        &[number, builder.add(builder.widen(last, is_signed), module.size(1))],
    );
    let schedule = Some(start.operand(2)).filter(|schedule| schedule.is_integer())?;
    builder
        .call_void(
            BEGIN,
            &[number, module.int(traits.bits()), null, schedule, builder.widen(chunk, is_signed)],
        )
        .add_attribute("noduplicate");

    let builder = Builder::before(module, header.terminator());
    header.terminator().set_operand(0, call(module, &builder, NEXT, module.integer(1), &[number]));
    let builder = Builder::before(module, body.contents()[0]);
    let iteration = digit(module, &builder, number, last.type_of());
    builder.store(iteration, counter);
    let flag =
        builder.resize(builder.compare(Predicate::LLVMIntEQ, iteration, last), module.integer(32));
    let mark = module.declare(LAST, flag.type_of(), &[number.type_of(), flag.type_of()]);
    ["memory", "willreturn"].into_iter().for_each(|name| mark.add_attribute(name));
    builder.store(builder.call(mark, &[number, flag]), is_last);
    Builder::before(module, exit.contents()[0])
        .call_void(END, &[number, null, module.size(0), null])
        .add_attribute("noduplicate");
    start.erase();
    erase_ends(exit);
    Some(())
}

/// Takes out the first call on each way from a loop's exit that tells libomp of its end.
fn erase_ends(exit: Value) {
    let ends =
        |at: &Value| at.calls("__kmpc_for_static_fini") || at.calls("__kmpc_dispatch_deinit");
    let is_last = |block: Value| {
        block.contents().iter().any(|at| ends(at) || starts_loop(at) || at.calls(BEGIN))
    };
    let onwards = |block: Value| if is_last(block) { Vec::new() } else { block.successors() };
    for block in closure([exit], onwards) {
        let mut contents = block.contents().into_iter();
        let first = contents.find(|at| ends(at) || starts_loop(at) || at.calls(BEGIN));
        first.filter(ends).into_iter().for_each(Value::erase);
    }
}

/// Also takes out the call that asks for a chunk.
fn bounds(module: &Module, start: Value) -> Option<Bounds> {
    if start.callee_name().starts_with("__kmpc_for_static_init") {
        let (builder, counter) = (Builder::before(module, start), start.operand(7).type_of());
        let [first, last] = [4, 5].map(|index| builder.load(counter, start.operand(index)));
        let [is_last, lower, chunk] = [3, 4, 8].map(|index| start.operand(index));
        return Some(Bounds { is_last, lower, first, last, chunk });
    }
    let after = *start
        .block()
        .successors()
        .first()
        .filter(|_| start.callee_name().starts_with("__kmpc_dispatch_init"))?;
    let next = after
        .contents()
        .into_iter()
        .find(|one| one.callee_name().starts_with("__kmpc_dispatch_next"))?;
    let bounds = Bounds {
        is_last: next.operand(2),
        lower: next.operand(3),
        first: start.operand(3),
        last: start.operand(4),
        chunk: start.operand(6),
    };
    next.replace_with(module.int(1));
    Some(bounds)
}

/// Leaves the loop over a thread's chunks, if there is one, after its first round.
fn run_one_chunk(module: &Module, start: Value, header: Value) -> Option<()> {
    let loops = Loops::of(start.function());
    let Some(chunks) =
        loops.around(header).nth(1).filter(|one| !one.blocks().contains(&start.block()))
    else {
        return Some(());
    };
    // An error path leaves it from within the inner loop.
    let blocks = chunks.blocks();
    let is_test = |block: &&Value| {
        block.successors().iter().any(|next| !blocks.contains(next))
            && loops.around(**block).next() == Some(chunks)
    };
    let (test, latch) = (*blocks.iter().find(is_test)?, chunks.latch()?);
    let &[_, exit] = &test.successors()[..] else { return None };
    (exit.phis().is_empty() && !chunks.blocks().contains(&exit)).then_some(())?;
    test.terminator().set_operand(0, module.integer(1).constant(1));
    latch.jump_to(exit);
    Some(())
}

fn call(
    module: &Module,
    builder: &Builder,
    name: &str,
    result: Type,
    arguments: &[Value],
) -> Value {
    let types: Vec<_> = arguments.iter().map(|one| one.type_of()).collect();
    builder.call(placeholder(module, name, result, &types), arguments)
}

fn digit(module: &Module, builder: &Builder, number: Value, of: Type) -> Value {
    call(module, builder, &format!("{DIGIT}{}", 8 * module.size_of(of)), of, &[number])
}

/// Gives each collapsed loop a digit of its own, in place of Clang's divisions. SROA must have run,
/// and no other pass.
pub fn split_digits(module: &Module, copy: Value, refusals: &mut Refusals) {
    for first in copy.calls_to(FIRST) {
        let wide = first.operand(1);
        if !(if wide.is(Opcode::LLVMZExt) { wide.operand(0) } else { wide }).is_zero() {
            refusals.insert(marks::number(first), Refusal::at(first, UNUSUAL));
        }
        first.erase();
    }
    let loops = Loops::of(copy);
    for count in copy.calls_to(COUNT) {
        let Some(&iteration) = marks::beside(count, DIGIT).first() else { continue };
        let Digits { counters, divisions } = worksharing::digits(iteration);
        let (before, within) = (Builder::before(module, count), Builder::before(module, iteration));
        let weights =
            divisions.iter().map(|division| hoist(&before, &loops, count, division.operand(1)));
        let Some(weights) = weights.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
        else {
            continue;
        };
        let (number, mut rest, mut linear) =
            (count.operand(0), count.operand(1), iteration.type_of().zero());
        for (index, copies) in counters.into_iter().enumerate() {
            let weight = weights.get(index).copied().unwrap_or(iteration.type_of().constant(1));
            let wide = before.widen(weight, false);
            call(
                module,
                &before,
                COUNT,
                module.void(),
                &[number, before.binary(Opcode::LLVMUDiv, rest, wide)],
            );
            let digit = digit(module, &within, number, iteration.type_of());
            copies.into_iter().for_each(|one| one.replace_uses(digit));
            (rest, linear) = (wide, within.add(linear, within.multiply(digit, weight)));
        }
        iteration.replace_with(linear);
        count.erase();
    }
}

/// Computes before `place` what each iteration of the loop after it computes alike.
fn hoist(builder: &Builder, loops: &Loops, place: Value, value: Value) -> Option<Value> {
    if !value.is_instruction() || loops.dominates(value, place) {
        return Some(value);
    }
    (value.is_pure() && !value.is(Opcode::LLVMPHI)).then_some(())?;
    let operands: Vec<_> =
        value.operands().map(|one| hoist(builder, loops, place, one)).collect::<Option<_>>()?;
    let copy = builder.copy(value);
    operands.into_iter().enumerate().for_each(|(index, one)| copy.set_operand(index, one));
    Some(copy)
}
