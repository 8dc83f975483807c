//! Describes each access of a lifted kernel to an array: its address, and the conditions under which
//! it is made, as terms that a launch evaluates.
//!
//! It reads a *model*, a copy of the kernel in which parameters stand for the collapsed loops'
//! induction variables and for the rows' pointers. It assumes that inner loops end.

use super::arrays::Arrays;
use super::marks::{DIGIT, Marked};
use super::updates::{OPERATORS, Operator};
use super::{accessed_bytes, closure, derives_pointer, is_atomic, read_pointer};
use crate::analysis::footprint::Model;
use crate::llvm::{Builder, Loops, Module, Opcode, Predicate, Value};
use berth_abi::lifted::{COLLAPSED_COUNTERS, COUNTS, FIRST, Guard, Reach, Role};
use berth_abi::{Condition, Term, Touch};
use std::collections::{HashMap, HashSet};

/// Past this many an access gets no address, which bounds the description and the work of a launch.
const MOST_ADDRESSES: usize = 256;

struct Access {
    at: Value,
    pointer: Value,
    touch: Touch,
    array: usize,
    /// The load of its row's pointer.
    row: Option<Value>,
    /// Its address is relative to the one pointer of its array, or to that of its row.
    has_one_root: bool,
}

struct Guards<'m> {
    module: &'m Module,
    loops: &'m Loops,
    model: &'m Model<'m>,
    next_after: HashMap<Value, Value>,
    all: Vec<Guard>,
    of_block: HashMap<Value, Option<usize>>,
}

pub fn find(module: &Module, kernel: Value, arrays: &Arrays) -> (Vec<Reach>, Vec<Guard>) {
    let accesses = accesses(kernel, arrays);
    let (first, collapsed) = (
        kernel.parameters().len(),
        kernel.call_sites().iter().filter(|call| call.callee_name().starts_with(DIGIT)).count(),
    );
    let function = kernel.clone_with_parameters(
        &[vec![module.integer(64); collapsed], vec![module.pointer()]].concat(),
    );
    let copies: HashMap<_, _> =
        kernel.instructions().into_iter().zip(function.instructions()).collect();
    let (marked, added) = (Marked::of_kernel(function), function.parameters().split_off(first));
    for (&digit, &parameter) in marked.digits.iter().zip(&added) {
        digit.replace_uses(Builder::before(module, digit).resize(parameter, digit.type_of()));
    }
    for row in accesses.iter().filter(|access| access.has_one_root).filter_map(|access| access.row)
    {
        let users = copies[&row].users().into_iter().filter(|user| !user.is(Opcode::LLVMICmp));
        users.for_each(|user| user.replace_operands(copies[&row], added[collapsed]));
    }

    let loops = &Loops::of(function);
    hoist_bounds(loops, function);
    let (model, parallel) = (
        &Model::new(module, function, loops),
        marked.as_loop(loops).map(|of| of.blocks()).unwrap_or_default(),
    );
    let of_block = HashMap::from([(marked.next.block().successors()[0], None)]);
    let mut guards = Guards {
        module,
        loops,
        model,
        next_after: function.post_dominators(),
        all: Vec::new(),
        of_block,
    };
    let mut reaches = Vec::new();
    for (index, access) in accesses.iter().enumerate() {
        let at = copies[&access.at];
        let position = access.at.operands().position(|operand| operand == access.pointer);
        let pointer = at.operand(position.expect("its own operand"));
        let bytes = accessed_bytes(module, at).as_integer().filter(|&bytes| bytes > 0);
        let is_wanted = access.has_one_root && bytes.is_some() && index < MOST_ADDRESSES;
        let address = is_wanted
            .then(|| model.number(Builder::before(module, at).at_offset(pointer, 0), true))
            .flatten();
        let commuting = Operator::of(at).filter(|_| at.users().is_empty());
        reaches.push(Reach {
            array: access.array,
            row: access.row.and_then(|row| accesses.iter().position(|other| other.at == row)),
            touch: access.touch,
            guard: address.as_ref().and_then(|_| guards.of(at.block())),
            address,
            bytes: bytes.unwrap_or(0) as u64,
            role: match OPERATORS.iter().position(|&operator| Some(operator) == commuting) {
                _ if !parallel.contains(&at.block()) => Role::OfThread,
                Some(number) => Role::Commutes(number as u32),
                None => Role::InIteration,
            },
        });
    }
    let mut guards = guards.all;
    let named = |parameter: usize| match parameter.checked_sub(first) {
        None => Term::Parameter(parameter),
        Some(index) if index == collapsed => Term::Constant(0),
        Some(index) => {
            let counter =
                Term::Counter(COLLAPSED_COUNTERS + index, Term::Parameter(COUNTS + index).into());
            if index == 0 { Term::Sum(vec![counter, Term::Parameter(FIRST)]) } else { counter }
        }
    };
    let conditions = guards.iter_mut().flat_map(|guard| &mut guard.conditions);
    let sides = conditions.flat_map(|condition| [&mut condition.left, &mut condition.right]);
    let addresses = reaches.iter_mut().filter_map(|reach| reach.address.as_mut());
    addresses.chain(sides).for_each(|term| term.substitute(&named));
    function.erase_function();
    (reaches, guards)
}

/// Scalar evolution counts a loop only if its bound is computed before it, which `n / 2` is not yet.
fn hoist_bounds(loops: &Loops, model: Value) {
    for header in model.blocks() {
        let Some(of) = loops.around(header).next().filter(|of| of.header() == header) else {
            continue;
        };
        let (blocks, Some(preheader)) = (of.blocks(), of.preheader()) else { continue };
        let is_fixed = |value: Value| !value.is_instruction() || !blocks.contains(&value.block());
        for at in header.contents().into_iter().skip(header.phis().len()) {
            if at.next().is_some() && at.is_pure() && at.operands().all(is_fixed) {
                at.move_before(preheader.terminator());
            }
        }
    }
}

/// In the function's order, without the reads of what the same iteration has just stored.
fn accesses(kernel: Value, arrays: &Arrays) -> Vec<Access> {
    let (instructions, loops) = (kernel.instructions(), Loops::of(kernel));
    // The distance between two rows is not the same on a device.
    let relates_rows = |at: &&Value| match at.opcode() {
        Some(Opcode::LLVMICmp) => {
            !(at.operand(0).is(Opcode::LLVMLoad) && at.operand(1).is_constant())
        }
        opcode => opcode == Some(Opcode::LLVMPtrToInt),
    };
    let related: HashSet<_> = instructions
        .iter()
        .filter(relates_rows)
        .filter_map(|at| arrays.of(at.operand(0)))
        .collect();
    let access = |at: Value, pointer: Value, touch| {
        let array = arrays.of(pointer)?;
        let sources = |value: Value| match derives_pointer(value) {
            true => value.operands().filter(|operand| operand.type_of().is_pointer()).collect(),
            false => Vec::new(),
        };
        let roots: Vec<_> = closure([pointer], sources)
            .into_iter()
            .filter(|&value| !derives_pointer(value))
            .collect();
        let row = Some(roots[0]).filter(|root| roots.len() == 1 && root.is(Opcode::LLVMLoad));
        let has_one_root = match (&arrays.all[array].pointers[..], &arrays.all[array].rows) {
            ([_], None) => roots.len() == 1 && !roots[0].is_instruction(),
            ([], Some(_)) => row.is_some() && !related.contains(&array),
            _ => false,
        };
        Some(Access { at, pointer, touch, array, row, has_one_root })
    };
    let is_own_result = |load: Value| {
        instructions.iter().any(|&store| {
            store.is(Opcode::LLVMStore)
                && !store.is_ordered()
                && store.operand(0).type_of() == load.type_of()
                && loops.evolution(store.operand(1)) == loops.evolution(load.operand(0))
                && loops.dominates(store, load)
        })
    };
    let mut all = Vec::new();
    for &at in &instructions {
        let is_skipped = at.update().is_some()
            || (at.is(Opcode::LLVMLoad) && !at.is_ordered() && is_own_result(at));
        all.extend(
            read_pointer(at).filter(|_| !is_skipped).and_then(|from| access(at, from, Touch::Read)),
        );
        let touch = if is_atomic(at) { Touch::Write } else { Touch::Overwrite };
        all.extend(at.written().and_then(|to| access(at, to, touch)));
    }
    all
}

impl Guards<'_> {
    /// `None` for a block that every iteration runs.
    fn of(&mut self, block: Value) -> Option<usize> {
        if let Some(&known) = self.of_block.get(&block) {
            return known;
        }
        let mut guard = Guard { parent: None, conditions: Vec::new(), is_sufficient: false };
        if let Some(above) = self.dominator(block) {
            guard.parent = self.of(above);
            if self.next_after.get(&above) == Some(&block) {
                self.of_block.insert(block, guard.parent);
                return guard.parent;
            } else if let Some(test) = above.condition().filter(|_| block.predecessors() == [above])
            {
                let builder = Builder::before(self.module, block.terminator());
                guard.is_sufficient =
                    self.add(&builder, test, above.successors()[0] == block, &mut guard.conditions);
            }
        }
        self.all.push(guard);
        self.of_block.insert(block, Some(self.all.len() - 1));
        Some(self.all.len() - 1)
    }

    /// The nearest block that every way to this one passes.
    fn dominator(&self, block: Value) -> Option<Value> {
        let dominates = |first: Value, second: Value| {
            self.loops.dominates(first.terminator(), second.terminator())
        };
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
    fn add(
        &self,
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
            return sides.map(|side| self.add(builder, test.operand(side), result, conditions))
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
            let condition = self.model.condition(builder.compare(predicate, left, right), result);
            condition.map(|condition| conditions.push(condition)).is_some()
        })
    }
}
