//! A program's own `cudaMemcpy` and `cudaMemcpyAsync`, which pin the host's array and must not show it.
//!
//! With pageable memory, an asynchronous upload has read its source when it returns, and a download has
//! arrived. With pinned memory neither has, so the wait is made here.

use super::{SUCCESS, Status, client, outsiders};
use crate::address::{HostAddress, HostRange};
use crate::backend::cuda_program::{ProgramStream, beside_captures, current_context};
use crate::copy::Direction;
use crate::report::Row;
use crate::{os, pinning, settings};
use anyhow::Result;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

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

static HAVE_PINNED: AtomicBool = AtomicBool::new(false);

pub struct Copy {
    pub to: HostAddress,
    pub from: HostAddress,
    pub bytes: usize,
    pub kind: i32,
    /// Of an asynchronous one.
    pub stream: Option<ProgramStream>,
}

pub fn have_pinned() -> bool {
    HAVE_PINNED.load(Relaxed)
}

/// `make` is the CUDA runtime's own function, and takes the source.
pub fn run(copy: &Copy, make: impl Fn(HostAddress) -> Status) -> Result<Status> {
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
    let is_captured = |stream: ProgramStream| current_context().is_some() && stream.is_captured();
    if copy.stream.is_some_and(is_captured) {
        // The graph may outlive a pin that it was made with.
        on_host().for_each(|side| beside_captures(|| pinning::give_up(side)));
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
    if status == SUCCESS && settings::get().report.is_some() {
        count(copy);
    }
    Ok(status)
}

fn prepare(side: HostRange) -> Result<()> {
    if let Some(block) = pinning::pinned_at(side.start) {
        // The driver refuses a copy that starts in pinned memory and runs on past it.
        if !block.contains(side) {
            pinning::give_up(block);
        }
    }
    if side.bytes > INLINE_BYTES
        && pinning::is_tracked(side.start)
        && !outsiders::are_present()
        && let Some(client) = client::current()?
    {
        pinning::doubt(side, PINNED_AT_ONCE_BYTES);
        HAVE_PINNED
            .fetch_or(beside_captures(|| pinning::prepare(&client.device.backend, side)), Relaxed);
    }
    Ok(())
}

fn count(copy: &Copy) {
    let direction = match (
        copy.kind,
        [copy.from, copy.to].map(|side| copy.kind == DEFAULT && os::is_readable(side)),
    ) {
        (HOST_TO_DEVICE, _) | (DEFAULT, [true, false]) => Direction::ToDevice,
        (DEVICE_TO_HOST, _) | (DEFAULT, [false, true]) => Direction::ToHost,
        _ => return,
    };
    Row::default().moved(direction, copy.bytes);
}
