//! Adds the *watcher* of a CUDA kernel: a copy that tells the runtime which blocks it really wrote.
//!
//! Each thread gathers its stores as bits in a register, and sets the blocks' flags when it ends.

use super::signatures::refuse;
use super::{has_room, uses_clusters};
use crate::analysis::stores::{self, Store};
use crate::kernel::Kernel;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::transform::summarise::with_hash;
use anyhow::Result;
use berth_summary::cuda::Signature;

/// One of the blocks that the kernel may write, as the watcher's parameters give it.
struct Watched {
    /// The parameter that leads to it, where that is known.
    word: Option<usize>,
    start: Value,
    bytes: Value,
    flag: Value,
}

/// Tells whether all of the kernel's stores are in sight.
pub fn add(
    module: &Module,
    kernel: &Kernel,
    model: Value,
    signature: &mut Signature,
) -> Result<bool> {
    let written: Vec<_> = signature.pointers.iter().filter(|one| one.access.may_write()).collect();
    let refused = |at, reason, sees_stores| {
        if !written.is_empty() {
            refuse(kernel, at, reason);
        }
        Ok(sees_stores)
    };
    if let Err(at) = stores::of(module, model) {
        return refused(at, "it has a call or assembly whose stores are out of sight", false);
    } else if let Some(at) = model.instructions().into_iter().find(|&one| uses_clusters(one)) {
        return refused(Some(at), "it uses clusters", true);
    } else if !(1..=u64::BITS as usize).contains(&written.len())
        || !has_room(module, model, 3 * written.len())
    {
        return refused(None, "it has too many parameters", true);
    }
    let types = [module.integer(64), module.integer(64), module.pointer()].repeat(written.len());
    let watcher = model.clone_with_parameters(&types);
    let added = watcher.parameters().split_off(model.parameters().len());
    let watched = added.as_chunks().0.iter().zip(&written);
    let watched: Vec<_> = watched
        .map(|(&[start, bytes, flag], one)| Watched { word: one.word, start, bytes, flag })
        .collect();
    instrument(module, watcher, &watched);
    let name = with_hash(&kernel.function.name(), &serde_json::to_string(signature)?) + "_watcher";
    watcher.set_name(&name);
    watcher.export();
    signature.watcher = Some(name);
    Ok(true)
}

fn instrument(module: &Module, watcher: Value, watched: &[Watched]) {
    let stores = stores::of(module, watcher).unwrap_or_default();
    // Assembly may end the thread.
    let mut ends = watcher.instructions();
    ends.retain(|one| one.is(Opcode::LLVMRet) || (one.calls_assembly() && one.accesses_memory()));
    let (word, builder) = (module.integer(64), Builder::at_start(module, watcher));
    let mask = builder.alloca(8, 8);
    builder.store(word.zero(), mask);
    for store in &stores {
        let builder = Builder::before(module, store.at);
        let mut bits = bits_of(module, &builder, store, watched);
        if let Some(length) = store.length {
            bits = builder.select(builder.is_not_zero(length), bits, word.zero());
        }
        builder.store(builder.binary(Opcode::LLVMOr, builder.load(word, mask), bits), mask);
    }
    for end in ends {
        for (bit, one) in watched.iter().enumerate() {
            let builder = Builder::before(module, end);
            let wrote =
                builder.binary(Opcode::LLVMAnd, builder.load(word, mask), word.constant(1 << bit));
            let is_due = builder.binary(
                Opcode::LLVMAnd,
                builder.is_not_zero(wrote),
                builder.is_not_zero(one.flag),
            );
            set_once(module, builder.if_then(is_due), one.flag);
        }
    }
}

fn bits_of(module: &Module, builder: &Builder, store: &Store, watched: &[Watched]) -> Value {
    let word = module.integer(64);
    if let Some(bit) =
        watched.iter().position(|one| one.word.is_some() && one.word == store.parameter)
    {
        return word.constant(1 << bit);
    }
    let generic = builder.cast(Opcode::LLVMAddrSpaceCast, store.address, module.pointer());
    let address = builder.cast(Opcode::LLVMPtrToInt, generic, word);
    watched.iter().enumerate().fold(word.zero(), |bits, (bit, one)| {
        let is_within = builder.is_below(builder.subtract(address, one.start), one.bytes);
        builder.binary(
            Opcode::LLVMOr,
            bits,
            builder.select(is_within, word.constant(1 << bit), word.zero()),
        )
    })
}

/// A load comes from the multiprocessor's cache, where every warp's store would go to one line of L2.
fn set_once(module: &Module, before: Value, flag: Value) {
    let builder = Builder::before(module, before);
    let seen = builder.load(module.integer(32), flag);
    let is_clear = builder.is_below(seen, module.int(1));
    Builder::before(module, builder.if_then(is_clear)).store(module.int(1), flag);
}
