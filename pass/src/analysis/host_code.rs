//! Sorts the host's functions, and finds what each instruction needs while work may be put off.
//!
//! A function *launches* if it has a marked construct, or calls one that launches. In a module with
//! constructs, a non-blocking MPI call counts as one, since the runtime has to learn of it. After such a
//! construct or call, work may be *pending*, up to the next instruction that settles. Memory that no
//! construct can be given needs nothing: constants, Clang's arrays of clauses, and objects whose
//! address is never stored or passed on.

use super::accesses::{self, Access};
use super::call_graph::functions_reaching;
use super::host_library::{self, Effect, mpi};
use super::transfers::{LIFTED_LOOP, STUB, deferring_form, is_plain_construct};
use crate::kernel::is_in_target_region;
use crate::llvm::{Module, Opcode, Predicate, Value, demangled};
use berth_summary::Touch;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

/// Metadata on the calls of constructs that may be deferred.
pub const CONSTRUCT_MARK: &str = "berth.construct";

/// Metadata on the call that starts the original of a lifted region.
pub const FALLBACK_MARK: &str = "berth.fallback";
/// Metadata on an instruction that needs nothing more.
pub const MET_MARK: &str = "berth.met";

/// Instructions, each with what must come before it.
pub type Needs = Vec<(Value, Vec<Need>)>;

#[derive(Clone, PartialEq, Eq)]
pub enum Need {
    Access(Access),
    /// Of a call of a library.
    Effect(Effect),
    Facet(Value),
    /// The stack below this address ends.
    Stack(Value),
    Construct,
    /// A non-blocking MPI call, whose request is told to the runtime after it.
    Post(Touch),
    /// A call of a function of this module, whose copy announces its own accesses.
    Call {
        callee: Value,
        launches: bool,
    },
    /// With the reason, where users can do something about it.
    Settle(Option<String>),
}

impl Need {
    pub fn launches(&self) -> bool {
        matches!(self, Need::Construct | Need::Post(_) | Need::Call { launches: true, .. })
    }
}

pub struct HostCode<'m> {
    module: &'m Module,
    copyable: HashSet<Value>,
    pub launching: HashSet<Value>,
    is_private: RefCell<HashMap<Value, bool>>,
    /// A stale word in a table of rows may bring any block of the heap to the device.
    has_lifted_loops: bool,
}

pub fn is_construct(call: Value) -> bool {
    call.is_call() && call.is_marked(CONSTRUCT_MARK) && deferring_form(call).is_some()
}

fn is_openmp_construct(call: Value) -> bool {
    is_construct(call) && !is_plain_construct(call)
}

impl<'m> HostCode<'m> {
    pub fn of(module: &'m Module) -> HostCode<'m> {
        let mut copyable: HashSet<_> = module.defined_functions().into_iter().collect();
        copyable.retain(|&one| {
            // With two stacks, the range between two addresses of a frame is not the frame's.
            let is_plain = !one.has_attribute("optnone") && !one.has_attribute("safestack");
            one.can_be_copied() && is_plain && !is_in_target_region(one)
        });
        let mut launching = functions_reaching(module, is_construct);
        if !launching.is_empty() {
            launching.extend(functions_reaching(module, |call| mpi::posts(call).is_some()));
        }
        let launching = &launching & &copyable;
        HostCode {
            module,
            copyable,
            launching,
            is_private: RefCell::default(),
            has_lifted_loops: module.function(LIFTED_LOOP).is_some(),
        }
    }

    /// Code that announces nothing may call it, so it must start settled and end so.
    pub fn is_root(&self, function: Value) -> bool {
        let is_own_call = |user: Value| {
            user.is_instruction()
                && self.own_callee(user) == Some(function)
                && !user.arguments().contains(&function)
                && self.launching.contains(&user.function())
        };
        !function.is_discardable() || !function.users().into_iter().all(is_own_call)
    }

    fn own_callee(&self, call: Value) -> Option<Value> {
        call.callee().filter(|callee| self.copyable.contains(callee) && callee.is_bound_here())
    }

    /// A library call of this function may throw past it while work is pending.
    pub fn may_throw_unsettled(&self, function: Value) -> bool {
        let is_modelled = |call| {
            host_library::checked_effects(call).is_some() || host_library::facet_of(call).is_some()
        };
        function.call_sites().into_iter().any(|call| call.may_throw() && is_modelled(call))
    }

    /// What the instructions need where work may be pending, and the constructs and launching calls.
    /// A root starts settled and settles at its end; a copy does neither.
    pub fn needs(&self, function: Value, launches: bool, is_root: bool) -> Needs {
        let blocks = function.blocks();
        self.note_clauses(function);
        let needs_in = |block: &Value| {
            let needs =
                block.contents().into_iter().map(|at| (at, self.need(at, launches, is_root)));
            (*block, needs.filter(|(_, needs)| !needs.is_empty()).collect::<Vec<_>>())
        };
        let mut all: HashMap<_, _> = blocks.iter().map(needs_in).collect();
        let after = |is_pending: bool, needs: &[Need]| match needs.last() {
            Some(need) if need.launches() => true,
            Some(Need::Settle(_)) => false,
            _ => is_pending,
        };
        let (mut at_start, mut work) = (HashMap::from([(blocks[0], !is_root)]), vec![blocks[0]]);
        while let Some(block) = work.pop() {
            let at_end = all[&block]
                .iter()
                .fold(at_start[&block], |so_far, (_, needs)| after(so_far, needs));
            let fallback = host_fallback(block, &all[&block]);
            for next in block.successors() {
                let is_pending = at_end && Some(next) != fallback;
                if at_start.get(&next).is_none_or(|&known| is_pending && !known) {
                    at_start.insert(next, is_pending);
                    work.push(next);
                }
            }
        }
        let mut found = Vec::new();
        for block in blocks {
            let Some(mut is_pending) = at_start.get(&block).copied() else { continue };
            for (at, mut needs) in all.remove(&block).unwrap_or_default() {
                if !is_pending {
                    needs.retain(Need::launches);
                }
                is_pending = after(is_pending, &needs);
                found.extend((!needs.is_empty()).then_some((at, needs)));
            }
        }
        found
    }

    fn need(&self, at: Value, launches: bool, is_root: bool) -> Vec<Need> {
        use Opcode::*;
        let settle = |reason: &str| vec![Need::Settle(Some(reason.to_owned()))];
        if at.is_marked(MET_MARK) {
            return Vec::new();
        } else if let Some(accesses) = accesses::of(self.module, at) {
            return self.of_shared(accesses);
        }
        match at.opcode().expect("an instruction") {
            LLVMLoad | LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence => {
                settle("an atomic or volatile access may tell another thread to use it")
            }
            LLVMVAArg => settle("it reads a variable argument"),
            // Unwinding always starts settled, unless a library call that needs no settling throws.
            LLVMLandingPad | LLVMResume => vec![Need::Settle(None)],
            LLVMRet => {
                let mut needs = if launches { self.end_of_frame(at) } else { Vec::new() };
                let name = demangled(&at.function().name());
                let reason = (name != "main" && !name.contains(STUB)).then(|| {
                    format!(
                        "'{name}' may return to code that is not in sight (-flto shows other files)"
                    )
                });
                needs.extend(is_root.then_some(Need::Settle(reason)));
                needs
            }
            LLVMCall | LLVMInvoke | LLVMCallBr => self.call_needs(at, launches),
            _ => Vec::new(),
        }
    }

    fn call_needs(&self, call: Value, launches: bool) -> Vec<Need> {
        let name = call.callee_name();
        if is_construct(call) {
            return vec![Need::Construct];
        } else if launches && name.starts_with("llvm.lifetime.end") {
            let object = call.operand(0);
            return self.of_shared(self.whole(object, self.module.size_of_object(object)));
        } else if launches && name.starts_with("llvm.stackrestore") {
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
                | Effect::String(index) => !self.is_private(call.operand(index)),
                _ => true,
            };
            needs.extend(effects.into_iter().filter(matters).map(Need::Effect));
            needs.extend(mpi::posts(call).map(Need::Post));
        } else if let Some(callee) = self.own_callee(call) {
            needs.push(Need::Call { callee, launches: self.launching.contains(&callee) });
        } else if let Some(facet) = host_library::facet_of(call) {
            needs.push(Need::Facet(facet));
        } else {
            needs.push(Need::Settle(why_unknown(call)));
        }
        needs
    }

    /// The variables that end at a return, and may not have ended earlier.
    fn end_of_frame(&self, exit: Value) -> Vec<Need> {
        let function = exit.function();
        let fixed = function.blocks()[0].contents().into_iter().filter(|&one| {
            is_fixed_variable(one) && !self.is_private(one) && may_be_live_at(one, exit)
        });
        let sized = fixed.map(|variable| (variable, self.module.size_of_object(variable)));
        let parameters =
            function.passed_by_value().into_iter().map(|(pointer, bytes)| (pointer, Some(bytes)));
        let mut needs = self.of_shared(
            sized.chain(parameters).filter_map(|(object, bytes)| self.whole(object, bytes)),
        );
        let saved =
            function.blocks()[0].contents().into_iter().find(|one| one.is_marked(FRAME_MARK));
        needs.extend(saved.map(Need::Stack));
        needs
    }

    fn whole(&self, pointer: Value, bytes: Option<u64>) -> Option<Access> {
        Some(Access { touch: Touch::Overwrite, pointer, bytes: self.module.size(bytes?) })
    }

    fn of_shared(&self, accesses: impl IntoIterator<Item = Access>) -> Vec<Need> {
        accesses
            .into_iter()
            .filter(|access| !self.is_private(access.pointer))
            .map(Need::Access)
            .collect()
    }

    fn is_private(&self, pointer: Value) -> bool {
        let object = pointer.underlying_object();
        *self.is_private.borrow_mut().entry(object).or_insert_with(|| {
            let is_own = object.is(Opcode::LLVMAlloca)
                || (object.is_variable() && object.is_local())
                || (!self.has_lifted_loops
                    && ["malloc", "calloc"].iter().any(|name| object.calls(name)));
            // An address space on the host is a segment, as for the stack's guard.
            pointer.type_of().address_space() != Some(0)
                || pointer == pointer.type_of().zero()
                || object.is_immutable()
                || (is_own && !is_given_away(object))
        })
    }

    /// Clang's arrays of bases, starts and sizes, and the structure that points to them.
    fn note_clauses(&self, function: Value) {
        let instructions = function.instructions();
        let mut clauses = HashSet::new();
        for call in instructions.iter().filter(|&&call| is_openmp_construct(call)) {
            clauses.extend(call.arguments().into_iter().skip(3).map(Value::underlying_object));
        }
        let is_kernel_arguments = |object: Value| {
            object.is(Opcode::LLVMAlloca)
                && object.users().iter().any(|user| user.calls("__tgt_target_kernel"))
        };
        let stores = instructions.iter().filter(|one| {
            one.is(Opcode::LLVMStore) && is_kernel_arguments(one.operand(1).underlying_object())
        });
        clauses.extend(stores.map(|store| store.operand(0).underlying_object()));
        let variables = clauses.into_iter().filter(|one| one.is(Opcode::LLVMAlloca));
        self.is_private.borrow_mut().extend(variables.map(|variable| (variable, true)));
    }
}

/// Metadata on the `llvm.stacksave` at the start of a function with arrays of variable length.
pub const FRAME_MARK: &str = "berth.frame";

pub fn is_fixed_variable(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMAlloca)
        && instruction.operand(0).is_integer()
        && instruction.block() == instruction.function().blocks()[0]
}

/// A variable with marks of its lifetime need not have one on every way out.
fn may_be_live_at(variable: Value, exit: Value) -> bool {
    let mut marks = variable.users();
    marks.retain(|user| user.callee_name().starts_with("llvm.lifetime."));
    let starts = |mark: &Value| mark.callee_name().starts_with("llvm.lifetime.start");
    if !marks.iter().any(starts) {
        return true;
    }
    let marked: HashSet<_> = marks.iter().map(|mark| mark.block()).collect();
    let (mut seen, mut work) = (HashSet::from([exit.block()]), vec![exit.block()]);
    while let Some(block) = work.pop() {
        if !marked.contains(&block) {
            work.extend(block.predecessors().into_iter().filter(|&one| seen.insert(one)));
        } else if block.contents().iter().rfind(|one| marks.contains(one)).is_some_and(starts) {
            return true;
        }
    }
    false
}

/// LLVM's capture tracking does not follow globals.
pub fn is_given_away(object: Value) -> bool {
    if object.is_instruction() {
        return object.may_be_captured();
    }
    let mut pending = vec![object];
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            match user.opcode() {
                Some(Opcode::LLVMGetElementPtr) => pending.push(user),
                Some(Opcode::LLVMLoad) => {}
                Some(Opcode::LLVMStore) if user.operand(0) != pointer => {}
                _ => return true,
            }
        }
    }
    false
}

/// Where a block goes when its `target` construct is left to the host, which settles.
fn host_fallback(block: Value, needs: &[(Value, Vec<Need>)]) -> Option<Value> {
    let starts_work =
        |needs: &[Need]| matches!(needs.last(), Some(Need::Construct | Need::Call { .. }));
    let &(construct, _) = needs.iter().rfind(|(_, needs)| starts_work(needs))?;
    let test = block
        .condition()
        .filter(|test| test.is(Opcode::LLVMICmp) && is_openmp_construct(construct))?;
    (test.operand(0) == construct && test.operand(1).as_integer() == Some(0)).then_some(())?;
    let [taken, other] = block.successors()[..] else { return None };
    match test.predicate().filter(|_| taken != other)? {
        Predicate::LLVMIntEQ => Some(other),
        Predicate::LLVMIntNE => Some(taken),
        _ => None,
    }
}

/// A call that ends the program or throws is no news, nor is a region that the runtime left to the host.
fn why_unknown(call: Value) -> Option<String> {
    let rest = call.next().unwrap_or_else(|| call.block().successors()[0].contents()[0]);
    if rest.is(Opcode::LLVMUnreachable) || call.is_marked(FALLBACK_MARK) {
        return None;
    }
    Some(match call.callee().map(|callee| demangled(&callee.name())) {
        Some(name) if name.starts_with("__kmpc_") => "OpenMP may run other threads here".to_owned(),
        Some(name) => format!("'{name}' may touch any memory"),
        None if call.calls_assembly() => "inline assembly may touch any memory".to_owned(),
        None => "a call through a pointer may touch any memory".to_owned(),
    })
}
