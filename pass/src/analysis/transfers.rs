//! Finds the host objects whose bytes may be copied to or from a device.
//!
//! It follows pointers within one module. A wrong answer costs time and nothing else: the runtime
//! pins a block only when it first copies it, and can copy a block that is not pinned.

pub mod launches;

use super::points_to::{Object, PointsTo, Targets};
use crate::calls::openmp::{CONSTRUCT, DATA_CONSTRUCT, LAUNCH};
use crate::llvm::{Module, Value};
use berth_abi::MapType;
use std::collections::HashSet;

/// Byte offsets in Clang's `__tgt_kernel_arguments`.
const KERNEL_POINTERS: i64 = 16;
const KERNEL_MAP_TYPES: i64 = 32;

/// Metadata on the calls of constructs that may be deferred.
pub const CONSTRUCT_MARK: &str = "berth.construct";

/// Asks the runtime whether a parallel region is to run the lifted copies of its functions.
pub const LIFTED_REGION: &str = "__berth_region";
/// Follows a region that may have run them.
pub const LIFTED_END: &str = "__berth_end_region";
/// The argument of a [`LIFTED_LOOP`] that is the array of its words.
const LIFTED_WORDS: usize = 3;
/// Runs one lifted loop.
pub const LIFTED_LOOP: &str = "__berth_eager_loop";
/// A lifted loop's arrays are found behind a shared variable, a structure and a table or two.
const LIFTED_DEPTH: usize = 5;

/// What `berth/memcuda.h` calls starts so.
const DIRECTIVE: &str = "__berth_memcuda_";
/// What `berth/openacc.h` calls for a contiguous item of a data clause.
const ACC_DATA: &str = "__berth_acc_data";
/// Clang calls a kernel's stub, whose name has this in it, for `<<<` and `>>>`.
pub const STUB: &str = "__device_stub__";
/// With one default stream, and with one for each thread.
const CUDA_LAUNCHES: [&str; 2] = ["cudaLaunchKernel", "cudaLaunchKernel_ptsz"];
const CUDA_COPIES: [&str; 4] =
    ["cudaMemcpy", "cudaMemcpy_ptds", "cudaMemcpyAsync", "cudaMemcpyAsync_ptsz"];

pub fn has_directives(module: &Module) -> bool {
    let is_called = |kind| {
        module.function(&format!("{DIRECTIVE}{kind}")).is_some_and(|one| !one.users().is_empty())
    };
    ["map", "update", "release", "unmap"].into_iter().any(is_called)
}

pub fn is_cuda_launch(call: Value) -> bool {
    CUDA_LAUNCHES.contains(&call.callee_name().as_str())
}

/// Also the calls that launch a kernel of another file.
pub fn cuda_launches(module: &Module) -> Vec<Value> {
    let is_stub = |callee: Value| callee.is_declaration() && callee.name().contains(STUB);
    let calls = module.defined_functions().into_iter().flat_map(Value::call_sites);
    calls.filter(|&call| is_cuda_launch(call) || call.callee().is_some_and(is_stub)).collect()
}

/// A construct that is a plain call, with its items as arguments.
pub fn is_plain_construct(call: Value) -> bool {
    is_cuda_launch(call) || call.callee_name().starts_with(DIRECTIVE) || call.calls(ACC_DATA)
}

pub fn is_construct(call: Value) -> bool {
    call.is_call() && call.is_marked(CONSTRUCT_MARK) && deferring_form(call).is_some()
}

/// The calls that the host pass may defer, each with the form that defers.
pub fn deferring_form(call: Value) -> Option<String> {
    const CONSTRUCTS: [&str; 4] =
        ["kernel", "data_begin_mapper", "data_end_mapper", "data_update_mapper"];
    match call.callee_name().as_str() {
        LIFTED_LOOP => Some("__berth_deferred_loop".to_owned()),
        name if is_plain_construct(call) => {
            Some(format!("__berth_deferred_{}", name.trim_start_matches("__berth_")))
        }
        name => name
            .strip_prefix(CONSTRUCT)
            .filter(|kind| CONSTRUCTS.contains(&kind.replace("_nowait_", "_").as_str()))
            .map(|kind| format!("__berth_target_{kind}")),
    }
}

pub fn offload_calls(module: &Module) -> Vec<Value> {
    let calls = module.defined_functions().into_iter().flat_map(Value::call_sites);
    let offloads = |name: String| {
        name.starts_with(CONSTRUCT)
            || name.starts_with("omp_target_memcpy")
            || ["acc_copy", "acc_create", "acc_memcpy"].iter().any(|one| name.starts_with(one))
            || name == LIFTED_LOOP
            || CUDA_COPIES.contains(&name.as_str())
    };
    calls.filter(|&call| offloads(call.callee_name()) || is_plain_construct(call)).collect()
}

/// `None` if the module is too large to follow.
pub fn transferred(module: &Module, offload_calls: &[Value]) -> Option<HashSet<Object>> {
    Some(transferred_by(&PointsTo::of_module(module)?, offload_calls))
}

pub fn transferred_by(pointers: &PointsTo, offload_calls: &[Value]) -> HashSet<Object> {
    let mut found = HashSet::new();
    for &call in offload_calls {
        let name = call.callee_name();
        let argument = |index| pointers.of(call.operand(index));
        let moved = if name.starts_with(LAUNCH) {
            let field = |offset| pointers.stored_at(&argument(5), Some(offset));
            let tables = field(KERNEL_MAP_TYPES).into_keys().filter_map(Object::value);
            moved_items(pointers, &field(KERNEL_POINTERS), tables)
        } else if name.starts_with(DATA_CONSTRUCT) && call.arguments().len() > 6 {
            moved_items(pointers, &argument(4), [call.operand(6)].into_iter())
        } else if name.starts_with(DIRECTIVE) || name == ACC_DATA {
            vec![argument(2)]
        } else if is_cuda_launch(call) {
            vec![pointers.stored_at(&pointers.stored_at(&argument(5), None), None)]
        } else if name.contains(STUB) {
            let values: Vec<_> = call.arguments().into_iter().map(|one| pointers.of(one)).collect();
            let fields = values.iter().map(|structure| pointers.stored_at(structure, None));
            fields.chain(values.iter().cloned()).collect()
        } else if name == LIFTED_LOOP {
            let behind = |holders: &Targets| Some(pointers.stored_at(holders, None));
            std::iter::successors(Some(argument(LIFTED_WORDS)), behind)
                .skip(1)
                .take(LIFTED_DEPTH)
                .collect()
        } else {
            call.arguments().into_iter().take(2).map(|pointer| pointers.of(pointer)).collect()
        };
        found.extend(moved.into_iter().flat_map(Targets::into_keys));
    }
    found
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
