//! Sends loads down the read-only path, `ld.global.nc`, and tells LLVM that no store can change them.

use crate::llvm::{Builder, Module, Opcode, Value, space};
use berth_abi::Source;

pub fn declare_disjoint(variant: Value, source: Source) {
    if let Source::Parameter(index) = source {
        variant.add_parameter_attribute(index, "noalias");
    }
}

pub fn redirect(module: &Module, load: Value) {
    let global = module.pointer_in(space::GLOBAL);
    load.set_operand(
        0,
        Builder::before(module, load).cast(Opcode::LLVMAddrSpaceCast, load.operand(0), global),
    );
    load.mark("invariant.load");
}
