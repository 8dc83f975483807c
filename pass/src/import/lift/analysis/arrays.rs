//! Sorts a lifted kernel's pointers into [`Array`]s, and finds which arrays hold the rows of which.
//!
//! Pointers that the kernel mixes, compares or subtracts are in one array, so that they keep their
//! distances on the device. It proves that every pointer is a parameter, a private variable's, or
//! loaded from another array, and that no array leads back to itself.

use super::marks::{BARRIER, Marked};
use super::{Lifting, Refusal, is_atomic, read_pointer, source_name};
use crate::analysis::formula::{self, Formula, Leaf};
use crate::llvm::{Loops, Opcode, Value};
use berth_abi::Access;
use berth_abi::Term;
use berth_abi::lifted::{Array, COUNTS, Pointer, Rows, Slots};
use std::collections::{HashMap, HashSet};

/// A load of a row's pointer.
pub struct RowLoad {
    pub load: Value,
    /// The array that it loads from, and the one that the row is in.
    pub parent: usize,
    pub array: usize,
}

/// A kernel's arrays, which name no parameters for their rows and tables yet.
pub struct Arrays {
    pub all: Vec<Array>,
    pub row_loads: Vec<RowLoad>,
    classes: Classes,
    /// The pointer that stands for each array.
    order: Vec<Value>,
}

impl Arrays {
    /// The number of the array that a pointer is in.
    pub fn of(&self, pointer: Value) -> Option<usize> {
        self.order.iter().position(|&class| class == self.classes.of(pointer))
    }
}

/// Each pointer leads towards the one that stands for its array.
#[derive(Default)]
struct Classes(HashMap<Value, Value>);

impl Classes {
    fn of(&self, pointer: Value) -> Value {
        std::iter::successors(Some(pointer), |one| self.0.get(one).copied())
            .last()
            .unwrap_or(pointer)
    }

    fn join(&mut self, pointer: Value, other: Value) {
        let (first, second) = (self.of(pointer), self.of(other));
        if first != second && !first.is_constant() && !second.is_constant() {
            self.0.insert(first, second);
        }
    }
}

pub fn find(kernel: Value, variables: &[usize]) -> Lifting<Arrays> {
    let (instructions, loops) = (kernel.instructions(), Loops::of(kernel));
    let mut classes = classes(&instructions)?;
    let is_row_load = |at: &Value| at.is(Opcode::LLVMLoad) && at.type_of().is_pointer();
    let loads: Vec<_> = instructions.iter().copied().filter(is_row_load).collect();
    let places: Vec<_> = loads.iter().map(|load| place(&loops, load.operand(0))).collect();
    join_same_slots(&mut classes, &loads, &places);
    let private: HashSet<_> = instructions
        .iter()
        .filter(|one| one.is(Opcode::LLVMAlloca))
        .map(|&one| classes.of(one))
        .collect();
    for &at in instructions.iter().filter(|at| is_row_load(at) || is_atomic(**at)) {
        let pointer = read_pointer(at).or(at.written()).expect("an access");
        if private.contains(&classes.of(pointer)) || pointer.is_constant() {
            return Err(Refusal::at(at, "it keeps pointers or atomics in a thread's own memory"));
        } else if is_row_load(&at) && (at.is_ordered() || at.alignment() < 8) {
            return Err(Refusal::at(at, "it loads a pointer that is atomic or not aligned"));
        }
    }

    let parameters: Vec<_> = kernel
        .parameters()
        .into_iter()
        .enumerate()
        .skip(COUNTS)
        .filter(|(_, one)| one.type_of().is_pointer() && !one.users().is_empty())
        .collect();
    let order = parents_first(&classes, parameters.iter().map(|&(_, one)| one), &loads)?;
    let number = |pointer: Value| order.iter().position(|&one| one == classes.of(pointer));
    let rows: Vec<_> = loads
        .iter()
        .map(|&load| RowLoad {
            load,
            parent: number(load.operand(0)).expect("ordered"),
            array: number(load).expect("ordered"),
        })
        .collect();
    let mut arrays: Vec<Array> = Vec::new();
    for index in 0..order.len() {
        let own: Vec<_> =
            parameters.iter().filter(|&&(_, one)| number(one) == Some(index)).collect();
        let mut slots = Vec::new();
        for (row, &(offset, stride)) in
            rows.iter().zip(&places).filter(|(row, _)| row.array == index)
        {
            let one = Slots { parent: row.parent, offset, stride };
            slots.extend((!slots.contains(&one)).then_some(one));
        }
        let is_own = |pointer: Option<Value>| pointer.and_then(number) == Some(index);
        let reads: Vec<_> = instructions
            .iter()
            .copied()
            .filter(|at| !is_row_load(at) && is_own(read_pointer(*at)))
            .collect();
        let writes: Vec<_> =
            instructions.iter().copied().filter(|at| is_own((*at).written())).collect();
        arrays.push(Array {
            name: own.first().map_or_else(
                || format!("{}[]", arrays[slots[0].parent].name),
                |&&(_, one)| source_name(one),
            ),
            pointers: own
                .iter()
                .map(|&&(parameter, _)| Pointer {
                    parameter,
                    is_variable: variables.contains(&parameter),
                    limits: None,
                })
                .collect(),
            rows: (!slots.is_empty()).then_some(Rows { parameter: 0, slots }),
            table: None,
            access: match (reads.len(), writes.len()) {
                (0, 0) => Access::Unused,
                (_, 0) => Access::Read,
                _ => Access::Written,
            },
            copies_bytes: writes.iter().any(|&at| may_copy_pointer(at)),
            must_be_disjoint: is_after_barrier(kernel, &loops, &reads, &writes)?,
        });
    }
    Ok(Arrays { all: arrays, row_loads: rows, classes, order })
}

fn classes(instructions: &[Value]) -> Lifting<Classes> {
    use Opcode::*;
    let mut classes = Classes::default();
    for &at in instructions {
        let pointers: Vec<_> = at.operands().filter(|one| one.type_of().is_pointer()).collect();
        match at.opcode().expect("an instruction") {
            LLVMGetElementPtr | LLVMPHI | LLVMSelect | LLVMFreeze => {
                pointers.iter().for_each(|&one| classes.join(at, one))
            }
            LLVMICmp if !pointers.is_empty() => classes.join(pointers[0], pointers[1]),
            LLVMPtrToInt => {
                for user in at.users() {
                    if !(user.is(LLVMSub) && user.operands().all(|one| one.is(LLVMPtrToInt))) {
                        return Err(Refusal::at(at, "it uses an address as a number"));
                    }
                    classes.join(user.operand(0).operand(0), user.operand(1).operand(0));
                }
            }
            LLVMLoad | LLVMAlloca => {}
            _ if at.type_of().is_pointer() => {
                return Err(Refusal::at(at, "it makes a pointer in a way that cannot be followed"));
            }
            _ => {}
        }
    }
    Ok(classes)
}

/// A table has one word for each pointer, so loads that may read the same one give rows of one
/// array.
fn join_same_slots(classes: &mut Classes, loads: &[Value], places: &[(i64, u64)]) {
    let may_meet = |one: usize, other: usize| {
        let (apart, stride) = (
            places[one].0.abs_diff(places[other].0),
            common_divisor(places[one].1, places[other].1),
        );
        apart.checked_rem(stride).unwrap_or(apart) == 0
    };
    let pairs = (0..loads.len()).flat_map(|one| (0..one).map(move |other| (one, other)));
    let pairs: Vec<_> = pairs
        .filter(|&(one, other)| may_meet(one, other))
        .map(|(one, other)| (loads[one], loads[other]))
        .collect();
    let mut joins = None;
    while joins.replace(classes.0.len()) != Some(classes.0.len()) {
        for &(one, other) in &pairs {
            if classes.of(one.operand(0)) == classes.of(other.operand(0)) {
                classes.join(one, other);
            }
        }
    }
}

fn parents_first(
    classes: &Classes,
    parameters: impl Iterator<Item = Value>,
    loads: &[Value],
) -> Lifting<Vec<Value>> {
    let (mut waiting, mut order): (Vec<_>, Vec<_>) =
        (parameters.chain(loads.iter().copied()).collect(), Vec::new());
    while let Some(&stuck) = waiting.last() {
        let is_ready = |class: &Value| {
            let mut own = loads.iter().filter(|&&load| classes.of(load) == *class);
            own.all(|load| order.contains(&classes.of(load.operand(0))))
        };
        let ready = waiting.iter().map(|&one| classes.of(one)).find(is_ready);
        let ready = ready.ok_or_else(|| {
            Refusal::at(stuck, "it follows a chain of pointers, as in a list or a tree")
        })?;
        order.push(ready);
        waiting.retain(|&one| classes.of(one) != ready);
    }
    Ok(order)
}

/// An address is its array's pointer, plus the first number, plus a multiple of the second.
fn place(loops: &Loops, address: Value) -> (i64, u64) {
    let (offset, stride) = loops
        .evolution(address)
        .map_or(ANYWHERE, |all| congruence(loops, &formula::of(loops, all)));
    (offset.checked_rem_euclid(stride as i64).unwrap_or(offset), stride)
}

const ANYWHERE: (i64, u64) = (0, 1);

fn congruence(loops: &Loops, formula: &Formula) -> (i64, u64) {
    let is_root = |pointer: Value| {
        pointer.type_of().is_pointer()
            && (!pointer.is_instruction() || pointer.is(Opcode::LLVMLoad))
    };
    let found = match formula {
        &Term::Constant(number) => Some((number, 0)),
        &Term::Parameter(Leaf::Opaque(leaf)) => {
            loops.value(leaf).is_some_and(is_root).then_some((0, 0))
        }
        Term::Sum(parts) => parts.iter().try_fold((0, 0), |(sum, stride): (i64, u64), part| {
            let part = congruence(loops, part);
            Some((sum.checked_add(part.0)?, common_divisor(stride, part.1)))
        }),
        Term::Product(factors) => {
            let (offset, stride) = congruence(loops, &factors[0]);
            Some((0, common_divisor(offset.unsigned_abs(), stride)))
        }
        _ => None,
    };
    found.unwrap_or(ANYWHERE)
}

fn common_divisor(one: u64, other: u64) -> u64 {
    if other == 0 { one } else { common_divisor(other, one % other) }
}

/// LLVM copies small structures as integers.
fn may_copy_pointer(write: Value) -> bool {
    let value = write.operand(0);
    write.is_call()
        || (write.is(Opcode::LLVMStore)
            && value.type_of().can_hold_pointer()
            && (value.is(Opcode::LLVMLoad) || value.is_constant()))
}

/// A GPU's threads do not wait at a barrier in the tail, so the array must not need it.
fn is_after_barrier(
    kernel: Value,
    loops: &Loops,
    reads: &[Value],
    writes: &[Value],
) -> Lifting<bool> {
    let later: HashSet<_> = kernel
        .calls_to(BARRIER)
        .into_iter()
        .flat_map(|one| one.block().blocks_up_to(None))
        .collect();
    let parallel =
        Marked::of_kernel(kernel).as_loop(loops).map(|one| one.blocks()).unwrap_or_default();
    let mut accesses = reads.iter().chain(writes);
    let is_used_before = accesses.clone().any(|at| parallel.contains(&at.block()));
    match accesses.find(|at| later.contains(&at.block())) {
        Some(&at) if is_used_before && !writes.is_empty() => {
            Err(Refusal::at(at, "threads wait for each other's results, and go on with their own"))
        }
        found => Ok(found.is_some()),
    }
}
