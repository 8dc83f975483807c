//! Fortran, as Flang emits it for the host.
//!
//! `berth-fc` has Flang compile a source for the host, and then Clang on no code, for the host and for each device. Each of
//! those compilations takes Flang's code in here. A device's kernels are made from the functions that the host would run
//! in their place, since Flang's own code for a GPU leaves out much of the language. They get the form that
//! [`super::clang`] reads, so no later pass knows of Fortran.

mod captures;
mod complex;
mod constructs;
mod frames;
mod launches;
mod loops;
mod output;
mod reductions;
mod regions;
mod symbols;
mod worksharing;

use crate::analysis::transfers::offload_calls;
use crate::device_code::{is_device_code, is_in_target_region};
use crate::llvm::{Module, Opcode, Value};
use anyhow::{Context, Result};
use berth_abi::fortran::{CODE_FILE, NOTES_FILE, Notes};
use launches::Launch;
use std::collections::HashSet;
use std::path::Path;

/// `folder` has what the driver got from Flang.
pub fn run(module: &Module, folder: &Path) -> Result<()> {
    let code = folder.join(CODE_FILE);
    let notes: Notes = match module.has_flag("openmp") {
        true => serde_json::from_slice(
            &std::fs::read(folder.join(NOTES_FILE)).context("cannot read the driver's notes")?,
        )?,
        false => Notes::default(),
    };
    if !is_device_code(module) {
        module.take_whole(&code, for_host)?;
        constructs::remark(module, &notes.refusals);
        return Ok(());
    }
    let mut kernels = Vec::new();
    let mut exported = Vec::new();
    module.import(&code, |code| {
        let mut kept = symbols::for_device(
            code,
            notes.procedures.iter().map(String::as_str),
            module.is_nvptx(),
        );
        for launch in Launch::all(code)? {
            let kernel = launch.make_kernel(code);
            kernels.push(kernel.name());
            kept.push(kernel);
        }
        exported.extend(kept.iter().map(|global| global.name()));
        Ok(kept)
    })?;
    let global = |name: &String| module.function(name).or_else(|| module.variable(name));
    exported.iter().filter_map(global).for_each(Value::export);
    symbols::check(module)?;
    if module.is_nvptx() {
        for_gpu(module, &kernels.iter().filter_map(global).collect::<Vec<_>>())
    } else {
        output::flush_after(module, &kernels.iter().filter_map(global).collect::<Vec<_>>());
        for_libomp(module)
    }
}

fn for_host(code: &Module) -> Result<()> {
    // Fortran keeps no argument's address after a call, but a copy that is put off does.
    for function in code.defined_functions() {
        (0..function.parameters().len())
            .for_each(|index| function.remove_parameter_attribute(index, "captures"));
    }
    symbols::add_entries(code);
    let printing = output::printing_functions(code);
    for launch in Launch::all(code)? {
        launch.complete(code);
        if printing.contains(&launch.fallback) {
            output::keep_order(code, launch.call);
        }
    }
    constructs::describe(code);
    constructs::stop_at_refusals(code);
    // Flang takes a construct's items to be apart from the variables that they are.
    let regions =
        code.defined_functions().into_iter().filter(|&function| is_in_target_region(function));
    regions.flat_map(Value::instructions).for_each(|at| at.unmark("tbaa"));
    // It loads an item's address out of a descriptor as if that were data.
    let with_constructs =
        offload_calls(code).into_iter().map(Value::function).collect::<HashSet<_>>();
    let loads = with_constructs
        .into_iter()
        .flat_map(Value::instructions)
        .filter(|at| at.is(Opcode::LLVMLoad));
    loads.filter(|load| load.type_of().is_pointer()).for_each(|load| load.unmark("tbaa"));
    for_libomp(code)
}

fn for_libomp(module: &Module) -> Result<()> {
    for function in module.defined_functions() {
        captures::privatise_counters(module, function);
        reductions::lock_between_teams(module, function);
        regions::correct_teams(module, function);
        for one in worksharing::loops(module, function)? {
            if one.teams.is_some() || one.threads.is_none() {
                loops::lower(module, &one);
            }
        }
    }
    Ok(())
}

fn for_gpu(module: &Module, kernels: &[Value]) -> Result<()> {
    for function in module.defined_functions() {
        ["target-cpu", "target-features", "tune-cpu"]
            .iter()
            .for_each(|key| function.remove_note(key));
        ["convergent", "nounwind"].iter().for_each(|name| function.add_attribute(name));
        captures::privatise_counters(module, function);
        captures::check_atomics(module, function)?;
        frames::gather(module, function);
        complex::adapt_calls(module, function);
        for one in worksharing::loops(module, function)? {
            loops::lower(module, &one);
        }
    }
    regions::run(module, kernels)?;
    for function in module.external_symbols() {
        if function.is_function() && !function.is_intrinsic() {
            function.add_attribute("convergent");
        }
    }
    frames::share_with_workers(module)
}
