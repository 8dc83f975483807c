//! Makes `omp_default_mem_space` mean the same to the program and to the libomp that it runs with.
//!
//! Its number changed from 0 to 99, and Debian pairs Clang 22's `omp.h` with a libomp from before
//! that, which aborts on 99. libomp exports its own number under the same name.

use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use anyhow::Result;

/// The routines that take a memory space, with its place among their arguments.
const ROUTINES: [(&str, usize); 2] = [("omp_init_allocator", 0), ("__kmpc_init_allocator", 1)];

pub fn run(module: &Module, _: &Options) -> Result<()> {
    for (name, index) in ROUTINES {
        let users = module.function(name).map(Value::users).unwrap_or_default();
        for call in users.into_iter().filter(|call| call.calls(name)) {
            let (builder, space) = (Builder::before(module, call), call.operand(index));
            let word = module.integer(64);
            let [to_word, back] = match space.type_of().is_pointer() {
                true => [Opcode::LLVMPtrToInt, Opcode::LLVMIntToPtr],
                false => [Opcode::LLVMBitCast; 2],
            };
            let number = builder.cast(to_word, space, word);
            let translated = builder.call_named("__berth_memory_space", word, &[number]);
            call.set_operand(index, builder.cast(back, translated, space.type_of()));
        }
    }
    Ok(())
}
