//! One item of a construct, as Clang and its mappers pass it.

use berth_abi::MapType;
use berth_sys::address::{HostAddress, HostRange};
use std::ffi::c_char;

/// One element of each of a construct's parallel arrays.
#[derive(Clone, Copy)]
pub struct Entry {
    pub base: HostAddress,
    pub start: HostAddress,
    pub bytes: usize,
    pub kind: MapType,
    pub name: *const c_char,
    pub mapper: Option<Mapper>,
}

impl Entry {
    pub fn is_storage(&self) -> bool {
        self.kind.is_mapped() && self.bytes > 0
    }

    /// Fortran's absent arguments and unallocated arrays have a null address, which stays null.
    pub fn drop_if_absent(&mut self) {
        if self.base == HostAddress(0) && !self.kind.contains(MapType::LITERAL) {
            (self.start, self.bytes, self.mapper) = (self.base, 0, None);
            self.kind -= MapType::PRIVATE | MapType::PRESENT;
        }
    }

    pub fn range(&self) -> HostRange {
        HostRange { start: self.start, bytes: self.bytes }
    }

    pub fn widen_to(&mut self, other: &Entry) {
        let end = self.range().end().max(other.range().end());
        self.start = self.start.min(other.start);
        self.bytes = end - self.start;
    }
}

/// Clang's function for a `declare mapper`, which pushes the components of an item.
pub type Mapper =
    unsafe extern "C" fn(&mut Vec<Entry>, HostAddress, HostAddress, usize, u64, *const c_char);
