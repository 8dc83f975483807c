//! Classifies each pointer parameter and global of a kernel as unused, read, written or unknown.
//!
//! *Read* proves that the kernel makes no store through a pointer derived from the operand. It
//! proves nothing about its bytes, which another operand or an untraced pointer may reach: the
//! first is checked at each launch, and the second is recorded in `writes_elsewhere`.

use super::points_to::{Object, PointsTo, Use, UseKind};
use super::reads::Reads;
use crate::calls::library::{is_runtime_variable, is_unseen};
use crate::device_code::pointer_parameters;
use crate::llvm::{Module, Opcode, Value, space};
use crate::remarks::variable_name;
use berth_abi::{Access, Operand, Source};
use std::collections::HashMap;

/// Metadata on the accesses with which one thread stores a reduction's result.
pub const RESULT_MARK: &str = "berth.result";

pub struct Classification {
    pub operands: Vec<Classified>,
    pub reads_elsewhere: bool,
    pub writes_elsewhere: Option<Elsewhere>,
    /// It may use globals that are not among its operands.
    pub has_unseen_code: bool,
    /// It uses what an atomic or a volatile access reads of an operand.
    pub may_wait: bool,
}

#[derive(Clone, Copy)]
pub enum Elsewhere {
    /// A store through an untraced pointer, or a call of unseen code.
    At(Value),
    /// The analysis gave up.
    TooLarge,
}

pub struct Classified {
    /// The parameter or the global.
    pub value: Value,
    pub operand: Operand,
    /// The first instruction that shows its access.
    pub evidence: Option<Value>,
    /// The kernel's own loads that read this operand and no other.
    pub loads: Vec<Load>,
}

#[derive(Clone, Copy)]
pub struct Load {
    pub at: Value,
    pub frequency: f64,
    pub is_uniform: bool,
}

pub fn classify(module: &Module, kernel: Value) -> Classification {
    let mut operands = parameters(kernel);
    let Some(pointers) = PointsTo::of_kernel(module, kernel) else {
        operands.iter_mut().for_each(|one| one.operand.access = Access::Unknown);
        return Classification {
            operands,
            reads_elsewhere: true,
            writes_elsewhere: Some(Elsewhere::TooLarge),
            has_unseen_code: true,
            may_wait: true,
        };
    };
    let mut uses: HashMap<Object, Vec<&Use>> = HashMap::new();
    for one in &pointers.uses {
        pointers.touched(one).for_each(|object| uses.entry(object).or_default().push(one));
    }
    let uses_of = |object| uses.get(&object).map_or(&[][..], Vec::as_slice);
    let outside =
        |kind| uses_of(Object::Outside).iter().find(|one| one.kind == kind).map(|one| one.at);
    let writes = uses_of(Object::Outside).iter().filter(|one| one.kind == UseKind::Write);
    let unseen_calls = writes.map(|one| one.at).filter(|&at| at.is_call() && is_unseen(at));
    let unseen_call = unseen_calls.clone().max_by_key(|at| at.callee().is_some());
    // What handles an exception uses none of the program's globals.
    let may_be_programs =
        |at: Value| !at.calls("__cxa_begin_catch") && !at.calls("_ZSt9terminatev");

    // Constants that only go to calls are format strings and source locations.
    let matters = |&global: &Value| {
        let is_direct = |one: &&Use| !one.at.is_call() || one.at.is_copy();
        uses_of(Object::Global(global)).iter().any(|one| !global.is_immutable() || is_direct(one))
    };
    let globals = module.variables().into_iter().filter(matters).filter(is_program_data);
    for (index, global) in globals.enumerate() {
        operands.push(unused(global, Source::Global(index), module.size_of_object(global)));
    }

    let is_heeded = |access: &&Use| {
        let is_update =
            access.at.is(Opcode::LLVMAtomicRMW) || access.at.is(Opcode::LLVMAtomicCmpXchg);
        (is_update || access.at.is_ordered())
            && !access.at.users().is_empty()
            && !access.at.is_marked(RESULT_MARK)
    };
    let (reads, mut may_wait) = (Reads::of(kernel, &pointers), false);
    for one in &mut operands {
        let object = if one.value.is_global() {
            Object::Global(one.value)
        } else {
            Object::Parameter(one.value)
        };
        let hidden =
            pointers.has_escaped(object) || (unseen_call.is_some() && one.value.is_global());
        may_wait |= uses_of(object).iter().any(is_heeded);
        one.set_access(uses_of(object), hidden);
        one.count_reads(uses_of(object), kernel, &pointers, &reads);
    }
    Classification {
        operands,
        reads_elsewhere: outside(UseKind::Read).is_some(),
        writes_elsewhere: unseen_call.or(outside(UseKind::Write)).map(Elsewhere::At),
        has_unseen_code: unseen_calls.into_iter().any(may_be_programs),
        may_wait,
    }
}

fn parameters(kernel: Value) -> Vec<Classified> {
    pointer_parameters(kernel)
        .map(|(index, parameter)| {
            let bytes = kernel.parameter_attribute(index, "dereferenceable");
            unused(parameter, Source::Parameter(index), bytes)
        })
        .collect()
}

fn is_program_data(global: &Value) -> bool {
    let in_device_memory =
        matches!(global.type_of().address_space(), Some(space::GENERIC | space::GLOBAL));
    in_device_memory && !global.is_thread_local() && !is_runtime_variable(*global)
}

fn unused(value: Value, source: Source, bytes: Option<u64>) -> Classified {
    let (Source::Parameter(index) | Source::Global(index)) = source;
    let kind = if value.is_global() { "global" } else { "argument" };
    let operand = Operand {
        name: variable_name(value).unwrap_or_else(|| format!("{kind} {index}")),
        source,
        access: Access::Unused,
        bytes,
        reads: 0,
        uniform_reads: 0,
        result_only: false,
        fields_only: false,
    };
    Classified { value, operand, evidence: None, loads: Vec::new() }
}

impl Classification {
    /// For a copy of a kernel: puts the kernel's operands first, in their order and with their
    /// sources. `None` if the copy uses a global that the kernel does not.
    pub fn ordered_like(mut self, kernel: &Classification) -> Option<Classification> {
        let mut rest = std::mem::take(&mut self.operands);
        for Classified { value, operand, .. } in &kernel.operands {
            let is_same = |one: &Classified| match operand.source {
                Source::Global(_) => one.value == *value,
                source => one.operand.source == source,
            };
            let own = rest.iter().position(is_same).map(|index| rest.remove(index));
            let mut own = own.unwrap_or_else(|| unused(*value, operand.source, operand.bytes));
            own.operand.source = operand.source;
            self.operands.push(own);
        }
        rest.iter().all(|one| !one.value.is_global()).then_some(())?;
        self.operands.extend(rest);
        Some(self)
    }

    /// Takes over what the launch will be told of the same operands, and so will check.
    pub fn with_accesses_of(mut self, kernel: &Classification) -> Classification {
        for (own, told) in self.operands.iter_mut().zip(&kernel.operands) {
            own.operand.access = told.operand.access;
        }
        self.reads_elsewhere |= kernel.reads_elsewhere;
        self.writes_elsewhere = kernel.writes_elsewhere.or(self.writes_elsewhere);
        self
    }
}

impl Classified {
    fn set_access(&mut self, uses: &[&Use], hidden: bool) {
        let first = |kind| uses.iter().find(|one| one.kind == kind).map(|one| one.at);
        (self.operand.access, self.evidence) = if self.value.is_immutable() {
            (Access::Read, first(UseKind::Read))
        } else if hidden {
            (Access::Unknown, first(UseKind::Escape))
        } else if let Some(at) = first(UseKind::Write) {
            (Access::Written, Some(at))
        } else if let Some(at) = first(UseKind::Read) {
            (Access::Read, Some(at))
        } else {
            (Access::Unused, None)
        };
        self.operand.result_only = self.operand.access == Access::Written
            && uses.iter().all(|one| one.at.is_marked(RESULT_MARK));
    }

    fn count_reads(&mut self, uses: &[&Use], kernel: Value, pointers: &PointsTo, reads: &Reads) {
        let (mut all, mut uniform) = (0.0, 0.0);
        for one in uses.iter().filter(|one| one.kind == UseKind::Read) {
            let is_load = one.at.is(Opcode::LLVMLoad);
            let is_uniform = reads.is_uniform(one.at, if one.at.is_copy() { 1 } else { 0 });
            let frequency = reads.frequency(one.at);
            all += frequency;
            uniform += if is_uniform { frequency } else { 0.0 };
            if is_load && one.at.function() == kernel && pointers.touched(one).count() == 1 {
                self.loads.push(Load { at: one.at, frequency, is_uniform });
            }
        }
        (self.operand.reads, self.operand.uniform_reads) =
            (all.ceil() as u64, uniform.ceil() as u64);
    }
}
