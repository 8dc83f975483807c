//! Which bytes a kernel touches, as formulas over its arguments and the iterations of its loop.

use serde::{Deserialize, Serialize};

/// What some code does to a range of bytes. The host pass passes the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u32)]
pub enum Touch {
    /// It may read any of them.
    Read,
    /// It may write any of them.
    Write,
    /// It writes every one of them.
    Overwrite,
}

/// Of a kernel with one parallel loop. It holds for the launches that meet its conditions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// Together they say that the kernel reaches its loop.
    pub conditions: Vec<Condition>,
    /// The number of the last iteration. The first is 0.
    pub last: Term,
    /// Nothing in the kernel asks about its team, so its teams can be launched a few at a time.
    pub is_divisible: bool,
    /// Every access through the parameters that it names. It says nothing of the others.
    pub reaches: Vec<Reach>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    pub left: Term,
    pub right: Term,
    /// Whether it holds when `left` is less than, equal to and greater than `right`.
    pub holds_if: [bool; 3],
}

/// One access, over all iterations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    pub parameter: usize,
    pub touch: Touch,
    /// `None` is anywhere in what the parameter points into.
    pub address: Option<Term>,
    pub bytes: u64,
}

/// An integer, whose arithmetic wraps at 64 bits. A narrower one has only its low bits right.
///
/// A launch knows a parameter by its number. The pass has leaves of its own until then.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term<Leaf = usize> {
    Constant(i64),
    Parameter(Leaf),
    Iteration,
    /// Counts from 0 in the numbered loop within an iteration, which runs this many times.
    Counter(usize, Box<Self>),
    Sum(Vec<Self>),
    Product(Vec<Self>),
    /// Extends the sign of this many low bits.
    Signed(u32, Box<Self>),
    /// Extends this many low bits with zeros.
    Unsigned(u32, Box<Self>),
    Quotient(Box<Self>, Box<Self>),
    Greatest(Vec<Self>),
    Least(Vec<Self>),
}

impl Condition {
    pub fn holds(&self, parameters: &[usize]) -> bool {
        self.verdict(parameters) == Some(true)
    }

    /// `None` if a side has no value.
    pub fn verdict(&self, parameters: &[usize]) -> Option<bool> {
        let (left, right) = (self.left.value(parameters)?, self.right.value(parameters)?);
        Some(self.holds_if[(left.cmp(&right) as i8 + 1) as usize])
    }
}

impl Term {
    /// `None` unless it is the same in all iterations, and nothing negative is divided.
    pub fn value(&self, parameters: &[usize]) -> Option<i64> {
        let fold = |terms: &[Term], combine: fn(i64, i64) -> i64| {
            let values = terms.iter().map(|term| term.value(parameters));
            values.reduce(|one, other| Some(combine(one?, other?)))?
        };
        let low = |bits: u32, term: &Term| {
            let spare = 64_u32.checked_sub(bits)?;
            Some((term.value(parameters)?.checked_shl(spare)?, spare))
        };
        match self {
            Term::Constant(number) => Some(*number),
            Term::Parameter(index) => parameters.get(*index).map(|&word| word as i64),
            Term::Iteration | Term::Counter(..) => None,
            Term::Sum(terms) => fold(terms, i64::wrapping_add),
            Term::Product(terms) => fold(terms, i64::wrapping_mul),
            Term::Greatest(terms) => fold(terms, i64::max),
            Term::Least(terms) => fold(terms, i64::min),
            Term::Signed(bits, term) => low(*bits, term).map(|(high, spare)| high >> spare),
            Term::Unsigned(bits, term) => {
                low(*bits, term).and_then(|(high, spare)| (high as u64 >> spare).try_into().ok())
            }
            Term::Quotient(dividend, divisor) => {
                let (dividend, divisor) = (dividend.value(parameters)?, divisor.value(parameters)?);
                (dividend >= 0 && divisor > 0).then(|| dividend / divisor)
            }
        }
    }

    /// Puts another term in the place of each [`Term::Counter`], which is given as its two fields.
    pub fn replace_counters(&mut self, other: &impl Fn(usize, Term) -> Term) {
        match self {
            Term::Constant(_) | Term::Parameter(_) | Term::Iteration => {}
            Term::Counter(number, runs) => {
                runs.replace_counters(other);
                *self = other(*number, std::mem::replace(runs, Term::Iteration));
            }
            Term::Signed(_, term) | Term::Unsigned(_, term) => term.replace_counters(other),
            Term::Quotient(dividend, divisor) => {
                [dividend, divisor].into_iter().for_each(|term| term.replace_counters(other))
            }
            Term::Sum(terms)
            | Term::Product(terms)
            | Term::Greatest(terms)
            | Term::Least(terms) => terms.iter_mut().for_each(|term| term.replace_counters(other)),
        }
    }

    /// Puts another term in the place of each parameter.
    pub fn substitute(&mut self, other: &impl Fn(usize) -> Term) {
        *self = self.with_leaves(&mut |index| Some(other(index))).expect("each has a term");
    }
}

impl<Leaf: Copy> Term<Leaf> {
    /// With another term in the place of each parameter, if each has one.
    pub fn with_leaves<Other>(
        &self,
        other: &mut impl FnMut(Leaf) -> Option<Term<Other>>,
    ) -> Option<Term<Other>> {
        let mut all = |terms: &[Self]| -> Option<Vec<_>> {
            terms.iter().map(|term| term.with_leaves(other)).collect()
        };
        Some(match self {
            Term::Constant(number) => Term::Constant(*number),
            Term::Iteration => Term::Iteration,
            Term::Sum(terms) => Term::Sum(all(terms)?),
            Term::Product(terms) => Term::Product(all(terms)?),
            Term::Greatest(terms) => Term::Greatest(all(terms)?),
            Term::Least(terms) => Term::Least(all(terms)?),
            Term::Parameter(leaf) => other(*leaf)?,
            Term::Counter(number, term) => Term::Counter(*number, term.with_leaves(other)?.into()),
            Term::Signed(bits, term) => Term::Signed(*bits, term.with_leaves(other)?.into()),
            Term::Unsigned(bits, term) => Term::Unsigned(*bits, term.with_leaves(other)?.into()),
            Term::Quotient(dividend, divisor) => Term::Quotient(
                dividend.with_leaves(other)?.into(),
                divisor.with_leaves(other)?.into(),
            ),
        })
    }

    /// The parameters that it names, once for each time.
    pub fn parameters(&self) -> Vec<Leaf> {
        match self {
            Term::Parameter(leaf) => vec![*leaf],
            Term::Constant(_) | Term::Iteration => Vec::new(),
            Term::Counter(_, term) | Term::Signed(_, term) | Term::Unsigned(_, term) => {
                term.parameters()
            }
            Term::Quotient(dividend, divisor) => {
                [dividend.parameters(), divisor.parameters()].concat()
            }
            Term::Sum(terms)
            | Term::Product(terms)
            | Term::Greatest(terms)
            | Term::Least(terms) => terms.iter().flat_map(Term::parameters).collect(),
        }
    }
}
