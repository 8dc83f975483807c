//! Lets the code after a loop have each thread's own accumulators, whatever it does with them.
//!
//! They become a [record](super::reductions), which is folded into the thread's *total*. The runtime then
//! launches each thread's share of the loop by itself. On the host they keep their starts, and so their values.

use super::analysis::marks::{Marked, ON_HOST};
use super::analysis::updates::{Dependents, Number, OPERATORS, Operator, Prover};
use super::reductions::{COMBINE, RECORD_ALIGNMENT};
use super::team_copy::SIMPLIFY;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use crate::nest::placeholder;

const FIELD_BYTES: u64 = 8;

/// The phis of a loop's header that later code uses, each with its operator, if all are accumulators.
pub fn accumulators(
    module: &Module,
    loops: &Loops,
    begin: Value,
) -> Option<Vec<(Value, Operator)>> {
    let marked = Marked::beside(begin).filter(|marked| marked.record_bytes() == 0)?;
    let parallel = marked.as_loop(loops)?;
    let (blocks, latch) = (parallel.blocks(), parallel.latch()?);
    let after_loop = marked.end.block().dominated_blocks();
    let accumulator = |phi: Value| {
        let is_in_place = |user: Value| match user.is(Opcode::LLVMPHI) {
            true => user.block().predecessors().iter().all(|before| {
                user.incoming(*before) != Some(phi)
                    || blocks.contains(before)
                    || after_loop.contains(before)
            }),
            false => blocks.contains(&user.block()) || after_loop.contains(&user.block()),
        };
        let of = phi.type_of();
        let is_number =
            of.is_float() || of.is_double() || matches!(of.integer_bits(), Some(8..=64));
        (is_number && phi.users().into_iter().all(is_in_place)).then_some(())?;
        let (dependents, new) = (&Dependents::of(phi.function(), [phi]), phi.incoming(latch)?);
        let updates = |&operator: &Operator| {
            let is_logical = matches!(operator, Operator::Any | Operator::All);
            let prover = Prover { module, loops, dependents, operator, accumulators: None };
            (!is_logical || of.integer_bits().is_some())
                && prover.of_value(phi, new).is_some_and(|proof| !proof.takes_nan)
        };
        Some((phi, OPERATORS.into_iter().find(updates)?))
    };
    let is_used_later =
        |phi: &Value| phi.users().iter().any(|user| !blocks.contains(&user.block()));
    let all: Vec<_> = parallel
        .header()
        .phis()
        .into_iter()
        .filter(is_used_later)
        .map(accumulator)
        .collect::<Option<_>>()?;
    let has_one_entry = marked.end.block().predecessors() == [parallel.header()]
        && marked.end.block().phis().is_empty();
    Some(all).filter(|all| !all.is_empty() && has_one_entry && parallel.preheader().is_some())
}

pub fn apply(module: &Module, begin: Value) {
    let loops = Loops::of(begin.function());
    let Some(all) = accumulators(module, &loops, begin) else { return };
    let marked = Marked::beside(begin).expect("it has accumulators");
    let parallel = marked.as_loop(&loops).expect("it has accumulators");
    let (blocks, preheader) =
        (parallel.blocks(), parallel.preheader().expect("it has accumulators"));
    let starts: Vec<_> =
        all.iter().map(|(phi, _)| phi.incoming(preheader).expect("a predecessor")).collect();
    if starts.iter().any(|&start| start.is_instruction() && !loops.dominates(start, begin)) {
        return;
    }
    let (end, bytes) = (marked.end, FIELD_BYTES * all.len() as u64);
    if end != end.block().first_instruction() {
        end.move_before(end.block().first_instruction());
    }
    let [total, own] = [(); 2]
        .map(|()| Builder::at_start(module, begin.function()).alloca(bytes, RECORD_ALIGNMENT));
    let combine = module.define(COMBINE, &[module.pointer(); 2]);
    let [before, at_end, after, within] = [
        Builder::before(module, begin),
        Builder::before(module, end),
        Builder::after(module, end),
        Builder::at_start(module, combine),
    ];
    for ((&(phi, operator), start), offset) in
        all.iter().zip(starts).zip((0..).step_by(FIELD_BYTES as usize))
    {
        let later = phi.users().into_iter().filter(|user| !blocks.contains(&user.block()));
        let result = after.load(phi.type_of(), after.at_offset(total, offset));
        later.for_each(|user| user.replace_operands(phi, result));
        before.store(start, before.at_offset(total, offset));
        at_end.store(phi, at_end.at_offset(own, offset));
        if let Some(neutral) = neutral(module, &before, operator, phi) {
            let builder = Builder::after(module, begin);
            let on_host = builder.call(placeholder(module, ON_HOST, module.integer(1), &[]), &[]);
            phi.set_operand(
                phi.operand_from(preheader).expect("a predecessor"),
                builder.select(on_host, start, neutral),
            );
        }
        let [into, from] = [0, 1].map(|side| within.at_offset(combine.parameters()[side], offset));
        let [left, right] = [into, from].map(|field| within.load(phi.type_of(), field));
        within.store(fold(module, &within, operator, [left, right]), into);
    }
    begin.set_operand(2, total);
    [own, module.size(bytes), combine]
        .into_iter()
        .zip(1..)
        .for_each(|(value, index)| end.set_operand(index, value));
}

/// Of the function that a stretch is cut into, or of its kernel.
pub fn choose_starts(module: &Module, function: Value, is_on_host: bool) {
    let marks = function.calls_to(ON_HOST);
    marks.iter().for_each(|mark| mark.replace_with(module.integer(1).constant(is_on_host.into())));
    if !marks.is_empty() {
        function.simplify(SIMPLIFY);
    }
}

/// `None` if the start has to stay. A product of reals could overflow without its own.
fn neutral(module: &Module, builder: &Builder, operator: Operator, phi: Value) -> Option<Value> {
    let of = phi.type_of();
    let bits = 8 * module.size_of(of) as u32;
    match operator {
        Operator::Add | Operator::Xor => Some(of.zero()),
        Operator::RealAdd => Some(builder.cast(
            Opcode::LLVMBitCast,
            module.integer(bits).constant(1 << (bits - 1)),
            of,
        )),
        Operator::Multiply => Some(of.constant(1)),
        _ => None,
    }
}

fn fold(
    module: &Module,
    builder: &Builder,
    operator: Operator,
    [left, right]: [Value; 2],
) -> Value {
    use {Number::*, Opcode::*, Operator::*};
    let of = left.type_of();
    let extreme = |name: &str| {
        let kind = if of.is_floating_point() { 'f' } else { 'i' };
        let bits = of.integer_bits().map_or(8 * module.size_of(of), u64::from);
        builder.call_named(&format!("llvm.{name}.{kind}{bits}"), of, &[left, right])
    };
    match operator {
        Add => builder.binary(LLVMAdd, left, right),
        RealAdd => builder.binary(LLVMFAdd, left, right),
        Multiply => builder.binary(LLVMMul, left, right),
        RealMultiply => builder.binary(LLVMFMul, left, right),
        And | All => builder.binary(LLVMAnd, left, right),
        Or | Any => builder.binary(LLVMOr, left, right),
        Xor => builder.binary(LLVMXor, left, right),
        Greatest(Signed) => extreme("smax"),
        Greatest(Unsigned) => extreme("umax"),
        Greatest(Real) => extreme("maxnum"),
        Least(Signed) => extreme("smin"),
        Least(Unsigned) => extreme("umin"),
        Least(Real) => extreme("minnum"),
    }
}
