//! The check of an array that Flang's library is given.

use super::{Line, flush};
use berth_abi::Touch;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::{os, strided};

/// `CFI_cdesc_t`, which its dimensions follow.
#[repr(C)]
pub(super) struct Descriptor {
    base: HostAddress,
    element_bytes: usize,
    _version: i32,
    rank: u8,
    type_code: i8,
    _attribute: u8,
    _extra: u8,
}

#[repr(C)]
struct Dimension {
    _lower: i64,
    extent: i64,
    stride: i64,
}

/// A derived type, and the type of an unlimited polymorphic variable that has none yet. The library may follow their components.
const OPEN_TYPES: [i8; 2] = [42, -1];

pub(super) unsafe extern "C" fn described(line: Line, touch: Touch, address: *const Descriptor) {
    if address.is_null() {
        return;
    }
    let header = HostRange { start: HostAddress(address.addr()), bytes: size_of::<Descriptor>() };
    line.touch(&[header], touch.min(Touch::Write));
    // SAFETY: the library is about to read it.
    let (array, first) = unsafe { (&*address, address.add(1).cast::<Dimension>()) };
    let rank = usize::from(array.rank);
    line.touch(
        &[HostRange { start: header.end(), bytes: rank * size_of::<Dimension>() }],
        touch.min(Touch::Write),
    );
    // SAFETY: it has so many.
    let dimensions = unsafe { std::slice::from_raw_parts(first, rank) };
    if array.base == HostAddress(0) || dimensions.iter().any(|dimension| dimension.extent <= 0) {
        return;
    } else if OPEN_TYPES.contains(&array.type_code) {
        return flush(line);
    }
    os::keeping_errno(|| {
        let loops: Vec<_> = dimensions
            .iter()
            .map(|dimension| (dimension.stride, dimension.extent as u64))
            .collect();
        let (ranges, is_exact) = strided::host_ranges(array.base.0, array.element_bytes, &loops);
        line.touch(&ranges, if is_exact { touch } else { touch.min(Touch::Write) });
    });
}
