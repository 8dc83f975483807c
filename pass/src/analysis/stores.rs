//! Lists what a CUDA kernel with its calls inlined may write, and through which parameter. The calls that
//! are left, such as those that recur, are followed.
//!
//! It gives up on a call whose body is not in this module, and on assembly that has effects and takes an
//! address.

use super::points_to::{Object, PointsTo};
use crate::calls::library;
use crate::calls::table::Known;
use crate::device_code::pointer_parameters;
use crate::llvm::{Module, Opcode, Value};

pub struct Store {
    pub at: Value,
    pub address: Value,
    /// The number of the parameter that the address derives from, if that is always the same.
    pub parameter: Option<usize>,
    /// How many bytes it writes, where that may be none.
    pub length: Option<Value>,
}

/// Stores to the kernel's own variables and to globals are left out. The error is the instruction
/// whose stores cannot be seen, if there is one to blame.
pub fn of(module: &Module, kernel: Value) -> Result<Vec<Store>, Option<Value>> {
    let pointers = PointsTo::of_kernel(module, kernel).ok_or(None)?;
    let number = |object| pointer_parameters(kernel).find(|one| Object::Parameter(one.1) == object);
    let mut stores = Vec::new();
    for at in with_callees(kernel).into_iter().flat_map(Value::instructions) {
        for address in written_addresses(at).ok_or(Some(at))? {
            let targets: Vec<_> = pointers.of(address).into_keys().collect();
            if targets.iter().any(|&one| one == Object::Outside || number(one).is_some()) {
                let parameter = number(targets[0]).filter(|_| targets.len() == 1).map(|one| one.0);
                let length = is_block_write(at).then(|| at.operand(2));
                let length =
                    length.filter(|bytes| bytes.as_integer().is_none_or(|bytes| bytes == 0));
                stores.push(Store { at, address, parameter, length });
            }
        }
    }
    Ok(stores)
}

/// The kernel, and then the functions whose stores count as its own.
pub fn with_callees(kernel: Value) -> Vec<Value> {
    let (mut all, mut next) = (vec![kernel], 0);
    while let Some(&function) = all.get(next) {
        for callee in function.call_sites().into_iter().filter_map(followed_callee) {
            all.extend(Some(callee).filter(|callee| !all.contains(callee)));
        }
        next += 1;
    }
    all
}

pub fn followed_callee(call: Value) -> Option<Value> {
    let callee = call.callee().filter(|_| call.is(Opcode::LLVMCall) && call.accesses_memory())?;
    (callee.can_be_copied() && !library::is_device_mathematics(callee)).then_some(callee)
}

fn is_block_write(at: Value) -> bool {
    at.is_copy() || at.is_fill()
}

fn written_addresses(at: Value) -> Option<Vec<Value>> {
    match at.opcode()? {
        Opcode::LLVMStore => Some(vec![at.operand(1)]),
        Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => Some(vec![at.operand(0)]),
        _ if is_block_write(at) => Some(vec![at.operand(0)]),
        _ if followed_callee(at).is_some() => Some(Vec::new()),
        _ if at.is_call() && at.accesses_memory() => written_by_call(at),
        _ => Some(Vec::new()),
    }
}

fn written_by_call(call: Value) -> Option<Vec<Value>> {
    let (name, arguments) = (call.callee_name(), call.arguments());
    let is_harmless = match library::known(call) {
        _ if call.calls_assembly() => !arguments.iter().any(|one| one.type_of().can_hold_pointer()),
        Some(Known::Inert | Known::Print | Known::Allocate { .. } | Known::Free) => true,
        _ => call.callee().is_some_and(library::is_device_mathematics),
    };
    let is_written = |&index: &usize| {
        arguments[index].type_of().is_pointer() && (call.argument_effects(index).writes)
    };
    match is_harmless {
        true => Some(Vec::new()),
        false => name.starts_with("llvm.").then(|| {
            (0..arguments.len()).filter(is_written).map(|index| arguments[index]).collect()
        }),
    }
}
