//! OpenMP's device memory routines.

use super::or_fail;
use crate::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use crate::copy::Direction;
use crate::{memory, program};
use anyhow::Result;
use std::ffi::c_int;

#[unsafe(no_mangle)]
extern "C" fn omp_target_alloc(bytes: usize, device: c_int) -> usize {
    or_fail(|| {
        Ok(match program::device(device.into())? {
            _ if bytes == 0 => 0,
            Some(device) => device.allocate(bytes).unwrap_or_default().0,
            // SAFETY: it takes no pointer.
            None => (unsafe { libc::malloc(bytes) }) as usize,
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_free(address: usize, device: c_int) {
    or_fail(|| {
        match program::device(device.into())? {
            _ if address == 0 => {}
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

fn copy(to: usize, to_device: c_int, from: usize, from_device: c_int, bytes: usize) -> Result<()> {
    let on_host = |address| HostRange { start: HostAddress(address), bytes };
    let (target, source) =
        (program::device(to_device.into())?, program::device(from_device.into())?);
    let Some(device) = target.or(source) else {
        on_host(from).copy_to(HostAddress(to));
        return Ok(());
    };
    let mut lane = device.lanes.borrow()?;
    match (target, source) {
        (Some(_), Some(_)) => lane
            .busy_queue()
            .copy_within(DeviceRange { start: DeviceAddress(from), bytes }, DeviceAddress(to))?,
        (Some(_), None) => lane.copy(Direction::ToDevice, on_host(from), DeviceAddress(to))?,
        (None, _) => lane.copy(Direction::ToHost, on_host(to), DeviceAddress(from))?,
    }
    lane.finish()?;
    // A kernel may have told the program the address of any block.
    if target.is_some_and(|device| device.allocation_at(DeviceAddress(to)).is_none()) {
        memory::mark_all_changed();
    }
    Ok(())
}
