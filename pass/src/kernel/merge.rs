//! Merges threads: one runs several iterations, its *members*, in lockstep. What they have in common
//! is loaded and computed once, and their other loads are all issued before the first is used.
//!
//! At the nest's edge a thread moves back until its last member is inside. Those that it then shares
//! with other threads are masked. [`crate::nest::lockstep`] has the conditions.

use crate::llvm::{Builder, Module, Opcode, Value, space};
use crate::nest::indices::Indices;
use crate::nest::{MASKED, Nest, lockstep, moved};
use berth_abi::WARP;
use std::collections::{HashMap, HashSet};

/// The distance between members along the first two axes.
pub const SPACING: [u32; 2] = [WARP, 1];
pub const UNMERGED: Members = [1, 1];

/// With no more bytes on their way for each thread, memory is idle part of the time.
const FEW_BYTES: u64 = 32;

/// A number for each of the first two axes.
pub type Members = [u32; 2];

/// What a merged iteration may come to. Its loads are in flight together, and each needs a register.
#[derive(Clone, Copy)]
pub struct Budget {
    pub instructions: u32,
    pub loads: u32,
}

pub const BUDGET: Budget = Budget { instructions: 600, loads: 40 };

/// `None` if there is nothing to gain; else the members, or why not.
pub fn choose(
    module: &Module,
    nest: &Nest,
    axes: &[usize],
    budget: Budget,
) -> Option<Result<Members, &'static str>> {
    let along = dependents(nest, axes);
    let mut looped = nest.accesses();
    looped.retain(|&one| one.is(Opcode::LLVMLoad) && nest.is_in_inner_loop(one));
    let is_common = |axis: usize| looped.iter().any(|load| !along[axis].contains(load));
    let indices = Indices::along(nest, axes[0]);
    let is_dense = looped.iter().all(|&load| indices.is_coalesced(module, load));
    let bytes = nest.accesses().into_iter().map(|one| module.size_of(moved(one).type_of()));
    let streamed =
        (nest.inner_loops().is_empty() && nest.carried().is_empty()).then(|| bytes.sum());
    let wishes: &[Members] = match axes.len() {
        1 if is_common(0) && is_dense => &[[2, 1]],
        1 if (Some(1)..=Some(FEW_BYTES / 2)).contains(&streamed) => &[[4, 1]],
        1 if (Some(1)..=Some(FEW_BYTES)).contains(&streamed) => &[[2, 1]],
        1 => return None,
        _ if is_common(1)
            && looped.iter().any(|one| !along[0].contains(one) && along[1].contains(one)) =>
        {
            &[[4, 4], [2, 2], [1, 4], [1, 2]]
        }
        _ => &[[1, 4], [1, 2]],
    };
    let body = nest.body();
    let attempt = |&members: &Members| {
        nest.carried()
            .is_empty()
            .then_some(())
            .ok_or("a thread carries a value from one iteration to the next")?;
        let merged = axes.iter().zip(members).filter(|&(_, count)| count > 1);
        lockstep::check(nest, &merged.map(|(&digit, _)| digit).collect::<Vec<_>>())?;
        let copies = |one: &Value| extent(&along, *one, members).into_iter().product::<u32>();
        let loads = body.iter().filter(|one| one.is(Opcode::LLVMLoad));
        let fits = body.iter().map(copies).sum::<u32>() <= budget.instructions
            && loads.map(copies).sum::<u32>() <= budget.loads;
        fits.then_some(members).ok_or("an iteration is long enough as it is")
    };
    wishes.iter().map(attempt).reduce(Result::or)
}

fn dependents(nest: &Nest, axes: &[usize]) -> [HashSet<Value>; 2] {
    [0, 1].map(|axis| nest.dependents(axes.get(axis).map(|&digit| nest.digits[digit])))
}

/// How many copies an instruction needs along each axis.
fn extent(along: &[HashSet<Value>; 2], instruction: Value, members: Members) -> Members {
    let is_own =
        |axis: usize| instruction.is(Opcode::LLVMStore) || along[axis].contains(&instruction);
    [0, 1].map(|axis| if is_own(axis) { members[axis] } else { 1 })
}

/// Copies the instructions for each member.
pub fn apply(module: &Module, nest: &Nest, axes: &[usize], members: Members) {
    let along = dependents(nest, axes);
    let mut copies = HashMap::new();
    let mut made = Vec::new();
    for original in nest.body() {
        let [width, height] = extent(&along, original, members);
        for member in (0..height).flat_map(|y| (0..width).map(move |x| [x, y])) {
            let is_last = member == [width - 1, height - 1];
            let copy =
                if is_last { original } else { Builder::before(module, original).copy(original) };
            copies.insert((original, member), copy);
            made.push((copy, member));
        }
    }
    for (axis, &digit) in axes.iter().enumerate().take(2) {
        let (digit, builder) = (nest.digits[digit], Builder::after(module, nest.digits[digit]));
        for index in 0..members[axis] {
            let mut member = [0, 0];
            member[axis] = index;
            copies.insert(
                (digit, member),
                builder.add_counts(digit, module.int(index * SPACING[axis])),
            );
        }
    }
    for &(copy, member) in &made {
        for (index, operand) in copy.operands().enumerate().collect::<Vec<_>>() {
            let own =
                [0, 1].map(|axis| if along[axis].contains(&operand) { member[axis] } else { 0 });
            copy.set_operand(index, copies.get(&(operand, own)).copied().unwrap_or(operand));
        }
    }
    made.retain(|&(one, _)| one.is(Opcode::LLVMStore));
    divert_masked(module, nest, &made);
    keep_carried(module, nest);
}

fn masked(module: &Module, nest: &Nest, axis: u32) -> Value {
    Builder::before(module, nest.digits[0]).call_named(
        MASKED,
        module.integer(32),
        &[module.int(axis)],
    )
}

/// A masked iteration leaves the thread's part of a reduction as it was. Such threads are not merged.
fn keep_carried(module: &Module, nest: &Nest) {
    let preheader = nest.parallel_loop().preheader();
    for carried in nest.carried() {
        for from in
            carried.block().predecessors().into_iter().filter(|&from| Some(from) != preheader)
        {
            let (builder, index) = (
                Builder::before(module, from.terminator()),
                carried.operand_from(from).expect("a predecessor"),
            );
            let is_masked = builder.is_not_zero(masked(module, nest, 0));
            carried.set_operand(index, builder.select(is_masked, carried, carried.operand(index)));
        }
    }
}

/// A thread's masked iterations are its first members along each axis. Their stores go to a variable that nothing
/// reads: behind a branch, LLVM would move each member's loads there too, one after another.
fn divert_masked(module: &Module, nest: &Nest, stores: &[(Value, Members)]) {
    let sizes = stores.iter().map(|(one, _)| module.size_of(one.operand(0).type_of()));
    let Some(bytes) = sizes.max() else { return };
    let sink = module.define_variable(
        "berth.masked",
        module.integer(8).array(bytes).zero(),
        space::GLOBAL,
    );
    sink.set_alignment(stores.iter().map(|(one, _)| one.alignment()).fold(1, u64::max));
    let masked = [0, 1].map(|axis| masked(module, nest, axis));
    for &(store, member) in stores {
        let (builder, address) = (Builder::before(module, store), store.operand(1));
        let [x, y] = [0, 1].map(|axis| builder.is_below(module.int(member[axis]), masked[axis]));
        let sink = builder.cast(Opcode::LLVMAddrSpaceCast, sink, address.type_of());
        store.set_operand(1, builder.select(builder.binary(Opcode::LLVMOr, x, y), sink, address));
    }
}
