//! Finds which bytes a kernel touches through each parameter, as terms that a launch evaluates.
//!
//! It reads a *model* of the kernel: a copy with all calls inlined, in which [`ITERATION`] stands for
//! the number of the parallel loop's iteration. It relies on OpenMP running each iteration once. A
//! parameter that is used for anything but loads and stores gets no terms.

use super::accesses::{self, Access};
use super::formula::{Formula, Leaf, Translator};
use crate::device_code::pointer_parameters;
use crate::llvm::{Evolution, Loop, Loops, Module, Opcode, Predicate, Value};
use berth_abi::{Condition, Reach, Term, Touch};
use std::collections::HashSet;

pub const ITERATION: &str = "berth.iteration";

/// Past these a parameter gets no terms, which bounds the summary and the work of a launch.
const MOST_ACCESSES: usize = 256;
const MOST_REACHES: usize = 24;

pub struct Model<'m> {
    module: &'m Module,
    function: Value,
    loops: &'m Loops,
}

impl<'m> Model<'m> {
    pub fn new(module: &'m Module, function: Value, loops: &'m Loops) -> Model<'m> {
        Model { module, function, loops }
    }

    /// What holds if and only if a block runs, where one path alone leads to it.
    pub fn conditions(&self, mut block: Value) -> Option<Vec<Condition>> {
        let (mut conditions, blocks) = (Vec::new(), self.function.blocks());
        for _ in &blocks {
            let [before] = block.predecessors()[..] else { break };
            if before.successors().len() > 1 {
                let (test, is_taken) = (before.condition()?, before.successors()[0] == block);
                match test.as_integer() {
                    Some(constant) => ((constant != 0) == is_taken).then_some(())?,
                    None => conditions.push(self.condition(test, is_taken)?),
                }
            }
            block = before;
        }
        (block == blocks[0]).then_some(conditions)
    }

    /// What holds when a comparison has this result.
    pub fn condition(&self, test: Value, is_true: bool) -> Option<Condition> {
        use Predicate::*;
        let predicate = test.predicate()?;
        let holds_if = match predicate {
            LLVMIntEQ => [false, true, false],
            LLVMIntNE => [true, false, true],
            LLVMIntSLT | LLVMIntULT => [true, false, false],
            LLVMIntSLE | LLVMIntULE => [true, true, false],
            LLVMIntSGT | LLVMIntUGT => [false, false, true],
            LLVMIntSGE | LLVMIntUGE => [false, true, true],
        };
        let is_signed = !matches!(predicate, LLVMIntULT | LLVMIntULE | LLVMIntUGT | LLVMIntUGE);
        let side = |index| self.number(test.operand(index), is_signed);
        Some(Condition {
            left: side(0)?,
            right: side(1)?,
            holds_if: holds_if.map(|holds| holds == is_true),
        })
    }

    /// The value of an integer.
    pub fn number(&self, value: Value, is_signed: bool) -> Option<Term> {
        self.extended(self.loops.evolution(value)?, is_signed, value)
    }

    /// The value of a signed integer that depends on the parameters alone.
    pub fn fixed_number(&self, value: Value) -> Option<Term> {
        self.extended(self.loops.evolution(value)?, true, self.function)
    }

    /// How often a loop that tests at its end runs once it is entered, by the parameters alone.
    pub fn rounds(&self, of: Loop) -> Option<Term> {
        let repeats =
            self.loops.repeats(of, true).filter(|&one| self.loops.is_known_before(one, of))?;
        let repeats = of.ends().and(self.extended(repeats, false, self.function))?;
        Some(Term::Sum(vec![repeats, Term::Constant(1)]))
    }

    /// How often the body of a loop that tests at its top runs, by the parameters alone.
    pub fn runs(&self, of: Loop) -> Option<Term> {
        let repeats = self.loops.repeats(of, true).filter(|_| of.exiting() == Some(of.header()))?;
        self.extended(repeats, false, self.function)
    }

    pub fn reaches(&self) -> Vec<Reach> {
        pointer_parameters(self.function)
            .filter_map(|(index, parameter)| self.reaches_of(index, parameter))
            .flatten()
            .collect()
    }

    fn reaches_of(&self, parameter: usize, pointer: Value) -> Option<Vec<Reach>> {
        let accesses = self.accesses_through(pointer).filter(|all| all.len() <= MOST_ACCESSES)?;
        let mut reaches = Vec::new();
        for &(at, access) in &accesses {
            let is_own_result = |&(store, other): &(Value, Access)| {
                other.touch == Touch::Overwrite
                    && store != at
                    && other.bytes == access.bytes
                    && self.loops.evolution(other.pointer) == self.loops.evolution(access.pointer)
                    && self.loops.dominates(store, at)
            };
            if !accesses.iter().any(is_own_result) {
                let reach = self.reach(parameter, at, access);
                reaches.extend((!reaches.contains(&reach)).then_some(reach));
            }
        }
        (reaches.len() <= MOST_REACHES).then_some(reaches)
    }

    /// In the order of the instructions.
    fn accesses_through(&self, parameter: Value) -> Option<Vec<(Value, Access)>> {
        use Opcode::*;
        let (mut derived, mut pending) = (HashSet::from([parameter]), vec![parameter]);
        while let Some(pointer) = pending.pop() {
            for user in pointer.users() {
                match user.opcode()? {
                    LLVMGetElementPtr | LLVMPHI | LLVMSelect => {
                        pending.extend(derived.insert(user).then_some(user))
                    }
                    LLVMICmp => {}
                    LLVMStore if user.operand(0) == pointer => return None,
                    _ => drop(accesses::of(self.module, user)?),
                }
            }
        }
        let all = self.function.instructions().into_iter().flat_map(|at| {
            accesses::of(self.module, at).into_iter().flatten().map(move |access| (at, access))
        });
        Some(all.filter(|(_, access)| derived.contains(&access.pointer)).collect())
    }

    fn reach(
        &self,
        parameter: usize,
        at: Value,
        Access { touch, pointer, bytes }: Access,
    ) -> Reach {
        let bytes = bytes.as_integer().filter(|&bytes| bytes > 0);
        let evolution = self.loops.evolution(pointer).filter(|_| bytes.is_some());
        let address = evolution.and_then(|evolution| {
            let mut translator = Translator::new(self.loops);
            self.term(&translator.low_bits(evolution), at, &mut translator)
        });
        let certain = address
            .clone()
            .filter(|_| touch == Touch::Overwrite)
            .and_then(|address| self.if_certain(at, address));
        let touch = if certain.is_some() { touch } else { touch.min(Touch::Write) };
        let address = certain.or(address);
        let bytes = bytes.filter(|_| address.is_some()).unwrap_or(0) as u64;
        Reach { parameter, touch, address, bytes }
    }

    /// The address of an access that each iteration makes in every round of the loops around it. It
    /// names all their counters, so that it is nowhere if one of them never runs.
    fn if_certain(&self, at: Value, address: Term) -> Option<Term> {
        let iteration = *self.function.calls_to(ITERATION).first()?;
        let parallel = self.loops.around(iteration.block()).next()?;
        let (mut terms, mut inner) = (vec![address], at);
        for around in self.loops.around(at.block()) {
            let runs_each_round = around.exiting() == Some(around.header())
                && self.loops.dominates(inner, around.latch()?.terminator());
            runs_each_round.then_some(())?;
            if around == parallel {
                return Some(Term::Sum(terms));
            }
            let counter = self.counter(around, at, &mut Translator::new(self.loops))?;
            terms.push(Term::Product(vec![Term::Constant(0), counter]));
            inner = around.header().terminator();
        }
        None
    }

    /// For an instruction in the body of a loop that is left only at its header, which tests first.
    fn counter(&self, of: Loop, at: Value, translator: &mut Translator<'m>) -> Option<Term> {
        let header = of.header();
        let is_in_body = at.is_instruction()
            && at.block() != header
            && self.loops.around(at.block()).any(|around| around == of);
        (is_in_body && of.exiting() == Some(header)).then_some(())?;
        let runs =
            self.term(&translator.extended(self.loops.repeats(of, true)?, false), at, translator)?;
        let number = self.function.blocks().iter().position(|&block| block == header)?;
        Some(Term::Counter(number, runs.into()))
    }

    fn extended(&self, evolution: Evolution<'m>, is_signed: bool, at: Value) -> Option<Term> {
        let mut translator = Translator::new(self.loops);
        self.term(&translator.extended(evolution, is_signed), at, &mut translator)
    }

    /// The values that it has at the instruction `at`.
    fn term(
        &self,
        formula: &Formula<'m>,
        at: Value,
        translator: &mut Translator<'m>,
    ) -> Option<Term> {
        formula.with_leaves(&mut |leaf| match leaf {
            Leaf::Done(of) => self.counter(of, at, translator),
            Leaf::Opaque(evolution) => {
                let value =
                    self.loops.value(evolution).filter(|_| self.loops.bits(evolution) <= 64)?;
                let index =
                    self.function.parameters().iter().position(|&parameter| parameter == value);
                index.map(Term::Parameter).or(value.calls(ITERATION).then_some(Term::Iteration))
            }
        })
    }
}
