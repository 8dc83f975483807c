//! Tells the runtime how many rounds a host loop around lifted regions has, so that it can see
//! early whether starting the device will pay. It is a hint, and no result depends on it.

use crate::analysis::transfers::{LIFTED_LOOP, LIFTED_REGION};
use crate::calls::call_graph::{calls_any, functions_reaching};
use crate::llvm::{Builder, Loops, Module, Value};
use crate::options::Options;
use anyhow::Result;

/// The runtime's `Rounds`, which starts as zeros.
const STATE_BYTES: u64 = 16;

pub fn run(module: &Module, options: &Options) -> Result<()> {
    if !options.auto {
        return Ok(());
    }
    let is_lifted = |call: Value| call.calls(LIFTED_REGION) || call.calls(LIFTED_LOOP);
    let lifting = functions_reaching(module, is_lifted);
    for function in module
        .defined_functions()
        .into_iter()
        .filter(|one| lifting.contains(one) && !one.has_attribute("optnone"))
    {
        module.run_passes(function, "loop-simplify")?;
        let (loops, mut seen) = (Loops::of(function), Vec::new());
        let calls = function
            .call_sites()
            .into_iter()
            .filter(|&call| is_lifted(call) || calls_any(call, &lifting));
        for around in calls.flat_map(|call| loops.around(call.block())) {
            let exact = loops.repeats(around, true);
            let repeats = exact
                .or(loops.repeats(around, false))
                .filter(|&one| loops.is_known_before(one, around) && loops.bits(one) <= 64);
            let Some(repeats) = repeats.filter(|_| !seen.contains(&around)) else { continue };
            seen.push(around);
            let state = Builder::at_start(module, function).alloca(STATE_BYTES, 8);
            let repeats = loops.compute_before(repeats, around);
            let builder = Builder::before(
                module,
                around.preheader().expect("the count is known there").terminator(),
            );
            (0..STATE_BYTES).step_by(8).for_each(|offset| {
                _ = builder.store(module.size(0), builder.at_offset(state, offset))
            });
            let arguments =
                [state, builder.widen(repeats, false), module.int(exact.is_some().into())];
            let header = around.header();
            Builder::before(module, header.contents()[header.phis().len()])
                .call_void("__berth_round", &arguments);
        }
    }
    Ok(())
}
