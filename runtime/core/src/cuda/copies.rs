//! A program's own `cudaMemcpy` and `cudaMemcpyAsync`, which pin the host's array and must not show it.
//!
//! With pageable memory, an asynchronous upload has read its source when it returns, and a download has
//! arrived. With pinned memory neither has, so the wait is made here.

use super::{SUCCESS, Status, client, site, watching};
use anyhow::Result;
use berth_backend::Direction;
use berth_backend::cuda_program::{ProgramStream, current_context};
use berth_memory::pinning;
use berth_report::Row;
use berth_report::timeline::{self, NOTICEABLE};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::{os, settings};
use std::time::Duration;

/// The driver takes a pageable upload of up to the first size with no wait at all, and one of up to the
/// second with no wait for the work in its stream.
const INLINE_BYTES: usize = 64 << 10;
const STAGED_BYTES: usize = 4 << 20;
/// Pinning a smaller array costs more than several of the driver's pageable copies.
const PINNED_AT_ONCE_BYTES: usize = 1 << 20;

/// `cudaMemcpyKind`.
const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;
const DEVICE_TO_DEVICE: i32 = 3;
const DEFAULT: i32 = 4;

pub struct Copy {
    pub to: HostAddress,
    pub from: HostAddress,
    pub bytes: usize,
    pub kind: i32,
    /// Of an asynchronous one.
    pub stream: Option<ProgramStream>,
    /// The stream that a synchronous one is ordered in.
    pub default_stream: ProgramStream,
}

/// `make` is the CUDA runtime's own function, and takes the source.
pub fn run(copy: &Copy, make: impl Fn(HostAddress) -> Status) -> Result<Status> {
    if settings::get().report.is_none() {
        return pin_and_make(copy, make);
    }
    let (site, host) = (site::take(), host_side(copy));
    if copy.bytes == 0 || copy.stream.is_some_and(is_captured) {
        return pin_and_make(copy, make);
    }
    let status = if timeline::is_watched() {
        let (call, least) = match copy.stream {
            Some(_) => ("cudaMemcpyAsync", NOTICEABLE),
            None => ("cudaMemcpy", Duration::ZERO),
        };
        let name = host.map_or(call.into(), |(_, host)| site.name_of(host.start, call));
        let stream = copy.stream.unwrap_or(copy.default_stream);
        let make = |from| watching::copy(host, copy.bytes, &name, stream, || make(from));
        watching::wait(call, &site, least, || pin_and_make(copy, make))?
    } else {
        pin_and_make(copy, make)?
    };
    if let Some((direction, _)) = host.filter(|_| status == SUCCESS) {
        Row::default().moved(direction, copy.bytes);
    }
    Ok(status)
}

fn is_captured(stream: ProgramStream) -> bool {
    current_context().is_some() && stream.is_captured()
}

fn pin_and_make(copy: &Copy, make: impl Fn(HostAddress) -> Status) -> Result<Status> {
    if copy.kind == DEVICE_TO_DEVICE || copy.bytes == 0 {
        return Ok(make(copy.from));
    }
    let sides = [copy.from, copy.to]
        .map(|start| HostRange { start, bytes: copy.bytes.min(usize::MAX - start.0) });
    let on_host = || {
        sides
            .into_iter()
            .zip([DEVICE_TO_HOST, HOST_TO_DEVICE])
            .filter(|&(_, kind)| kind != copy.kind)
            .map(|(side, _)| side)
    };
    if copy.stream.is_some_and(is_captured) {
        // The graph may outlive a pin that it was made with.
        on_host().for_each(pinning::give_up);
        return Ok(make(copy.from));
    }
    on_host().try_for_each(prepare)?;
    let is_pinned = |side: HostRange| pinning::pinned_at(side.start).is_some();
    let would_not_wait = |stream: ProgramStream| {
        copy.bytes <= STAGED_BYTES && current_context().is_some() && !stream.is_idle()
    };
    let is_upload = matches!(copy.kind, HOST_TO_DEVICE | DEFAULT) && is_pinned(sides[0]);
    let mut pageable = Vec::new();
    if is_upload && (copy.bytes <= INLINE_BYTES || copy.stream.is_some_and(would_not_wait)) {
        pageable.resize(copy.bytes, 0);
        sides[0].copy_to(HostRange::of_mut(&mut pageable).start);
        pinning::give_up(HostRange::of(&pageable));
    }
    let status = make(if pageable.is_empty() { copy.from } else { HostRange::of(&pageable).start });
    // Another thread may have pinned it meanwhile.
    if let Some(stream) =
        copy.stream.filter(|_| on_host().skip(usize::from(!pageable.is_empty())).any(is_pinned))
    {
        stream.wait();
    }
    Ok(status)
}

fn prepare(side: HostRange) -> Result<()> {
    pinning::await_late_pins();
    if let Some(block) = pinning::pinned_at(side.start) {
        // The driver refuses a copy that starts in pinned memory and runs on past it.
        if !block.contains(side) {
            pinning::give_up(block);
        }
    }
    if side.bytes > INLINE_BYTES
        && pinning::is_tracked(side.start)
        && !pinning::could_show()
        && let Some(client) = client::current()?
    {
        pinning::doubt(side, PINNED_AT_ONCE_BYTES);
        pinning::prepare(&client.device.backend, side);
    }
    Ok(())
}

/// Of a copy between the host and a device.
fn host_side(copy: &Copy) -> Option<(Direction, HostRange)> {
    let are_readable =
        [copy.from, copy.to].map(|side| copy.kind == DEFAULT && os::is_readable(side));
    let (direction, start) = match (copy.kind, are_readable) {
        (HOST_TO_DEVICE, _) | (DEFAULT, [true, false]) => (Direction::ToDevice, copy.from),
        (DEVICE_TO_HOST, _) | (DEFAULT, [false, true]) => (Direction::ToHost, copy.to),
        _ => return None,
    };
    Some((direction, HostRange { start, bytes: copy.bytes.min(usize::MAX - start.0) }))
}
