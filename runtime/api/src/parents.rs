//! The maps that `frontend/openmp/parents.cpp` adds, for the objects that hold the pointers on the way to a list item.

use crate::map_entry::Entry;
use berth_abi::MapType;

/// Clang itself gives no item both.
const PARENT: MapType = MapType::IMPLICIT.union(MapType::HOLD);

/// Joins the parents that are elements of one array. One that lies within another item then maps nothing, so that
/// item's own type says what is copied.
pub fn merge(entries: &mut [Entry]) {
    for index in 0..entries.len() {
        if !entries[index].kind.contains(PARENT) {
            continue;
        }
        let (earlier, [parent, later @ ..]) = entries.split_at_mut(index) else { continue };
        parent.kind -= MapType::HOLD;
        if !parent.is_storage() {
            continue;
        }
        for sibling in later.iter_mut().filter(|other| other.kind.contains(PARENT)) {
            if sibling.is_storage() && sibling.base == parent.base {
                parent.widen_to(sibling);
                parent.kind |= sibling.kind & MapType::FROM;
                sibling.bytes = 0;
            }
        }
        let mut others = earlier.iter().chain(&*later);
        if others.any(|other| other.is_storage() && other.range().contains(parent.range())) {
            parent.bytes = 0;
        }
    }
}
