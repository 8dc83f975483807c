//! Makes parameters of the words that a function loads at fixed addresses: the fields of a structure, a lambda
//! or a global, and those of what they point to. Bounds and pointers among them are then terms of the launch.
//!
//! Nothing is proved here. The launch finds the values, and checks that the kernel cannot change them.

use crate::analysis::operands::classify;
use crate::device_code::{Holder, pointer_parameters};
use crate::llvm::{Builder, Module, Opcode, Value, space};
use crate::remarks::variable_name;
use anyhow::Result;
use berth_abi::{Field, Source};
use std::collections::{HashMap, HashSet};

pub const MOST_FIELDS: usize = 96;
/// As in `a->b->c->d[i]`.
const MOST_DEPTH: usize = 4;

/// A plain load of a word, at a constant offset from a parameter or a global.
#[derive(Clone, Copy)]
pub struct FixedLoad {
    pub at: Value,
    pub holder: Value,
    pub offset: usize,
}

pub struct Unpacked {
    pub function: Value,
    /// One for each parameter that it has gained.
    pub fields: Vec<Field<Holder>>,
}

/// A copy that takes the fields of each holder with a pointer, or with something that the arguments of a call of
/// `bounds` are made of. `None` if there is no such holder. Other loads cost the kernel less than the launch.
pub fn for_launch(
    module: &Module,
    function: Value,
    bounds: &str,
    simplify: &str,
    left_out: &[Holder],
) -> Result<Option<Unpacked>> {
    let mut unpacked: Option<Unpacked> = None;
    for _ in 0..MOST_DEPTH {
        let current = unpacked.as_ref().map_or(function, |so_far| so_far.function);
        let (needed, mut loads) =
            (made_into(current.calls_to(bounds)), fixed_loads(module, current));
        let is_needed =
            |load: &&FixedLoad| load.at.type_of().is_pointer() || needed.contains(&load.at);
        let mut holders: HashSet<_> =
            loads.iter().filter(is_needed).map(|load| load.holder).collect();
        holders.retain(|&holder| !left_out.contains(&Holder::of(current, holder)));
        loads.retain(|load| holders.contains(&load.holder));
        let known = unpacked.as_ref().map_or(0, |so_far| so_far.fields.len());
        let Some(mut next) = apply(module, current, &loads, MOST_FIELDS - known) else { break };
        module.run_passes(next.function, simplify)?;
        if let Some(earlier) = unpacked.take() {
            earlier.function.erase_function();
            next.fields.splice(..0, earlier.fields);
        }
        unpacked = Some(next);
    }
    Ok(unpacked)
}

/// As [`for_launch`], without what would fail the launch's check every time.
pub fn of_nest(
    module: &Module,
    nest: Value,
    bounds: &str,
    simplify: &str,
) -> Result<Option<Unpacked>> {
    let mut written = Vec::new();
    while let Some(Unpacked { function, fields }) =
        for_launch(module, nest, bounds, simplify, &written)?
    {
        let classification = classify(module, function);
        let changed =
            classification.operands.iter().filter(|found| found.operand.access.may_write());
        let mut changed = changed.map(|found| match found.operand.source {
            Source::Parameter(index) => Holder::Parameter(index),
            Source::Global(_) => Holder::Global(found.value.name()),
        });
        let changed = changed.find(|holder| fields.iter().any(|field| field.holder == *holder));
        if changed.is_none() && classification.writes_elsewhere.is_none() {
            return Ok(Some(Unpacked { function, fields }));
        }
        function.erase_function();
        // Only the function's own holders keep their numbers from one try to the next.
        let is_own = |holder: &Holder| !matches!(*holder, Holder::Parameter(index) if index >= nest.parameters().len());
        let Some(holder) = changed.filter(is_own) else { break };
        written.push(holder);
    }
    Ok(None)
}

/// A copy that takes these loads' values. `None` if there are none, or more than `room`.
pub fn apply(
    module: &Module,
    function: Value,
    loads: &[FixedLoad],
    room: usize,
) -> Option<Unpacked> {
    let key = |load: &FixedLoad| {
        let loaded = load.at.type_of();
        let bytes = module.stored_size_of(loaded) as usize;
        let field = Field { holder: Holder::of(function, load.holder), offset: load.offset, bytes };
        (field, loaded.is_pointer())
    };
    let mut wanted: Vec<_> = loads.iter().map(key).collect();
    wanted.sort();
    wanted.dedup();
    (1..=room).contains(&wanted.len()).then_some(())?;
    let type_of = |&(_, is_pointer): &(_, bool)| {
        if is_pointer { module.pointer() } else { module.integer(64) }
    };
    let copy = function.clone_with_parameters(&wanted.iter().map(type_of).collect::<Vec<_>>());
    let words = copy.parameters().split_off(function.parameters().len());
    let by_instruction: HashMap<_, _> = loads.iter().map(|load| (load.at, load)).collect();
    for (original, at) in function.instructions().into_iter().zip(copy.instructions()) {
        let Some(&load) = by_instruction.get(&original) else { continue };
        let word = words[wanted.binary_search(&key(load)).expect("listed above")];
        let name = variable_name(load.holder).unwrap_or_default();
        word.set_name(&format!("{name}+{}", load.offset));
        at.replace_with(Builder::before(module, at).out_of_word(word, at.type_of()));
    }
    Some(Unpacked { function: copy, fields: wanted.into_iter().map(|(field, _)| field).collect() })
}

fn fixed_loads(module: &Module, function: Value) -> Vec<FixedLoad> {
    let parameters: HashSet<_> = pointer_parameters(function).map(|(_, value)| value).collect();
    // LLVM may yet fold or rename a global that is local to the file.
    let is_holder = |holder: Value| {
        parameters.contains(&holder)
            || (holder.is_variable()
                && !holder.is_local()
                && !holder.is_immutable()
                && module.size_of_object(holder).is_some()
                && matches!(holder.type_of().address_space(), Some(space::GENERIC | space::GLOBAL)))
    };
    let loads = function.instructions().into_iter().filter_map(|at| fixed_load(module, at));
    loads.filter(|load| is_holder(load.holder)).collect()
}

pub fn fixed_load(module: &Module, at: Value) -> Option<FixedLoad> {
    (at.is(Opcode::LLVMLoad) && !at.is_ordered()).then(|| module.word_for(at.type_of()))??;
    let (mut holder, mut offset) = (at.operand(0), 0_i64);
    loop {
        match holder.opcode() {
            Some(Opcode::LLVMGetElementPtr) => {
                offset = offset.checked_add(module.constant_offset(holder)?)?
            }
            Some(Opcode::LLVMAddrSpaceCast) => {}
            _ => return Some(FixedLoad { at, holder, offset: offset.try_into().ok()? }),
        }
        holder = holder.operand(0);
    }
}

/// The instructions whose results these ones compute with, as far back as a load.
fn made_into(mut pending: Vec<Value>) -> HashSet<Value> {
    let mut found = HashSet::new();
    while let Some(user) = pending.pop() {
        let new = user.operands().filter(|&used| used.is_instruction() && found.insert(used));
        pending.extend(new.filter(|used| !used.is(Opcode::LLVMLoad)));
    }
    found
}

/// The function can still get a pointer out of what is at an address, by a load or in any other way.
pub fn may_give_pointer(function: Value, address: Value) -> bool {
    let users = address.users().into_iter();
    let mut users = users.filter(|user| !user.is_instruction() || user.function() == function);
    users.any(|user| match user.opcode() {
        Some(Opcode::LLVMGetElementPtr | Opcode::LLVMAddrSpaceCast) => {
            may_give_pointer(function, user)
        }
        Some(Opcode::LLVMLoad) => user.type_of().can_hold_pointer(),
        Some(Opcode::LLVMICmp) | None => false,
        _ => true,
    })
}
