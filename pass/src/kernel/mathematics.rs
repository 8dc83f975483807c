//! Keeps libdevice's longer functions as pure calls while LLVM simplifies, and inlines them afterwards.
//!
//! Inlined, `sin` is branches and a call that writes a variable. LLVM can neither merge two of those nor take one
//! out of a loop.

use crate::calls::library::is_device_mathematics;
use crate::llvm::{Module, Value};
use crate::options::Options;
use anyhow::Result;
use berth_abi::Optimisation;

/// After `__nv_`, and with `f` for floats. They have branches of their own.
const LONG: &[&str] = &[
    "acos", "asin", "atan", "atan2", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "expm1", "fmod",
    "hypot", "lgamma", "log", "log10", "log1p", "log2", "pow", "sin", "sinh", "tan", "tanh",
    "tgamma",
];
const HELD_NOTE: &str = "berth-held";
pub const CLEAN_UP: &str = "sroa,early-cse<memssa>,jump-threading,correlated-propagation,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm),gvn,instcombine<no-verify-fixpoint>,dse,simplifycfg";

pub fn hold(module: &Module, options: &Options) -> Result<()> {
    if options.disabled.for_program(Optimisation::Inline) {
        return Ok(());
    }
    for function in module.defined_functions().into_iter().filter(|&function| is_long(function)) {
        function.set_note(HELD_NOTE, "");
        function.forget_effects();
        ["alwaysinline", "convergent"].into_iter().for_each(|name| function.remove_attribute(name));
        ["noinline", "memory", "nounwind", "willreturn"]
            .into_iter()
            .for_each(|name| function.add_attribute(name));
        calls_of(function).into_iter().for_each(|call| call.remove_attribute("convergent"));
    }
    Ok(())
}

pub fn inline(module: &Module, _: &Options) -> Result<()> {
    let mut callers = Vec::new();
    for function in module.defined_functions() {
        if function.note(HELD_NOTE).is_some() {
            function.remove_note(HELD_NOTE);
            function.remove_attribute("noinline");
            for call in calls_of(function) {
                callers.extend(Some(call.function()).filter(|caller| !callers.contains(caller)));
                call.inline();
            }
        }
    }
    callers.retain(|caller| !caller.has_attribute("optnone"));
    callers.into_iter().try_for_each(|caller| module.run_passes(caller, CLEAN_UP))
}

fn is_long(function: Value) -> bool {
    // A second file's copy has a number after its name.
    let name = function.name();
    let stem = name.trim_start_matches("__nv_").split('.').next().unwrap_or_default();
    is_device_mathematics(function)
        && LONG.iter().any(|long| matches!(stem.strip_prefix(long), Some("" | "f")))
}

fn calls_of(function: Value) -> Vec<Value> {
    function.users().into_iter().filter(|user| user.callee() == Some(function)).collect()
}
