//! Adds the *watcher* of a CUDA kernel: a copy that tells the runtime which blocks it really wrote.
//!
//! Each thread gathers its stores as bits in a register, and sets the blocks' flags when it ends. The
//! functions that are not inlined get copies too, which take the list of the blocks and set flags at once.

use super::signatures::refuse;
use super::{has_room, uses_clusters};
use crate::analysis::stores::{self, Store};
use crate::device_code::Kernel;
use crate::kernel::summarise::with_hash;
use crate::llvm::{Builder, Module, Opcode, Value};
use anyhow::Result;
use berth_abi::cuda::Signature;
use std::collections::HashMap;

/// A block's start, its size and its flag.
const WORDS: usize = 3;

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
    let written = signature.pointers.iter().filter(|pointer| pointer.access.may_write());
    let mut written: Vec<_> = written.map(|pointer| pointer.word).collect();
    let has_outputs = !written.is_empty();
    written.extend(vec![None; signature.kept_blocks()]);
    let code = || stores::with_callees(model).into_iter().flat_map(Value::instructions);
    let refused = |at, reason, sees_stores| {
        if has_outputs {
            refuse(kernel, at, reason);
        }
        Ok(sees_stores)
    };
    if let Err(at) = stores::of(module, model) {
        return refused(at, "it has a call or assembly whose stores are out of sight", false);
    } else if let Some(at) = code().find(|&one| uses_clusters(one)) {
        return refused(Some(at), "it uses clusters", true);
    } else if !(1..=u64::BITS as usize).contains(&written.len())
        || !has_room(module, model, WORDS * written.len())
    {
        return refused(None, "it has too many parameters", true);
    }
    let types = [module.integer(64), module.integer(64), module.pointer()].repeat(written.len());
    let watcher = model.clone_with_parameters(&types);
    let added = watcher.parameters().split_off(model.parameters().len());
    let watched = added.as_chunks().0.iter().zip(&written);
    let watched: Vec<_> = watched
        .map(|(&[start, bytes, flag], &word)| Watched { word, start, bytes, flag })
        .collect();
    instrument(module, watcher, &watched);
    let name = with_hash(&kernel.function.name(), &serde_json::to_string(signature)?) + "_watcher";
    watcher.set_name(&name);
    watcher.export();
    signature.watcher = Some(name);
    Ok(true)
}

fn instrument(module: &Module, watcher: Value, watched: &[Watched]) {
    let (stores, of_callees): (Vec<_>, Vec<_>) = (stores::of(module, watcher).unwrap_or_default())
        .into_iter()
        .partition(|store| store.at.function() == watcher);
    // Assembly may end the thread, here or in a callee.
    let may_end = |at: &Value| {
        (at.calls_assembly() && at.accesses_memory()) || stores::followed_callee(*at).is_some()
    };
    let mut ends = watcher.instructions();
    ends.retain(|at| at.is(Opcode::LLVMRet) || may_end(at));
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
    if !of_callees.is_empty() {
        instrument_callees(module, watcher, watched, &of_callees);
    }
}

fn instrument_callees(module: &Module, watcher: Value, watched: &[Watched], stores: &[Store]) {
    let builder = Builder::at_start(module, watcher);
    let list = builder.alloca((8 * WORDS * watched.len()) as u64, 8);
    let words = watched.iter().flat_map(|block| [block.start, block.bytes, block.flag]);
    for (word, index) in words.zip(0..) {
        builder.store(word, builder.at_offset(list, 8 * index));
    }
    let note = define_note(module, watched.len());
    let mut copies = HashMap::new();
    let mut callers = vec![(watcher, list)];
    for original in stores::with_callees(watcher).split_off(1) {
        let copy = original.clone_with_parameters(&[module.pointer()]);
        copy.make_local();
        copy.forget_effects();
        let list = copy.parameters()[original.parameters().len()];
        let mut in_copy: HashMap<_, _> =
            original.instructions().into_iter().zip(copy.instructions()).collect();
        in_copy.extend(original.parameters().into_iter().zip(copy.parameters()));
        let in_copy = |value| in_copy.get(&value).copied().unwrap_or(value);
        for store in stores.iter().filter(|store| store.at.function() == original) {
            let builder = Builder::before(module, in_copy(store.at));
            let mut address = as_number(module, &builder, in_copy(store.address));
            if let Some(length) = store.length {
                let writes = builder.is_not_zero(in_copy(length));
                address = builder.select(writes, address, module.size(0));
            }
            builder.call(note, &[list, address]);
        }
        copies.insert(original, copy);
        callers.push((copy, list));
    }
    for (caller, list) in callers {
        for call in caller.call_sites() {
            if let Some(&copy) = stores::followed_callee(call).and_then(|it| copies.get(&it)) {
                call.forget_effects();
                call.call_copy(copy, list);
            }
        }
    }
}

/// A function that takes the list and an address, and sets the flag of each block that holds the address.
fn define_note(module: &Module, blocks: usize) -> Value {
    let word = module.integer(64);
    let note = module.define("berth.note_store", &[module.pointer(), word]);
    let (&[list, address], end) = (&note.parameters()[..], note.start()) else { unreachable!() };
    for first in (0..WORDS * blocks).step_by(WORDS) {
        let builder = Builder::before(module, end);
        let field =
            |of, index| builder.load(of, builder.at_offset(list, 8 * (first + index) as u64));
        let (start, bytes, flag) = (field(word, 0), field(word, 1), field(module.pointer(), 2));
        let is_within = builder.is_below(builder.subtract(address, start), bytes);
        set_once(module, builder.if_then(is_within), flag);
    }
    note
}

fn as_number(module: &Module, builder: &Builder, address: Value) -> Value {
    let generic = builder.cast(Opcode::LLVMAddrSpaceCast, address, module.pointer());
    builder.cast(Opcode::LLVMPtrToInt, generic, module.integer(64))
}

fn bits_of(module: &Module, builder: &Builder, store: &Store, watched: &[Watched]) -> Value {
    let word = module.integer(64);
    if let Some(bit) =
        watched.iter().position(|one| one.word.is_some() && one.word == store.parameter)
    {
        return word.constant(1 << bit);
    }
    let address = as_number(module, builder, store.address);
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
