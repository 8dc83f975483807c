//! Moves the program's heap allocations to managed memory, which the host and the GPU both reach.
//!
//! Each call stays, so it fails or throws as it did. The runtime then exchanges the new block for a
//! managed one, which `free`, `realloc` and `delete` take in any library. It is told which function
//! allocated, since that may be the program's own.

use crate::calls::library;
use crate::calls::table::Known;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use crate::remarks::{self, Id};
use anyhow::Result;
use berth_abi::{Heap, REQUIRES_UNIFIED_MEMORY};

const PAGE_BYTES: u64 = 4096;

pub fn run(module: &Module, options: &Options) -> Result<()> {
    if options.heap == Heap::Managed || module.requirements() & REQUIRES_UNIFIED_MEMORY != 0 {
        let calls: Vec<_> =
            module.defined_functions().into_iter().flat_map(Value::call_sites).collect();
        calls.into_iter().for_each(|call| exchange(module, call));
    }
    Ok(())
}

fn exchange(module: &Module, call: Value) {
    let (Some(callee), Some(known)) = (call.callee(), library::known(call)) else { return };
    let name = callee.name();
    let (entry, factors): (_, &[usize]) = match known {
        Known::AllocateInto => {
            let arguments = [&[callee, call], &call.arguments()[..]].concat();
            Builder::after(module, call).call_void("__berth_exchange_stored", &arguments);
            return;
        }
        Known::Allocate { size } if library::is_operator_new(callee) => {
            ("__berth_exchange_new", size)
        }
        Known::Allocate { size } if name == "calloc" => ("__berth_exchange_contents", size),
        Known::Allocate { size } => ("__berth_exchange", size),
        Known::Reallocate => ("__berth_exchange_contents", &[1]),
        _ => return,
    };
    let alignment = match name.as_str() {
        "aligned_alloc" | "memalign" => call.operand(0),
        "valloc" => module.size(PAGE_BYTES),
        _ if name.contains("align_val_t") => call.operand(1),
        _ => module.size(1),
    };
    let builder = Builder::after(module, call);
    let bytes = factors.iter().fold(module.size(1), |bytes, &index| {
        builder.binary(Opcode::LLVMMul, bytes, call.operand(index))
    });
    let managed = builder.call_named(entry, module.pointer(), &[callee, call, bytes, alignment]);
    call.replace_uses(managed);
    managed.set_operand(1, call);
    remarks::done(call.function(), Some(call), Id::Managed, "this allocation is in managed memory");
}
