//! Keeps the device runtime's per-thread state in registers.
//!
//! The state is in the kernel's frame, and other functions find it through shared memory. Once
//! everything that needs it is inlined, the kernel uses it directly, and LLVM folds it away.

use crate::calls::call_graph::{calls_any, functions_reaching};
use crate::calls::inlining::inline_all;
use crate::calls::library::is_unseen;
use crate::device_code::{Kernel, kernels};
use crate::llvm::{Builder, Module, Value};
use crate::options::Options;
use anyhow::Result;
use berth_abi::THREAD_BYTES;

const FIND_STATE: &str = "__berth_thread";
/// Removes the paths for other kinds of kernel, and then the arrays that only those needed.
const FOLD: &str = "sroa,sccp,simplifycfg,sroa,early-cse,simplifycfg";

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let optimised = kernels(module).into_iter().filter(Kernel::is_optimised);
    let kernels: Vec<_> =
        optimised.flat_map(|one| [Some(one.function), one.nest(module)]).flatten().collect();
    let mut inlined = functions_reaching(module, |call| call.calls(FIND_STATE));
    // These are called through pointers, and come into sight when their callers are inlined.
    inlined.extend(
        functions_reaching(module, is_indirect)
            .into_iter()
            .filter(|one| one.has_attribute("alwaysinline")),
    );
    kernels.iter().for_each(|&kernel| inline_all(kernel, &inlined));

    let needs_lookup = functions_reaching(module, |call| call.calls(FIND_STATE) || is_unseen(call));
    for function in kernels {
        let mut calls = function.call_sites().into_iter();
        let [publish] = function.calls_to("__berth_publish")[..] else { continue };
        if calls.any(|call| is_unseen(call) || calls_any(call, &needs_lookup)) {
            continue;
        }
        function
            .calls_to(FIND_STATE)
            .into_iter()
            .for_each(|call| call.replace_with(publish.operand(0)));
        publish.erase();
        module.run_passes(function, FOLD)?;
    }
    Ok(())
}

/// Sets up the state before an instruction. The result is -1 for the threads that are to go on.
pub fn start(module: &Module, before: Value, launch: Value, has_workers: bool) -> Value {
    let first = before.function().blocks()[0].contents()[0];
    let state = Builder::before(module, first).alloca(THREAD_BYTES, 8);
    let builder = Builder::before(module, before);
    builder.call_void("__berth_publish", &[state]);
    let entry = if has_workers { "__berth_start_workers" } else { "__berth_start_spmd" };
    builder.call_named(entry, module.integer(32), &[state, launch])
}

fn is_indirect(call: Value) -> bool {
    call.callee().is_none()
}
