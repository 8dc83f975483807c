//! Makes a lifted loop's *checked* kernel, for the launches that cannot prove where its pointers lead.
//!
//! A pointer may lie outside the block that it is used to reach, so its value proves nothing. The
//! runtime guesses a block, and this kernel holds each access against that guess. It also compares and
//! subtracts pointers by the values that they have on the host. An iteration that fails a check sets a
//! flag and ends there; the runtime then undoes the launch, and the host runs the loop.

use super::analysis::portable::{sets_errno, stand_in};
use super::analysis::{accessed_bytes, derived_from, read_pointer};
use super::failures::{self, FAILED};
use super::rows::Lookup;
use crate::llvm::{Builder, Module, Opcode, Predicate, Value};
use berth_abi::lifted::{Checks, Fault, LIMIT_WORDS, Loop, Reach};
use std::collections::{HashMap, HashSet};

/// Masks for `llvm.is.fpclass`.
const NOT_FINITE: u32 = 0x207;
const SUBNORMAL: u32 = 0x90;
const ZERO: u32 = 0x60;
/// These give 0 for other arguments than 0 with no underflow.
const HAVE_ROOTS: [&str; 6] = ["acos", "fdim", "fmod", "lgamma", "log", "remainder"];

/// A pointer's value on the host, its offset in its piece, and the piece's size.
type Limits = [Value; LIMIT_WORDS];

/// Some launch may lack a proof. A pointer with an access that is sure to be made seldom does, since
/// that access shows its block.
pub fn may_be_needed(of: &Loop) -> bool {
    of.sets_errno || unsure_arrays(of).next().is_some()
}

/// No launch can have a proof.
pub fn are_always_needed(of: &Loop) -> bool {
    unsure_arrays(of).any(|array| {
        of.reaches_of(array).any(|(_, reach)| reach.address.is_none())
            && of.witnesses.iter().all(|witness| witness.array != array)
    })
}

fn unsure_arrays(of: &Loop) -> impl Iterator<Item = usize> {
    (0..of.arrays.len()).filter(|&index| {
        let shows_block = |(_, reach): (_, &Reach)| reach.row.is_none() && is_sure(of, reach);
        of.arrays[index].is_followed()
            && !of.arrays[index].is_variables()
            && !of.reaches_of(index).any(shows_block)
    })
}

fn is_sure(of: &Loop, reach: &Reach) -> bool {
    let guards = std::iter::successors(reach.guard, |&guard| of.guards[guard].parent);
    reach.address.is_some() && guards.into_iter().all(|guard| of.guards[guard].is_sufficient)
}

/// Notes the new parameters in the description.
pub fn apply(module: &Module, kernel: Value, lookups: &[Lookup], of: &mut Loop) -> Value {
    let (word, first) = (module.integer(64), kernel.parameters().len());
    let mut types = vec![module.pointer(), word];
    for array in &mut of.arrays {
        let is_checked = !array.is_variables();
        for pointer in array.pointers.iter_mut().filter(|_| is_checked) {
            pointer.limits = Some(first + types.len());
            types.extend([word; LIMIT_WORDS]);
        }
        if let Some(table) = &mut array.table {
            table.limits = Some(first + types.len());
            types.extend([module.pointer(), word]);
        }
    }
    let checked = kernel.clone_with_parameters(&types);
    let parameters = checked.parameters();
    let [faults, watches_errno] = [first, first + 1];
    parameters[faults].set_name("the flags of its checks");
    of.checks =
        Some(Checks { parameters: parameters.len(), faults, watches_errno, ..Checks::default() });

    let instructions = checked.instructions();
    let copies: HashMap<_, _> =
        kernel.instructions().into_iter().zip(instructions.iter().copied()).collect();
    let mut tracker = Tracker { module, known: HashMap::new() };
    for pointer in of.arrays.iter().flat_map(|array| &array.pointers) {
        let limits =
            pointer.limits.map(|first| std::array::from_fn(|index| parameters[first + index]));
        tracker.known.extend(limits.map(|limits| (parameters[pointer.parameter], limits)));
    }
    for Lookup { parent, distance, pointer } in lookups {
        let table = of.arrays[*parent].table.and_then(|table| table.limits).expect("just added");
        parameters[table].set_name(&format!("the limits in {}", of.arrays[*parent].name));
        tracker.look_up(
            [parameters[table], parameters[table + 1]],
            copies[distance],
            copies[pointer],
        );
    }
    let tracked: HashSet<_> = tracker.known.keys().flat_map(|&root| derived_from(root)).collect();
    let distances: Vec<_> = lookups.iter().map(|lookup| copies[&lookup.distance]).collect();
    for at in instructions {
        let mut pointers: Vec<_> = read_pointer(at).into_iter().chain(at.written()).collect();
        pointers.dedup();
        for pointer in pointers.into_iter().filter(|pointer| tracked.contains(pointer)) {
            tracker.check(at, pointer, accessed_bytes(module, at));
        }
        if distances.contains(&at) && tracked.contains(&at.operand(0).operand(0)) {
            tracker.check(at, at.operand(0).operand(0), module.size(8));
        } else if sets_errno(at) {
            check_result(module, at, parameters[watches_errno]);
        } else if at.operands().any(|operand| tracked.contains(&operand))
            && !at.users().iter().any(|user| distances.contains(user))
        {
            tracker.use_host_values(at);
        }
    }
    failures::branch(module, checked, |builder, fault| {
        failures::set_flag(module, builder, parameters[faults], fault);
    });
    checked
}

struct Tracker<'m> {
    module: &'m Module,
    known: HashMap<Value, Limits>,
}

impl Tracker<'_> {
    /// `block` is as [`Table::limits`](berth_abi::lifted::Table::limits) has it.
    fn look_up(&mut self, [table, block]: [Value; 2], distance: Value, row: Value) {
        let (builder, zero) = (Builder::before(self.module, row), self.module.size(0));
        let is_slice = builder.is_not_zero(block);
        let offset = builder.subtract(row.operand(1), block);
        row.set_operand(1, offset);
        let step = builder.select(is_slice, zero, self.module.size(LIMIT_WORDS as u64));
        let entry = builder.add_bytes(table, builder.multiply(distance, step));
        let [host, start, size] = std::array::from_fn(|index| {
            let word =
                builder.load(self.module.integer(64), builder.at_offset(entry, 8 * index as u64));
            word.mark("invariant.load");
            word
        });
        let within = builder.select(is_slice, offset, zero);
        self.known.insert(row, [builder.add(host, within), builder.add(start, within), size]);
    }

    fn limits(&mut self, pointer: Value) -> Limits {
        use Opcode::*;
        if let Some(&known) = self.known.get(&pointer) {
            return known;
        }
        let (module, word) = (self.module, self.module.integer(64));
        let limits = match pointer.opcode() {
            Some(LLVMGetElementPtr) => {
                let [host, offset, size] = self.limits(pointer.operand(0));
                let builder = Builder::after(module, pointer);
                let [to, from] =
                    [pointer, pointer.operand(0)].map(|end| builder.cast(LLVMPtrToInt, end, word));
                let step = builder.subtract(to, from);
                [builder.add(host, step), builder.add(offset, step), size]
            }
            Some(LLVMSelect) => {
                let [first, second] = [1, 2].map(|arm| self.limits(pointer.operand(arm)));
                let builder = Builder::before(module, pointer);
                std::array::from_fn(|index| {
                    builder.select(pointer.operand(0), first[index], second[index])
                })
            }
            Some(LLVMPHI) => {
                let phis =
                    [(); LIMIT_WORDS].map(|()| Builder::before(module, pointer).phi(word, &[]));
                self.known.insert(pointer, phis);
                for before in pointer.block().predecessors() {
                    let incoming = self.limits(pointer.incoming(before).expect("a predecessor"));
                    phis.iter()
                        .zip(incoming)
                        .for_each(|(phi, value)| phi.add_incoming(value, before));
                }
                phis
            }
            Some(LLVMFreeze) => self.limits(pointer.operand(0)),
            // A private variable is the kernel's own, so nothing limits it.
            Some(LLVMAlloca) => {
                let address = Builder::after(module, pointer).cast(LLVMPtrToInt, pointer, word);
                [address, word.zero(), word.constant(u64::MAX)]
            }
            _ => [word.zero(); LIMIT_WORDS],
        };
        *self.known.entry(pointer).or_insert(limits)
    }

    fn check(&mut self, at: Value, pointer: Value, bytes: Value) {
        let [_, offset, size] = self.limits(pointer);
        let builder = Builder::before(self.module, at);
        let bytes = builder.widen(bytes, false);
        let room = builder.subtract(size, builder.least(offset, size));
        note_failure(self.module, &builder, builder.is_below(room, bytes), Fault::OutOfLimits);
    }

    fn use_host_values(&mut self, at: Value) {
        if let Some(predicate) = at.predicate() {
            let [left, right] = [0, 1].map(|side| self.limits(at.operand(side))[0]);
            at.replace_uses(Builder::before(self.module, at).compare(predicate, left, right));
        } else if at.is(Opcode::LLVMPtrToInt) {
            let host = self.limits(at.operand(0))[0];
            at.replace_uses(Builder::before(self.module, at).resize(host, at.type_of()));
        }
    }
}

fn note_failure(module: &Module, builder: &Builder, has_failed: Value, fault: Fault) {
    builder.call_void(FAILED, &[has_failed, module.size(fault as u64)]);
}

/// libm reports an error only with a result that is not finite or has underflowed.
fn check_result(module: &Module, call: Value, is_watched: Value) {
    let (builder, name) = (Builder::after(module, call), stand_in(call).unwrap_or_default());
    let is_among = |real: Value, mask: u32| {
        let name = format!("llvm.is.fpclass.f{}", 8 * module.size_of(real.type_of()));
        builder.call_named(&name, module.integer(1), &[real, module.int(mask)])
    };
    let has_root = HAVE_ROOTS.iter().any(|stem| name.trim_start_matches("__nv_").starts_with(stem));
    let is_error = match call.type_of().is_floating_point() {
        false => {
            is_among(call.operand(0), NOT_FINITE | if name.contains("ilogb") { ZERO } else { 0 })
        }
        true if has_root => is_among(call, NOT_FINITE),
        true => {
            let vanishes = builder.compare(
                Predicate::LLVMIntUGT,
                is_among(call, ZERO),
                is_among(call.operand(0), ZERO),
            );
            builder.binary(Opcode::LLVMOr, vanishes, is_among(call, NOT_FINITE | SUBNORMAL))
        }
    };
    let has_failed = builder.binary(Opcode::LLVMAnd, is_error, builder.is_not_zero(is_watched));
    note_failure(module, &builder, has_failed, Fault::Errno);
}
