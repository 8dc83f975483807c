//! Reads small tables from constant memory, which is fast when a warp reads one address and very
//! slow otherwise.
//!
//! All kernels of an image share one arena, which the device link sizes to fit beside the user's
//! constants. A CUDA file is an image by itself, and defines its own. The runtime copies a table in,
//! and passes its offset to the launch.

use super::placement::bytes_past;
use crate::analysis::operands::Classified;
use crate::device_code::{Kernel, is_cuda, is_cuda_device_code};
use crate::llvm::{Builder, Module, Opcode, Value, compiler_arguments, space};
use crate::remarks::Id;
use berth_abi::{ARENA_SYMBOL, CONSTANT_BYTES, TABLE_BYTES};

const ALIGNMENT: u64 = 64;

/// Returns the tables among the `read_only` operands, most used first.
pub fn choose(
    module: &Module,
    kernel: &Kernel,
    operands: &[Classified],
    read_only: &[usize],
) -> Vec<usize> {
    let uniform = |index: usize| -> f64 {
        operands[index].loads.iter().filter(|load| load.is_uniform).map(|load| load.frequency).sum()
    };
    let mut candidates = read_only.to_vec();
    candidates.sort_by(|&first, &second| uniform(second).total_cmp(&uniform(first)));
    let is_own_image = is_cuda(kernel.function);
    let mut room = if is_own_image { own_arena_bytes(module) } else { CONSTANT_BYTES };
    let is_relocatable = is_own_image && compiler_arguments().any(|one| one == b"-fgpu-rdc");
    candidates.retain(|&index| {
        let Classified { operand, evidence, loads, .. } = &operands[index];
        let all: f64 = loads.iter().map(|load| load.frequency).sum();
        let refusal = match operand.bytes {
            _ if 2.0 * uniform(index) <= all => {
                Some("the threads of a warp read different elements".into())
            }
            _ if is_relocatable => {
                Some("with -fgpu-rdc, other files' constants may fill it".into())
            }
            _ if is_own_image && room == 0 => Some("the file's other constants fill it".into()),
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

/// What a CUDA file's own constants leave, however they are laid out.
fn own_arena_bytes(module: &Module) -> u64 {
    let constants = module.variables().into_iter().filter(|one| {
        one.type_of().address_space() == Some(space::CONSTANT) && one.name() != ARENA_SYMBOL
    });
    let taken: u64 =
        constants.map(|one| module.size_of(one.value_type()) + one.alignment().max(16)).sum();
    CONSTANT_BYTES.saturating_sub(taken.next_multiple_of(ALIGNMENT) + ALIGNMENT)
}

/// `offset` is the place in the arena that `base` stands for.
pub fn redirect(module: &Module, load: Value, base: Value, offset: Value) {
    let arena = module.variable(ARENA_SYMBOL).unwrap_or_else(|| {
        let bytes = if is_cuda_device_code(module) { own_arena_bytes(module) } else { 0 };
        let holds = module.integer(8).array(bytes);
        let arena = module.declare_variable(ARENA_SYMBOL, holds, space::CONSTANT);
        arena.set_alignment(ALIGNMENT);
        if bytes > 0 {
            arena.set_initializer(holds.zero());
            arena.export();
        }
        arena
    });
    let builder = Builder::before(module, load);
    let position =
        builder.binary(Opcode::LLVMAdd, offset, bytes_past(module, &builder, load, base));
    load.set_operand(0, builder.add_bytes(arena, position));
    load.mark("invariant.load");
}
