//! Turns each start of a parallel region into a call of the device runtime's `__berth_parallel`,
//! which takes a function that unpacks the region's values. Once inlined, that is a direct call.

use crate::calls::inlining::region_values;
use crate::llvm::{Builder, Module, Value, parallel_call};
use crate::options::Options;
use anyhow::{Result, ensure};

pub fn run(module: &Module, _: &Options) -> Result<()> {
    for call in module
        .defined_functions()
        .into_iter()
        .flat_map(|one| one.calls_to(parallel_call()))
        .collect::<Vec<_>>()
    {
        let [condition, threads, region, values, count] =
            [2, 3, 5, 7, 8].map(|index| call.operand(index));
        ensure!(region.is_function(), "a parallel region is not a function");
        let arguments = [condition, threads, unpacker(module, region), values, count];
        Builder::before(module, call).call_void("__berth_parallel", &arguments);
        call.erase();
    }
    Ok(())
}

fn unpacker(module: &Module, region: Value) -> Value {
    let function = module.define(&format!("{}_unpack", region.name()), &[module.pointer()]);
    function.add_attribute("alwaysinline");
    let builder = Builder::at_start(module, function);
    // The device runtime ignores the thread numbers that a region is given.
    let zero = builder.alloca(4, 4);
    builder.store(module.integer(32).zero(), zero);
    let values = region_values(module, &builder, region, function.parameters()[0]);
    builder.call(region, &[vec![zero, zero], values].concat());
    function
}
