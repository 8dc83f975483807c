//! OpenMP's device memory routines.

use crate::or_fail;
use anyhow::Result;
use berth_backend::Direction;
use berth_core::{coherence, program};
use berth_memory::{self as memory, managed, pinning, unified};
use berth_report::Row;
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use berth_sys::os;
use std::ffi::c_int;
use std::slice;

#[unsafe(no_mangle)]
pub(crate) extern "C" fn omp_target_alloc(bytes: usize, device: c_int) -> usize {
    or_fail(|| {
        Ok(match program::device(device.into())? {
            _ if bytes == 0 => 0,
            Some(_) if unified::is_required() => {
                program::allocate_managed(bytes, managed::ALIGNMENT)
                    .ok()
                    .flatten()
                    .unwrap_or_default()
                    .0
            }
            Some(device) => device.allocate(bytes, coherence::eager).unwrap_or_default().0,
            // SAFETY: it takes no pointer.
            None => (unsafe { libc::malloc(bytes) }) as usize,
        })
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn omp_target_free(address: usize, device: c_int) {
    or_fail(|| {
        let Some(device) = program::unless_gone(program::device(device.into()).map(Some))? else {
            return Ok(());
        };
        match device {
            _ if address == 0 => {}
            _ if managed::owns(HostAddress(address)) => managed::free(HostAddress(address))?,
            Some(device) => device.free(DeviceAddress(address))?,
            // SAFETY: the program got it from `omp_target_alloc` for the host.
            None => unsafe { libc::free(HostAddress(address).as_ptr()) },
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_is_present(address: HostAddress, device: c_int) -> c_int {
    let device = or_fail(|| program::device(device.into()));
    device.is_none_or(|device| device.table_for(&[]).holding(address).is_some()).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_memcpy(
    to: usize,
    from: usize,
    bytes: usize,
    to_offset: usize,
    from_offset: usize,
    to_device: c_int,
    from_device: c_int,
) -> c_int {
    if bytes > 0 && (to == 0 || from == 0) {
        return libc::EINVAL;
    }
    or_fail(|| copy(to + to_offset, to_device, from + from_offset, from_device, bytes));
    0
}

pub(crate) fn copy(
    to: usize,
    to_device: c_int,
    from: usize,
    from_device: c_int,
    bytes: usize,
) -> Result<()> {
    let on_host = |address| HostRange { start: HostAddress(address), bytes };
    let (target, source) =
        (program::device(to_device.into())?, program::device(from_device.into())?);
    let Some(device) = target.or(source) else {
        on_host(from).copy_to(HostAddress(to));
        return Ok(());
    };
    let _eager = coherence::eager()?;
    let mut stream = device.streams.borrow()?;
    let mut copy = |direction, host, device| {
        Row::default().moved(direction, bytes);
        stream.copy(direction, on_host(host), DeviceAddress(device)).map(drop)
    };
    match (target, source) {
        (Some(_), Some(_)) => stream
            .copy_within(DeviceRange { start: DeviceAddress(from), bytes }, DeviceAddress(to))?,
        (Some(_), None) => copy(Direction::ToDevice, from, to)?,
        (None, _) => copy(Direction::ToHost, to, from)?,
    }
    stream.finish()?;
    // A kernel may have told the program the address of any block.
    if target.is_some_and(|device| device.allocation_at(DeviceAddress(to)).is_none()) {
        memory::mark_all_changed();
    }
    Ok(())
}

/// The `omp_depend_t` objects of an asynchronous routine.
type Dependences = *const *const os::Dependence;

/// Makes an asynchronous routine an undeferred task, as OpenMP allows.
///
/// # Safety
/// The list has `count` initialised objects.
unsafe fn wait_for(count: c_int, list: Dependences) {
    if count > 0 {
        // SAFETY: the caller's promise. A depend object points to one dependence.
        let read = |index| unsafe { **list.add(index) };
        os::wait_for_dependences((0..count as usize).map(read).collect());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_memcpy_async(
    to: usize,
    from: usize,
    bytes: usize,
    to_offset: usize,
    from_offset: usize,
    to_device: c_int,
    from_device: c_int,
    count: c_int,
    list: Dependences,
) -> c_int {
    // SAFETY: the program passes the list.
    unsafe { wait_for(count, list) };
    omp_target_memcpy(to, from, bytes, to_offset, from_offset, to_device, from_device)
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_memset(start: usize, value: c_int, bytes: usize, device: c_int) -> usize {
    const PIECE: usize = 1 << 20;
    if start == 0 || bytes == 0 {
        return start;
    }
    let pattern = vec![value as u8; bytes.min(PIECE)];
    or_fail(|| {
        let host = program::device_count() as c_int;
        copy(start, device, pattern.as_ptr() as usize, host, pattern.len())?;
        // Doubling what is filled keeps the rest of the bytes off the bus.
        let mut filled = pattern.len();
        while filled < bytes {
            let more = filled.min(bytes - filled);
            copy(start + filled, device, start, device, more)?;
            filled += more;
        }
        Ok(start)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_memset_async(
    start: usize,
    value: c_int,
    bytes: usize,
    device: c_int,
    count: c_int,
    list: Dependences,
) -> usize {
    // SAFETY: the program passes the list.
    unsafe { wait_for(count, list) };
    omp_target_memset(start, value, bytes, device)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_memcpy_rect(
    to: usize,
    from: usize,
    element_bytes: usize,
    rank: c_int,
    volume: *const usize,
    to_offsets: *const usize,
    from_offsets: *const usize,
    to_extents: *const usize,
    from_extents: *const usize,
    to_device: c_int,
    from_device: c_int,
) -> c_int {
    let lists = [volume, to_offsets, from_offsets, to_extents, from_extents];
    // Two null pointers ask how many dimensions are supported.
    if to == 0 && from == 0 {
        return c_int::MAX;
    }
    if to == 0 || from == 0 || rank < 1 || lists.iter().any(|list| list.is_null()) {
        return libc::EINVAL;
    }
    // SAFETY: each list has an element for each dimension.
    let [volume, to_offsets, from_offsets, to_extents, from_extents] =
        lists.map(|list| unsafe { slice::from_raw_parts(list, rank as usize) });
    let rows = row_starts(volume, to_offsets, to_extents).into_iter().zip(row_starts(
        volume,
        from_offsets,
        from_extents,
    ));
    let bytes = element_bytes * volume[volume.len() - 1];
    for (to_row, from_row) in rows {
        or_fail(|| {
            copy(
                to + to_row * element_bytes,
                to_device,
                from + from_row * element_bytes,
                from_device,
                bytes,
            )
        });
    }
    0
}

/// The index of the first element of each row of a rectangle in an array.
fn row_starts(volume: &[usize], offsets: &[usize], extents: &[usize]) -> Vec<usize> {
    (0..volume.len()).fold(vec![0], |starts, axis| {
        let count = if axis + 1 == volume.len() { 1 } else { volume[axis] };
        starts
            .into_iter()
            .flat_map(|start| {
                (0..count).map(move |index| start * extents[axis] + offsets[axis] + index)
            })
            .collect()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_memcpy_rect_async(
    to: usize,
    from: usize,
    element_bytes: usize,
    rank: c_int,
    volume: *const usize,
    to_offsets: *const usize,
    from_offsets: *const usize,
    to_extents: *const usize,
    from_extents: *const usize,
    to_device: c_int,
    from_device: c_int,
    count: c_int,
    list: Dependences,
) -> c_int {
    // SAFETY: the program passes all the lists.
    unsafe {
        wait_for(count, list);
        omp_target_memcpy_rect(
            to,
            from,
            element_bytes,
            rank,
            volume,
            to_offsets,
            from_offsets,
            to_extents,
            from_extents,
            to_device,
            from_device,
        )
    }
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_associate_ptr(
    start: HostAddress,
    address: DeviceAddress,
    bytes: usize,
    offset: usize,
    device: c_int,
) -> c_int {
    let device = or_fail(|| program::device(device.into()))
        .filter(|_| start.0 != 0 && address.0 != 0 && bytes > 0);
    if device.is_some_and(|device| device.associate(HostRange { start, bytes }, address + offset)) {
        0
    } else {
        libc::EINVAL
    }
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_disassociate_ptr(start: HostAddress, device: c_int) -> c_int {
    if or_fail(|| program::device(device.into())).is_some_and(|device| device.disassociate(start)) {
        0
    } else {
        libc::EINVAL
    }
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_mapped_ptr(address: HostAddress, device: c_int) -> usize {
    if !(-1..=or_fail(|| Ok(program::device_count())) as c_int).contains(&device) {
        return 0;
    }
    let Some(device) = or_fail(|| program::device(device.into())) else { return address.0 };
    let _eager = or_fail(coherence::eager);
    let unmapped = if unified::is_required() { address.0 } else { 0 };
    device
        .table_for(&[])
        .holding(address)
        .map_or(unmapped, |mapping| device.hand_out(mapping, address).0)
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_is_accessible(start: HostAddress, bytes: usize, device: c_int) -> c_int {
    let device = or_fail(|| program::device(device.into()));
    (unified::is_required()
        || managed::owns(start)
        || device.is_none_or(|device| {
            device.backend.is_known(HostRange { start, bytes }) && !pinning::is_tracked(start)
        }))
    .into()
}

/// libomp looks these two up by name, for `llvm_omp_target_device_mem_alloc`.
#[unsafe(no_mangle)]
extern "C" fn llvm_omp_target_alloc_device(bytes: usize, device: c_int) -> usize {
    omp_target_alloc(bytes, device)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn llvm_omp_target_free_device(address: usize, device: c_int) {
    // SAFETY: it is from the function above.
    unsafe { omp_target_free(address, device) }
}

/// Translates a memory space of Clang 22's `omp.h` for the libomp that is loaded.
#[unsafe(no_mangle)]
extern "C" fn __berth_memory_space(space: usize) -> usize {
    const DEFAULT_SPACE: usize = 99;
    os::symbol(c"omp_default_mem_space")
        .filter(|_| space == DEFAULT_SPACE)
        .map_or(space, HostAddress::read_word)
}

/// The host pass calls this in place of `omp_get_default_device`.
#[unsafe(no_mangle)]
extern "C" fn __berth_default_device() -> c_int {
    or_fail(|| Ok(program::default_device()))
}

#[unsafe(no_mangle)]
extern "C" fn __berth_names_devices() {
    berth_core::default_device::note_naming();
}
