//! Makes copies of a nest for the usual widths of a *window*: nested loops that one argument bounds,
//! as in a filter. With the width known they unroll, and merged threads share their rows.

use crate::analysis::footprint::Model;
use crate::llvm::{Builder, Loop, Loops, Module, Opcode, Value};
use crate::nest::Nest;
use anyhow::Result;
use berth_abi::{Condition, Term};

const WIDTHS: [i64; 4] = [3, 5, 7, 9];
/// Of an iteration once its window is unrolled.
const MOST_INSTRUCTIONS: i64 = 2000;
const IN_FULL: &std::ffi::CStr = c"llvm.loop.unroll.full";
const UNROLL: &str =
    "instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-unroll-full),simplifycfg";

/// A value of a parameter's low bits.
#[derive(Clone, Copy)]
pub struct Guess {
    pub parameter: usize,
    pub value: u64,
    bits: u32,
}

/// The guesses all name one parameter.
pub fn choose(module: &Module, nest: &Nest) -> Vec<Guess> {
    let bounded = bounded_loops(module, nest);
    let holds_another = |&&(outer, parameter, _): &&(Loop, usize, Term)| {
        let within = nest.loops.within(outer);
        bounded.iter().any(|(inner, other, _)| *other == parameter && within.contains(inner))
    };
    let Some(&(_, parameter, ref width)) = bounded.iter().find(holds_another) else {
        return Vec::new();
    };
    let rounds = |term: &Term, value: u64| term.value(&vec![value as usize; parameter + 1]);
    let size = |value| -> i64 {
        let copies = |instruction: Value| {
            let around: Vec<_> = nest.loops.around(instruction.block()).collect();
            let windows =
                bounded.iter().filter(|one| one.1 == parameter && around.contains(&one.0));
            windows
                .map(|one| rounds(&one.2, value).unwrap_or(i64::MAX))
                .fold(1, i64::saturating_mul)
        };
        nest.body().into_iter().map(copies).fold(0, i64::saturating_add)
    };
    let guess = |wanted: i64| {
        let value = (0..=2 * wanted as u64).find(|&value| rounds(width, value) == Some(wanted))?;
        // Clang passes an int in a word whose other half may be anything.
        let bits = if rounds(width, value | 1 << 32) == Some(wanted) { 32 } else { 64 };
        (size(value) <= MOST_INSTRUCTIONS).then_some(Guess { parameter, value, bits })
    };
    WIDTHS.into_iter().filter_map(guess).collect()
}

/// The inner loops whose rounds depend on one integer parameter, with that and the rounds.
fn bounded_loops<'n>(module: &Module, nest: &'n Nest) -> Vec<(Loop<'n>, usize, Term)> {
    let (model, parameters) =
        (Model::new(module, nest.function, &nest.loops), nest.function.parameters());
    let bounded = |inner| {
        let rounds = model.rounds(inner)?;
        let mut named = rounds.parameters();
        named.dedup();
        let [only] = named[..] else { return None };
        (parameters[only].type_of() == module.integer(64)).then_some((inner, only, rounds))
    };
    nest.inner_loops().into_iter().filter_map(bounded).collect()
}

/// Returns what the launch has to check.
pub fn apply(
    module: &Module,
    nest: Nest,
    Guess { parameter, value, bits }: Guess,
) -> Result<Condition> {
    for (inner, ..) in bounded_loops(module, &nest).into_iter().filter(|one| one.1 == parameter) {
        inner.hint(IN_FULL, 1);
    }
    let (word, builder) =
        (nest.function.parameters()[parameter], Builder::at_start(module, nest.function));
    let rest = builder.binary(Opcode::LLVMAnd, word, module.size(u64::MAX.unbounded_shl(bits)));
    let known = builder.binary(Opcode::LLVMOr, rest, module.size(value));
    word.replace_uses(known);
    rest.set_operand(0, word);
    module.run_passes(nest.function, UNROLL)?;
    // LLVM would warn of a loop that it cannot count even now.
    let loops = Loops::of(nest.function);
    let left = nest.function.blocks().into_iter().filter_map(|block| loops.around(block).next());
    let is_counted =
        |of: &Loop| loops.repeats(*of, true).and_then(|all| loops.constant(all)).is_some();
    left.filter(|of| of.has_hint(IN_FULL) && !is_counted(of)).for_each(|of| of.drop_hint(IN_FULL));
    Ok(Condition {
        left: Term::Unsigned(bits, Term::Parameter(parameter).into()),
        right: Term::Constant(value as i64),
        holds_if: [false, true, false],
    })
}
