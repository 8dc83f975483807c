//! Brings a GPU kernel's callees from other files into sight, at the device link.
//!
//! An object keeps its IR as it is before any kernel is changed. The link compiles that again, with private copies
//! of the functions that it calls. The originals stay, so a copy has to be one that nothing can tell from them:
//! it has no variable of its own, and no address that could be compared.

use crate::calls::call_graph::functions_containing;
use crate::calls::library::{is_unseen, known};
use crate::calls::openmp::is_openmp_call;
use crate::calls::table::Known;
use crate::device_code::kernels;
use crate::llvm::{Module, Value, compiler_arguments, compiler_option, space};
use crate::options::Options;
use anyhow::{Context, Result};
use berth_abi::Optimisation;
use berth_abi::kept_code::{KeptCode, Stage, part_name, symbol_prefix};
use std::collections::HashSet;
use xxhash_rust::xxh3::xxh3_64;

pub fn keep(module: &Module, options: &Options) -> Result<()> {
    let has_argument =
        |start: &str| compiler_arguments().any(|word| word.starts_with(start.as_bytes()));
    if options.link != Some(Stage::Keep)
        || has_argument("-emit-llvm")
        || options.disabled.for_program(Optimisation::CrossFile)
    {
        return Ok(());
    }
    let mut functions = module.defined_functions();
    functions.retain(|function| !function.has_attribute("optnone"));
    let is_exported = |function: &Value| !function.is_discardable() && !function.is_gpu_entry();
    let calls_out = || {
        let mut calls = functions.iter().flat_map(|function| function.call_sites());
        !kernels(module).is_empty() && calls.any(|call| call.callee().is_some() && is_unseen(call))
    };
    // Lifted kernels are made from the host's IR, which the link does not have.
    if !options.auto && (functions.iter().any(is_exported) || calls_out()) {
        let words = compiler_arguments().filter_map(|word| str::from_utf8(word).ok());
        let bytes = KeptCode::new(words, &module.bitcode()).encode();
        let name = format!("{}{:x}", symbol_prefix(), xxh3_64(&bytes));
        module.define_variable(&name, module.bytes(&bytes), space::GLOBAL).share_within_file();
    }
    Ok(())
}

pub fn import(module: &Module, _: &Options) -> Result<()> {
    let folder = compiler_option("ir").next().and_then(|input| input.parent());
    let folder = folder.context("the device link has no input")?;
    let parts = (0..).map(|index| folder.join(part_name(index)));
    let (parts, mut imported): (Vec<_>, Vec<String>) =
        (parts.take_while(|part| part.exists()).collect(), Vec::new());
    loop {
        let known = imported.len();
        for part in &parts {
            module.import(part, |other| {
                let chosen = choose(module, other);
                imported.extend(chosen.iter().map(|function| function.name()));
                Ok(chosen)
            })?;
        }
        if imported.len() == known {
            break;
        }
    }
    imported.iter().filter_map(|name| module.function(name)).for_each(Value::make_local);
    Ok(())
}

/// The functions of `other` to copy. Its variables become the originals' declarations.
fn choose(module: &Module, other: &Module) -> Vec<Value> {
    let mut wanted = module.external_symbols();
    wanted.retain(|&symbol| symbol.is_function() && is_only_called(symbol));
    let same = |declared: Value| {
        other.function(&declared.name()).filter(|found| found.value_type() == declared.value_type())
    };
    let mut chosen: Vec<_> = wanted.into_iter().filter_map(same).collect();
    chosen.retain(|function| function.has_final_body() && !function.is_local());
    if !chosen.is_empty() {
        let refused =
            with_regions(other, |at| at.function().has_attribute("optnone") || shows_copy(at));
        chosen.retain(|function| !refused.contains(function));
        let shared = other.variables().into_iter().filter(|variable| !variable.is_discardable());
        shared
            .filter(|variable| !variable.name().starts_with("llvm."))
            .for_each(Value::make_declaration);
    }
    chosen
}

/// The functions that run such an instruction, also in a parallel region.
fn with_regions(module: &Module, is_wanted: impl Fn(Value) -> bool) -> HashSet<Value> {
    let mut found = HashSet::new();
    loop {
        let leads_there =
            |at: Value| at.is_call() && at.operands().any(|operand| found.contains(&operand));
        let more = functions_containing(module, |at| is_wanted(at) || leads_there(at));
        if more.len() == found.len() {
            return more;
        }
        found = more;
    }
}

fn is_only_called(function: Value) -> bool {
    function.users().into_iter().all(|user| user.is_call() && !user.arguments().contains(&function))
}

/// The instruction uses something of which the importer would get a second.
fn shows_copy(at: Value) -> bool {
    let callee = at.is_call().then(|| at.called_operand()).filter(|callee| callee.is_global());
    // Another file may override it.
    if callee.is_some_and(|callee| !callee.is_declaration() && !callee.is_final()) {
        return true;
    }
    // These compare none of the functions, positions and texts that they are given.
    let for_runtime = at.is_call()
        && (is_openmp_call(at)
            || known(at) == Some(Known::Print)
            || at.callee_name().starts_with("__assert"));
    let mut pending = if at.is_call() { at.arguments() } else { at.operands().collect() };
    let mut seen = HashSet::new();
    while let Some(used) = pending.pop() {
        if !seen.insert(used) {
            continue;
        }
        if !used.is_global() {
            pending.extend(used.is_constant().then(|| used.operands()).into_iter().flatten());
        } else if !used.is_variable() {
            if !for_runtime {
                return true;
            }
        } else if !used.is_discardable() {
            if !matches!(used.type_of().address_space(), Some(space::GENERIC | space::GLOBAL)) {
                return true;
            }
        } else if !used.is_immutable() || (!for_runtime && used.may_be_captured()) {
            return true;
        } else {
            pending.extend(used.initializer());
        }
    }
    false
}
