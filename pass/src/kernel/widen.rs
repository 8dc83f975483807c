//! Tells LLVM how a variant's neighbouring accesses are aligned, so that it makes one wide load or store of them.
//!
//! An address is a parameter plus a multiple of a power of two plus a constant. The launch checks the parameter.

use crate::analysis::formula::{self, Formula, Leaf};
use crate::llvm::{Loops, Module, Opcode, Value};
use crate::nest::{address, moved};
use berth_abi::{Condition, Term};
use std::collections::HashSet;

/// The widest access has 16 bytes.
const MOST_BITS: u32 = 4;

/// The accesses through one parameter that gain.
pub struct Aligned {
    pub parameter: usize,
    /// The parameter must be a multiple of this power of two.
    bits: u32,
    /// Each is the first of two neighbours, and has the alignment that follows.
    pub accesses: Vec<(Value, u64)>,
}

pub fn choose(module: &Module, function: Value) -> Vec<Aligned> {
    let (loops, parameters) = (Loops::of(function), function.parameters());
    let placed = |access: Value| {
        let pointer = address(access).filter(|_| !access.is_ordered())?;
        let (rest, offset) = formula::split_offset(formula::of(&loops, loops.evolution(pointer)?));
        Some((access, (access.block(), access.is(Opcode::LLVMStore), rest), offset))
    };
    let accesses: Vec<_> = function.instructions().into_iter().filter_map(placed).collect();
    let places: HashSet<_> = accesses.iter().map(|(_, family, offset)| (family, *offset)).collect();
    let mut chosen: Vec<Aligned> = Vec::new();
    for (access, family, offset) in &accesses {
        let base = address(*access).map(Value::underlying_object);
        let is_base = |part: &&Formula| matches!(part, &&Term::Parameter(Leaf::Opaque(leaf)) if loops.value(leaf) == base);
        let (bases, steps): (Vec<_>, Vec<_>) = family.2.iter().partition(is_base);
        let bits =
            steps.into_iter().map(zero_bits).fold(offset.trailing_zeros().min(MOST_BITS), u32::min);
        let bytes = module.size_of(moved(*access).type_of());
        let has_neighbour =
            |count: u64| places.contains(&(family, offset.wrapping_add((count * bytes) as i64)));
        let run = 1
            + (1..).take_while(|&count| count * bytes < 1 << bits && has_neighbour(count)).count()
                as u64;
        let width = 1 << (run * bytes).max(1).ilog2();
        let parameter = parameters.iter().position(|&parameter| Some(parameter) == base);
        let gains = bases.len() == 1 && run > 1 && width <= 1 << bits && width > access.alignment();
        let Some(parameter) = parameter.filter(|_| gains) else { continue };
        let index =
            chosen.iter().position(|known| known.parameter == parameter).unwrap_or_else(|| {
                chosen.push(Aligned { parameter, bits: 0, accesses: Vec::new() });
                chosen.len() - 1
            });
        chosen[index].bits = chosen[index].bits.max(width.ilog2());
        chosen[index].accesses.push((*access, width));
    }
    chosen
}

/// Returns what the launch has to check.
pub fn apply(Aligned { parameter, bits, accesses }: &Aligned) -> Condition {
    accesses.iter().for_each(|&(access, bytes)| access.set_alignment(bytes));
    let left = Term::Unsigned(*bits, Term::Parameter(*parameter).into());
    Condition { left, right: Term::Constant(0), holds_if: [false, true, false] }
}

/// How many of its low bits are always 0.
fn zero_bits(formula: &Formula) -> u32 {
    match formula {
        Term::Constant(number) => number.trailing_zeros(),
        Term::Sum(parts) | Term::Greatest(parts) | Term::Least(parts) => {
            parts.iter().map(zero_bits).min().unwrap_or(0)
        }
        Term::Product(factors) => factors.iter().map(zero_bits).sum(),
        Term::Signed(_, inner) | Term::Unsigned(_, inner) => zero_bits(inner),
        _ => 0,
    }
}
