//! Finds the host objects whose bytes may be copied to or from a device.
//!
//! It follows pointers within one module. A wrong answer costs time and nothing else: the runtime
//! pins a block only when it first copies it, and can copy a block that is not pinned.

use super::points_to::{Object, PointsTo, Targets};
use crate::llvm::{Module, Value};
use berth_summary::MapType;
use std::collections::HashSet;

/// Byte offsets in Clang's `__tgt_kernel_arguments`.
const KERNEL_POINTERS: i64 = 16;
const KERNEL_MAP_TYPES: i64 = 32;

pub fn offload_calls(module: &Module) -> Vec<Value> {
    let calls = module.defined_functions().into_iter().flat_map(Value::call_sites);
    let offloads =
        |name: String| name.starts_with("__tgt_target_") || name.starts_with("omp_target_memcpy");
    calls.filter(|call| offloads(call.callee_name())).collect()
}

/// `None` if the module is too large to follow.
pub fn transferred(module: &Module, offload_calls: &[Value]) -> Option<HashSet<Object>> {
    let pointers = PointsTo::of_module(module)?;
    let mut found = HashSet::new();
    for &call in offload_calls {
        let name = call.callee_name();
        let argument = |index| pointers.of(call.operand(index));
        let moved = if name.starts_with("__tgt_target_kernel") {
            let field = |offset| pointers.stored_at(&argument(5), Some(offset));
            let tables = field(KERNEL_MAP_TYPES).into_keys().filter_map(Object::value);
            moved_items(&pointers, &field(KERNEL_POINTERS), tables)
        } else if name.starts_with("__tgt_target_data_") && call.arguments().len() > 6 {
            moved_items(&pointers, &argument(4), [call.operand(6)].into_iter())
        } else {
            call.arguments().into_iter().take(2).map(|pointer| pointers.of(pointer)).collect()
        };
        found.extend(moved.into_iter().flat_map(Targets::into_keys));
    }
    Some(found)
}

fn moved_items(
    pointers: &PointsTo,
    items: &Targets,
    map_types: impl Iterator<Item = Value>,
) -> Vec<Targets> {
    let mut tables = map_types.filter_map(Value::initializer);
    let (Some(table), None) = (tables.next(), tables.next()) else {
        return vec![pointers.stored_at(items, None)];
    };
    let types = (0..).map_while(|index| table.element(index)?.as_integer());
    let moving =
        types.enumerate().filter(|&(_, bits)| MapType::from_bits_retain(bits as u64).moves_data());
    moving.map(|(index, _)| pointers.stored_at(items, Some(8 * index as i64))).collect()
}
