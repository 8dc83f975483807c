//! Reads small tables from constant memory, which is fast when a warp reads one address and very
//! slow otherwise.
//!
//! All kernels of an image share one arena, which the device link sizes to fit beside the user's
//! constants. The runtime copies a table in, and passes its offset to the launch.

use super::placement::bytes_past;
use crate::analysis::operands::Classified;
use crate::kernel::Kernel;
use crate::llvm::{Builder, Module, Opcode, Value, space};
use crate::remarks::Id;
use berth_summary::{ARENA_SYMBOL, CONSTANT_BYTES, TABLE_BYTES};

/// Returns the tables among the `read_only` operands, most used first.
pub fn choose(kernel: &Kernel, operands: &[Classified], read_only: &[usize]) -> Vec<usize> {
    let uniform = |index: usize| -> f64 {
        operands[index].loads.iter().filter(|load| load.is_uniform).map(|load| load.frequency).sum()
    };
    let mut candidates = read_only.to_vec();
    candidates.sort_by(|&first, &second| uniform(second).total_cmp(&uniform(first)));
    let mut room = CONSTANT_BYTES;
    candidates.retain(|&index| {
        let Classified { operand, evidence, loads, .. } = &operands[index];
        let all: f64 = loads.iter().map(|load| load.frequency).sum();
        let refusal = match operand.bytes {
            _ if 2.0 * uniform(index) <= all => {
                Some("the threads of a warp read different elements".into())
            }
            Some(bytes) if bytes > TABLE_BYTES => {
                Some(format!("its {bytes} bytes are more than {TABLE_BYTES}"))
            }
            Some(bytes) if bytes > room => Some("tables that are read more often fill it".into()),
            _ => None::<String>,
        };
        let name = &operand.name;
        if let Some(reason) = refusal {
            kernel.missed(
                *evidence,
                Id::Constant,
                &format!("'{name}' is not in constant memory: {reason}"),
            );
            return false;
        }
        room -= operand.bytes.unwrap_or(0);
        let condition = operand
            .bytes
            .map_or(format!(" when it has at most {TABLE_BYTES} bytes"), |_| String::new());
        kernel.done(
            *evidence,
            Id::Constant,
            &format!("'{name}' is read from constant memory{condition}"),
        );
        true
    });
    candidates
}

/// `offset` is the place in the arena that `base` stands for.
pub fn redirect(module: &Module, load: Value, base: Value, offset: Value) {
    let arena = module.variable(ARENA_SYMBOL).unwrap_or_else(|| {
        let arena =
            module.declare_variable(ARENA_SYMBOL, module.integer(8).array(0), space::CONSTANT);
        arena.set_alignment(64);
        arena
    });
    let builder = Builder::before(module, load);
    let position =
        builder.binary(Opcode::LLVMAdd, offset, bytes_past(module, &builder, load, base));
    load.set_operand(0, builder.add_bytes(arena, position));
    load.mark("invariant.load");
}
