//! The globals and the local variables that the host pass has registered.

use super::{Extent, Kind, heap};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{RwLock, rank};
use berth_sys::os;
use std::cell::RefCell;
use std::collections::BTreeMap;

/// Each with how many files have registered it.
static GLOBALS: RwLock<BTreeMap<HostAddress, (Extent, usize)>, rank::GlobalExtents> =
    RwLock::new(BTreeMap::new());

/// One thread's.
struct Locals {
    /// The stack that it was started with. A fibre's stack is another.
    stack: Option<HostRange>,
    /// From the highest address down.
    all: Vec<HostRange>,
}

thread_local! {
    static LOCALS: RefCell<Locals> = RefCell::new(Locals { stack: os::thread_stack(), all: Vec::new() });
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

/// `None` unless the address is in a live frame of the calling thread's own stack.
fn with_locals<T>(address: HostAddress, visit: impl FnOnce(&mut Vec<HostRange>) -> T) -> Option<T> {
    let here = os::stack_position();
    let is_live = |stack: HostRange| stack.holds(here) && (here..stack.end()).contains(&address);
    let visit = |locals: &RefCell<Locals>| {
        let mut locals = locals.try_borrow_mut().ok()?;
        locals.stack.is_some_and(is_live).then(|| visit(&mut locals.all))
    };
    LOCALS.try_with(visit).ok().flatten()
}

pub fn is_on_stack(address: HostAddress) -> bool {
    with_locals(address, |_| ()).is_some()
}

/// The place of the highest variable that starts at or below an address. Most are in the latest
/// frame.
#[inline]
fn place_of(locals: &[HostRange], address: HostAddress) -> usize {
    locals.iter().rposition(|one| one.start > address).map_or(0, |above| above + 1)
}

/// It also ends what a `longjmp` has left in its place.
#[inline]
pub fn add_local(new: HostRange) {
    with_locals(new.start, |locals| {
        let place = place_of(locals, new.start + new.bytes.saturating_sub(1));
        while locals.get(place).is_some_and(|one| one.overlaps(new)) {
            locals.remove(place);
        }
        if new.bytes > 0 {
            locals.insert(place, new);
        }
    });
}

#[inline]
pub fn remove_local(start: HostAddress) {
    with_locals(start, |locals| {
        let place = place_of(locals, start);
        locals.get(place).is_some_and(|one| one.start == start).then(|| locals.remove(place))
    });
}

#[inline]
pub fn remove_locals_below(boundary: HostAddress) {
    with_locals(boundary, |locals| locals.truncate(place_of(locals, HostAddress(boundary.0 - 1))));
}

pub fn local_at(address: HostAddress) -> Option<HostRange> {
    with_locals(address, |locals| locals.get(place_of(locals, address)).copied())?
        .filter(|one| one.holds(address))
}
