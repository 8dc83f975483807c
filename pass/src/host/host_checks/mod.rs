//! Lets the runtime put off the copies and waits of constructs, by having all host code check what it is
//! about to touch. docs/coherence.md has the protocol.
//!
//! Each check runs only while the runtime has work pending, so other code pays a load and a branch for each
//! group of accesses, and for each nest of loops.

mod emit;
mod groups;
mod loops;
mod marks;
mod watching;

use crate::analysis::call_roots;
use crate::analysis::host_calls::{Caller, HostCalls};
use crate::analysis::host_code::{FRAME_MARK, HostCode, Need, Step, is_fixed_variable};
use crate::analysis::private_memory::PrivateMemory;
use crate::analysis::transfers::{
    CONSTRUCT_MARK, deferring_form, has_directives, is_construct, is_cuda_launch, offload_calls,
};
use crate::calls::call_graph::functions_reaching;
use crate::llvm::{Builder, Module, Opcode, Value, space};
use crate::options::Options;
use crate::remarks::{self, Id};
use anyhow::Result;
use berth_abi::Optimisation;
use berth_abi::checks::{AT_LINK_SYMBOL, Coverage, Note, TABLE_SYMBOL, WATCH_SYMBOL};
use emit::Emitter;
use std::collections::HashSet;
use watching::Watcher;

const CLEARED_BYTES: u64 = 4096;

/// In the compiler. It marks the constructs to defer, and adds the checks unless the linker will.
pub fn run(module: &Module, options: &Options) -> Result<()> {
    let Some(coverage) = options.checks.filter(|_| module.is_x86_64_linux()) else { return Ok(()) };
    if options.disabled.for_program(Optimisation::Keep) {
        marks::note_unchecked(module);
        return Ok(());
    }
    let takes_host_pointers = options.auto || has_directives(module);
    let may_defer = |&call: &Value| {
        options.runtime.is_some()
            && deferring_form(call).is_some()
            && (takes_host_pointers || !is_cuda_launch(call))
    };
    for call in offload_calls(module).into_iter().filter(may_defer) {
        call.mark(CONSTRUCT_MARK);
        // A call that gets a clean-up for exceptions is made anew, without its mark.
        call.add_attribute("nounwind");
    }
    match coverage {
        Coverage::All => add_checks(module, module.defined_functions()),
        Coverage::Launching => add_checks(module, functions_reaching(module, is_construct)),
        Coverage::AtLink => {
            module.define_variable(AT_LINK_SYMBOL, module.int(0), space::GENERIC).keep();
            Ok(())
        }
    }
}

pub fn run_at_link(module: &Module, _: &Options) -> Result<()> {
    match module.variable(AT_LINK_SYMBOL) {
        Some(_) => add_checks(module, module.defined_functions()),
        None => Ok(()),
    }
}

fn add_checks(module: &Module, wanted: impl IntoIterator<Item = Value>) -> Result<()> {
    // Its source is IR that has been through this pass.
    if module.variable(TABLE_SYMBOL).is_some() {
        return Ok(());
    }
    // With two stacks, the range between two addresses of a frame is not the frame's.
    let is_refused = |function: Value| {
        ["optnone", "naked", "presplitcoroutine", "safestack"]
            .iter()
            .any(|name| function.has_attribute(name))
            || function.has_prefix()
    };
    let checked: HashSet<_> =
        wanted.into_iter().filter(|&function| !is_refused(function)).collect();
    let mut functions = module.defined_functions();
    if functions.len() != checked.len() || module.has_assembly() {
        marks::note_unchecked(module);
    }
    marks::note_unwatched(module, &watching::unwatched(module, &checked));
    functions.retain(|function| checked.contains(function));
    if functions.is_empty() {
        return Ok(());
    }
    let (calls, private) = (HostCalls::of(module, checked), PrivateMemory::default());
    let has_constructs = functions.iter().flat_map(|all| all.call_sites()).any(is_construct);
    let table = marks::define_word(module, TABLE_SYMBOL, Note::Table);
    let mut watcher = Watcher::new(module, marks::define_word(module, WATCH_SYMBOL, Note::Watch));
    let mut emitter = Emitter::new(module, table, has_constructs);
    // A check of a callee takes its address.
    let callers: Vec<_> = functions.iter().map(|&function| calls.caller_of(function)).collect();
    for (function, caller) in functions.into_iter().zip(callers) {
        let code = HostCode { module, calls: &calls, private: &private, function, caller };
        change(&code, &mut emitter, &watcher)?;
        watcher.watch(function, &mut emitter);
        marks::add_prefix(module, function, table);
    }
    if has_constructs {
        let builder = Builder::at_start(module, module.define_constructor("berth.register_checks"));
        marks::add_prefix(
            module,
            builder.call_void("__berth_register_checks", &[table]).function(),
            table,
        );
    }
    Ok(())
}

fn change(code: &HostCode, emitter: &mut Emitter, watcher: &Watcher) -> Result<()> {
    let HostCode { module, function, .. } = *code;
    let instructions = function.instructions();
    code.private.add_arguments_of_runtime(&instructions);
    if !code.calls.is_quiet(function) {
        prepare_exits(code, &instructions);
    }
    let (steps, hoisted) = loops::run(code, emitter)?;
    let constructs: Vec<_> =
        steps.iter().map(|step| step.at).filter(|&at| is_construct(at)).collect();
    for step in steps.iter().filter(|_| !constructs.is_empty()) {
        if let Some(Need::Flush(Some(reason))) = step.needs.last() {
            let message =
                format!("data on the device goes back to the host here, because {reason}");
            remarks::missed(function, Some(step.at), Id::Keep, &message);
        }
    }
    let searched = searched_variables(module, &steps);
    let groups = groups::of(module, &steps);
    if !(groups.is_empty() && hoisted.is_empty()) {
        function.forget_accesses();
    }
    // From the end, since a guard moves the rest of its block.
    groups.iter().rev().for_each(|group| emitter.emit_group(group));
    hoisted.into_iter().for_each(|checks| emitter.guard(checks));
    searched.into_iter().for_each(|(variable, bytes)| watcher.clear(variable, bytes, emitter));
    for call in constructs {
        let (form, callee) = (deferring_form(call), call.callee().expect("a direct call"));
        call.set_callee(module.declare_like(&form.expect("a construct"), callee));
    }
    Ok(())
}

/// The small variables that code without checks may be given, with their sizes.
fn searched_variables(module: &Module, steps: &[Step]) -> Vec<(Value, u64)> {
    let roots_of = |step: &Step| match step.needs.last() {
        Some(Need::Library) => call_roots::of(module, step.at),
        Some(Need::Call) if call_roots::is_watched(step.at) => {
            call_roots::of_any_callee(module, step.at)
        }
        _ => None,
    };
    let roots = steps.iter().filter_map(roots_of).flat_map(|roots| roots.words);
    let (objects, mut seen) = (roots.map(|(word, _)| word.underlying_object()), HashSet::new());
    let variables = objects.filter(|&object| object.is(Opcode::LLVMAlloca) && seen.insert(object));
    let sized = variables.filter_map(|variable| Some((variable, module.size_of_object(variable)?)));
    sized.filter(|&(_, bytes)| bytes <= CLEARED_BYTES).collect()
}

fn prepare_exits(code: &HostCode, instructions: &[Value]) {
    let HostCode { module, function, .. } = *code;
    if instructions.iter().any(|&at| at.is(Opcode::LLVMAlloca) && !is_fixed_variable(at)) {
        let mut start = function.entry_block().contents().into_iter();
        let first = start.find(|&at| !is_fixed_variable(at)).expect("a block has an end");
        Builder::before(module, first)
            .call_named("llvm.stacksave.p0", module.pointer(), &[])
            .mark(FRAME_MARK);
    }
    if code.caller != Caller::Checked {
        // In another function, its check of the caller would look at the wrong one.
        function.remove_attribute("alwaysinline");
        function.add_attribute("noinline");
    }
    // A check after the call would make the stack grow. A callee that may have any caller makes that check.
    if code.caller == Caller::Unknown {
        let may_return_anywhere = |&&call: &&Value| {
            call.is(Opcode::LLVMCall)
                && code.calls.is_barrier(call)
                && call.callee().is_none_or(|callee| !callee.is_local())
                && !is_construct(call)
                && crate::calls::host_library::checked_effects(call).is_none()
        };
        let calls: Vec<_> = instructions.iter().filter(may_return_anywhere).collect();
        calls.into_iter().for_each(|call| call.force_tail_call());
    }
}
