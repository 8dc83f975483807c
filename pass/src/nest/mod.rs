//! A *nest* is a copy of a kernel whose parallel loop is not yet mapped to threads:
//!
//! ```text
//! while (next()) { i = digit(0); j = digit(1); body }
//! ```
//!
//! There is a digit for each collapsed loop, outermost first, and each counts from 0. LLVM optimises
//! around these calls, but neither moves nor copies them. Iterations are independent, as OpenMP
//! promises, apart from what the phis of the loop's header carry from one to the next.

pub mod accumulators;
pub mod groups;
pub mod indices;
pub mod inner_loop;
pub mod lockstep;
pub mod refusal;
pub mod unpack;

use crate::calls::library::is_in_libdevice;
use crate::calls::table::{Trait, call_has};
use crate::llvm::{Builder, Loop, Loops, Module, Opcode, Type, Value};
use berth_abi::MOST_PLACES;
use std::collections::HashSet;

pub const PLACEHOLDER: &str = "__berth_nest_";
pub const NEXT: &str = "__berth_nest_next";
pub const DIGIT: &str = "__berth_nest_digit";
/// Takes an axis. See [`crate::kernel::merge`].
pub const MASKED: &str = "__berth_nest_masked";

/// Valid until the function's branches change.
pub struct Nest {
    pub function: Value,
    pub loops: Loops,
    pub next: Value,
    pub digits: Vec<Value>,
}

impl Nest {
    /// `None` if LLVM has found that the loop has no second round.
    pub fn of(function: Value) -> Option<Nest> {
        let [next] = function.calls_to(NEXT)[..] else { return None };
        let (loops, digits) = (Loops::of(function), function.calls_to(DIGIT));
        let is_whole = loops.holding(next)?.header() == next.block()
            && loops.holding(next)?.preheader().is_some()
            && next.block().condition() == Some(next)
            && loops.around(next.block()).count() == 1
            && digits
                .iter()
                .zip(0..)
                .all(|(one, index)| one.operand(0).as_integer() == Some(index));
        (is_whole && !digits.is_empty()).then_some(Nest { function, loops, next, digits })
    }

    pub fn parallel_loop(&self) -> Loop<'_> {
        self.loops.holding(self.next).expect("checked when the nest was found")
    }

    /// The loops that one iteration runs, at any depth.
    pub fn inner_loops(&self) -> Vec<Loop<'_>> {
        self.loops.within(self.parallel_loop())
    }

    /// The instructions of the parallel loop, but for the placeholders.
    pub fn body(&self) -> Vec<Value> {
        let mut all = self.parallel_loop().instructions();
        all.retain(|one| !one.callee_name().starts_with(PLACEHOLDER));
        all
    }

    pub fn accesses(&self) -> Vec<Value> {
        self.body().into_iter().filter(|&one| address(one).is_some()).collect()
    }

    /// What a thread keeps from one iteration to the next, such as its part of a reduction.
    pub fn carried(&self) -> Vec<Value> {
        self.next.block().phis()
    }

    pub fn is_in_inner_loop(&self, instruction: Value) -> bool {
        self.loops.around(instruction.block()).count() > 1
    }

    /// The roots, and whatever the parallel loop computes from them.
    pub fn dependents(&self, roots: impl IntoIterator<Item = Value>) -> HashSet<Value> {
        let mut pending: Vec<_> = roots.into_iter().collect();
        let mut found: HashSet<_> = pending.iter().copied().collect();
        let blocks: HashSet<_> = self.parallel_loop().blocks().into_iter().collect();
        while let Some(value) = pending.pop() {
            let users = value.users().into_iter().filter(|user| blocks.contains(&user.block()));
            pending.extend(users.filter(|&user| found.insert(user)));
        }
        found
    }

    /// No iteration can learn what another has written.
    pub fn hands_nothing_over(&self) -> bool {
        self.body().into_iter().all(|at| match address(at) {
            Some(_) => !at.is_ordered(),
            None => is_harmless(at) || (at.relaxed_update().is_some() && at.users().is_empty()),
        })
    }

    /// Iterations touch memory by plain loads and stores alone, so nothing orders them.
    pub fn is_plain(&self) -> bool {
        self.body().into_iter().all(|one| match address(one) {
            Some(_) => !one.is_ordered(),
            None => is_inert(one),
        })
    }
}

/// The blocks of an iteration, with those that end the kernel, as after a failed assertion.
pub fn iteration_blocks(nest: Value) -> HashSet<Value> {
    let first = |next: &Value| next.block().successors().first().copied();
    nest.calls_to(NEXT)
        .first()
        .and_then(first)
        .into_iter()
        .flat_map(Value::dominated_blocks)
        .collect()
}

/// A function whose calls LLVM neither moves nor copies.
pub fn placeholder(module: &Module, name: &str, result: Type, parameters: &[Type]) -> Value {
    let function = module.declare(name, result, parameters);
    ["noduplicate", "nosync", "willreturn"]
        .into_iter()
        .for_each(|name| function.add_attribute(name));
    function.keep_to_own_state();
    function
}

pub fn digit(module: &Module, builder: &Builder, index: usize) -> Value {
    let function = placeholder(module, DIGIT, module.integer(32), &[module.integer(32)]);
    function.bound_result(MOST_PLACES);
    builder.call(function, &[module.int(index as u32)])
}

/// Of a load or a store, before any cast to an address space, which scalar evolution cannot follow.
pub fn address(access: Value) -> Option<Value> {
    let pointer = match access.opcode()? {
        Opcode::LLVMLoad => access.operand(0),
        Opcode::LLVMStore => access.operand(1),
        _ => return None,
    };
    Some(if pointer.is(Opcode::LLVMAddrSpaceCast) { pointer.operand(0) } else { pointer })
}

/// What a load or a store moves.
pub fn moved(access: Value) -> Value {
    if access.is(Opcode::LLVMStore) { access.operand(0) } else { access }
}

/// A load of what nothing writes during the launch.
pub fn is_read_only(access: Value) -> bool {
    access.is(Opcode::LLVMLoad) && access.is_marked("invariant.load")
}

/// It only computes, branches, or gives LLVM a hint.
pub fn is_inert(instruction: Value) -> bool {
    instruction.is_pure() || call_has(instruction, Trait::Assumes)
}

/// No other thread can tell that it ran. libdevice writes only to the variables that it is given.
pub fn is_harmless(at: Value) -> bool {
    let is_own = |argument: &Value| {
        !argument.type_of().is_pointer() || argument.underlying_object().is(Opcode::LLVMAlloca)
    };
    is_inert(at)
        || at.marks_life()
        || (at.callee().is_some_and(is_in_libdevice) && at.arguments().iter().all(is_own))
}

/// What may read or write a variable, or marks its life.
pub fn uses_through(variable: Value) -> Vec<Value> {
    let (mut pending, mut seen, mut uses) = (vec![variable], HashSet::new(), Vec::new());
    while let Some(pointer) = pending.pop() {
        for user in pointer.users().into_iter().filter(|&user| seen.insert(user)) {
            if is_inert(user) {
                pending.extend(user.type_of().is_pointer().then_some(user));
            } else {
                uses.push(user);
            }
        }
    }
    uses
}

pub fn is_branch(instruction: Value) -> bool {
    instruction.next().is_none()
}
