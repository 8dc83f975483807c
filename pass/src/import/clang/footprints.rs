//! Notes on each kernel with one parallel loop which bytes it touches.
//!
//! It builds the model that [`crate::analysis::footprint`] reads, and erases it afterwards. This has
//! to come before all else, while Clang's loops have their shape and their names.

use super::worksharing::{self, distributes, last_iteration, starts_loop};
use crate::analysis::footprint::{ITERATION, Model};
use crate::calls::inlining::{call_region, inline_all};
use crate::calls::library::is_in_libdevice;
use crate::calls::openmp::{GRID_LOOP, TARGET_INIT};
use crate::device_code::{Kernel, kernels};
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use crate::nest::unpack::{self, Unpacked};
use crate::options::Options;
use crate::remarks::{Id, variable_name};
use anyhow::Result;
use berth_abi::{Footprint, Optimisation, Touch};
use std::collections::HashSet;

const ITERATION_MARK: &str = "berth.iteration";
const COUNTER: &str = ".omp.iv";
/// Stands for a load of a counter that has no variable.
const READ: &str = "berth.read";
const LAST: &str = "berth.last";
/// Parallel regions nest no deeper in a kernel with one loop.
const FORK_DEPTH: usize = 2;

/// These leave the branches as they are.
pub const SIMPLIFY: &str =
    "sroa<preserve-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,early-cse<memssa>";
/// So that a store in both arms of an `if` becomes one.
pub const MERGE: &str = "simplifycfg<sink-common-insts>,early-cse<memssa>,instcombine<no-verify-fixpoint>,loop-simplify";

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let functions = module.defined_functions();
    let reads: Vec<_> =
        functions.iter().flat_map(|&function| add_reads(module, function)).collect();
    let loads = functions.iter().flat_map(|&function| iteration_loads(function));
    let marked: Vec<_> = loads.chain(reads.iter().copied()).collect();
    marked.iter().for_each(|load| load.mark(ITERATION_MARK));
    let inlined = functions.into_iter().filter(|&one| !is_in_libdevice(one)).collect();
    for kernel in kernels(module) {
        if kernel.is_optimised()
            && !options.disabled.for_kernel(Optimisation::DeadCopy, &kernel.name)
        {
            let model = kernel.function.clone_with_parameters(&[]);
            if let Some(found) = build_model(module, model, &inlined)? {
                note_footprints(module, options, &kernel, model, found)?;
            }
            model.erase_function();
        }
    }
    marked.iter().for_each(|load| load.unmark(ITERATION_MARK));
    reads.into_iter().for_each(|read| read.replace_with(read.operand(0)));
    Ok(())
}

/// For the loops that [`crate::import::flang`] makes.
fn add_reads(module: &Module, function: Value) -> Vec<Value> {
    let headers = function.blocks().into_iter().filter(|&block| worksharing::is_header(block));
    let counters = headers.flat_map(Value::phis).filter(|phi| phi.name().starts_with(COUNTER));
    let add = |counter: Value| {
        let (header, mut users) = (counter.block(), counter.users());
        users.retain(|user| user.block() != header && !user.users().contains(&counter));
        let builder = Builder::before(module, header.successors()[0].first_instruction());
        let read = builder.call_named(READ, counter.type_of(), &[counter]);
        users.into_iter().for_each(|user| user.replace_operands(counter, read));
        read
    };
    counters.map(add).collect()
}

/// The loads of a worksharing loop's counter, from which its body computes the user's variables.
fn iteration_loads(function: Value) -> Vec<Value> {
    let mut loads = function.instructions();
    let has_loop = loads.iter().any(starts_loop);
    loads.retain(|one| {
        has_loop
            && one.is(Opcode::LLVMLoad)
            && one.operand(0).name() == COUNTER
            && one.block().name().starts_with("omp.inner.for.body")
    });
    loads
}

/// What a model no longer shows of its loop.
#[derive(Clone, Copy)]
struct ModelledLoop {
    is_signed: bool,
    is_distributed: bool,
    /// The model names the iterations of its only loop. Otherwise it gives that loop's bounds alone.
    has_one_body: bool,
}

fn note_footprints(
    module: &Module,
    options: &Options,
    kernel: &Kernel,
    model: Value,
    modelled: ModelledLoop,
) -> Result<()> {
    if !options.disabled.for_kernel(Optimisation::Unpack, &kernel.name)
        && module.is_nvptx()
        && let Some(Unpacked { function, fields }) =
            unpack::for_launch(module, model, LAST, SIMPLIFY, &[])?
    {
        // A second load of a pointer would lead to accesses that its parameter's reaches leave out.
        let mut holders = fields.iter().filter_map(|field| field.holder.value(module, function));
        if !holders.any(|holder| unpack::may_give_pointer(function, holder))
            && let Some(footprint) = find(module, function, modelled)?
        {
            kernel.set_field_footprint(&(fields, footprint))?;
        }
        function.erase_function();
    }
    if let Some(footprint) = find(module, model, modelled)? {
        remark(kernel, &footprint);
        kernel.set_footprint(&footprint)?;
    }
    Ok(())
}

fn build_model(
    module: &Module,
    model: Value,
    inlined: &HashSet<Value>,
) -> Result<Option<ModelledLoop>> {
    inline_all(model, inlined);
    for _ in 0..FORK_DEPTH {
        model.call_sites().into_iter().for_each(|call| call_region(module, call));
        inline_all(model, inlined);
    }
    for start in model.calls_to(TARGET_INIT) {
        start.replace_with(start.type_of().constant(u64::MAX));
    }
    let Some((start, is_only)) = loop_start(model) else { return Ok(None) };
    let has_one_body = is_only && name_iteration(module, model);
    let (is_signed, is_distributed) =
        (worksharing::is_signed(start), distributes(start) || start.calls(GRID_LOOP));
    let Some(last) = last_iteration(start) else { return Ok(None) };
    let builder = Builder::before(module, start);
    builder.call_void(LAST, &[builder.widen(last, is_signed)]);
    module.run_passes(model, SIMPLIFY)?;
    Ok(Some(ModelledLoop { is_signed, is_distributed, has_one_body }))
}

fn find(
    module: &Module,
    model: Value,
    ModelledLoop { is_signed, is_distributed, has_one_body }: ModelledLoop,
) -> Result<Option<Footprint>> {
    let bounds = model.calls_to(LAST).first().and_then(|last| {
        let loops = Loops::of(model);
        let model = Model::new(module, model, &loops);
        Some((model.conditions(last.block())?, model.number(last.operand(0), is_signed)?))
    });
    let Some((conditions, last)) = bounds else { return Ok(None) };
    if !has_one_body {
        return Ok(Some(Footprint { conditions, last, is_divisible: false, reaches: Vec::new() }));
    }
    module.run_passes(model, MERGE)?;
    let is_divisible = is_distributed && model.call_sites().into_iter().all(ignores_teams);
    let reaches = Model::new(module, model, &Loops::of(model)).reaches();
    Ok((model.calls_to(ITERATION).len() == 1).then_some(Footprint {
        conditions,
        last,
        is_divisible,
        reaches,
    }))
}

/// The call that is given the whole range of the outermost loop, and whether the kernel has no other loop.
fn loop_start(model: Value) -> Option<(Value, bool)> {
    let starts: Vec<_> = model.call_sites().into_iter().filter(starts_loop).collect();
    let distributing: Vec<_> = starts.iter().copied().filter(|&start| distributes(start)).collect();
    let (([start], _) | (_, [start])) = (&starts[..], &distributing[..]) else { return None };
    let start = *start;
    let name = start.callee_name();
    (name.starts_with("__kmpc_for_static_init")
        || name.starts_with("__kmpc_distribute_static_init"))
    .then_some((start, starts.len() <= 2))
}

/// Refuses unless there is exactly one loop body.
fn name_iteration(module: &Module, model: Value) -> bool {
    let mut loads = model.instructions();
    loads.retain(|one| one.is_marked(ITERATION_MARK));
    let Some(&first) =
        loads.first().filter(|first| loads.iter().all(|one| one.block() == first.block()))
    else {
        return false;
    };
    let builder = Builder::before(module, first);
    let number = builder.call_named(ITERATION, module.integer(64), &[]);
    let number = builder.cast(Opcode::LLVMTrunc, number, first.type_of());
    loads.into_iter().for_each(|load| load.replace_with(number));
    true
}

fn ignores_teams(call: Value) -> bool {
    let name = call.callee_name();
    ["__nv_", "__kmpc_", "berth.", "llvm."].iter().any(|prefix| name.starts_with(prefix))
        && !name.starts_with("llvm.nvvm.read")
        && !name.starts_with(crate::llvm::parallel_call())
}

fn remark(kernel: &Kernel, footprint: &Footprint) {
    for (index, parameter) in kernel.function.parameters().into_iter().enumerate() {
        let touches =
            || footprint.reaches.iter().filter(|one| one.parameter == index).map(|one| one.touch);
        if touches().min() == Some(Touch::Overwrite) {
            let name = variable_name(parameter).unwrap_or_default();
            let message = format!(
                "'{name}' is written before it is read, so what a launch fills wholly is not uploaded"
            );
            kernel.done(None, Id::DeadCopy, &message);
        }
    }
}
