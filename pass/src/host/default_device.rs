//! Lets the runtime give each rank of an MPI job another default device.
//!
//! The program then has to ask the runtime, and not libomp. A module that names a device in any other way
//! says so when it is loaded, and the default stays 0.

use crate::calls::openmp::{CONSTRUCT, INTEROP_INIT};
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use anyhow::Result;

const QUERY: &str = "omp_get_default_device";
/// Their results name no device of the program's own choice.
const DEFAULTS: [&str; 3] = [QUERY, "omp_get_initial_device", "__berth_acc_device"];
const UNNAMED: u32 = u32::MAX;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let calls: Vec<_> =
        module.defined_functions().into_iter().flat_map(Value::call_sites).collect();
    if calls.iter().any(|&call| names_device(call)) {
        let constructor = module.define_constructor("berth.names_devices");
        Builder::at_start(module, constructor).call_void("__berth_names_devices", &[]);
    }
    if let Some(query) = module.function(QUERY).filter(|query| query.is_declaration()) {
        query.replace_uses(module.declare_like("__berth_default_device", query));
    }
    Ok(())
}

fn names_device(call: Value) -> bool {
    let indices: &[usize] = match call.callee_name().as_str() {
        "omp_set_default_device" | "acc_set_device_num" => return true,
        // CUDA starts on device 0 by itself.
        name if name.starts_with("cuda") => return true,
        "omp_target_alloc"
        | "omp_target_free"
        | "omp_target_is_present"
        | "omp_get_mapped_ptr"
        | "omp_target_disassociate_ptr"
        | "llvm_omp_target_alloc_device" => &[1],
        "omp_target_is_accessible" => &[2],
        "omp_target_memset" | "omp_target_memset_async" => &[3],
        "omp_target_associate_ptr" => &[4],
        "omp_target_memcpy" | "omp_target_memcpy_async" => &[5, 6],
        "omp_target_memcpy_rect" | "omp_target_memcpy_rect_async" => &[9, 10],
        INTEROP_INIT => &[4],
        name if name.starts_with(CONSTRUCT) => &[1],
        _ => &[],
    };
    indices
        .iter()
        .filter_map(|&index| call.arguments().get(index).copied())
        .any(|one| !is_default(one))
}

fn is_default(number: Value) -> bool {
    match number.opcode() {
        Some(Opcode::LLVMSExt | Opcode::LLVMZExt) => is_default(number.operand(0)),
        _ => {
            number.as_integer().is_some_and(|value| value as u32 == UNNAMED)
                || DEFAULTS.iter().any(|name| number.calls(name))
        }
    }
}
