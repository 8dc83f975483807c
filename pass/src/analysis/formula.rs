//! The one translator of scalar evolution. Its formulas are the [`Term`]s that a launch evaluates, with leaves that
//! are still LLVM's.
//!
//! A translation is exact. What it cannot express becomes a leaf, so each reader decides what to make of that.

use crate::llvm::{Evolution, Kind, Loop, Loops, Opcode};
use berth_abi::Term;

/// Scalar evolution shares its nodes, so a tree of them can be exponentially larger.
const MOST_NODES: usize = 200;

pub type Formula<'l> = Term<Leaf<'l>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Leaf<'l> {
    Opaque(Evolution<'l>),
    /// How many iterations of a loop have ended.
    Done(Loop<'l>),
}

/// Of a value narrower than 64 bits, only the low bits are right.
pub fn of<'l>(loops: &'l Loops, evolution: Evolution<'l>) -> Formula<'l> {
    Translator::new(loops).low_bits(evolution)
}

/// Its formulas together have at most [`MOST_NODES`] inner nodes.
pub struct Translator<'l> {
    loops: &'l Loops,
    nodes: usize,
}

impl<'l> Translator<'l> {
    pub fn new(loops: &'l Loops) -> Translator<'l> {
        Translator { loops, nodes: 0 }
    }

    pub fn extended(&mut self, evolution: Evolution<'l>, is_signed: bool) -> Formula<'l> {
        let extend = if is_signed { Term::Signed } else { Term::Unsigned };
        match self.loops.bits(evolution) {
            bits @ ..=64 => extend(bits, self.low_bits(evolution).into()),
            _ => Term::Parameter(Leaf::Opaque(evolution)),
        }
    }

    pub fn low_bits(&mut self, evolution: Evolution<'l>) -> Formula<'l> {
        self.nodes += 1;
        let fits = self.nodes <= MOST_NODES && self.loops.bits(evolution) <= 64;
        let formula = fits.then(|| self.translate(evolution)).flatten();
        formula.unwrap_or(Term::Parameter(Leaf::Opaque(evolution)))
    }

    fn translate(&mut self, evolution: Evolution<'l>) -> Option<Formula<'l>> {
        let node = self.loops.node(evolution);
        let parts = node.operands.iter().copied();
        let is_signed = matches!(node.kind, Kind::Signed | Kind::SignedMax | Kind::SignedMin);
        Some(match (node.kind, &node.operands[..]) {
            (Kind::Value, _) => match self.loops.constant(evolution) {
                Some(number) => Term::Constant(number),
                None => self.signed_division(evolution)?,
            },
            (Kind::Sum, _) => Term::Sum(parts.map(|part| self.low_bits(part)).collect()),
            (Kind::Product, _) => Term::Product(parts.map(|part| self.low_bits(part)).collect()),
            // The cast tells a pointer's number from the pointer.
            (Kind::Truncated, &[pointer]) if self.loops.bits(pointer) == node.bits => {
                self.extended(pointer, true)
            }
            (Kind::Truncated, &[wider]) => self.low_bits(wider),
            (Kind::Signed | Kind::Unsigned, &[narrower]) => self.extended(narrower, is_signed),
            (Kind::SignedMax | Kind::UnsignedMax, _) => {
                Term::Greatest(parts.map(|part| self.extended(part, is_signed)).collect())
            }
            (Kind::SignedMin | Kind::UnsignedMin, _) => {
                Term::Least(parts.map(|part| self.extended(part, is_signed)).collect())
            }
            (Kind::Quotient, &[dividend, divisor]) => Term::Quotient(
                self.extended(dividend, false).into(),
                self.extended(divisor, false).into(),
            ),
            (Kind::Recurrence, &[start, step]) => {
                let done = Term::Parameter(Leaf::Done(node.in_loop?));
                Term::Sum(vec![
                    self.low_bits(start),
                    Term::Product(vec![self.low_bits(step), done]),
                ])
            }
            _ => return None,
        })
    }

    /// Scalar evolution does not look into one.
    fn signed_division(&mut self, evolution: Evolution<'l>) -> Option<Formula<'l>> {
        let value = self.loops.value(evolution)?;
        (value.is(Opcode::LLVMSDiv) || value.is(Opcode::LLVMSRem)).then_some(())?;
        let mut side =
            |index| Some(self.extended(self.loops.evolution(value.operand(index))?, true));
        let (dividend, divisor) = (side(0)?, side(1)?);
        let quotient = Term::Quotient(dividend.clone().into(), divisor.clone().into());
        Some(match value.is(Opcode::LLVMSDiv) {
            true => quotient,
            false => Term::Sum(vec![
                dividend,
                Term::Product(vec![Term::Constant(-1), divisor, quotient]),
            ]),
        })
    }
}

impl<'l> Leaf<'l> {
    /// It is the same in all iterations of the loop.
    pub fn is_fixed_in(self, loops: &Loops, of: Loop<'l>) -> bool {
        match self {
            Leaf::Opaque(evolution) => loops.is_known_before(evolution, of),
            Leaf::Done(other) => !of.blocks().contains(&other.header()),
        }
    }
}

/// Takes the constant out of a sum. The rest is the same for addresses that lie a fixed distance apart.
pub fn split_offset(formula: Formula) -> (Vec<Formula>, i64) {
    match formula {
        Term::Constant(number) => (Vec::new(), number),
        Term::Sum(parts) => {
            let (rests, offsets): (Vec<_>, Vec<_>) = parts.into_iter().map(split_offset).unzip();
            (rests.concat(), offsets.into_iter().fold(0, i64::wrapping_add))
        }
        other => (vec![other], 0),
    }
}
