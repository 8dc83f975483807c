//! One item of a construct, as Clang and its mappers pass it.

use berth_abi::MapType;
use berth_sys::address::HostAddress;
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

/// Clang's function for a `declare mapper`, which pushes the components of an item.
pub type Mapper =
    unsafe extern "C" fn(&mut Vec<Entry>, HostAddress, HostAddress, usize, u64, *const c_char);
