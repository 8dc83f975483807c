//! Finds the checks that each instruction of a host function needs while work may be pending.
//!
//! Work may be pending at a function's start and after each [barrier](super::host_calls), up to the next
//! instruction that flushes.

use super::accesses::{self, Access};
use super::call_roots;
use super::host_calls::{Caller, HostCalls, never_returns};
use super::private_memory::PrivateMemory;
use super::transfers::is_construct;
use crate::calls::host_library::{self, Effect, mpi};
use crate::calls::openmp::is_for_directive;
use crate::llvm::{Module, Opcode, Value};
use berth_abi::Touch;
use std::collections::{HashMap, HashSet};

/// Metadata on the `llvm.stacksave` at the start of a function with arrays of variable length.
pub const FRAME_MARK: &str = "berth.frame";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Access(Access),
    /// Of a call of a library.
    Effect(Effect),
    Facet(Value),
    /// The stack below this address ends.
    Stack(Value),
    /// A non-blocking MPI call, whose request is told to the runtime after it.
    Post(Touch),
    /// The callee may be foreign code.
    Call,
    /// It may be the C or the C++ library, which reaches only what it is given.
    Library,
    /// The caller may be foreign code.
    Return,
    /// So may another thread, which can learn here that a result is ready.
    Release,
    /// With the reason, where users can do something about it.
    Flush(Option<&'static str>),
}

pub struct Step {
    pub at: Value,
    pub needs: Vec<Need>,
    pub is_barrier: bool,
}

pub struct HostCode<'m> {
    pub module: &'m Module,
    pub calls: &'m HostCalls,
    pub private: &'m PrivateMemory,
    pub function: Value,
    pub caller: Caller,
}

impl HostCode<'_> {
    /// The barriers and the instructions that need a check, in the order of the function.
    pub fn steps(&self) -> Vec<Step> {
        let blocks = self.function.blocks();
        let steps_in = |block: &Value| {
            let step =
                |at| Step { at, needs: self.needs(at), is_barrier: self.calls.is_barrier(at) };
            let steps = block.contents().into_iter().map(step);
            (*block, steps.filter(|step| step.is_barrier || !step.needs.is_empty()).collect())
        };
        let mut all: HashMap<_, Vec<Step>> = blocks.iter().map(steps_in).collect();
        let after = |is_pending: bool, step: &Step| {
            step.is_barrier || (is_pending && !matches!(step.needs.last(), Some(Need::Flush(_))))
        };
        let (mut at_start, mut work) = (HashMap::from([(blocks[0], true)]), vec![blocks[0]]);
        while let Some(block) = work.pop() {
            let at_end = all[&block].iter().fold(at_start[&block], after);
            for next in block.successors() {
                if at_start.get(&next).is_none_or(|&known| at_end && !known) {
                    at_start.insert(next, at_end);
                    work.push(next);
                }
            }
        }
        let mut found = Vec::new();
        for block in blocks {
            let Some(mut is_pending) = at_start.get(&block).copied() else { continue };
            for mut step in all.remove(&block).unwrap_or_default() {
                if !is_pending {
                    step.needs.retain(|need| matches!(need, Need::Post(_)));
                }
                is_pending = after(is_pending, &step);
                found.push(step);
            }
        }
        found
    }

    fn is_quiet(&self) -> bool {
        self.calls.is_quiet(self.function)
    }

    fn needs(&self, at: Value) -> Vec<Need> {
        use Opcode::*;
        if let Some(accesses) = accesses::of(self.module, at) {
            return self.of_shared(accesses);
        }
        let ordered = |touch, pointer, value: Value| {
            let bytes = self.module.size(self.module.stored_size_of(value.type_of()));
            let mut needs = self.of_shared([Access { touch, pointer, bytes }]);
            needs.extend((touch != Touch::Read).then_some(Need::Release));
            needs
        };
        match at.opcode().expect("an instruction") {
            LLVMLoad => ordered(Touch::Read, at.operand(0), at),
            LLVMStore => ordered(Touch::Write, at.operand(1), at.operand(0)),
            LLVMAtomicRMW | LLVMAtomicCmpXchg => {
                ordered(Touch::Write, at.operand(0), at.operand(1))
            }
            LLVMFence => vec![Need::Release],
            LLVMVAArg => vec![Need::Flush(Some("it reads a variable argument"))],
            LLVMLandingPad | LLVMResume => vec![Need::Flush(None)],
            LLVMRet if at.previous().is_some_and(Value::must_be_tail_call) => Vec::new(),
            LLVMRet => self.leaving(at),
            LLVMCall if at.must_be_tail_call() => [self.call_needs(at), self.leaving(at)].concat(),
            LLVMCall | LLVMInvoke | LLVMCallBr => self.call_needs(at),
            _ => Vec::new(),
        }
    }

    fn call_needs(&self, call: Value) -> Vec<Need> {
        let name = call.callee_name();
        if is_construct(call) {
            return Vec::new();
        } else if !self.is_quiet() && call.ends_life() {
            let object = call.operand(0).underlying_object();
            let bytes = object.is(Opcode::LLVMAlloca).then(|| self.module.size_of_object(object));
            return self.of_shared(self.whole(object, bytes.flatten()));
        } else if !self.is_quiet() && name.starts_with("llvm.stackrestore") {
            return vec![Need::Stack(call.operand(0))];
        }
        let copied = call.passed_by_value().into_iter().map(|(pointer, bytes)| Access {
            touch: Touch::Read,
            pointer,
            bytes: self.module.size(bytes),
        });
        let mut needs = self.of_shared(copied);
        if let Some(effects) = host_library::checked_effects(call) {
            let matters = |effect: &Effect| match *effect {
                Effect::Fixed(_, index, _)
                | Effect::Counted(_, index, _)
                | Effect::String(index) => !self.private.holds(call.operand(index)),
                _ => true,
            };
            needs.extend(effects.into_iter().filter(matters).map(Need::Effect));
            needs.extend(mpi::posts(call).map(Need::Post));
            let is_unchecked =
                |&run: &Value| run.is_function() && !self.calls.checked.contains(&run);
            if is_for_directive(call) && call.arguments().iter().any(is_unchecked) {
                needs.push(Need::Flush(None));
            }
        } else if let Some(facet) = host_library::facet_of(call) {
            needs.push(Need::Facet(facet));
        } else if call.calls_assembly() {
            needs.push(Need::Flush(Some("inline assembly may touch any memory")));
        } else if call.callee().is_some_and(Value::is_intrinsic) {
            needs.push(Need::Flush(Some("the bytes that this intrinsic touches are not known")));
        } else if !self.calls.runs_checked_code(call) {
            let may_be_library =
                !never_returns(call) && call_roots::of(self.module, call).is_some();
            needs.push(if may_be_library { Need::Library } else { Need::Call });
        }
        needs
    }

    /// A quiet function cannot have handed its variables to a construct, or have left any new work.
    fn leaving(&self, exit: Value) -> Vec<Need> {
        if self.is_quiet() {
            return Vec::new();
        }
        let mut needs = self.end_of_frame(exit);
        match self.caller {
            Caller::Checked => {}
            Caller::OpenMp { task_bytes } => {
                // Flang's task with no variables has no such parameter.
                let variables = task_bytes.zip(self.function.parameters().get(1).copied());
                let access = |(bytes, pointer)| Access { touch: Touch::Write, pointer, bytes };
                needs.extend(variables.map(access).map(Need::Access));
                needs.push(Need::Release);
            }
            Caller::Unaware => needs.push(Need::Flush(None)),
            Caller::Unknown => needs.push(Need::Return),
        }
        needs
    }

    /// The variables that end at a return, and may not have ended earlier.
    fn end_of_frame(&self, exit: Value) -> Vec<Need> {
        let start = self.function.entry_block().contents();
        let fixed = start.iter().copied().filter(|&variable| {
            is_fixed_variable(variable)
                && !self.private.holds(variable)
                && may_be_live_at(variable, exit)
        });
        let sized = fixed.map(|variable| (variable, self.module.size_of_object(variable)));
        let parameters = self.function.passed_by_value().into_iter();
        let objects = sized.chain(parameters.map(|(pointer, bytes)| (pointer, Some(bytes))));
        let mut needs =
            self.of_shared(objects.filter_map(|(object, bytes)| self.whole(object, bytes)));
        needs.extend(start.into_iter().find(|saved| saved.is_marked(FRAME_MARK)).map(Need::Stack));
        needs
    }

    fn whole(&self, pointer: Value, bytes: Option<u64>) -> Option<Access> {
        Some(Access { touch: Touch::Overwrite, pointer, bytes: self.module.size(bytes?) })
    }

    fn of_shared(&self, accesses: impl IntoIterator<Item = Access>) -> Vec<Need> {
        let shared = accesses.into_iter().filter(|access| !self.private.holds(access.pointer));
        shared.map(Need::Access).collect()
    }
}

pub fn is_fixed_variable(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMAlloca)
        && instruction.operand(0).is_integer()
        && instruction.block() == instruction.function().entry_block()
}

/// A variable with marks of its lifetime need not have one on every way out. The search goes forwards, so it
/// covers only that lifetime.
fn may_be_live_at(variable: Value, exit: Value) -> bool {
    let mut marks = variable.users();
    marks.retain(|user| user.marks_life());
    let (mut work, ends): (Vec<_>, Vec<_>) = marks.into_iter().partition(|mark| mark.starts_life());
    let (has_marks, mut seen) = (!work.is_empty(), HashSet::new());
    while let Some(from) = work.pop() {
        let mut rest = std::iter::successors(Some(from), |at| at.next());
        match rest.find(|at| *at == exit || ends.contains(at)) {
            Some(at) if at == exit => return true,
            Some(_) => {}
            None => {
                let next = from.block().successors().into_iter().filter(|&next| seen.insert(next));
                work.extend(next.map(Value::first_instruction));
            }
        }
    }
    !has_marks
}
