//! Passes `--berth-disable` on to the runtime, which makes some of the decisions.

use crate::analysis::transfers::offload_calls;
use crate::llvm::{Builder, Module};
use crate::options::Options;
use anyhow::Result;

pub fn run(module: &Module, options: &Options) -> Result<()> {
    if !options.disabled_list.is_empty() && !offload_calls(module).is_empty() {
        let list =
            module.define_constant("berth.disabled", module.text(&options.disabled_list, true));
        let constructor = module.define_constructor("berth.disable");
        Builder::at_start(module, constructor).call_void("__berth_disable", &[list]);
    }
    Ok(())
}
