//! Gives device code its runtime: Berth's bitcode on a GPU, and on the CPU device the few routines
//! for which the host's libomp would answer as the host.

use crate::llvm::{Builder, Module, Value, space};
use crate::options::Options;
use anyhow::{Context, Result};

/// The routines that return a field of `__berth_device`, with the field's offset.
const DEVICE_FIELDS: [(&str, u64); 3] =
    [("omp_get_device_num", 0), ("omp_get_num_devices", 4), ("omp_get_initial_device", 4)];

pub fn run(module: &Module, options: &Options) -> Result<()> {
    // LLVM's OpenMP optimiser acts on modules with this flag. In device code it assumes LLVM's own
    // GPU runtime, and for the CPU it drops stores to variables that a parallel region shares.
    module.remove_flag("openmp");
    if !module.is_nvptx() {
        answer_as_device(module);
        drop_thread_local_wrappers(module);
        return Ok(());
    }
    // What is inlined or replaced by now may still name entry points that Berth does not have.
    module.remove_dead_globals();
    module.link_library(options.runtime.as_deref().context("-berth-runtime is not set")?)
}

/// Clang gives device code a wrapper for each of the host's `threadprivate` variables, without the variable.
fn drop_thread_local_wrappers(module: &Module) {
    let wrappers =
        module.defined_functions().into_iter().filter(|one| one.name().starts_with("_ZTW"));
    wrappers.filter(|one| one.users().is_empty()).for_each(Value::erase_function);
}

fn answer_as_device(module: &Module) {
    let int = module.integer(32);
    for call in module
        .defined_functions()
        .into_iter()
        .flat_map(|function| function.call_sites())
        .collect::<Vec<_>>()
    {
        let is_plain = call.type_of() == int && call.next().is_some();
        if is_plain && call.calls("omp_is_initial_device") {
            call.replace_with(int.zero());
        } else if let Some(&(_, offset)) =
            DEVICE_FIELDS.iter().find(|(name, _)| is_plain && call.calls(name))
        {
            let device = module.variable("__berth_device").unwrap_or_else(|| {
                let device =
                    module.define_variable("__berth_device", int.array(3).zero(), space::GENERIC);
                device.export();
                device
            });
            let builder = Builder::before(module, call);
            call.replace_with(builder.load(int, builder.add_bytes(device, module.size(offset))));
        }
    }
}
