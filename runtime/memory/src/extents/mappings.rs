//! The private memory that the program's own calls of `mmap` have made.

use super::{Extent, heap};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{RwLock, rank};
use berth_sys::{foreign, os};
use std::collections::BTreeMap;

static MAPPINGS: RwLock<BTreeMap<HostAddress, Extent>, rank::MappedExtents> =
    RwLock::new(BTreeMap::new());

/// It may be all that is readable of the pages.
pub fn add(new: Extent) {
    remove(new.range);
    MAPPINGS.write().insert(new.range.start, new);
}

/// Forgets the whole of each mapping that has some of these bytes.
pub fn remove(range: HostRange) {
    if !heap::is_watched() {
        return;
    }
    let mut all = MAPPINGS.write();
    while let Some(start) = (all.range(..range.end()).next_back())
        .and_then(|(&start, extent)| extent.range.overlaps(range).then_some(start))
    {
        all.remove(&start);
        heap::note_change();
    }
}

pub fn holding(address: HostAddress) -> Option<Extent> {
    let (_, &extent) = MAPPINGS.read().range(..=address).next_back()?;
    // A file may have been cut short since.
    let is_whole = || os::is_readable(extent.range.start + (extent.range.bytes - 1));
    (extent.range.holds(address) && !foreign::abilities().unmaps && is_whole()).then_some(extent)
}
