//! Keeps what a kernel prints in order with the host's output. The two have different buffers.

use crate::calls::call_graph::functions_containing;
use crate::llvm::{Builder, Module, Value};
use std::collections::HashSet;

const OUTPUT_UNIT: u32 = 6;
const FLUSH: &str = "_FortranAFlush";

/// Also those that start a region which prints.
pub fn printing_functions(code: &Module) -> HashSet<Value> {
    let mut found = HashSet::new();
    loop {
        let prints = |at: Value| {
            at.is_call()
                && (at.callee_name().starts_with("_FortranAio")
                    || at.operands().any(|operand| found.contains(&operand)))
        };
        let more = functions_containing(code, prints);
        if more.len() == found.len() {
            return found;
        }
        found = more;
    }
}

/// In the host's code. A launch that prints is waited for, and a GPU's output goes to C's buffer.
pub fn keep_order(code: &Module, launch: Value) {
    Builder::before(code, launch).call_void(FLUSH, &[code.int(OUTPUT_UNIT)]);
    Builder::after(code, launch).call_named("fflush", code.integer(32), &[code.pointer().zero()]);
}

/// The CPU device has its own copy of Flang's library.
pub fn flush_after(device: &Module, kernels: &[Value]) {
    let printing = printing_functions(device);
    for exit in kernels
        .iter()
        .filter(|kernel| printing.contains(kernel))
        .flat_map(|kernel| kernel.make_exits())
    {
        Builder::before(device, exit).call_void(FLUSH, &[device.int(OUTPUT_UNIT)]);
    }
}
