//! Plans how the threads of a block run the code that OpenMP gives to a team's initial thread.
//!
//! In an SPMD kernel every thread runs that code, and so takes the same branches and reaches the
//! same parallel regions. A small variable that only this code writes is *replicated*: each thread
//! has a copy with the same value. Every other effect is *guarded*, so that one thread makes it,
//! and barriers order it with what the others read. This assumes that the program has no data race.

use super::reductions::{Fusion, result_blocks};
use crate::analysis::points_to::{Object, PointsTo, UseKind};
use crate::calls::call_graph::{calls_any, functions_containing, functions_reaching};
use crate::calls::library;
use crate::calls::openmp::{ALLOC_SHARED, FREE_SHARED};
use crate::calls::table::{Known, Trait, call_has};
use crate::llvm::{Module, Opcode, Value, parallel_call};
use std::collections::{HashMap, HashSet};

const REPLICATED_BYTES: u64 = 256;

/// What is known of the functions that team code may call.
pub struct Callees {
    may_fork: HashSet<Value>,
    have_effects: HashSet<Value>,
}

pub struct SpmdPlan {
    /// The `alloca`s and allocations that the team has one copy of.
    pub shared: Vec<Value>,
    pub guarded: Vec<Value>,
    /// The instructions that need a barrier before them.
    pub barriers: Vec<Value>,
}

bitflags::bitflags! {
    /// What an instruction does to memory that the team shares, or what was done since a barrier.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Steps: u8 {
        const READ = 1;
        const GUARDED = 2;
        const REGION = 4;
    }
}

impl Callees {
    pub fn of(module: &Module) -> Callees {
        Callees {
            may_fork: functions_reaching(module, |call| {
                call.calls(parallel_call()) || library::is_unseen(call)
            }),
            have_effects: functions_containing(module, has_effect_outside_frame),
        }
    }

    pub fn may_fork(&self, function: Value) -> bool {
        self.may_fork.contains(&function)
    }

    /// A call in the kernel that may start a parallel region that is out of sight.
    pub fn hidden_fork(&self, kernel: Value) -> Option<Value> {
        let hides = |&call: &Value| library::is_unseen(call) || calls_any(call, &self.may_fork);
        kernel.call_sites().into_iter().find(hides)
    }
}

fn has_effect_outside_frame(instruction: Value) -> bool {
    let in_frame = |address: Value| address.underlying_object().is(Opcode::LLVMAlloca);
    match instruction.opcode() {
        Some(Opcode::LLVMLoad) => instruction.is_ordered(),
        Some(Opcode::LLVMStore) => !in_frame(instruction.operand(1)),
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => true,
        _ if instruction.is_call() => {
            let name = instruction.callee_name();
            let is_seen = instruction.callee().is_some_and(Value::has_final_body);
            let fills_frame = instruction.written().is_some_and(in_frame);
            let is_harmless = instruction.marks_life() || name == "__nvvm_reflect";
            !(is_seen || fills_frame || is_harmless || is_arithmetic(instruction))
        }
        _ => false,
    }
}

fn is_arithmetic(call: Value) -> bool {
    let name = call.callee_name();
    name.starts_with("llvm.") && !name.contains(".sreg.") && !call.accesses_memory()
}

fn is_replicated_call(call: Value) -> bool {
    let name = call.callee_name();
    let is_query = ["omp_get_", "omp_in_", "omp_is_", "omp_set_"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
        && name != "omp_get_wtime";
    call_has(call, Trait::Replicated)
        || (is_query && library::known(call) == Some(Known::Inert))
        || is_arithmetic(call)
        || variable_size(call).is_some()
        || (name == FREE_SHARED && variable_size(call.operand(0)).is_some())
}

/// The size of an allocation that Clang made for a variable of fixed size.
pub fn variable_size(call: Value) -> Option<u64> {
    call.calls(ALLOC_SHARED)
        .then(|| call.operand(0).as_integer())
        .flatten()
        .map(|bytes| bytes as u64)
}

/// The kernel's variables of fixed size, with their sizes.
pub fn variables(module: &Module, kernel: Value) -> Vec<(Value, u64)> {
    let size = |one: Value| {
        if one.is(Opcode::LLVMAlloca) { module.size_of_object(one) } else { variable_size(one) }
    };
    kernel.instructions().into_iter().filter_map(|one| Some((one, size(one)?))).collect()
}

fn object_of(variable: Value) -> Object {
    if variable.is_call() { Object::Heap(variable) } else { Object::Stack(variable) }
}

/// The variables that workers may use, when a main thread runs the team's code.
pub fn shared_with_workers(
    module: &Module,
    kernel: Value,
    pointers: Option<&PointsTo>,
) -> Vec<Value> {
    let all = variables(module, kernel).into_iter().map(|(variable, _)| variable);
    let Some(pointers) = pointers else { return all.collect() };
    let elsewhere = pointers.uses.iter().filter(|one| one.at.function() != kernel);
    let used: HashSet<_> = elsewhere.flat_map(|one| pointers.touched(one)).collect();
    all.filter(|&one| used.contains(&object_of(one)) || pointers.has_escaped(object_of(one)))
        .collect()
}

/// The kernel must have no [`Callees::hidden_fork`]. `is_combined` says that its parallel regions
/// are the chunks of one loop, which need no order among themselves.
pub fn plan_spmd(
    module: &Module,
    kernel: Value,
    pointers: &PointsTo,
    callees: &Callees,
    fusion: Option<&Fusion>,
    is_combined: bool,
) -> Result<SpmdPlan, &'static str> {
    let instructions = kernel.instructions();
    if instructions.iter().any(|one| one.is(Opcode::LLVMAlloca) && !one.operand(0).is_integer()) {
        return Err("it has an array of variable length");
    }
    let variables = variables(module, kernel);
    let mut team =
        Team { kernel, pointers, callees, replicated: HashSet::new(), exempt: HashSet::new() };
    if let Some(fusion) = fusion {
        team.exempt.insert(fusion.outer);
        let finishing = result_blocks(fusion.outer).unwrap_or_default();
        team.exempt.extend(finishing.into_iter().flat_map(Value::contents));
    }
    team.choose_replicated(&variables, fusion.map_or(&[], |fusion| &fusion.copies))?;

    let shared = variables.into_iter().map(|(variable, _)| variable);
    let shared: Vec<_> = shared.filter(|&one| !team.replicated.contains(&object_of(one))).collect();
    let steps: HashMap<_, _> = instructions.iter().map(|&one| (one, team.step(one))).collect();
    let barriers = barriers(kernel, &steps, is_combined && shared.is_empty());
    let guarded = instructions.into_iter().filter(|one| steps[one] == Steps::GUARDED).collect();
    Ok(SpmdPlan { shared, guarded, barriers })
}

struct Team<'a> {
    kernel: Value,
    pointers: &'a PointsTo,
    callees: &'a Callees,
    replicated: HashSet<Object>,
    /// A fused reduction and the code that stores its result, which choose their own threads.
    exempt: HashSet<Value>,
}

impl Team<'_> {
    fn choose_replicated(
        &mut self,
        variables: &[(Value, u64)],
        per_thread: &[Object],
    ) -> Result<(), &'static str> {
        // A region's list of values ends up in registers, however long it is.
        let lists: Vec<_> = self
            .kernel
            .calls_to(parallel_call())
            .into_iter()
            .map(|fork| fork.operand(7).underlying_object())
            .collect();
        let small = variables
            .iter()
            .filter(|(variable, bytes)| *bytes <= REPLICATED_BYTES || lists.contains(variable));
        let kept =
            small.map(|&(one, _)| object_of(one)).filter(|&one| !self.pointers.has_escaped(one));
        self.replicated = kept.chain(per_thread.iter().copied()).collect();
        let writes = self.pointers.uses.iter().filter(|one| one.kind == UseKind::Write);
        let mut settled = false;
        while !std::mem::replace(&mut settled, true) {
            for write in writes.clone() {
                let is_constant = |object: &Object| object.value().is_some_and(Value::is_immutable);
                let touched: Vec<_> =
                    self.pointers.touched(write).filter(|one| !is_constant(one)).collect();
                let all_replicated = touched.iter().all(|object| self.replicated.contains(object));
                let in_kernel = write.at.function() == self.kernel;
                if in_kernel
                    && write.at.is_call()
                    && is_replicated_call(write.at)
                    && !all_replicated
                {
                    return Err("the bounds of its loop are shared");
                }
                if !(all_replicated && in_kernel && is_repeatable_write(write.at)) {
                    for object in touched.iter().filter(|object| !per_thread.contains(object)) {
                        settled &= !self.replicated.remove(object);
                    }
                }
            }
        }
        Ok(())
    }

    fn is_replicated(&self, address: Value) -> bool {
        self.pointers.of(address).keys().all(|object| self.replicated.contains(object))
    }

    fn step(&self, at: Value) -> Steps {
        let read = |address| if self.is_replicated(address) { Steps::empty() } else { Steps::READ };
        let write =
            |address| if self.is_replicated(address) { Steps::empty() } else { Steps::GUARDED };
        let name = at.callee_name();
        match at.opcode() {
            _ if self.exempt.contains(&at) => Steps::empty(),
            _ if at.is_ordered() => Steps::GUARDED,
            Some(Opcode::LLVMLoad) => read(at.operand(0)),
            Some(Opcode::LLVMStore) => write(at.operand(1)),
            Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => Steps::GUARDED,
            _ if !at.is_call() || is_replicated_call(at) => Steps::empty(),
            _ if name == parallel_call() => Steps::REGION,
            _ if at.is_fill() => write(at.operand(0)),
            _ if at.is_copy() && self.is_replicated(at.operand(0)) => read(at.operand(1)),
            _ if at.callee().is_some_and(|one| {
                one.has_final_body() && !self.callees.have_effects.contains(&one)
            }) =>
            {
                Steps::READ
            }
            _ => Steps::GUARDED,
        }
    }
}

/// Every thread may make this write to its own copy, with the same result.
fn is_repeatable_write(at: Value) -> bool {
    if at.is_call() {
        at.written().is_some() || is_replicated_call(at)
    } else {
        at.is(Opcode::LLVMStore) && !at.is_ordered()
    }
}

fn barriers(kernel: Value, steps: &HashMap<Value, Steps>, regions_commute: bool) -> Vec<Value> {
    let conflicts = |step: Steps| match step {
        Steps::REGION if !regions_commute => Steps::all(),
        _ if step.is_empty() => step,
        _ => !step,
    };
    let mut pending_at_entry: HashMap<Value, Steps> = HashMap::new();
    loop {
        let (mut barriers, mut settled) = (Vec::new(), true);
        for block in kernel.blocks() {
            let mut pending = pending_at_entry.get(&block).copied().unwrap_or_default();
            for instruction in block.contents() {
                let step = steps[&instruction];
                if pending.intersects(conflicts(step)) {
                    barriers.push(instruction);
                    pending = Steps::empty();
                }
                pending |= step;
                // Its result reaches the other threads through a barrier and a read.
                if step == Steps::GUARDED && !instruction.users().is_empty() {
                    pending = Steps::READ;
                }
            }
            for next in block.successors() {
                let entry = pending_at_entry.entry(next).or_default();
                settled &= entry.contains(pending);
                *entry |= pending;
            }
        }
        if settled {
            return barriers;
        }
    }
}
