//! The globals and the local variables that the host pass has announced.

use super::{Extent, Kind, heap};
use crate::address::{HostAddress, HostRange};
use crate::os;
use parking_lot::RwLock;
use std::cell::RefCell;
use std::collections::BTreeMap;

/// Each with how many files have announced it.
static GLOBALS: RwLock<BTreeMap<HostAddress, (Extent, usize)>> = RwLock::new(BTreeMap::new());

thread_local! {
    static STACK: Option<HostRange> = os::thread_stack();
    /// From the highest address down.
    static LOCALS: RefCell<Vec<HostRange>> = const { RefCell::new(Vec::new()) };
}

/// A file that only declares a global may know less of its size than the one that defines it.
pub fn add_global(new: Extent) {
    let mut globals = GLOBALS.write();
    let (known, files) = globals.entry(new.range.start).or_insert((new, 0));
    known.range.bytes = known.range.bytes.max(new.range.bytes);
    known.kind = if new.kind == Kind::Constant { new.kind } else { known.kind };
    *files += 1;
}

pub fn remove_global(start: HostAddress) {
    let mut globals = GLOBALS.write();
    match globals.get_mut(&start) {
        Some((_, files)) if *files > 1 => *files -= 1,
        _ => _ = globals.remove(&start),
    }
    heap::note_change();
}

pub fn global_at(address: HostAddress) -> Option<Extent> {
    GLOBALS
        .read()
        .range(..=address)
        .next_back()
        .map(|(_, &(extent, _))| extent)
        .filter(|extent| extent.range.holds(address))
}

/// In a live frame of the stack that the calling thread was started with. A fibre's stack is not.
pub fn is_on_stack(address: HostAddress) -> bool {
    let here = os::stack_position();
    STACK.with(|stack| {
        stack.is_some_and(|stack| stack.holds(address) && stack.holds(here) && address >= here)
    })
}

fn with_locals<T>(visit: impl FnOnce(&mut Vec<HostRange>) -> T) -> Option<T> {
    LOCALS
        .try_with(|locals| locals.try_borrow_mut().ok().map(|mut locals| visit(&mut locals)))
        .ok()
        .flatten()
}

/// It also ends what a `longjmp` has left in its place.
pub fn add_local(new: HostRange) {
    if new.bytes > 0 && is_on_stack(new.start) {
        with_locals(|locals| {
            let first = locals.partition_point(|one| one.start >= new.end());
            let end = locals.partition_point(|one| one.end() > new.start);
            locals.splice(first..end, [new]);
        });
    }
}

pub fn remove_local(start: HostAddress) {
    with_locals(|locals| {
        locals.binary_search_by(|one| start.cmp(&one.start)).map(|index| locals.remove(index))
    });
}

pub fn remove_locals_below(boundary: HostAddress) {
    if is_on_stack(boundary) {
        with_locals(|locals| locals.truncate(locals.partition_point(|one| one.start >= boundary)));
    }
}

pub fn local_at(address: HostAddress) -> Option<HostRange> {
    let nearest = with_locals(|locals| {
        locals.get(locals.partition_point(|one| one.start > address)).copied()
    });
    nearest.flatten().filter(|one| one.holds(address))
}
