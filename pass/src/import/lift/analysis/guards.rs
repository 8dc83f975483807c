//! The conditions under which a block of a lifted kernel runs, as terms that a launch evaluates.

use super::marks::Marked;
use crate::analysis::footprint::Model;
use crate::llvm::{Builder, Loops, Module, Opcode, Predicate, Value};
use berth_abi::Condition;
use berth_abi::lifted::Guard;
use std::collections::{HashMap, HashSet};

pub struct Guards<'m> {
    module: &'m Module,
    loops: &'m Loops,
    model: &'m Model<'m>,
    next_after: HashMap<Value, Value>,
    pub all: Vec<Guard>,
    of_block: HashMap<Value, Option<usize>>,
}

impl<'m> Guards<'m> {
    pub fn new(module: &'m Module, loops: &'m Loops, model: &'m Model, marked: &Marked) -> Self {
        let of_block = HashMap::from([(marked.next.block().successors()[0], None)]);
        let next_after = marked.next.function().post_dominators();
        Guards { module, loops, model, next_after, all: Vec::new(), of_block }
    }

    /// `None` for a block that every iteration runs.
    pub fn of(&mut self, block: Value) -> Option<usize> {
        if let Some(&known) = self.of_block.get(&block) {
            return known;
        }
        let mut guard = Guard { parent: None, conditions: Vec::new(), is_sufficient: false };
        if let Some(above) = dominator(self.loops, block) {
            guard.parent = self.of(above);
            if self.next_after.get(&above) == Some(&block) {
                self.of_block.insert(block, guard.parent);
                return guard.parent;
            } else if let Some(test) = above.condition().filter(|_| block.predecessors() == [above])
            {
                let builder = Builder::before(self.module, block.terminator());
                guard.is_sufficient = add_conditions(
                    self.model,
                    &builder,
                    test,
                    above.successors()[0] == block,
                    &mut guard.conditions,
                );
            }
        }
        self.all.push(guard);
        self.of_block.insert(block, Some(self.all.len() - 1));
        Some(self.all.len() - 1)
    }
}

/// The nearest block that every way to this one passes.
pub fn dominator(loops: &Loops, block: Value) -> Option<Value> {
    let dominates =
        |first: Value, second: Value| loops.dominates(first.terminator(), second.terminator());
    let mut seen = HashSet::from([block]);
    let mut pending = block.predecessors();
    while let Some(before) = pending.pop() {
        if before != block && dominates(before, block) {
            return Some(before);
        } else if seen.insert(before) {
            pending.extend(before.predecessors());
        }
    }
    None
}

/// Adds what follows from a test's result, and tells whether that is all that the result says.
pub fn add_conditions(
    model: &Model,
    builder: &Builder,
    test: Value,
    result: bool,
    conditions: &mut Vec<Condition>,
) -> bool {
    use Opcode::*;
    let both = match test.opcode() {
        Some(LLVMAnd) if result => Some([0, 1]),
        Some(LLVMOr) if !result => Some([0, 1]),
        Some(LLVMSelect) if result && test.operand(2).is_zero() => Some([0, 1]),
        Some(LLVMSelect) if !result && test.operand(1).is_one() => Some([0, 2]),
        _ => None,
    };
    if let Some(sides) = both {
        return sides
            .map(|side| add_conditions(model, builder, test.operand(side), result, conditions))
            == [true; 2];
    }
    let Some(predicate) = test.predicate().filter(|_| !test.operand(0).type_of().is_pointer())
    else {
        return false;
    };
    // A term has the values of where it is computed, and a loop's body has fewer than its test.
    let [left, right] =
        [0, 1].map(|side| builder.add(test.operand(side), test.operand(side).type_of().zero()));
    let comparisons = match (predicate, result) {
        // LLVM makes one unsigned comparison of the two ends of a range.
        (Predicate::LLVMIntULT, true) if right.as_integer().is_some_and(|end| end >= 0) => {
            vec![(Predicate::LLVMIntSGE, left.type_of().zero()), (Predicate::LLVMIntSLT, right)]
        }
        _ => vec![(predicate, right)],
    };
    comparisons.into_iter().all(|(predicate, right)| {
        let condition = model.condition(builder.compare(predicate, left, right), result);
        condition.map(|condition| conditions.push(condition)).is_some()
    })
}
