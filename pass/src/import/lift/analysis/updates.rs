//! Proves that a new value is an old one, combined with other values by one commutative and
//! associative operator. Sums and products of floating-point numbers count, as in a reduction.
//!
//! An *update* combines a thread's accumulator with what an iteration computes by itself. A *fold*
//! combines a total with a thread's accumulator, and with nothing else.

use super::spans::{Linear, Span};
use super::{accessed_bytes, closure, locks, read_pointer};
use crate::llvm::{Loops, Module, Opcode, Predicate, RealPredicate, Update, Value};
use std::collections::HashSet;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Signed,
    Unsigned,
    Real,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    RealAdd,
    Multiply,
    RealMultiply,
    And,
    Or,
    Xor,
    /// `||` and `&&`, whose accumulators only ever hold 0 or 1.
    Any,
    All,
    Greatest(Number),
    Least(Number),
}

use Operator::*;

pub const OPERATORS: [Operator; 15] = [
    Add,
    RealAdd,
    Multiply,
    RealMultiply,
    And,
    Or,
    Xor,
    Any,
    All,
    Greatest(Number::Signed),
    Greatest(Number::Unsigned),
    Greatest(Number::Real),
    Least(Number::Signed),
    Least(Number::Unsigned),
    Least(Number::Real),
];

impl Operator {
    /// Of an instruction that applies one to its first two operands.
    pub fn of(at: Value) -> Option<Operator> {
        use {Number::*, Opcode::*, Update::*};
        let name = at.callee_name();
        Some(match (at.opcode()?, at.update(), name.split('.').nth(1).unwrap_or_default()) {
            (LLVMAdd, ..) | (_, Some(LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub), _) => Add,
            (LLVMFAdd, ..) | (_, Some(LLVMAtomicRMWBinOpFAdd | LLVMAtomicRMWBinOpFSub), _) => {
                RealAdd
            }
            (LLVMMul, ..) => Multiply,
            (LLVMFMul, ..) => RealMultiply,
            (LLVMAnd, ..) | (_, Some(LLVMAtomicRMWBinOpAnd), _) => And,
            (LLVMOr, ..) | (_, Some(LLVMAtomicRMWBinOpOr), _) => Or,
            (LLVMXor, ..) | (_, Some(LLVMAtomicRMWBinOpXor), _) => Xor,
            (_, Some(LLVMAtomicRMWBinOpMax), _) | (.., "smax") => Greatest(Signed),
            (_, Some(LLVMAtomicRMWBinOpUMax), _) | (.., "umax") => Greatest(Unsigned),
            (_, Some(LLVMAtomicRMWBinOpFMax), _) | (.., "maxnum") => Greatest(Real),
            (_, Some(LLVMAtomicRMWBinOpMin), _) | (.., "smin") => Least(Signed),
            (_, Some(LLVMAtomicRMWBinOpUMin), _) | (.., "umin") => Least(Unsigned),
            (_, Some(LLVMAtomicRMWBinOpFMin), _) | (.., "minnum") => Least(Real),
            _ => return None,
        })
    }

    /// Any number of threads may bring this start along. `None` is one that is not constant.
    pub fn ignores_start(self, start: Option<Value>) -> bool {
        match self {
            _ if start.is_some_and(Value::is_undefined) => true,
            Add | RealAdd | Xor | Any => start.is_some_and(Value::is_zero),
            Multiply | RealMultiply | All => start.is_some_and(Value::is_one),
            And | Or | Greatest(_) | Least(_) => true,
        }
    }

    /// The operators whose accumulators this one may fold.
    pub fn folds(self) -> Vec<Operator> {
        match self {
            Any => vec![Any, Or],
            Or | Greatest(_) => vec![self, Any],
            And | Least(_) => vec![self, All],
            _ => vec![self],
        }
    }

    fn is_logical(self) -> bool {
        matches!(self, Any | All)
    }

    /// Combining anything with this constant gives the constant.
    fn is_absorbed_by(self, value: Value) -> bool {
        match self {
            Any => value.is_one(),
            All | And => value.is_zero(),
            _ => false,
        }
    }

    /// The value from which a conversion that this operator passes through is made.
    fn converted(self, value: Value) -> Option<Value> {
        use Opcode::*;
        let is_test = || {
            let is_unequal = value.predicate() == Some(Predicate::LLVMIntNE)
                || value.real_predicate() == Some(RealPredicate::LLVMRealUNE);
            is_unequal && value.operand(1).is_zero()
        };
        let passes = match (self, value.opcode()?) {
            (_, LLVMFreeze) => true,
            (Any | All, LLVMZExt | LLVMTrunc | LLVMUIToFP) => true,
            (Any | All, LLVMAnd) => value.operand(1).is_one(),
            (Any | All, _) => is_test(),
            (RealAdd | RealMultiply | Greatest(Number::Real) | Least(Number::Real), opcode) => {
                matches!(opcode, LLVMFPExt | LLVMFPTrunc)
            }
            _ => false,
        };
        passes.then(|| value.operand(0))
    }

    /// A value, and those that it is converted from.
    fn conversions(self, value: Value) -> Vec<Value> {
        std::iter::successors(Some(value), |&value| self.converted(value)).collect()
    }
}

/// What a store, or a write of zeros, puts in memory, if that is a constant.
pub fn written_constant(write: Value) -> Option<Value> {
    let constant = match write.callee_name() {
        name if name.starts_with("llvm.memset") => {
            Some(write.operand(1)).filter(|byte| byte.is_zero())
        }
        name if name.starts_with("llvm.memcpy") => Some(write.operand(1))
            .filter(|source| source.is_immutable() && source.is_final())
            .and_then(Value::initializer)
            .filter(|all| all.is_zero()),
        _ => write.is(Opcode::LLVMStore).then(|| write.operand(0)),
    };
    constant.filter(|value| value.is_constant())
}

/// What depends on some values: through its operands, or since a branch on them decides whether it
/// has its effect.
pub struct Dependents {
    pub all: HashSet<Value>,
    /// The blocks that end in such a branch, each with where its ways join, and the blocks between.
    branches: Vec<(Value, Option<Value>, HashSet<Value>)>,
}

impl Dependents {
    pub fn of(function: Value, roots: impl IntoIterator<Item = Value>) -> Dependents {
        let next_after = function.post_dominators();
        let ways = |block: Value| {
            let join = next_after.get(&block).copied();
            (
                block,
                join,
                block.successors().iter().flat_map(|arm| arm.blocks_up_to(join)).collect(),
            )
        };
        let all = closure(roots, |value| {
            if value.next().is_some() {
                return value.users();
            }
            let (_, join, arms): (_, _, HashSet<_>) = ways(value.block());
            let has_effect =
                |at: &Value| (*at).written().is_some() || at.callee_name().starts_with("__kmpc_");
            let effects = arms.into_iter().flat_map(Value::contents).filter(has_effect);
            effects.chain(join.into_iter().flat_map(Value::phis)).collect()
        });
        let blocks =
            function.blocks().into_iter().filter(|block| all.contains(&block.terminator()));
        Dependents { branches: blocks.map(ways).collect(), all }
    }
}

/// The instructions of an update or a fold, and the accumulators that a fold takes.
#[derive(Default)]
pub struct Proof {
    pub steps: HashSet<Value>,
    pub taken: Vec<Value>,
    /// An operand that is NaN may replace the old value, so the order of such operands shows.
    pub takes_nan: bool,
}

#[derive(Clone, Copy)]
pub struct Prover<'a> {
    pub module: &'a Module,
    pub loops: &'a Loops,
    pub dependents: &'a Dependents,
    pub operator: Operator,
    /// For a fold, the values that threads bring to it.
    pub accumulators: Option<&'a HashSet<Value>>,
}

struct Search<'a> {
    prover: Prover<'a>,
    old: Value,
    versions: HashSet<Value>,
    proof: Proof,
}

impl Prover<'_> {
    /// For a phi of a loop's header, and its value for the next iteration.
    pub fn of_value(self, old: Value, new: Value) -> Option<Proof> {
        let mut search = self.search(old);
        search.version(new).map(|()| search.proof)
    }

    /// For a store or an atomic update.
    pub fn of_write(self, write: Value) -> Option<Proof> {
        let mut branches =
            self.dependents.branches.iter().filter(|(.., arms)| arms.contains(&write.block()));
        let (branch, None) = (branches.next(), branches.next()) else { return None };
        let pointer = write.written().filter(|pointer| !self.dependents.all.contains(pointer))?;
        // With no load, the store itself stands for what memory held.
        let mut search = self.search(self.load_before(write, pointer).unwrap_or(write));
        search.proof.steps.insert(write);
        match (write.opcode()?, branch) {
            (Opcode::LLVMAtomicRMW, None) => {
                (Operator::of(write)? == self.operator).then(|| search.take(write.operand(1)))??
            }
            (Opcode::LLVMStore, None) => search.leaf(write.operand(0))?,
            (Opcode::LLVMStore, Some(&(block, join, ref arms))) => {
                let skips = search.triangle(block, join?, arms)?;
                let mut ways = [vec![write.operand(0)], vec![search.old]];
                ways.rotate_left(1 - skips);
                search.choice(block.condition()?, ways)?
            }
            _ => return None,
        }
        Some(search.proof)
    }

    fn search(&self, old: Value) -> Search<'_> {
        let proof = Proof { steps: HashSet::from([old]), ..Proof::default() };
        Search { prover: *self, old, versions: HashSet::from([old]), proof }
    }

    /// The latest load of what a store replaces, if nothing else can have written there since.
    fn load_before(&self, store: Value, pointer: Value) -> Option<Value> {
        let span = |at, pointer| Span::of(self.module, self.loops, at, pointer);
        let is_earlier = |at: &Value| {
            at.is(Opcode::LLVMLoad)
                && store.is(Opcode::LLVMStore)
                && at.type_of() == store.operand(0).type_of()
                && self.loops.evolution(at.operand(0)) == self.loops.evolution(pointer)
                && self.loops.dominates(*at, store)
        };
        let loads = store.function().instructions().into_iter().filter(is_earlier);
        let load = loads.reduce(
            |latest, load| if self.loops.dominates(latest, load) { load } else { latest },
        )?;
        let between = closure([store], |at| {
            let contents = at.block().contents();
            match contents.iter().position(|&other| other == at) {
                _ if at == load => Vec::new(),
                Some(position @ 1..) => vec![contents[position - 1]],
                _ => at.block().predecessors().into_iter().map(Value::terminator).collect(),
            }
        });
        let is_harmless = |&at: &Value| match at.written() {
            Some(other) => {
                other == pointer
                    || span(at, other)
                        .zip(span(store, pointer))
                        .is_some_and(|(other, own)| other.is_disjoint(&own))
            }
            None => !locks::enters_critical(at) && !at.calls(locks::END_CRITICAL),
        };
        between.iter().all(is_harmless).then_some(load)
    }
}

impl Search<'_> {
    fn depends(&self, value: Value) -> bool {
        value == self.old || self.prover.dependents.all.contains(&value)
    }

    /// It may be combined with the old value.
    fn is_operand(&self, value: Value) -> bool {
        match self.prover.accumulators {
            Some(all) => {
                self.prover.operator.conversions(value).iter().any(|from| all.contains(from))
            }
            None => !self.depends(value),
        }
    }

    fn take(&mut self, operand: Value) -> Option<()> {
        self.is_operand(operand).then_some(())?;
        if let Some(all) = self.prover.accumulators {
            let conversions = self.prover.operator.conversions(operand);
            let count = conversions.iter().position(|from| all.contains(from))?;
            self.proof.steps.extend(&conversions[..=count]);
            if !self.proof.taken.contains(&conversions[count]) || !self.is_idempotent() {
                self.proof.taken.push(conversions[count]);
            }
        }
        Some(())
    }

    fn is_idempotent(&self) -> bool {
        !matches!(self.prover.operator, Add | RealAdd | Multiply | RealMultiply | Xor)
    }

    /// One of the values that a choice which does not depend on the old one may give.
    fn leaf(&mut self, value: Value) -> Option<()> {
        if self.prover.operator.is_absorbed_by(value) { Some(()) } else { self.version(value) }
    }

    /// Proves that a value is the old one, combined with any number of operands.
    fn version(&mut self, value: Value) -> Option<()> {
        use Opcode::*;
        if !self.versions.insert(value) {
            return Some(());
        }
        let (operator, is_update) = (self.prover.operator, self.prover.accumulators.is_none());
        (self.depends(value) && !self.is_operand(value)).then_some(())?;
        self.proof.steps.insert(value);
        if let Some(from) = operator.converted(value) {
            return self.version(from);
        }
        let is_fused =
            ["llvm.fmuladd.", "llvm.fma."].iter().any(|name| value.callee_name().starts_with(name));
        match (value.opcode()?, operator) {
            (LLVMSelect, _) => {
                self.choice(value.operand(0), [1, 2].map(|arm| vec![value.operand(arm)]))
            }
            (LLVMPHI, _) => self.phi(value),
            (LLVMSub, Add)
            | (LLVMFSub, RealAdd)
            | (LLVMShl, Multiply)
            | (LLVMFDiv, RealMultiply)
                if is_update =>
            {
                self.take(value.operand(1)).and_then(|()| self.version(value.operand(0)))
            }
            (LLVMCall, RealAdd) if is_update && is_fused => {
                (0..2).try_for_each(|factor| self.take(value.operand(factor)))?;
                self.version(value.operand(2))
            }
            (LLVMAtomicRMW, _) => None,
            _ => {
                let own = Operator::of(value)?;
                let side = usize::from(self.is_operand(value.operand(1)));
                let is_logical = matches!((own, operator), (Or, Any) | (And, All))
                    && (!is_update || is_truth(value.operand(side)));
                (own == operator || is_logical).then_some(())?;
                self.take(value.operand(side)).and_then(|()| self.version(value.operand(1 - side)))
            }
        }
    }

    fn phi(&mut self, phi: Value) -> Option<()> {
        let join = phi.block();
        let mut branches =
            self.prover.dependents.branches.iter().filter(|(_, end, _)| *end == Some(join));
        let (branch, None) = (branches.next(), branches.next()) else { return None };
        let mut others = join.predecessors();
        if let Some(&(block, _, ref arms)) = branch {
            let skips = self.triangle(block, join, arms)?;
            let through_arm = others.extract_if(.., |before| arms.contains(before));
            let through_arm =
                through_arm.map(|before| phi.incoming(before)).collect::<Option<_>>()?;
            let mut ways = [through_arm, vec![phi.incoming(block)?]];
            ways.rotate_left(1 - skips);
            others.retain(|&before| before != block);
            self.choice(block.condition()?, ways)?;
        }
        others.into_iter().try_for_each(|before| self.leaf(phi.incoming(before)?))
    }

    /// Which way of a branch goes straight to the join, where nothing else enters the other.
    fn triangle(&mut self, block: Value, join: Value, arms: &HashSet<Value>) -> Option<usize> {
        let is_closed = |arm: &Value| {
            *arm != block
                && arm.predecessors().iter().all(|before| *before == block || arms.contains(before))
        };
        self.proof.steps.insert(block.terminator());
        block
            .successors()
            .iter()
            .position(|&next| next == join)
            .filter(|_| arms.iter().all(is_closed))
    }

    /// `ways` are the values that it may give if the test holds, and if it fails.
    fn choice(&mut self, test: Value, ways: [Vec<Value>; 2]) -> Option<()> {
        if !self.depends(test) {
            return ways.concat().into_iter().try_for_each(|value| self.leaf(value));
        }
        self.proof.steps.insert(test);
        match self.prover.operator {
            operator if operator.is_logical() => self.short_circuit(test, ways),
            _ => self.extreme(test, ways, false),
        }
    }

    /// Where one side of `||` or `&&` decides, the other is not looked at.
    fn short_circuit(&mut self, mut test: Value, mut ways: [Vec<Value>; 2]) -> Option<()> {
        let is_equal = test.predicate() == Some(Predicate::LLVMIntEQ)
            || test.real_predicate() == Some(RealPredicate::LLVMRealOEQ);
        if is_equal && test.operand(1).is_zero() {
            test = test.operand(0);
            ways.reverse();
        }
        ways.rotate_left(usize::from(self.prover.operator == All));
        let [decided, open] = ways;
        if self.is_operand(test) {
            let is_absorbed =
                decided.iter().all(|&value| self.prover.operator.is_absorbed_by(value));
            is_absorbed.then(|| self.take(test))??;
            return open.into_iter().try_for_each(|value| self.version(value));
        }
        self.version(test)?;
        decided.into_iter().try_for_each(|value| self.leaf(value))?;
        // A total that is truncated to its truth is a `bool`, and so is what replaces it.
        let is_bool = test.is(Opcode::LLVMTrunc) && self.prover.accumulators.is_some();
        open.into_iter().try_for_each(|value| match self.is_operand(value) {
            true => (is_bool || is_truth(value)).then(|| self.take(value))?,
            false => self.leaf(value),
        })
    }

    /// A comparison picks the greater or the lesser. If it `is_narrowed`, it may hold while the test
    /// fails.
    fn extreme(&mut self, test: Value, ways: [Vec<Value>; 2], is_narrowed: bool) -> Option<()> {
        self.proof.steps.insert(test);
        if test.is(Opcode::LLVMAnd) || (test.is(Opcode::LLVMSelect) && test.operand(2).is_zero()) {
            let side = usize::from(self.depends(test.operand(1)));
            (!self.depends(test.operand(1 - side))).then_some(())?;
            return self.extreme(test.operand(side), ways, true);
        }
        let (number, is_left_greater) = ordering(test)?;
        let operator = self.prover.operator;
        let side = usize::from(self.is_operand(test.operand(1)));
        let (operand, version) = (test.operand(side), test.operand(1 - side));
        let wins_if_true = match operator {
            Greatest(own) if own == number => is_left_greater == (side == 0),
            Least(own) if own == number => is_left_greater != (side == 0),
            _ => return None,
        };
        (wins_if_true || !is_narrowed).then_some(())?;
        self.proof.takes_nan |=
            test.real_predicate().is_some_and(|how| holds_for_nan(how) == wins_if_true);
        // Rounding keeps the order, so a way may give the compared value at another width.
        let is_same = |value: Value, compared: Value| {
            value == compared
                || operator.converted(value) == Some(compared)
                || (compared.is(Opcode::LLVMFPExt) && compared.operand(0) == value)
        };
        for (mut values, wins) in ways.into_iter().zip([wins_if_true, !wins_if_true]) {
            while let Some(value) = values.pop() {
                if !(is_same(value, version) || (wins && is_same(value, operand))) {
                    (value.is(Opcode::LLVMSelect) && !self.depends(value.operand(0)))
                        .then_some(())?;
                    values.extend([1, 2].map(|arm| value.operand(arm)));
                }
                self.proof.steps.insert(value);
            }
        }
        self.take(operand).and_then(|()| self.version(version))
    }
}

/// It is 0 or 1.
fn is_truth(value: Value) -> bool {
    let is_widened = matches!(value.opcode(), Some(Opcode::LLVMZExt | Opcode::LLVMUIToFP));
    let narrow = if is_widened { value.operand(0) } else { value };
    narrow.type_of().integer_bits() == Some(1) || value.is_zero() || value.is_one()
}

fn holds_for_nan(comparison: RealPredicate) -> bool {
    use RealPredicate::*;
    matches!(comparison, LLVMRealUGT | LLVMRealUGE | LLVMRealULT | LLVMRealULE)
}

/// What a comparison compares, and whether it holds where the left side is greater.
fn ordering(test: Value) -> Option<(Number, bool)> {
    use {Predicate::*, RealPredicate::*};
    Some(match (test.predicate(), test.real_predicate()) {
        (Some(LLVMIntSGT | LLVMIntSGE), _) => (Number::Signed, true),
        (Some(LLVMIntSLT | LLVMIntSLE), _) => (Number::Signed, false),
        (Some(LLVMIntUGT | LLVMIntUGE), _) => (Number::Unsigned, true),
        (Some(LLVMIntULT | LLVMIntULE), _) => (Number::Unsigned, false),
        (_, Some(LLVMRealOGT | LLVMRealOGE | LLVMRealUGT | LLVMRealUGE)) => (Number::Real, true),
        (_, Some(LLVMRealOLT | LLVMRealOLE | LLVMRealULT | LLVMRealULE)) => (Number::Real, false),
        _ => return None,
    })
}

/// These are all the accesses to a variable in some loops, and they only update it.
pub fn only_update(module: &Module, accesses: &[Value], operator: Operator) -> bool {
    let Some(function) = accesses.first().map(|at| at.function()) else { return true };
    let (writes, reads): (Vec<_>, Vec<_>) =
        accesses.iter().partition(|&&at| at.written().is_some());
    let (loops, dependents) = (&Loops::of(function), &Dependents::of(function, reads));
    let prover = Prover { module, loops, dependents, operator, accumulators: None };
    let proofs: Option<Vec<_>> = writes.into_iter().map(|write| prover.of_write(write)).collect();
    proofs.is_some_and(|all| {
        dependents.all.iter().all(|at| all.iter().any(|proof| proof.steps.contains(at)))
    })
}

/// An operator, and the size of the numbers that it combines.
pub type Field = (Operator, u64);

/// The parts of a reduction's record.
pub struct Fields(Vec<(Range<i64>, Field)>);

impl Fields {
    /// Of a function that folds its second record into its first, number by number.
    pub fn of(module: &Module, combine: Value) -> Option<Fields> {
        let (loops, instructions) = (&Loops::of(combine), combine.instructions());
        let [total, part] = combine.parameters()[..] else { return None };
        let reads = instructions.iter().copied().filter(|&at| read_pointer(at).is_some());
        let dependents = &Dependents::of(combine, reads.clone());
        let offset = |pointer, record| {
            Some(Linear::of(loops, pointer)?.plus(&Linear::of(loops, record)?, -1))
        };
        let mut fields = Fields(Vec::new());
        let writes = instructions.iter().filter(|at| dependents.all.contains(at));
        for (write, to) in writes.filter_map(|&at| Some((at, at.written()?))) {
            let own = offset(to, total)?;
            let is_beside = |read: &Value| {
                let from = read_pointer(*read).and_then(|from| offset(from, part));
                from.is_some_and(|from| from.past(&own) == Some(0))
            };
            let accumulators = Some(&reads.clone().filter(is_beside).collect());
            let operator = OPERATORS.into_iter().find(|&operator| {
                let prover = Prover { module, loops, dependents, operator, accumulators };
                prover.of_write(write).is_some_and(|proof| proof.taken.len() == 1)
            })?;
            let bytes = bytes_of(module, loops, write, total)?;
            fields.within(bytes.clone()).next().is_none().then_some(())?;
            fields.0.push((bytes, (operator, accessed_bytes(module, write).as_integer()? as u64)));
        }
        // Padding may be cleared.
        let is_cleared = |&write: &Value| {
            let bytes = bytes_of(module, loops, write, total);
            bytes.is_some_and(|bytes| fields.within(bytes).next().is_none())
        };
        let mut others = instructions
            .iter()
            .filter(|at| (**at).written().is_some() && !dependents.all.contains(at));
        others.all(is_cleared).then_some(fields)
    }

    fn within(&self, bytes: Range<i64>) -> impl Iterator<Item = &(Range<i64>, Field)> {
        self.0.iter().filter(move |(field, _)| field.start < bytes.end && bytes.start < field.end)
    }

    /// Any number of threads may bring along what a write puts in these bytes.
    pub fn ignore_start(&self, bytes: Range<i64>, write: Value) -> bool {
        self.within(bytes).all(|(_, (operator, _))| operator.ignores_start(written_constant(write)))
    }

    /// What all of these bytes are, if they are alike.
    pub fn at(&self, bytes: Range<i64>) -> Option<Field> {
        let mut met = self.within(bytes.clone());
        let (first, field) = met.next()?;
        let covered = met.try_fold(first.end - first.start, |sum, (range, other)| {
            (other == field).then_some(sum + range.end - range.start)
        })?;
        (covered >= bytes.end - bytes.start).then_some(*field)
    }
}

/// The bytes of a record that a write may touch in all the loops around it.
pub fn bytes_of(module: &Module, loops: &Loops, write: Value, record: Value) -> Option<Range<i64>> {
    let start = Linear::of(loops, record)?;
    let mut hulls = Span::of(module, loops, write, write.written()?)?.hulls(loops, write);
    hulls.find_map(|hull| Some(hull.start.past(&start)?..hull.end.past(&start)?))
}
