//! Makes a GPU's final IR run on the host's processor, for `--berth-device=sim`. docs/simulator.md has the design.
//!
//! The compiler leaves that IR in each object. At the device link it is linked into one module for x86-64, in which
//! accesses to memory and the GPU's intrinsics become calls of the simulator and of its library.

mod accesses;
mod contents;
mod frames;
mod intrinsics;
mod order;
mod sites;

use crate::llvm::{Module, Value, compiler_option, space};
use crate::options::Options;
use anyhow::{Context, Result};
use berth_abi::kept_code::part_name;
use berth_abi::simulator::{IR_PREFIX, LIBRARY_FILE};
use sites::Sites;
use xxhash_rust::xxh3::xxh3_64;

/// What the code generator for GPUs does to IR that changes what a kernel calls or how it reads.
const OF_CODE_GENERATOR: &str =
    "nvvm-reflect,nvptx-lower-ctor-dtor,function(load-store-vectorizer)";

/// After LLVM's last pass, in the compiler or in the device's link-time optimiser.
pub fn embed(module: &Module, _: &Options) -> Result<()> {
    if module.is_nvptx() {
        // Link-time optimisation has merged those of its inputs.
        let earlier = module
            .variables()
            .into_iter()
            .filter(|variable| variable.name().starts_with(IR_PREFIX));
        earlier.for_each(Value::make_local);
        module.remove_dead_globals();
        module.run_module_passes(OF_CODE_GENERATOR)?;
        let bitcode = module.bitcode();
        let name = format!("{IR_PREFIX}{:x}", xxh3_64(&bitcode));
        module.define_variable(&name, module.bytes(&bitcode), space::GLOBAL).share_within_file();
    }
    Ok(())
}

/// On the module that the device link has made for the purpose.
pub fn retarget(module: &Module, _: &Options) -> Result<()> {
    let folder = compiler_option("ir").next().and_then(|file| file.parent());
    let folder = folder.context("the simulator's link has no input")?;
    let parts = (0..).map(|index| folder.join(part_name(index)));
    parts.take_while(|part| part.exists()).try_for_each(|part| module.link_whole(&part))?;
    // The runtime launches kernels for these, as on a GPU.
    let lists = ["llvm.global_ctors", "llvm.global_dtors"].map(|name| module.variable(name));
    lists.into_iter().flatten().for_each(Value::erase_variable);
    module.remove_dead_globals();

    let variables = contents::variables(module);
    // An error waits until the module is one that the host's code generator takes.
    let frames_fit = module
        .defined_functions()
        .into_iter()
        .try_for_each(|function| frames::check_size(module, function));
    let mut sites = Sites::new(module);
    for function in module.defined_functions() {
        intrinsics::restore_atomics(module, function);
        let (escaping, mut makes_calls) = (frames::escaping(module, function), false);
        let blocks = order::of_blocks(function);
        let with_instructions: Vec<_> = blocks.iter().map(|&at| (at, at.contents())).collect();
        let latches = order::latches(&blocks);
        for (block, instructions) in with_instructions {
            let mut meets_warp = false;
            for &at in &instructions {
                meets_warp |= accesses::check(module, at, &mut sites);
                makes_calls |= frames::check_call(module, at, &mut sites);
                intrinsics::replace(module, at, &mut sites);
            }
            if latches.contains(&block) && !meets_warp {
                accesses::converge(module, instructions[instructions.len() - 1], &mut sites);
            }
        }
        frames::enter(module, function, &escaping, makes_calls, &mut sites);
    }
    contents::describe(module, &variables)?;
    module.link_library(&folder.join(LIBRARY_FILE))?;
    module.remove_dead_globals();
    frames_fit.and(sites.check_library())
}
