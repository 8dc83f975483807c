//! Which allocation an address is in: a block of the heap, a global, a local array, or mapped memory.
//!
//! Only programs built with `--berth-auto` keep these records.

pub mod heap;
pub mod mappings;
#[allow(unsafe_code)]
pub(crate) mod starts;
pub mod variables;

use berth_sys::address::{HostAddress, HostRange};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Heap,
    Local,
    Global,
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub range: HostRange,
    pub kind: Kind,
}

pub fn holding(address: HostAddress) -> Option<Extent> {
    if variables::is_on_stack(address) {
        return variables::local_at(address).map(|range| Extent { range, kind: Kind::Local });
    }
    variables::global_at(address)
        .or_else(|| heap::block_at(address).map(|range| Extent { range, kind: Kind::Heap }))
        .or_else(|| mappings::holding(address))
}

/// The allocation that an address is one past the end of.
pub fn ending_at(address: HostAddress) -> Option<Extent> {
    holding(HostAddress(address.0.checked_sub(1)?)).filter(|extent| extent.range.end() == address)
}

/// The runtime may read these bytes on the program's behalf.
pub fn is_readable(range: HostRange) -> bool {
    let last = range.start + (range.bytes - 1);
    [range.start, last].into_iter().all(variables::is_on_stack)
        || holding(range.start).is_some_and(|extent| extent.range.holds(last))
}
