//! The passes and their order.

use crate::device_code::{is_cuda_device_code, is_device_code};
use crate::host::{
    allocator_calls, cuda_sites, default_device, extents, host_checks, managed, pin, rounds,
    switches, target_tasks,
};
use crate::import::clang::{
    constructors, flatten, footprints, frame_variables, nests, parallel_calls, shared_cells,
    team_code, thread_state,
};
use crate::import::corrections::{
    allocated_locals, atomic_fences, device_symbols, host_constants, last_assignments,
    libomp_loops, lone_team, long_doubles, loop_privates, memory_spaces, reduction_moves,
    task_privates, variable_reductions, variable_rows, virtual_tables,
};
use crate::import::{c_library, flang, lift, other_files};
use crate::kernel::{
    barriers, cuda, large_tables, mathematics, posted_atomics, prepare, runtime_link, scalar_loops,
    simulator, summarise, unsupported, variable_arrays, variants,
};
use crate::llvm::Module;
use crate::options::Options;
use anyhow::{Context, Result};
use berth_abi::kept_code::Stage;

type Pass = fn(&Module, &Options) -> Result<()>;

/// Each runs by this name under `opt`.
const PASSES: &[(&str, Pass)] = &[
    ("berth-early", early),
    ("berth-late", late),
    ("berth-shared-cells", shared_cells::run),
    ("berth-footprints", footprints::run),
    ("berth-allocated-locals", allocated_locals::run),
    ("berth-variable-rows", variable_rows::run),
    ("berth-flatten", flatten::run),
    ("berth-nested-nests", nests::run_nested),
    ("berth-team-code", team_code::run),
    ("berth-nests", nests::run),
    ("berth-constructors", constructors::run),
    ("berth-frame-variables", frame_variables::run),
    ("berth-parallel-calls", parallel_calls::run),
    ("berth-link-runtime", runtime_link::run),
    ("berth-thread-state", thread_state::run),
    ("berth-hold-mathematics", mathematics::hold),
    ("berth-prepare", prepare::run),
    ("berth-classify", summarise::explain),
    ("berth-place", variants::run),
    ("berth-barriers", barriers::run),
    ("berth-scalar-loops", scalar_loops::run),
    ("berth-cuda-signatures", cuda::signatures::run),
    ("berth-cuda-variants", cuda::variants::run),
    ("berth-cuda-sites", cuda_sites::run),
    ("berth-libomp-loops", libomp_loops::run),
    ("berth-lone-team", lone_team::run),
    ("berth-loop-privates", loop_privates::run),
    ("berth-memory-spaces", memory_spaces::run),
    ("berth-reduction-moves", reduction_moves::run),
    ("berth-device-symbols", device_symbols::run),
    ("berth-task-privates", task_privates::run),
    ("berth-last-assignments", last_assignments::run),
    ("berth-virtual-tables", virtual_tables::run),
    ("berth-atomic-fences", atomic_fences::run),
    ("berth-managed", managed::run),
    ("berth-lift", lift::run),
    ("berth-extents", extents::run),
    ("berth-rounds", rounds::run),
    ("berth-pin", pin::run),
    ("berth-allocator-calls", allocator_calls::run),
    ("berth-default-device", default_device::run),
    ("berth-switches", switches::run),
    ("berth-target-tasks", target_tasks::run),
    ("berth-host-checks", host_checks::run),
    ("berth-c-library", c_library::run),
    ("berth-large-tables", large_tables::run),
    ("berth-variable-arrays", variable_arrays::run),
    ("berth-last", last),
    ("berth-at-link", at_link),
    ("berth-embed", simulator::embed),
];

pub fn has_pass(name: &str) -> bool {
    PASSES.iter().any(|&(known, _)| known == name)
}

pub fn run(name: &str, module: &Module, options: &Options) -> Result<()> {
    let (_, pass) = PASSES.iter().find(|&&(known, _)| known == name).context("no such pass")?;
    pass(module, options)
}

/// Before LLVM's first pass, while calls to the OpenMP runtime are as Clang wrote them.
fn early(module: &Module, options: &Options) -> Result<()> {
    let fortran = options.fortran.as_deref().filter(|_| options.link != Some(Stage::Resume));
    fortran.map_or(Ok(()), |folder| flang::run(module, folder))?;
    if module.has_flag(berth_abi::simulator::LINK_FLAG) {
        return simulator::retarget(module, options);
    } else if options.runtime.is_none() {
        return early_alone(module, options);
    } else if is_cuda_device_code(module) {
        cuda::abstract_classes::run(module);
        large_tables::run(module, options)?;
        mathematics::hold(module, options)?;
        return cuda::signatures::run(module, options);
    } else if options.link == Some(Stage::Resume) {
        other_files::import(module, options)?;
        return early_for_gpu(module, options);
    }
    if module.is_nvptx() {
        variable_reductions::run(module, options)?;
    }
    last_assignments::run(module, options)?;
    if !is_device_code(module) {
        // The device's compilation lifts from the host's IR as it is here.
        task_privates::run(module, options)?;
        lift::run(module, options)?;
        device_symbols::run(module, options)?;
        libomp_loops::run(module, options)?;
        memory_spaces::run(module, options)?;
        scalar_loops::run(module, options)?;
        return cuda_sites::run(module, options);
    }
    device_symbols::run(module, options)?;
    host_constants::run(module, options)?;
    variable_rows::run(module, options)?;
    if module.is_nvptx() {
        long_doubles::run(module, options)?;
        variable_arrays::restore(module, options)?;
        c_library::run(module, options)?;
        other_files::keep(module, options)?;
        return early_for_gpu(module, options);
    }
    footprints::run(module, options)?;
    libomp_loops::run(module, options)?;
    memory_spaces::run(module, options)?;
    lift::run(module, options)?;
    runtime_link::run(module, options)
}

/// The device link runs this again for a file whose kernels call another's functions.
fn early_for_gpu(module: &Module, options: &Options) -> Result<()> {
    shared_cells::run(module, options)?;
    footprints::run(module, options)?;
    reduction_moves::run(module, options)?;
    allocated_locals::run(module, options)?;
    flatten::run(module, options)?;
    nests::run_nested(module, options)?;
    team_code::run(module, options)?;
    nests::run(module, options)?;
    lone_team::run(module, options)?;
    constructors::run(module, options)?;
    frame_variables::run(module, options)?;
    variable_arrays::run_shared(module, options)?;
    parallel_calls::run(module, options)?;
    lift::run(module, options)?;
    runtime_link::run(module, options)?;
    thread_state::run(module, options)?;
    mathematics::hold(module, options)
}

/// After LLVM's last pass.
fn last(module: &Module, options: &Options) -> Result<()> {
    match module.is_nvptx() && is_device_code(module) && options.runtime.is_some() {
        true => unsupported::run(module, options),
        false => Ok(()),
    }
}

/// After link-time optimisation. The driver loads the plugin into a GPU's only for the simulator.
fn at_link(module: &Module, options: &Options) -> Result<()> {
    simulator::embed(module, options)?;
    host_checks::run_at_link(module, options)
}

/// The corrections that hold on LLVM's offload runtime too.
fn early_alone(module: &Module, options: &Options) -> Result<()> {
    if is_device_code(module) {
        variable_rows::run(module, options)?;
    }
    if module.is_x86_64() {
        libomp_loops::run(module, options)
    } else if module.is_nvptx() && is_device_code(module) {
        reduction_moves::run(module, options)
    } else {
        Ok(())
    }
}

/// After inlining, and before loops are unrolled or vectorised.
fn late(module: &Module, options: &Options) -> Result<()> {
    loop_privates::run(module, options)?;
    let is_cuda = is_cuda_device_code(module);
    match (is_cuda || is_device_code(module), options.runtime.is_some()) {
        (true, true) if is_cuda => {
            prepare::run(module, options)?;
            cuda::variants::run(module, options)
        }
        (true, true) => {
            virtual_tables::run(module, options)?;
            prepare::run(module, options)?;
            variants::run(module, options)?;
            scalar_loops::run(module, options)?;
            variable_arrays::run(module, options)?;
            virtual_tables::link(module, options)?;
            atomic_fences::run(module, options)
        }
        (true, false) => {
            summarise::explain(module, options)?;
            posted_atomics::run(module, options)
        }
        (false, true) => {
            managed::run(module, options)?;
            pin::run(module, options)?;
            extents::run(module, options)?;
            rounds::run(module, options)?;
            default_device::run(module, options)?;
            switches::run(module, options)?;
            target_tasks::run(module, options)?;
            allocator_calls::run(module, options)?;
            host_checks::run(module, options)
        }
        (false, false) if options.checks.is_some() => {
            allocator_calls::run(module, options)?;
            host_checks::run(module, options)
        }
        // ThinLTO runs this pipeline in the linker, where the plugin has no options.
        (false, false) => host_checks::run_at_link(module, options),
    }
}
