//! The device's side of lifting: takes the kernels over from the host's IR, and makes them code for
//! this device, with the notes that every other kernel has.

use super::analysis::marks::{BARRIER, END, Marked, Traits};
use super::analysis::portable::stand_in;
use super::reductions::{RECORD_ALIGNMENT, WORD_BYTES};
use super::{Lifted, LiftedLoop, counters, lift_all, prepare};
use crate::calls::mathematics;
use crate::device_code::{Kernel, NestNote};
use crate::import::corrections::{last_assignments, task_privates};
use crate::llvm::{Builder, Module, Opcode, Value, host_code};
use crate::options::Options;
use anyhow::{Context, Result};
use berth_abi::lifted::{COUNTS, Loop, RECORD};
use berth_abi::{Execution, Optimisation, Shape, Term};

/// Rows keep their addresses' remainders by this, and no more.
const KEPT_ALIGNMENT: u64 = 16;

/// A kernel on its way between the modules.
struct Imported {
    symbol: String,
    /// Few launches run it, so it gets no variants.
    is_spare: bool,
    /// Of a loop's kernels, the first that is not spare makes the remarks.
    explains: bool,
    description: Loop,
    traits: Traits,
    is_optimised: bool,
    /// The host has an instruction for `a * b + c`.
    fuses: bool,
}

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let Some(host_code) = host_code() else { return Ok(()) };
    let mut imported = Vec::new();
    module.import(&host_code, |host| {
        let mut kernels = Vec::new();
        // The host's compilation has made these corrections by now.
        last_assignments::run(host, options)?;
        task_privates::run(host, options)?;
        let (functions, file) = prepare(host, options)?;
        for Lifted { function, loops, .. } in lift_all(host, &functions, file) {
            for one in loops {
                let usual = kernels_of(&one).find(|&(_, _, is_spare)| !is_spare);
                for (kernel, symbol, is_spare) in kernels_of(&one) {
                    let features = kernel.note("target-features").unwrap_or_default();
                    kernel.set_name(symbol);
                    kernels.push(kernel);
                    imported.push(Imported {
                        symbol: symbol.clone(),
                        is_spare,
                        explains: usual.is_some_and(|(usual, ..)| usual == kernel),
                        description: one.description.clone(),
                        traits: one.traits,
                        is_optimised: !function.has_attribute("optnone"),
                        fuses: features.split(',').any(|feature| feature == "+fma"),
                    });
                }
            }
        }
        Ok(kernels)
    })?;
    imported.iter().try_for_each(|one| finish(module, options, one))?;
    if imported.is_empty() { Ok(()) } else { mathematics::link_libdevice(module) }
}

/// Each with its symbol, and whether it is spare.
fn kernels_of(lifted: &LiftedLoop) -> impl Iterator<Item = (Value, &String, bool)> {
    let Loop { symbol, scratch, checks, spread, .. } = &lifted.description;
    // With such large variables, the host cannot have run many iterations.
    let is_replaced = lifted.prefers_spread && !scratch.is_empty();
    [
        (lifted.kernel, symbol.as_ref(), is_replaced),
        (lifted.checked, checks.as_ref().map(|checks| &checks.symbol), symbol.is_some()),
        (lifted.spread, spread.as_ref().map(|spread| &spread.symbol), !lifted.prefers_spread),
    ]
    .into_iter()
    .filter_map(|(kernel, symbol, is_spare)| Some((kernel?, symbol?, is_spare)))
}

fn finish(module: &Module, options: &Options, imported: &Imported) -> Result<()> {
    let Imported { symbol, description, traits, .. } = imported;
    let function = module.function(symbol).context("a lifted kernel is missing")?;
    let combine = Some(Marked::of_kernel(function).end.operand(3)).filter(|one| one.is_function());
    for one in combine.into_iter().chain([function]) {
        one.clear_attributes();
        one.add_attribute("nounwind");
        one.instructions().into_iter().for_each(|at| port(module, at, imported.fuses));
    }
    function.export();
    let spread = description.spread.iter().filter(|spread| spread.symbol == *symbol);
    let added = spread.flat_map(|spread| (spread.faults + 1..).take(spread.families.len()));
    let counts: Vec<_> = (COUNTS..COUNTS + description.digits).chain(added).collect();
    if !imported.explains {
        function.silence_remarks();
    }
    if !module.is_nvptx() {
        counters::stride(module, function, &counts, *traits, |_| [module.size(0), module.size(1)]);
        reduce(module, function);
        return Ok(());
    }
    function.make_gpu_entry();
    function.add_attribute("convergent");
    let kernel = Kernel { function, name: description.name.clone() };
    kernel.set_shape(Shape {
        execution: Execution::Spmd,
        loop_on_threads: true,
        threads_wanted: 0,
        reduction_bytes: description.record_bytes as u64,
        team_bytes: 0,
    })?;
    if imported.is_optimised
        && !imported.is_spare
        && !traits.contains(Traits::NEEDS_LAST)
        && !options.disabled.for_kernel(Optimisation::Coalesce, &kernel.name)
    {
        let nest = function.clone_with_parameters(&[]);
        counters::as_nest(module, nest, *traits);
        reduce(module, nest);
        let counts = counts.iter().copied().map(Term::Parameter).collect();
        kernel.set_nest(nest, &NestNote { counts, ..NestNote::default() })?;
    }
    counters::stride(module, function, &counts, *traits, |builder| {
        let [thread, threads, block, blocks] = ["tid.x", "ntid.x", "ctaid.x", "nctaid.x"]
            .map(|name| builder.widen(builder.register(name), false));
        [builder.add(builder.multiply(block, threads), thread), builder.multiply(blocks, threads)]
    });
    reduce(module, function);
    Ok(())
}

fn port(module: &Module, at: Value, fuses: bool) {
    let (name, builder) = (at.callee_name(), Builder::before(module, at));
    // Hints for the host's vector units would only bring warnings.
    at.unmark("llvm.loop");
    if name.starts_with("llvm.fmuladd.") && !fuses {
        // It rounds twice on the host, so it does here.
        let product = builder.binary(Opcode::LLVMFMul, at.operand(0), at.operand(1));
        at.replace_with(builder.binary(Opcode::LLVMFAdd, product, at.operand(2)));
    } else if name == BARRIER || (name.starts_with("__kmpc_") && !module.is_nvptx()) {
        at.erase();
    } else if name.starts_with("__kmpc_") {
        at.set_operand(0, module.pointer().zero());
        at.add_attribute("convergent");
        for lock in at.arguments().into_iter().filter(|one| one.is_variable()) {
            lock.set_name("berth_gomp_critical_user");
            lock.make_local();
        }
    } else if let Some(function) = stand_in(at).filter(|_| module.is_nvptx()) {
        mathematics::replace(module, at, &function);
    } else if at.is(Opcode::LLVMLoad) || at.is(Opcode::LLVMStore) {
        at.set_alignment(at.alignment().min(KEPT_ALIGNMENT));
    } else if name.starts_with("llvm.mem") && !module.is_nvptx() {
        (0..2).for_each(|index| at.remove_parameter_attribute(index, "align"));
    }
}

/// The CPU device runs a loop on one thread.
fn reduce(module: &Module, function: Value) {
    let (end, parameters) = (function.calls_to(END)[0], function.parameters());
    let (builder, own) = (Builder::before(module, end), end.operand(1));
    match end.operand(2).as_integer().expect("a constant") as u64 {
        0 => {}
        bytes if module.is_nvptx() => {
            let other = Builder::at_start(module, function).alloca(bytes, RECORD_ALIGNMENT);
            let words = module.int((bytes / WORD_BYTES) as u32);
            builder.call_void(
                "__berth_reduce_records",
                &[parameters[0], own, other, words, end.operand(3), parameters[RECORD]],
            );
        }
        bytes => builder.copy_bytes(own, parameters[RECORD], bytes),
    }
    end.erase();
}
