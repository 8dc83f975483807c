//! Finds the values that a kernel's fields have on the device, for the form of it that takes them as arguments.
//!
//! A value comes from the construct's own uploads, from host bytes that the directory knows to be the same, or
//! from the block's shadow. If none has it, the launch waits for the device and reads it.

use super::Target;
use super::arguments::{self, Argument};
use crate::coherence::Step;
use crate::mapping::{Patch, Plan};
use crate::module::Kernel;
use crate::short_lists::Few;
use crate::uses::Touched;
use anyhow::Result;
use berth_abi::{Field, Touch};
use berth_memory::{Block, shadow};
use berth_sys::address::{DeviceAddress, DeviceRange, HostRange};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Beside a loop of so many iterations, a wait costs little.
const LONG_LOOP: u64 = 1 << 20;
/// A shorter one may wait so often at first, and then once in so many launches.
const FIRST_WAITS: usize = 4;
const LAUNCHES_PER_WAIT: usize = 16;

/// Returns the kernel to launch. That is the unpacked one if every field is known and the kernel cannot change
/// one; the arguments then gain the fields.
pub fn unpack<'k>(
    target: &Target<'k>,
    step: &mut Step,
    arguments: &mut Few<Argument>,
    uploads: &[&Plan],
) -> Result<&'k Kernel> {
    let Some((fields, unpacked)) = target.kernel.unpacked() else { return Ok(target.kernel) };
    target.kernel.launches.fetch_add(1, Relaxed);
    let (own, mut places) = (arguments.len(), Few::new());
    for &Field { holder, offset, bytes } in fields {
        let holder = arguments::operand(target.kernel, arguments, holder)?;
        let range = DeviceRange { start: holder.value + offset, bytes };
        let field = match holder.block.clone().filter(|block| block.range.contains(range)) {
            Some(block) => {
                read(target, step, &Touched { block, range, touch: Touch::Read }, uploads)?
            }
            // The kernel cannot load it.
            None if holder.is_null() => Some(holder),
            None => None,
        };
        let Some(field) = field else { break };
        arguments.push(field);
        places.push(range);
    }
    if places.len() == fields.len() && !may_change(unpacked, arguments, &places)? {
        return Ok(unpacked);
    }
    arguments.truncate(own);
    Ok(target.kernel)
}

fn may_change(kernel: &Kernel, arguments: &[Argument], places: &[DeviceRange]) -> Result<bool> {
    let may_reach = |operand: &Argument| match &operand.block {
        Some(block) => places.iter().any(|&place| block.range.overlaps(place)),
        None => !operand.is_null(),
    };
    let operands = arguments::operands(kernel, arguments)?;
    let mut all = kernel.summary.operands.iter().zip(&operands);
    Ok(all.any(|(told, operand)| told.access.may_write() && may_reach(operand)))
}

fn read(
    target: &Target,
    step: &mut Step,
    place: &Touched,
    uploads: &[&Plan],
) -> Result<Option<Argument>> {
    let mut word = [0; size_of::<usize>()];
    let mut from_host = |host: HostRange| host.copy_into(&mut word);
    match in_plans(place.range, uploads) {
        Some(Origin::Patch(patch))
            if patch.slot != place.range.start || place.range.bytes != size_of::<usize>() =>
        {
            return Ok(None);
        }
        Some(Origin::Patch(Patch { value, pointee: Some(pointee), .. })) => {
            return Ok(Some(Argument { value: *value, block: Some(pointee.clone()) }));
        }
        Some(Origin::Patch(patch)) => word = patch.value.0.to_le_bytes(),
        Some(Origin::Host(host)) => {
            step.make_current(&[host])?;
            from_host(host);
        }
        None => match step.deferred().and_then(|deferred| deferred.same_on_host(place)) {
            Some(host) => {
                place.block.shadow.lock().follows_uploads = true;
                from_host(host)
            }
            None if from_device(target, step, place, &mut word[..place.range.bytes])? => {}
            None => return Ok(None),
        },
    }
    let value = DeviceAddress(usize::from_le_bytes(word));
    let block = (place.range.bytes == word.len()).then(|| pointee(target, place, value)).flatten();
    Ok(Some(Argument { value, block }))
}

/// The block that a pointer in device memory leads to. One to a section may lie outside its own block and within
/// another, so a value that a kernel may have stored counts only where it can mean nothing else.
fn pointee(target: &Target, place: &Touched, value: DeviceAddress) -> Option<Arc<Block>> {
    let (device, table) = (target.device, target.device.table_for(&[]));
    let attached = table.pointee(&place.block, place.range, value, place.block.may_be_written());
    let is_ambiguous = place.block.may_be_written() && table.may_be_base(value);
    drop(table);
    let found = attached.or_else(|| device.allocation_at(value)).filter(|_| !is_ambiguous)?;
    (!place.block.may_be_written() || found.range.holds(value)).then_some(found)
}

/// Tells whether it has found the bytes.
fn from_device(
    target: &Target,
    step: &mut Step,
    place: &Touched,
    bytes: &mut [u8],
) -> Result<bool> {
    step.prepare(std::slice::from_ref(place), &Default::default(), 0)?;
    let Some(stamp) = place.block.stamp() else { return Ok(false) };
    let mut recall = || {
        let shadow = place.block.shadow.lock();
        shadow.recall(stamp, place.range).inspect(|held| bytes.copy_from_slice(held)).is_some()
    };
    if recall() {
        return Ok(true);
    }
    // A kernel that follows pointers of its own is waited for anyway.
    let Kernel { summary, launches, waits, .. } = target.kernel;
    let may_wait = summary.reads_elsewhere
        || summary.writes_elsewhere
        || target.request.trip_count >= LONG_LOOP
        || waits.load(Relaxed) < FIRST_WAITS + launches.load(Relaxed) / LAUNCHES_PER_WAIT;
    if !may_wait {
        return Ok(false);
    }
    waits.fetch_add(1, Relaxed);
    step.wait()?;
    let window = shadow::window_around(place.range, place.block.range);
    let read = step.stream(0).read(window)?;
    place.block.shadow.lock().remember(stamp, window.start, read);
    Ok(recall())
}

/// What will have written a field last.
enum Origin<'p> {
    Host(HostRange),
    Patch(&'p Patch),
}

/// A plan's patches follow its transfers, and each plan follows the one before.
fn in_plans<'p>(place: DeviceRange, uploads: &[&'p Plan]) -> Option<Origin<'p>> {
    uploads.iter().rev().find_map(|plan| {
        let slot = |patch: &&Patch| DeviceRange { start: patch.slot, bytes: size_of::<usize>() };
        let patch = plan.patches.iter().rfind(|patch| slot(patch).overlaps(place));
        patch.map(Origin::Patch).or_else(|| {
            let upload = plan.transfers.iter().rfind(|upload| {
                DeviceRange { start: upload.device, bytes: upload.host.bytes }.contains(place)
            })?;
            Some(Origin::Host(upload.host.part(place.start - upload.device, place.bytes)))
        })
    })
}
