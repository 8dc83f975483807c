//! Has the simulator check each access to memory, and give the address that the thread is to use.

use super::sites::{PREFIX, Site, Sites};
use crate::llvm::{Builder, Module, Opcode, Update, Value, space};
use crate::remarks::variable_name;
use berth_abi::simulator::Traits;

/// Of a GPU's loads and stores.
const WIDEST: u64 = 16;
/// The device runtime's count of the threads at a barrier.
const ARRIVALS: &str = "__berth_arrivals";

struct Access {
    /// The index of the pointer among the instruction's operands.
    pointer: usize,
    bytes: Value,
    alignment: u64,
    traits: Traits,
}

/// Tells whether the thread may wait there for the rest of its warp.
pub fn check(module: &Module, at: Value, sites: &mut Sites) -> bool {
    let mut may_wait = false;
    for Access { pointer: index, bytes, alignment, mut traits } in accesses(module, at) {
        let (pointer, builder) = (at.operand(index), Builder::before(module, at));
        let object = pointer.underlying_object();
        let is_variable = object.is(Opcode::LLVMAlloca) || object.is_variable();
        let variable_bytes = is_variable.then(|| module.size_of_object(object)).flatten();
        let length = bytes.as_integer().map(|bytes| bytes as u64);
        let end =
            offset_in(module, object, pointer).zip(length).map(|(start, bytes)| start + bytes);
        if object.is(Opcode::LLVMAlloca) && end.is_some() && end <= variable_bytes {
            continue;
        }
        let spaces = [object, pointer].map(|value| value.type_of().address_space());
        let is_near =
            [space::SHARED, space::CONSTANT].iter().any(|&near| spaces.contains(&Some(near)));
        may_wait |= !is_near && !object.is(Opcode::LLVMAlloca);
        traits.set(Traits::READ_ONLY, !is_near && is_read_only(at, object));
        traits.set(Traits::AWAITS_TEAM, at.is(Opcode::LLVMLoad) && object.name() == ARRIVALS);
        let is_masked = at.callee_name().starts_with("llvm.masked.");
        let widest =
            if is_masked { WIDEST } else { length.map_or(1, |bytes| 1 << bytes.max(1).ilog2()) };
        let site = Site {
            traits,
            width: alignment.min(widest).clamp(1, WIDEST),
            variable_bytes: variable_bytes.unwrap_or(0),
            through: describe(object).unwrap_or_default(),
        };
        let generic = |pointer| builder.to_space(pointer, module.pointer());
        let base = if variable_bytes.is_some() { generic(object) } else { module.pointer().zero() };
        let arguments = [frame(module, at), generic(pointer), builder.widen(bytes, false), base];
        let checked = sites.call(at, "access", site, module.pointer(), &arguments);
        at.set_operand(index, builder.to_space(checked, pointer.type_of()));
    }
    may_wait
}

/// The thread waits before `at` for those of its warp that are at earlier sites.
pub fn converge(module: &Module, at: Value, sites: &mut Sites) {
    sites.call(at, "converge", Site::default(), module.void(), &[frame(module, at)]);
}

/// Tells how deep in calls the thread is.
pub fn frame(module: &Module, at: Value) -> Value {
    Builder::before(module, at).call_named("llvm.addressofreturnaddress.p0", module.pointer(), &[])
}

fn accesses(module: &Module, at: Value) -> Vec<Access> {
    use Opcode::*;
    let single = |pointer, value: Value, mut traits: Traits, polls| {
        let bytes = module.size(module.stored_size_of(value.type_of()));
        traits.set(Traits::POLLS, polls);
        vec![Access { pointer, bytes, alignment: at.alignment(), traits }]
    };
    let argument = |pointer, traits, bytes| Access {
        pointer,
        bytes,
        alignment: at.argument_alignment(pointer),
        traits,
    };
    // The code generator fills a gap at the end of neighbouring accesses, to make one instruction of them.
    let masked = |pointer, value: Value, mask: Value, traits| {
        let (whole, element) =
            (module.size_of(value.type_of()), module.size_of(value.type_of().parts()[0]));
        let is_off = |lane: &u64| {
            mask.is_constant() && mask.element(*lane as usize).is_some_and(Value::is_zero)
        };
        let unused = (0..whole / element).rev().take_while(is_off).count() as u64;
        vec![argument(pointer, traits, module.size(whole - unused * element))]
    };
    let (both, name) = (Traits::READS | Traits::WRITES, at.callee_name());
    match at.opcode() {
        Some(LLVMLoad) => single(0, at, Traits::READS, at.is_ordered()),
        Some(LLVMStore) => single(1, at.operand(0), Traits::WRITES, false),
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => {
            let may_lock = at.update().is_none_or(|how| how == Update::LLVMAtomicRMWBinOpXchg);
            let traits = if may_lock { both | Traits::LOCKS } else { both };
            single(0, at.operand(1), traits, !at.users().is_empty())
        }
        _ if name.starts_with("llvm.masked.load.") => masked(0, at, at.operand(1), Traits::READS),
        _ if name.starts_with("llvm.masked.store.") => {
            masked(1, at.operand(0), at.operand(2), Traits::WRITES)
        }
        _ if name.starts_with("llvm.memset.") => vec![argument(0, Traits::WRITES, at.operand(2))],
        _ if name.starts_with("llvm.memcpy.") || name.starts_with("llvm.memmove.") => {
            vec![
                argument(1, Traits::READS, at.operand(2)),
                argument(0, Traits::WRITES, at.operand(2)),
            ]
        }
        _ if at.is_call() => {
            let copied = at.passed_by_value().into_iter().filter_map(|(value, bytes)| {
                let pointer = at.arguments().iter().position(|&argument| argument == value)?;
                Some(argument(pointer, Traits::READS, module.size(bytes)))
            });
            copied.collect()
        }
        _ => Vec::new(),
    }
}

fn offset_in(module: &Module, object: Value, pointer: Value) -> Option<u64> {
    let is_field = pointer.is(Opcode::LLVMGetElementPtr) && pointer.operand(0) == object;
    match pointer == object {
        true => Some(0),
        false => is_field.then(|| module.constant_offset(pointer)?.try_into().ok())?,
    }
}

/// The code generator makes `ld.global.nc` of it.
fn is_read_only(at: Value, object: Value) -> bool {
    let function = at.function();
    let parameter = function.parameters().iter().position(|&parameter| parameter == object);
    let is_restricted = |index| {
        ["noalias", "readonly"]
            .iter()
            .all(|name| function.parameter_attribute(index, name).is_some())
    };
    let is_global = || at.operand(0).type_of().address_space() == Some(space::GLOBAL);
    at.is(Opcode::LLVMLoad)
        && !at.is_ordered()
        && ((at.is_marked("invariant.load") && is_global())
            || (function.is_gpu_entry() && parameter.is_some_and(is_restricted)))
}

/// A pointer, by the variable that it comes from.
fn describe(object: Value) -> Option<String> {
    if !object.is(Opcode::LLVMLoad) {
        let is_named = !object.is_instruction() || object.is(Opcode::LLVMAlloca);
        let name = variable_name(object)
            .filter(|name| is_named && !name.starts_with('.') && !name.starts_with("berth."));
        return name.map(|name| format!("'{name}'"));
    }
    let source = object.operand(0).underlying_object();
    // The load has had its own check.
    let is_checked = source.calls(&format!("{PREFIX}access"));
    let address = if is_checked { source.operand(2) } else { object.operand(0) };
    let holder = describe(address.underlying_object())?;
    let is_variable = address.is(Opcode::LLVMAlloca) || address.is_variable();
    Some(if is_variable || !holder.starts_with('\'') {
        holder
    } else {
        format!("a pointer in {holder}")
    })
}
