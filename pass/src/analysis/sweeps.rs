//! Bounds, before a nest of host loops starts, the addresses that an access in it goes through.
//!
//! The bound may cover more than the access touches, unless it is an overwrite.

use super::accesses::Access;
use crate::llvm::{Evolution, Loop, Loops, Module, Opcode, Recurrence, Value};
use berth_abi::Touch;
use berth_abi::checks::STRIDED_LOOPS;

/// An object up to this size is taken whole, where the address in it is not known.
const SMALL_OBJECT_BYTES: u64 = 16 << 10;

#[derive(PartialEq, Eq)]
pub struct Sweep<'l> {
    pub touch: Touch,
    pub start: Evolution<'l>,
    pub bytes: Evolution<'l>,
    /// For each loop that moves the address: its step, and how often it repeats after its first round.
    pub loops: Vec<[Evolution<'l>; 2]>,
}

pub fn of<'l>(
    module: &Module,
    loops: &'l Loops,
    nest: Loop<'l>,
    at: Value,
    access: Access,
) -> Option<Sweep<'l>> {
    let is_known = |sweep: &Sweep| {
        let mut all = sweep.loops.iter().flatten().chain([&sweep.start, &sweep.bytes]);
        sweep.loops.len() <= STRIDED_LOOPS
            && all.all(|&one| loops.is_known_before(one, nest) && loops.bits(one) <= 64)
    };
    linear(loops, nest, at, access)
        .filter(is_known)
        .or_else(|| whole_object(module, loops, access).filter(is_known))
}

fn linear<'l>(loops: &'l Loops, nest: Loop<'l>, at: Value, access: Access) -> Option<Sweep<'l>> {
    let (mut start, mut steps) = (loops.evolution(access.pointer)?, Vec::new());
    let mut is_certain = is_certain(loops, nest, at);
    while !loops.is_known_before(start, nest) {
        let Recurrence { start: first, step, of: moving } = loops.recurrence(start)?;
        let exact = loops.repeats(moving, true);
        is_certain &= exact.is_some() && loops.around(at.block()).any(|around| around == moving);
        steps.push([step, exact.or_else(|| loops.repeats(moving, false))?]);
        start = first;
    }
    let touch = if is_certain { access.touch } else { access.touch.min(Touch::Write) };
    Some(Sweep { touch, start, bytes: loops.evolution(access.bytes)?, loops: steps })
}

/// It runs in every round of each loop up to `nest`, all of which test at their ends.
fn is_certain(loops: &Loops, nest: Loop, at: Value) -> bool {
    let mut inner = at;
    for around in loops.around(at.block()) {
        let Some(latch) = around.latch().filter(|&latch| around.exiting() == Some(latch)) else {
            break;
        };
        if !loops.dominates(inner, latch.terminator()) {
            break;
        } else if around == nest {
            return true;
        }
        inner = around.header().terminator();
    }
    false
}

fn whole_object<'l>(module: &Module, loops: &'l Loops, access: Access) -> Option<Sweep<'l>> {
    let object = access.pointer.underlying_object();
    let is_defined = object.is(Opcode::LLVMAlloca) || (object.is_variable() && object.is_final());
    let bytes = is_defined
        .then(|| module.size_of_object(object))?
        .filter(|&bytes| bytes <= SMALL_OBJECT_BYTES)?;
    let (start, bytes) = (loops.evolution(object)?, loops.evolution(module.size(bytes))?);
    Some(Sweep { touch: access.touch.min(Touch::Write), start, bytes, loops: Vec::new() })
}
