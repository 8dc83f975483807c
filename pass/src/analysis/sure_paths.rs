//! Finds conditions on a function's parameters under which a block is sure to run.
//!
//! They are enough and need not be necessary. It assumes that loops end and that calls return.

use super::footprint::Model;
use crate::llvm::{Loops, Module, Opcode, Value};
use berth_abi::{Condition, Term};
use std::cell::Cell;
use std::collections::HashMap;

/// The blocks that the search for one block's conditions may visit.
const MOST_STEPS: usize = 200;

pub struct SurePaths<'m> {
    model: Model<'m>,
    loops: &'m Loops,
    entry: Value,
    /// For each block, the first of those that dominate it and are sure to lead to it.
    leaders: HashMap<Value, Value>,
    steps: Cell<usize>,
}

impl<'m> SurePaths<'m> {
    pub fn of(module: &'m Module, function: Value, loops: &'m Loops) -> SurePaths<'m> {
        let (blocks, next) = (function.blocks(), function.post_dominators());
        let mut leaders = HashMap::new();
        for &block in &blocks {
            let led = next
                .get(&block)
                .filter(|led| loops.dominates(block.terminator(), led.terminator()));
            led.into_iter().for_each(|&led| _ = leaders.entry(led).or_insert(block));
        }
        let model = Model::new(module, function, loops);
        SurePaths { model, loops, entry: blocks[0], leaders, steps: Cell::new(0) }
    }

    pub fn to(&self, block: Value) -> Option<Vec<Condition>> {
        self.steps.set(0);
        self.search(block)
    }

    fn search(&self, block: Value) -> Option<Vec<Condition>> {
        (self.steps.replace(self.steps.get() + 1) < MOST_STEPS).then_some(())?;
        if block == self.entry {
            return Some(Vec::new());
        } else if let Some(&leader) = self.leaders.get(&block) {
            return self.search(leader);
        }
        let is_earlier = |before: &Value| {
            *before != block && !self.loops.dominates(block.terminator(), before.terminator())
        };
        block.predecessors().into_iter().filter(is_earlier).find_map(|before| {
            let branch = match before.successors()[..] {
                [_] => Vec::new(),
                _ => self.when(before.condition()?, before.successors()[0] == block)?,
            };
            Some([self.search(before)?, branch].concat())
        })
    }

    /// What makes a truth value come out so.
    fn when(&self, test: Value, is_true: bool) -> Option<Vec<Condition>> {
        let is_select_of = |index, truth: bool| {
            test.is(Opcode::LLVMSelect)
                && test.operand(index).as_integer().map(|one| one != 0) == Some(truth)
        };
        let (sides, is_and) = match test.opcode() {
            Some(Opcode::LLVMAnd) => ([0, 1], true),
            Some(Opcode::LLVMOr) => ([0, 1], false),
            _ if is_select_of(2, false) => ([0, 1], true),
            _ if is_select_of(1, true) => ([0, 2], false),
            Some(Opcode::LLVMICmp) => return Some(vec![self.model.condition(test, is_true)?]),
            _ => {
                let (left, right) = (self.model.number(test, false)?, Term::Constant(0));
                return Some(vec![Condition {
                    left,
                    right,
                    holds_if: [is_true, !is_true, is_true],
                }]);
            }
        };
        let [first, second] = sides.map(|index| self.when(test.operand(index), is_true));
        if is_and == is_true { Some([first?, second?].concat()) } else { first.or(second) }
    }
}
