//! Turns a variant's divisions by launch terms into multiplications. The launch passes each [`Divisor`]'s multiplier
//! and shift.

use crate::analysis::footprint::Model;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use berth_abi::Divisor;

/// Each costs a launch a division of its own.
const MOST_DIVISORS: usize = 8;

/// The divisions, each with the number of its divisor.
pub fn choose(module: &Module, function: Value) -> (Vec<Divisor>, Vec<(Value, usize)>) {
    use Opcode::{LLVMSDiv, LLVMSRem, LLVMUDiv, LLVMURem};
    let loops = Loops::of(function);
    let model = Model::new(module, function, &loops);
    let divisor_of = |at: Value| {
        let is_signed = match at.opcode()? {
            LLVMSDiv | LLVMSRem => true,
            LLVMUDiv | LLVMURem => false,
            _ => return None,
        };
        let bits = at.type_of().integer_bits().filter(|bits| [32, 64].contains(bits))?;
        // Within a loop, `ptxas` does as well for 32 bits.
        (bits == 64 || loops.holding(at).is_none()).then_some(())?;
        let term =
            model.fixed_number(at.operand(1)).filter(|term| !term.parameters().is_empty())?;
        Some(Divisor { term, bits, is_signed })
    };
    let (mut divisors, mut divisions) = (Vec::new(), Vec::new());
    for (at, divisor) in
        function.instructions().into_iter().filter_map(|at| Some((at, divisor_of(at)?)))
    {
        if !divisors.contains(&divisor) && divisors.len() < MOST_DIVISORS {
            divisors.push(divisor.clone());
        }
        divisions
            .extend(divisors.iter().position(|known| *known == divisor).map(|index| (at, index)));
    }
    (divisors, divisions)
}

/// Erases the function, and returns a copy that takes the divisors' words.
pub fn apply(
    module: &Module,
    function: Value,
    divisors: &[Divisor],
    divisions: &[(Value, usize)],
) -> Value {
    let copy = function.clone_with_parameters(&vec![module.integer(64); 2 * divisors.len()]);
    let words = copy.parameters().split_off(function.parameters().len());
    for (original, at) in function.instructions().into_iter().zip(copy.instructions()) {
        if let Some(&(_, index)) = divisions.iter().find(|(division, _)| *division == original) {
            multiply(module, at, &divisors[index], [words[2 * index], words[2 * index + 1]]);
        }
    }
    function.erase_function();
    copy
}

fn multiply(module: &Module, division: Value, divisor: &Divisor, words: [Value; 2]) {
    use Opcode::*;
    let (builder, of) = (Builder::before(module, division), division.type_of());
    let [multiplier, shift] = words.map(|word| builder.resize(word, of));
    let [dividend, by] = [0, 1].map(|index| division.operand(index));
    let sign_of = |number| match divisor.is_signed {
        true => builder.binary(LLVMAShr, number, of.constant(u64::from(divisor.bits) - 1)),
        false => of.zero(),
    };
    let with_sign = |number, sign| builder.subtract(builder.binary(LLVMXor, number, sign), sign);
    let magnitude = with_sign(dividend, sign_of(dividend));

    let wide = module.integer(2 * divisor.bits);
    let product =
        builder.multiply(builder.resize(magnitude, wide), builder.resize(multiplier, wide));
    let high =
        builder.resize(builder.binary(LLVMLShr, product, wide.constant(divisor.bits.into())), of);
    // A signed number's magnitude is at most half the range, and `high` is less, so their sum cannot wrap.
    let (sum, shift) = match divisor.is_signed {
        true => (builder.add(magnitude, high), shift),
        false => {
            let first = builder.least(shift, of.constant(1));
            let half = builder.binary(LLVMLShr, builder.subtract(magnitude, high), first);
            (builder.add(high, half), builder.subtract(shift, first))
        }
    };
    let sign = sign_of(builder.binary(LLVMXor, dividend, by));
    let quotient = with_sign(builder.binary(LLVMLShr, sum, shift), sign);
    division.replace_with(match division.is(LLVMSDiv) || division.is(LLVMUDiv) {
        true => quotient,
        false => builder.subtract(dividend, builder.multiply(quotient, by)),
    });
}
